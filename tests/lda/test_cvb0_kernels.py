from importlib import import_module
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import lda as reference
from reference.config import configure
from reference.corpora import make_topic_corpus
from scipy.special import xlogy
from scipy.stats import kstest

from sklearn_dpsearch import LDACVB0
from sklearn_dpsearch._lda import kernels
from sklearn_dpsearch._lda.config import LDAConfig
from sklearn_dpsearch._lda.context import FitContext
from sklearn_dpsearch._lda.initialization import agglomerate_topics, make_initial_counts, select_init_subsample
from sklearn_dpsearch._lda.priors import LDAPriors
from sklearn_dpsearch._lda.solvers.documentwise import plan_minibatches, run_pass
from sklearn_dpsearch._lda.solvers.incremental import IncrementalCVB0Solver
from sklearn_dpsearch._lda.topics import DocumentStoppingCriteria
from sklearn_dpsearch._native.threads import ThreadPool, partition_by_weight
from sklearn_dpsearch._utils.arrays import pad_rows
from sklearn_dpsearch._utils.validation import check_count_matrix, drop_empty_columns, sum_word_counts


def make_context(alpha, eta, **constants):
    rng, stopping = np.random.default_rng(0), DocumentStoppingCriteria(2, 0)
    return FitContext(LDAPriors(alpha, eta), stopping, rng, ThreadPool(), LDAConfig(**constants))


def get_grid_constants(nnz, n_blocks):
    return {"min_block_nnz": nnz / n_blocks**2 * 0.99, "min_block_rows": 1}


def make_corpus(scale=1.0):
    return drop_empty_columns(
        check_count_matrix((make_topic_corpus(80, length=25)[0] * scale).astype(np.float32), "test")
    )[1]


def make_initial_state(X, n_topics, **constants):
    context = make_context(np.linspace(0.1, 0.5, n_topics), 0.05, **constants)
    return make_initial_counts(100 * sum_word_counts(X), context), context


@pytest.mark.parametrize(("n_topics", "scale"), [(3, 1.0), (17, 0.6), (100, 1.0)])
def test_documentwise_pass_matches_reference(kernel_backend, n_topics, scale):
    X = make_corpus(scale)
    counts, context = make_initial_state(X, n_topics)
    chunk_starts, minibatch_offsets = plan_minibatches(X, context, update_in_place=True)
    minibatches = [range(*ends) for ends in pairwise(chunk_starts[minibatch_offsets])]
    expected, trace = reference.run_documentwise(
        X, counts[:, :n_topics], context.priors.doc_topic, 0.05, minibatches, 4, 2
    )

    for index in range(4):
        counts, log_likelihood = run_pass(X, counts, index == 0, context)
        assert log_likelihood == pytest.approx(trace[index], rel=1e-5)
    assert_allclose(counts, expected, rtol=2e-3, atol=1e-3)


