"""Threads, other processes and Ctrl-C."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_cluster_corpus, make_topic_corpus
from sklearn.model_selection import GridSearchCV

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs

X, _ = make_topic_corpus(2500, 600, 8, 60)


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, timeout=120, **options).stdout


@pytest.mark.parametrize(
    "model",
    [
        LDACVB0(9, max_iter=5),
        LDACVB0(9, max_iter=8, doc_topic_prior="auto", topic_word_prior="auto"),
        LDACVB0(9, max_iter=1, learning_method="online"),
        LDAGibbs(9, max_iter=5),
        LDAGibbs(200, max_iter=3),
        LDAGibbs(9, max_iter=1, learning_method="online"),
        DPMultinomialClustering(),
        DPMultinomialClustering(max_clusters=3),
    ],
    ids=repr,
)
def test_results_independent_of_n_jobs(model):
    results = set()
    for n_jobs in 1, 2, 5:
        model.set_params(n_jobs=n_jobs, random_state=0).fit(X).partial_fit(X[:300])
        trace = model.history_.get("log_likelihood", model.history_.get("log_joint"))
        results.add((model.components_.tobytes(), model.transform(X).tobytes(), model.score(X), trace.tobytes()))
    assert len(results) == 1


def test_results_independent_of_process(make_estimator):
    code = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); pickle.dump(m.fit(X), sys.stdout.buffer)"
    baseline = pickle.loads(run_python(code, input=pickle.dumps((make_estimator(n_jobs=2), X))))
    assert_array_equal(baseline.components_, make_estimator().fit(X).components_)


def test_threads_inside_parallel_grid_search(make_estimator):
    search = GridSearchCV(make_estimator(n_jobs=2), {"random_state": [0, 1]}, cv=2, n_jobs=2).fit(X[:500])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_after_fit(make_estimator):
    model = make_estimator(n_jobs=2).fit(X[:500])
    child = multiprocessing.get_context("fork").Process(target=model.fit, args=(X[:500],), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("model", "counts"),
    [
        (LDACVB0(50, max_iter=10**6, tol=0, n_jobs=2), X),
        (LDAGibbs(50, max_iter=10**6, n_jobs=2), X),
        (LDAGibbs(100, init="random", n_jobs=2), np.full((2, 2), 4e6)),
        (DPMultinomialClustering("gibbs", max_iter=10**6, n_jobs=2), X),
        (DPMultinomialClustering("beam", beam_width=20_000, word_prior=0.1, n_jobs=2), X),
        (
            DPMultinomialClustering("astar", word_prior=2, max_expansions=2**60),
            make_cluster_corpus(44, 40, 3, 40, 4)[0],
        ),
    ],
    ids=["cvb0", "gibbs", "one long sweep", "mixture gibbs", "beam", "astar"],
)
def test_ctrl_c_stops_long_fit_and_its_threads(model, counts):
    threads = set(threading.enumerate())
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.7)
    started = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(counts)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    # Loose enough for a busy machine; each of these fits would take minutes.
    assert time.monotonic() - started < 10
    assert set(threading.enumerate()) <= threads
    assert not hasattr(model, "n_features_in_")


def test_optional_packages_are_not_imported():
    code = "import sys, sklearn_dpsearch as s; s.LDACVB0().fit_transform([[1]]); print(*sys.modules)"
    assert not {b"dask", b"distributed", b"matplotlib", b"tqdm"} & set(run_python(code).split())
