import os
import pickle
import signal
import warnings
from functools import partial
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from reference.config import configure
from reference.corpora import make_topic_corpus
from reference.lda import compute_max_tv_distance
from scipy import sparse

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs, topic_coherence
from sklearn_dpsearch._lda.solvers import dask as dask_solver
from sklearn_dpsearch._utils.dask import RowBlocks
from sklearn_dpsearch._utils.resources import count_threads

ALL, TOPICS = make_topic_corpus(2000, 200)
X, HELD_OUT = sparse.csr_matrix(ALL[:1800]), ALL[1800:]
# Under this limit the sample is part of the rows, so every fit makes a pass over the blocks.
SMALL_SAMPLE = frozendict(max_sample_nnz=0.6 * X.nnz)


def make_dask_array(X, boundaries=(0, 300, 300, 700, 1000, 1500, None), load=lambda block: block):
    blocks = [X[a:b] for a, b in pairwise(boundaries)]
    return da.concatenate([da.from_delayed(dask.delayed(load)(b), b.shape, meta=X[:0, :0]) for b in blocks])


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def fit(X, scheduler="synchronous", constants=SMALL_SAMPLE, **parameters):
    with dask.config.set(scheduler=scheduler):
        return configure(
            LDACVB0(**{"n_components": 5, "max_iter": 15, "random_state": 0, **parameters}), **constants
        ).fit(X)


@pytest.mark.parametrize("priors", [None, "auto"])
def test_results_independent_of_scheduler(client, priors):
    parameters = {"doc_topic_prior": priors, "topic_word_prior": priors}
    model = fit(make_dask_array(X), client, **parameters)
    for scheduler in "synchronous", "threads":
        assert_array_equal(model.components_, fit(make_dask_array(X), scheduler, **parameters).components_)
    assert compute_max_tv_distance(model.components_, TOPICS) < 0.1
    assert model.perplexity(HELD_OUT) < 1.03 * fit(X, **parameters).perplexity(HELD_OUT)
    assert model.bound_ == pytest.approx(model.perplexity(X), rel=1e-5)
    assert b"dask" not in pickle.dumps(model.partial_fit(X[:10]))


def test_sample_is_proportional_to_blocks_and_bounded(monkeypatch):
    samples, solver_type = [], dask_solver.BatchCVB0Solver
    monkeypatch.setattr(
        dask_solver,
        "BatchCVB0Solver",
        lambda sample, *rest, **options: samples.append(sample) or solver_type(sample, *rest, **options),
    )
    sizes = np.array([300, 400, 300, 500, 300])
    marked = sparse.hstack([np.repeat(np.eye(5), sizes, axis=0), X])
    with_empty_block = sparse.vstack([marked, sparse.csr_matrix((50, marked.shape[1]))], format="csr")
    model = fit(
        make_dask_array(with_empty_block, (0, *np.cumsum(sizes), None)), constants={"max_sample_nnz": marked.nnz / 8}
    )
    assert_array_equal(samples[0][:, :5].toarray().sum(axis=0), np.ceil(sizes / 8))
    assert_allclose((model.components_ - 0.2).sum(axis=0), np.ravel(marked.sum(axis=0)), rtol=1e-4, atol=1e-9)


def test_fit_reads_each_block_at_most_five_times():
    reads = []
    fit(make_dask_array(X, (0, None), load=lambda block: reads.append(1) or block), max_iter=40)
    assert 3 <= len(reads) <= 5


def test_seed_prior_on_blocks():
    seeds = 1000 * (TOPICS[:2] >= np.sort(TOPICS[:2])[:, -3:-2])
    model = fit(make_dask_array(X), seed_prior=seeds)
    counts = model.components_[:2] - seeds
    assert all(compute_max_tv_distance(counts[[k]], TOPICS[[k]]) < 0.15 for k in range(2))


def test_blocks_are_read_only_on_workers(client, tmp_path):
    def load(block):
        (tmp_path / str(os.getpid())).touch()
        return block

    fit(make_dask_array(X, load=load), client, max_iter=3)
    assert {int(file.name) for file in tmp_path.iterdir()} <= set(client.run(os.getpid).values())
    assert any(tmp_path.iterdir())


def test_results_are_lazy_and_equal_to_eager_ones(client, make_estimator):
    model = make_estimator().fit(X)
    expected = model.transform(X), model.predict(X)
    results = model.transform(make_dask_array(X)), model.predict(make_dask_array(X))
    assert model.score(make_dask_array(X)) == pytest.approx(model.score(X))
    model.fit(X[:50])
    for result, eager in zip(results, expected, strict=True):
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (eager.shape, eager.dtype)
        assert_array_equal(result.compute(), eager)


def test_dense_blocks_chunked_on_both_axes():
    dense = da.from_array(X.toarray(), chunks=(900, 70))
    assert_allclose(fit(dense).components_, fit(make_dask_array(X, (0, 900, None))).components_)


