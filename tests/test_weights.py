"""Fractional weights, and data unlike text."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.corpora import make_abundance_corpus, make_cluster_corpus, make_topic_corpus
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs

COUNTS, LABELS = make_cluster_corpus(60, 3000, 5, 150, beta=0.05)
WEIGHTS = TfidfTransformer().fit_transform(COUNTS)


def test_tfidf_gives_distinct_topics(make_lda_estimator):
    model = make_lda_estimator(max_iter=40).fit(WEIGHTS)
    topics = normalize(model.components_)
    assert np.triu(topics @ topics.T, 1).max() < 0.6
    assert adjusted_rand_score(LABELS, model.predict(WEIGHTS)) > 0.7


def test_tfidf_separates_two_subjects_in_six_sentences():
    sentences = ["bake bread with flour", "flour and yeast make bread", "knead yeast dough and bake"]
    sentences += ["the train left the station", "a late train on the track", "the station has one track"]
    weights = TfidfVectorizer(stop_words="english").fit_transform(sentences)
    fits = [LDACVB0(2, random_state=seed).fit_predict(weights) for seed in range(30)]
    assert sum(adjusted_rand_score([0, 0, 0, 1, 1, 1], labels) == 1 for labels in fits) >= 27


@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs])
def test_learned_priors_on_tfidf(cls):
    counts, labels = make_cluster_corpus(400, 3000, 5, 150, beta=1.0)
    model = cls(5, doc_topic_prior="auto", topic_word_prior="auto", random_state=0)
    assert adjusted_rand_score(labels, model.fit_predict(TfidfTransformer().fit_transform(counts))) > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_relative_abundances(make_lda_estimator, seed):
    counts, labels = make_abundance_corpus(seed=seed)
    model = make_lda_estimator(n_components=3, max_iter=40, random_state=seed)
    assert adjusted_rand_score(labels, model.fit_predict(normalize(counts, "l1"))) == 1


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_unit_of_fractional_weights_changes_nothing(make_estimator, method):
    factor = 2.0**-20
    model, scaled = getattr(make_estimator(), method)(WEIGHTS), getattr(make_estimator(), method)(WEIGHTS * factor)
    assert_allclose(scaled.transform(WEIGHTS * factor), model.transform(WEIGHTS), atol=1e-6)
    if not isinstance(model, DPMultinomialClustering):
        assert_allclose(scaled.components_, model.components_ * factor, rtol=1e-6)
        assert scaled.perplexity(WEIGHTS * factor) == pytest.approx(model.perplexity(WEIGHTS))


def test_lda_outputs_are_in_units_of_x(make_lda_estimator):
    model = make_lda_estimator().fit(WEIGHTS)
    assert_allclose(
        (model.components_ - model.topic_word_prior_).sum(axis=0), np.ravel(WEIGHTS.sum(axis=0)), 1e-4, 1e-12
    )
    totals = model.transform(WEIGHTS, normalize=False).sum(axis=1)
    assert_allclose(totals, np.ravel(WEIGHTS.sum(axis=1)) + 5 * model.doc_topic_prior_, rtol=1e-5)
    assert make_lda_estimator().fit(COUNTS * 7).topic_word_prior_ == 1 / 5


@pytest.mark.parametrize("first_row", [[], [1.0]], ids=["empty", "integer-valued"])
def test_first_batch_does_not_fix_scale(make_estimator, first_row):
    first = np.pad(first_row, (0, 3000 - len(first_row)))[None]
    model, expected = make_estimator().partial_fit(first).partial_fit(WEIGHTS), make_estimator().partial_fit(WEIGHTS)
    name = "count_scale_" if isinstance(model, DPMultinomialClustering) else "topic_word_prior_"
    assert getattr(model, name) == pytest.approx(getattr(expected, name), rel=0.01)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weight_below_float32_range(make_estimator, method):
    counts = np.pad(make_topic_corpus(30, 20)[0].toarray().astype(float), [(0, 0), (0, 1)])
    counts[3, -1] = 1e-50
    model = getattr(make_estimator(), method)(counts)
    assert np.isfinite([*model.components_.ravel(), *model.transform(counts).ravel(), model.score(counts)]).all()


@pytest.mark.parametrize("count", [1e3, 1e6, 1e9, 1e12, 1e15])
@pytest.mark.parametrize("prior", [0.5, 1e12])
def test_mixture_score_is_accurate_for_large_counts(count, prior):
    model = DPMultinomialClustering(word_prior=prior).fit([[count, count]])
    probabilities = [(mass + 1) / (2 * mass + 1) / 2 for mass in (count + prior, prior)]
    assert model.score_samples([[2, 0]])[0] == pytest.approx(np.log(np.mean(probabilities)), abs=1e-6)


def compute_recovery_error(components, true_topics):
    """The mean total variation distance under the best one-to-one matching."""
    distances = np.abs(true_topics[:, None] - normalize(components, "l1")).sum(axis=2) / 2
    return distances[linear_sum_assignment(distances)].mean()


def make_planted_problem(kind, seed):
    shape = {"tiny": (12, 30, 3, 15), "long rows": (20, 200, 4, 10_000), "dense": (150, 60, 4, 600)}
    n_documents, n_words, n_topics, length = shape.get(kind, (150, 300, 4, 60))
    X, topics = make_topic_corpus(n_documents, n_words, n_topics, length, eta=1 if kind == "dense" else 0.05, seed=seed)
    if kind == "tfidf":
        transformer = TfidfTransformer().fit(X)
        X, topics = transformer.transform(X), normalize(topics * transformer.idf_, "l1")
    if kind == "abundances":
        X = normalize(X, "l1")
    prior = {"large priors": 1.0, "small priors": 1e-4}.get(kind)
    parameters = {"n_components": n_topics, "doc_topic_prior": prior, "topic_word_prior": prior, "random_state": seed}
    return sparse.csr_array(X), topics, parameters


@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs])
def test_planted_topics_are_recovered_as_well_as_by_scikit_learn(cls):
    def compute_mean_error(cls, kind):
        problems = [make_planted_problem(kind, seed) for seed in range(4)]
        return np.mean([compute_recovery_error(cls(**p).fit(X).components_, topics) for X, topics, p in problems])

    kinds = ["dense", "tfidf", "abundances", "tiny", "long rows", "large priors", "small priors"]
    excess = [compute_mean_error(cls, kind) - compute_mean_error(LatentDirichletAllocation, kind) for kind in kinds]
    assert np.mean(excess) < 0
    assert max(excess) < 0.01
