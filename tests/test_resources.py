import multiprocessing
import threading
import warnings

import joblib
import pytest
from reference.corpora import make_topic_corpus

from sklearn_dpsearch import LDACVB0
from sklearn_dpsearch._utils import resources

X, _ = make_topic_corpus(2500, 600, 8, 60)


@pytest.mark.parametrize("n_jobs", [None, -1, 48])
def test_threads_do_not_exceed_cpus(make_estimator, monkeypatch, n_jobs):
    n_threads, start = [1], threading.Thread.start
    n_before = threading.active_count()
    monkeypatch.setattr(
        threading.Thread, "start", lambda self: (start(self), n_threads.append(threading.active_count() - n_before + 1))
    )
    with joblib.parallel_config(backend="threading", n_jobs=48):
        make_estimator(n_jobs=n_jobs).fit(X).transform(X)
    assert max(n_threads) <= (joblib.cpu_count() if n_jobs else 1)


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 1), (3, 3), (48, 8), (-1, 8), (-3, 6), (-48, 1)])
def test_count_threads(monkeypatch, n_jobs, expected):
    monkeypatch.setattr(resources, "cpu_count", lambda: 8)
    assert resources.count_threads(n_jobs) == expected


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_no_warning_in_pool(make_estimator):
    with multiprocessing.get_context("fork").Pool(1, warnings.simplefilter, ("error",)) as pool:
        assert pool.apply(make_estimator(n_jobs=2).fit, (X[:200],)).n_features_in_ == 600


@pytest.mark.parametrize("path", ["memory.max", "pod/memory.max", "memory/pod/task/memory.limit_in_bytes"])
def test_container_memory_limit_is_checked(monkeypatch, tmp_path, path):
    (tmp_path / "memory/pod/task").mkdir(parents=True)
    (tmp_path / "pod/task").mkdir(parents=True)
    (tmp_path / "pod/task/memory.max").write_text("max\n")
    (tmp_path / path).write_text("100000000\n")
    (tmp_path / "membership").write_text("4:memory:/pod/task\n0::/pod/task\n")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    with pytest.raises(MemoryError, match=r"may use 0\.1 GB"):
        LDACVB0(10_000).fit(X)