def test_seeds_and_warm_start():
    model = fit(make_dask_array(X), init=TOPICS, warm_start=True)
    with dask.config.set(scheduler="synchronous"):
        model.set_params(init="random", max_iter=2).fit(make_dask_array(X))
    assert all(compute_max_tv_distance(model.components_[[k]], TOPICS[[k]]) < 0.1 for k in range(5))


@pytest.mark.parametrize("method", [LDAGibbs().fit, DPMultinomialClustering().fit, LDACVB0().partial_fit])
def test_in_memory_methods_reject_dask_array(method):
    with pytest.raises(ValueError, match=r"LDACVB0\.fit.*partial_fit"):
        method(make_dask_array(X, load=lambda block: 1 / 0))


def test_joblib_dask_backend_adds_no_threads_or_warnings(client, make_estimator):
    with joblib.parallel_config(backend="dask"), warnings.catch_warnings(action="error"):
        assert count_threads(None) == 1
        assert count_threads(-1) == joblib.cpu_count()

    def fit_strictly(model):
        with warnings.catch_warnings(action="error"):
            return model.fit(np.eye(4)).n_features_in_

    assert client.submit(fit_strictly, make_estimator(n_jobs=2)).result() == 4


def test_invalid_block_raises(client):
    with pytest.raises(ValueError, match="Negative"):
        fit(make_dask_array(-X), client)


@pytest.mark.parametrize("width", [190, 210])
def test_block_width_is_checked(make_estimator, width):
    block = sparse.csr_matrix(np.ones((300, width)))
    mismatched = make_dask_array(X, (0, 300, 600), load=lambda _: block)
    with dask.config.set(scheduler="synchronous"):
        for method in (
            LDACVB0().fit,
            make_estimator().fit(X).score,
            lambda X_lazy: make_estimator().fit(X).predict(X_lazy).compute(),
        ):
            with pytest.raises(ValueError, match=f"{width} columns.* declares 200"):
                method(mismatched)


def test_unknown_column_count_is_refused(make_estimator):
    unknown = da.from_delayed(dask.delayed(X), (np.nan, np.nan), meta=X[:0, :0])
    for method in LDACVB0().fit, make_estimator().fit(X).transform:
        with pytest.raises(ValueError, match="unknown number of columns"):
            method(unknown)


def test_unknown_row_count_is_accepted():
    unknown = da.from_delayed(dask.delayed(X), (np.nan, 200), meta=X[:0, :0])
    model = fit(unknown)
    assert_array_equal(model.predict(unknown).compute(scheduler="synchronous"), model.predict(X))


def test_dask_dataframe_is_not_collected(make_estimator):
    frame = dd.from_pandas(pd.DataFrame(X[:50].toarray()).add_prefix("word"), npartitions=2)
    model = make_estimator().fit(X)
    for method in (
        make_estimator().fit,
        model.partial_fit,
        model.transform,
        model.score,
        partial(topic_coherence, model),
    ):
        with pytest.raises(ValueError, match="to_dask_array"):
            method(frame)


def test_pydata_sparse_blocks():
    pydata_sparse = pytest.importorskip("sparse")  # it needs Numba, which does not support NumPy 2.6 yet
    blocks = da.from_array(X.toarray(), chunks=(900, -1)).map_blocks(pydata_sparse.COO.from_numpy)
    model = fit(blocks)
    assert_array_equal(model.components_, fit(make_dask_array(X, (0, 900, None))).components_)
    assert_array_equal(model.transform(blocks).compute(scheduler="synchronous"), model.transform(X))


def test_dataframe_output_is_refused(make_estimator):
    with pytest.raises(ValueError, match="set_output"):
        make_estimator().set_output(transform="pandas").fit(X).transform(make_dask_array(X))


def test_fractional_weights_follow_in_memory_rule():
    weights = X * 0.001
    model = fit(make_dask_array(weights))
    assert model.topic_word_prior_ == pytest.approx(fit(weights).topic_word_prior_)
    assert (model.components_ - model.topic_word_prior_).sum() == pytest.approx(weights.sum(), rel=1e-4)
    assert compute_max_tv_distance(model.components_, TOPICS) < 0.1


def test_killed_worker_changes_nothing(client, monkeypatch):
    # The worker stays dead: Dask's restart is not ours to test, and can hang the cluster's shutdown.
    for nanny in client.cluster.workers.values():
        nanny.close_gracefully()
    expected, run_blocks, killed = fit(make_dask_array(X)), RowBlocks.map_reduce, []

    def kill_worker_before_pass(self, function, shared=None):
        if function is dask_solver._run_block_pass and not killed:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)
        return run_blocks(self, function, shared)

    monkeypatch.setattr(RowBlocks, "map_reduce", kill_worker_before_pass)
    model = fit(make_dask_array(X), client)
    assert killed
    assert_array_equal(model.components_, expected.components_)
    assert np.array_equal(model.history_["log_likelihood"], expected.history_["log_likelihood"])