def test_inactive_documents_are_not_counted(kernel_backend):
    X = make_corpus()
    solver = IncrementalCVB0Solver(X, *make_initial_state(X, 5), 50)
    for n_documents in 50, 80:
        solver.set_n_active_documents(n_documents)
        for _ in range(2):
            solver.run_iteration()
            assert_allclose(solver.get_word_topic_counts().sum(axis=1), sum_word_counts(X[:n_documents]), rtol=1e-5)
            assert_allclose(solver.get_approximate_counts(), solver.get_word_topic_counts(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("n_blocks", [1, 4, 32])
@pytest.mark.parametrize(("n_topics", "scale"), [(3, 1.0), (17, 0.6), (100, 1.0)])
def test_incremental_solver_matches_reference(kernel_backend, n_blocks, n_topics, scale):
    X = make_corpus(scale)
    start, context = make_initial_state(X, n_topics, relaxation_backoff=1, **get_grid_constants(X.nnz, n_blocks))
    cuts = [partition_by_weight(side.indptr, n_blocks) for side in (X, X.tocsc())]
    counts, trace = reference.run_incremental(X, start[:, :n_topics], context.priors.doc_topic, 0.05, *cuts, 2)

    solver = IncrementalCVB0Solver(X, start, context, X.shape[0])
    assert_allclose([solver.run_iteration() for _ in range(2)], trace, rtol=1e-4)
    assert_allclose(solver.get_word_topic_counts(), counts, rtol=1e-2, atol=1e-2)


def test_incremental_solver_reaches_cvb0_fixed_point(kernel_backend):
    X = check_count_matrix(
        np.array([[4, 3, 1, 0, 0], [5, 2, 0, 1, 0], [0, 1, 3, 4, 2], [1, 0, 2, 5, 3]], np.float32), "test"
    )
    start, context = make_initial_state(X, 2)
    alpha, cuts = context.priors.doc_topic, ([0, 4], [0, 5])
    counts, _ = reference.run_incremental(
        X, start[:, :2], alpha, 0.05, *cuts, 100, lambda entries: entries[:, None], overshoot=0
    )

    solver = IncrementalCVB0Solver(X, start, context, X.shape[0])
    for _ in range(100):
        solver.run_iteration()
    assert_allclose(solver.get_word_topic_counts(), counts, atol=5e-3)


def test_block_grid_matches_single_block():
    X, likelihoods = make_topic_corpus(2000, length=60)[0], []
    for n_blocks in 1, 8:
        model = configure(LDACVB0(5, tol=0, random_state=0), **get_grid_constants(X.nnz, n_blocks))
        likelihoods.append(model.fit(X).history_["log_likelihood"][-5:])
    assert_allclose(*likelihoods, rtol=1e-3)


def test_word_can_enter_topic_from_tiny_gamma(kernel_backend):
    X = check_count_matrix(np.array([[1e5, 0, 1e5], [0, 1e5, 1e5]], np.float32), "test")
    context = make_context(np.full(2, 0.5), 1e-2)
    solver = IncrementalCVB0Solver(X, pad_rows(np.array([[1e5, 0], [0, 1e5], [1e6, 0]])), context, 2)
    for _ in range(40):
        solver.run_iteration()
    assert_allclose(solver.get_word_topic_counts()[2], [1e5, 1e5], rtol=0.05)


@pytest.mark.parametrize("n_topics", [1, 8, 21])
def test_transform_matches_reference(kernel_backend, n_topics):
    X = make_corpus(0.7)
    model = LDACVB0(n_topics, max_doc_update_iter=7, mean_change_tol=0, random_state=0).fit(X)
    scale = 1 / X.data.mean()
    result = reference.transform(X * scale, model.components_, np.full(n_topics, 1 / n_topics), 7) / scale
    assert_allclose(model.transform(X, normalize=False), result, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("n_topics", [2, 21])
def test_score_matches_reference(kernel_backend, n_topics):
    X = make_topic_corpus(40, length=80)[0].astype(float)
    context = X.multiply(np.arange(X.shape[1]) % 7 > 0)
    model = LDACVB0(n_topics, max_doc_update_iter=3, mean_change_tol=0, random_state=0).fit(context)
    seen, alpha = np.asarray(context.sum(axis=0)).ravel() > 0, np.full(n_topics, 1 / n_topics)
    assert model.score(X) == pytest.approx(reference.score(X, model.components_, seen, alpha, 3), rel=1e-6)


def make_initial_table(frequencies, n_topics, *init_topics):
    context = make_context(np.ones(n_topics), 1)
    table = make_initial_counts(frequencies, context, *init_topics)
    assert not table[:, n_topics:].any()
    return table[:, :n_topics]


def test_initial_noise_is_uniform_and_uncorrelated(kernel_backend):
    frequencies = np.arange(1.0, 9001)
    noise = make_initial_table(frequencies, 5) / (frequencies[:, None] * LDAConfig.noise_fraction / 5)
    assert kstest(noise.ravel(), "uniform", (0.5, 1)).pvalue > 1e-3
    assert_allclose(np.corrcoef(noise.T), np.eye(5), atol=0.05)
    assert len(np.unique(noise.round(4), axis=0)) == len(noise)


@pytest.mark.parametrize("scale", [1, 1e-310, 1e300])
def test_init_topics_are_merged_and_rescaled(kernel_backend, scale):
    frequencies, init_topics = np.array([30.0, 20, 10]), np.array([[1.0, 0, 0, 4], [0, 0, 3, 0], [0, 0, 0, 4]])
    background = make_initial_table(frequencies, 3, np.zeros((3, 3)))
    table = make_initial_table(frequencies, 3, init_topics * scale, np.array([2, 1, 2, 0]))
    assert_allclose(table - background, [[10, 0, 5], [0, 0, 15], [10, 0, 0]], atol=1e-5)


def test_merged_log_likelihoods_match_formula(kernel_backend):
    rows = np.random.default_rng(0).poisson(0.7, (6, 21))
    rows[0] = 0
    for other in rows[:2]:
        pools = rows + other
        exact = xlogy(pools, pools / np.maximum(pools.sum(axis=1, keepdims=True), 1)).sum(axis=1)
        assert_allclose(
            kernels.backend.compute_merged_log_likelihoods(pad_rows(rows), pad_rows(other)), exact, rtol=1e-6
        )


@pytest.mark.parametrize(("length", "n_read"), [(4, 5000), (16, 2048), (100, 512)])
def test_init_subsample_size(length, n_read):
    assert (
        select_init_subsample(check_count_matrix(np.ones((5000, length)), "test"), make_context(np.ones(2), 1)).shape[0]
        == n_read
    )


def test_agglomeration_merges_most_similar_topics():
    topics = np.array([[9, 1, 0, 0], [0, 0, 5, 5], [80, 20, 0, 0], [0, 9, 0, 0], [0, 0, 60, 40]])
    assert_array_equal(agglomerate_topics(topics, 3), [0, 1, 0, 2, 1])


def test_topic_merging_improves_recovery():
    corpora = [make_topic_corpus(2000, 500, 40, alpha=0.03, seed=seed) for seed in range(10)]

    def count_recovered(**constants):
        return sum(
            reference.compute_max_tv_distance(
                configure(LDACVB0(40, random_state=0), **constants).fit(X).components_, truth
            )
            < 0.5
            for X, truth in corpora
        )

    with_merging = count_recovered()
    assert with_merging >= 8 > count_recovered(max_topics_for_merging=0) + 3


def test_one_topic_has_exact_answers(kernel_backend, make_lda_estimator):
    X = make_corpus().astype(np.float64)
    model = make_lda_estimator(n_components=1, topic_word_prior=0.5).fit(X)
    frequencies = X.sum(axis=0) + 0.5
    assert_allclose(model.components_[0], frequencies, rtol=1e-6)
    assert model.score(X) == pytest.approx(X.sum(axis=0) @ np.log(frequencies / frequencies.sum()), rel=1e-6)


@pytest.mark.skipif(len(kernels.AVAILABLE) < 2, reason="this machine has one instruction set")
@pytest.mark.parametrize("n_topics", [20, 200])
def test_results_independent_of_instruction_set(monkeypatch, make_lda_estimator, n_topics):
    results = []
    for name in kernels.AVAILABLE:
        monkeypatch.setattr(kernels, "backend", import_module(f"{kernels.__name__}.{name}"))
        results.append(make_lda_estimator(n_components=n_topics).fit_transform(make_corpus()))
    assert_array_equal(*results)
