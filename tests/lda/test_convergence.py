import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.config import configure
from reference.corpora import make_cluster_corpus, make_dense_corpus, make_topic_corpus
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from sklearn_dpsearch import LDACVB0, LDAGibbs, top_words

X, _ = make_topic_corpus(600)


def test_dense_counts_do_not_oscillate():
    scores = []
    for seed in range(3):
        counts, labels = make_dense_corpus(seed=seed)
        scores.append(adjusted_rand_score(labels, LDACVB0(6, random_state=seed).fit_predict(counts)))
        trace = LDACVB0(6, tol=0, max_iter=25, random_state=seed).fit(counts).history_["log_likelihood"]
        assert np.diff(trace[2:]).min() > 1e-5 * trace[-1]
    assert np.mean(scores) >= 0.85


def test_large_priors_do_not_stop_on_plateau():
    counts, labels = make_cluster_corpus(4000, 1500, 10, 5, beta=0.02)
    models = [LDACVB0(10, doc_topic_prior=1, topic_word_prior=2, tol=tol, random_state=0) for tol in (2e-4, 0)]
    default, exhaustive = (normalized_mutual_info_score(labels, model.fit_predict(counts)) for model in models)
    assert default > max(exhaustive - 0.03, 0.8)


def test_converged_reports_whether_rule_fired():
    assert LDACVB0(5, random_state=0).fit(X).converged_ is True
    assert LDACVB0(5, tol=0, max_iter=5).fit(X).converged_ is False
    assert LDAGibbs(5, max_iter=20).fit(X).converged_ is False
    assert LDAGibbs(5, max_iter=40, evaluate_every=1, perp_tol=1e9).fit(X).converged_ is True


@pytest.mark.parametrize("method", ["batch", "online"])
def test_surplus_topics_are_distinct_or_empty(method):
    counts, _ = make_cluster_corpus(600, 2000, 20, 8, beta=0.02)
    model = LDACVB0(200, learning_method=method, random_state=0).fit(counts)
    words = [frozenset(topic) for topic in top_words(model) if topic]
    assert len(words) - len(set(words)) <= 10
    assert (model.components_ - model.topic_word_prior_).sum() == pytest.approx(counts.sum(), rel=0.03)


def test_online_warm_start_continues_learning_rate():
    def make_model(**parameters):
        return LDACVB0(5, learning_method="online", tol=0, random_state=0, **parameters)

    expected, model = make_model(max_iter=5).fit(X), make_model(max_iter=1, warm_start=True)
    for _ in range(5):
        model.fit(X)
    assert model.n_batch_iter_ == expected.n_batch_iter_
    assert_allclose(model.components_, expected.components_, rtol=1e-3, atol=1e-3)


def make_overfitting_corpus():
    """Returns training and test rows with far fewer tokens than 100 topics need."""
    counts, _ = make_topic_corpus(1100, 2000, 15, 60, alpha=0.3, eta=0.1)
    return counts[:800], counts[800:]


def test_held_out_documents_stop_an_overfitting_fit():
    train, test = make_overfitting_corpus()
    model, exhaustive = (
        LDACVB0(100, random_state=0).fit(train),
        LDACVB0(100, tol=0, max_iter=12, random_state=0).fit(train),
    )
    assert (model.converged_, model.n_iter_ < 4, exhaustive.n_iter_) == (True, True, 12)
    assert model.perplexity(test) < 0.97 * exhaustive.perplexity(test)
    assert_allclose((model.components_ - 0.01).sum(axis=0), train.sum(axis=0), rtol=1e-3, atol=1e-9)


THRESHOLDS = {
    "sample size": lambda nnz: ({"max_sample_nnz": nnz}, {"max_sample_nnz": nnz - 1}),
    "state bytes": lambda nnz: (
        {"max_state_bytes": 64 * 1500 + 44 * nnz},
        {"max_state_bytes": 64 * 1500 + 44 * nnz - 1},
    ),
    "topic merging": lambda nnz: ({"max_topics_for_merging": 10}, {"max_topics_for_merging": 9}),
    "tokens for merging": lambda nnz: ({}, {"min_tokens_per_merged_topic": 10**9}),
    "validation size": lambda nnz: ({}, {"min_validation_documents": 10**9}),
    "grid size": lambda nnz: ({"min_block_nnz": nnz / 16.1}, {"min_block_nnz": nnz / 15.9}),
    "sweeps": lambda nnz: ({"min_iterations": 3}, {"min_iterations": 4}),
}


@pytest.mark.parametrize("threshold", THRESHOLDS)
def test_threshold_moves_perplexity_by_under_two_percent(threshold):
    counts, _ = make_topic_corpus(2000, 1000, 30, 80, alpha=0.2, eta=0.1)
    train, test, perplexities = counts[:1500], counts[1500:], []
    for constants in THRESHOLDS[threshold](train.nnz):
        models = [LDACVB0(10, max_iter=3 if threshold == "sweeps" else 40, random_state=seed) for seed in range(3)]
        perplexities.append(np.mean([configure(model, **constants).fit(train).perplexity(test) for model in models]))
    assert perplexities[0] != perplexities[1] == pytest.approx(perplexities[0], rel=0.02)


@pytest.mark.parametrize("max_iter", [1, 40])
def test_every_document_counts_beyond_the_sample(make_lda_estimator, max_iter):
    model = configure(make_lda_estimator(max_iter=max_iter), max_sample_nnz=X.nnz // 5).fit(X)
    assert_allclose((model.components_ - 0.2).sum(axis=0), X.sum(axis=0), rtol=1e-4, atol=1e-9)
    assert model.bound_ == pytest.approx(model.perplexity(X), rel=0.1)
