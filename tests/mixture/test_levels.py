"""The selection of a level, word weights, streams and novelty."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import mixture as reference
from reference.corpora import make_abundance_corpus, make_cluster_corpus, make_headline_corpus
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import DPMultinomialClustering, extend_vocabulary, top_words

X, LABELS = make_headline_corpus(1200, 40)


def make_nested_corpus():
    """Returns long documents about 120 stories in 4 sections, and the sections."""
    rng = np.random.default_rng(0)
    sections, stories = rng.dirichlet(np.full(3000, 0.1), 4), rng.dirichlet(np.full(3000, 0.01), 120)
    labels = rng.integers(120, size=600)
    return rng.multinomial(150, 0.67 * sections[labels % 4] + 0.33 * stories[labels]), labels % 4


def test_auto_selects_sections_and_none_keeps_stories():
    counts, sections = make_nested_corpus()
    model = DPMultinomialClustering().fit(counts)
    assert adjusted_rand_score(sections, model.labels_) == 1
    levels = model.level_scores_
    assert levels["n_clusters"][levels["score"].argmax()] == 4
    assert (np.diff(levels["n_clusters"]) > 0).all()
    assert model.set_params(max_clusters=None).fit(counts).n_clusters_ > 20
    assert (model.word_weights_, len(model.level_scores_["score"])) == (None, 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("parameters", [{"refine": False}, {"search": "astar"}], ids=str)
def test_auto_equals_none_without_refinement_or_with_astar(parameters):
    counts, _ = make_nested_corpus()
    labels = [DPMultinomialClustering(max_clusters=m, **parameters).fit_predict(counts[:100]) for m in ("auto", None)]
    assert_array_equal(*labels)


@pytest.mark.parametrize("n_groups", [3, 7])
def test_overdispersed_groups_are_counted_exactly(n_groups):
    counts, labels = make_abundance_corpus(30 * n_groups, n_groups)
    assert adjusted_rand_score(labels, DPMultinomialClustering().fit_predict(counts)) == 1


@pytest.mark.parametrize("shape", [(500, 300, 60), (3000, 300, 5), (2000, 3000, 10), (30, 50, 10)], ids=str)
def test_one_multinomial_gives_one_cluster(shape):
    n_documents, n_words, length = shape
    assert DPMultinomialClustering().fit(make_cluster_corpus(n_documents, n_words, 1, length, 0.3)[0]).n_clusters_ == 1


def test_prior_holds_with_hundreds_of_clusters():
    counts, labels = make_headline_corpus(12_000, 600, n_words=30_000)
    assert adjusted_rand_score(labels, DPMultinomialClustering().fit_predict(counts)) > 0.88


def test_duplicates_do_not_split_the_other_rows():
    model = DPMultinomialClustering()
    n_clusters = len(set(model.fit_predict(X)[50:]))
    assert len(set(model.fit_predict(sparse.vstack([X, *[X[:50]] * 30]))[50:1200])) <= 1.3 * n_clusters


def test_boilerplate_gets_no_weight():
    model = DPMultinomialClustering().fit(sparse.hstack([X, np.ones((1200, 60))]))
    assert not model.word_weights_[-60:].any()
    expected = normalized_mutual_info_score(LABELS, DPMultinomialClustering().fit_predict(X))
    assert normalized_mutual_info_score(LABELS, model.labels_) > expected - 0.03


def test_numeric_prior_learns_no_weights():
    model = DPMultinomialClustering(word_prior=0.05).fit(X)
    assert model.word_weights_ is None
    assert model.log_joint_ == pytest.approx(reference.log_joint(X, model.labels_, 1, 0.05))


@pytest.mark.parametrize(("first_size", "size"), [(32, 200), (10, 10), (1, 1)])
def test_stream_matches_fit_for_any_batch_size(first_size, size):
    counts, truth, model = X[:400], LABELS[:400], DPMultinomialClustering()
    batches = np.split(np.arange(400), range(first_size, 400, size))
    labels = np.concatenate([model.partial_fit(counts[rows]).labels_ for rows in batches])
    expected = normalized_mutual_info_score(truth, DPMultinomialClustering().fit_predict(counts))
    assert normalized_mutual_info_score(truth, labels) > expected - 0.07
    assert model.log_joint_ == pytest.approx(reference.log_joint(counts, labels, 1, model.word_prior_))


def test_empty_first_batch_does_not_harm_a_tfidf_stream():
    weights = TfidfTransformer().fit_transform(X)
    model = DPMultinomialClustering().partial_fit(np.zeros((1, X.shape[1])))
    for start in range(0, 1200, 300):
        model.partial_fit(weights[start : start + 300])
    assert normalized_mutual_info_score(LABELS, model.predict(weights)) > 0.9


def test_novelty_separates_an_unseen_cluster_at_any_length():
    model = DPMultinomialClustering().fit(X[:800][LABELS[:800] > 2])
    is_new = LABELS[800:] <= 2
    short, long = model.score_novelty(X[800:]), model.score_novelty(3 * X[800:])
    assert roc_auc_score(np.tile(is_new, 2), np.concatenate([short, long])) > 0.9
    unknown = np.zeros((2, X.shape[1]))
    unknown[1, X[:800].sum(axis=0) == 0] = 1
    assert (model.score_novelty(unknown) > max(short.max(), long.max())).all()


OLD_TEXTS = ["the card was lost", "lost my card today", "the transfer is late", "a late transfer today"] * 25
NEW_TEXTS = [f"{verb} passport {noun}" for verb in ("renew", "expired", "verify") for noun in ("photo", "visa")] * 7


def test_extended_vocabulary_learns_a_new_subject(make_estimator):
    pipeline = make_pipeline(CountVectorizer(), make_estimator()).fit(OLD_TEXTS)
    names, before = pipeline[0].get_feature_names_out().tolist(), pipeline.transform(OLD_TEXTS)
    extended = extend_vocabulary(pipeline, iter(NEW_TEXTS))
    assert extended[0].get_feature_names_out().tolist() == names + sorted(set(" ".join(NEW_TEXTS).split()))
    assert np.abs(extended.transform(OLD_TEXTS) - before).max() < 0.01
    for _ in range(5):
        extended[1].partial_fit(extended[0].transform(NEW_TEXTS))
    assert "passport" in top_words(extended, 3)[extended.predict(NEW_TEXTS[:1])[0]]
    assert_array_equal(pipeline.transform(OLD_TEXTS), before)


def test_extend_vocabulary_rejects_other_pipelines():
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        extend_vocabulary(make_pipeline(TfidfVectorizer(), DPMultinomialClustering()).fit(OLD_TEXTS), NEW_TEXTS)


@pytest.mark.parametrize("max_clusters", ["auto", 5])
def test_copies_of_every_row_change_no_label(max_clusters):
    model = DPMultinomialClustering(max_clusters=max_clusters)
    expected, actual = model.fit_predict(X), model.fit_predict(sparse.vstack([X] * 4))
    assert adjusted_rand_score(np.tile(expected, 4), actual) > 0.98
    assert model.cluster_sizes_.sum() == 4 * X.shape[0]
