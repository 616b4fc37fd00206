import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference
from reference.corpora import make_cluster_corpus
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
from scipy.special import logsumexp, softmax
from sklearn.base import is_clusterer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import DPMultinomialClustering

X, TRUTH = make_cluster_corpus(600, 400, 15, 12, beta=0.03)


def test_labels_satisfy_clusterer_contract():
    model = DPMultinomialClustering()
    labels = model.fit_predict(X)
    assert is_clusterer(model)
    assert labels.dtype == np.intp
    assert_array_equal(np.unique(labels), np.arange(model.n_clusters_))
    assert_array_equal(labels, model.fit(X.toarray().tolist()).labels_)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(model.components_, np.eye(model.n_clusters_)[labels].T @ X + model.word_prior_)


@pytest.mark.parametrize("word_prior", ["auto", 0.3, np.linspace(0.05, 1, 400)], ids=["auto", "one", "each"])
@pytest.mark.parametrize("scale", [1, 7, 0.37])
def test_predictions_match_reference(word_prior, scale):
    model = DPMultinomialClustering(concentration=2.5, word_prior=word_prior).fit(X[:200])
    new = scale * X[200:].toarray()
    joint = reference.predictive(X[:200], model.labels_, new, 2.5, model.word_prior_)
    assert_allclose(model.score_samples(new), logsumexp(joint, axis=1), rtol=1e-9)
    assert model.score(new) == pytest.approx(logsumexp(joint, axis=1).sum())
    is_seen = X[:200].sum(axis=0) > 0
    assert new[:, ~is_seen].any()
    weights = 1 if model.word_weights_ is None else model.word_weights_
    joint = reference.predictive(X[:200] * weights, model.labels_, new * is_seen * weights, 2.5, model.word_prior_)[
        :, :-1
    ]
    assert_allclose(model.transform(new), softmax(joint, axis=1), atol=1e-9)
    assert_allclose(joint[np.arange(400), model.predict(new)], joint.max(axis=1))


def test_predictions_match_reference_with_rare_words_and_long_documents():
    counts = make_cluster_corpus(300, n_words=600, n_clusters=100, length=60, beta=0.005)[0].toarray()
    model = DPMultinomialClustering(word_prior=0.05).fit(counts)
    assert model.n_clusters_ > 64
    new = np.vstack([counts[:10], counts[10:20] + counts[20:30], 100 * counts[:5]])
    joint = reference.predictive(counts, model.labels_, new, 1, 0.05)
    assert_allclose(model.score_samples(new), logsumexp(joint, axis=1), rtol=1e-9)
    assert_array_equal(model.predict(new), joint[:, :-1].argmax(axis=1))


@pytest.mark.parametrize("n_clusters", [1, 2, 8, 9, 20, 32, 33, 45])
def test_predictions_match_reference_for_any_width_and_count(n_clusters):
    counts = 50 * np.eye(n_clusters, 46) * np.arange(1, 47)
    model = DPMultinomialClustering(word_prior=0.05).fit(counts)
    assert model.n_clusters_ == n_clusters
    rng = np.random.default_rng(0)
    new = rng.choice([0.5, 1, 1.5, 2, 3, 15, 15.5, 16, 17, 32], (60, 46)) * (rng.random((60, 46)) < 0.1)
    assert_allclose(
        model.score_samples(new), logsumexp(reference.predictive(counts, model.labels_, new, 1, 0.05), axis=1)
    )
    joint = reference.predictive(counts, model.labels_, new * counts.any(axis=0), 1, 0.05)[:, :-1]
    assert_allclose(model.transform(new), softmax(joint, axis=1), atol=1e-9)
    assert_allclose(joint[np.arange(60), model.predict(new)], joint.max(axis=1))


def test_predict_uses_double_precision():
    model = DPMultinomialClustering(word_prior=1, count_scale=1).fit([[1e3, 0, 5], [0, 1e3, 5 + 1e-7]])
    assert model.predict([[0, 0, 1]]) == model.labels_[1] == 1


def test_refit_changes_predictions():
    model = DPMultinomialClustering().fit(X)
    assert model.predict(X).max() > 1
    assert len(model.components_) == len(model.linkage_) + 1 > 2
    assert model.set_params(max_clusters=2).fit(X).predict(X).max() == 1
    assert len(model.components_) == len(model.linkage_) + 1 == 2


def test_weights_are_scaled_to_mean_of_one():
    weights = TfidfTransformer().fit_transform(X)
    model = DPMultinomialClustering().fit(weights)
    assert model.count_scale_ == pytest.approx(1 / weights.data.mean())
    assert nmi(TRUTH, model.labels_) > 0.9
    scaled = DPMultinomialClustering(count_scale=1).fit(weights * model.count_scale_)
    assert_allclose(model.score_samples(weights[:3]), scaled.score_samples(weights[:3] * model.count_scale_))
    assert DPMultinomialClustering().fit(X).count_scale_ == 1


def test_empty_columns_hardly_change_clusters():
    wide = sparse.csr_array((X.data, X.indices * 2000, X.indptr), shape=(X.shape[0], 2**20))
    narrow_model, wide_model = DPMultinomialClustering().fit(X), DPMultinomialClustering().fit(wide)
    assert nmi(TRUTH, wide_model.labels_) == pytest.approx(nmi(TRUTH, narrow_model.labels_), abs=0.01)


def test_tree_cuts_into_any_number_of_groups():
    model = DPMultinomialClustering(max_clusters=None).fit(X)
    tree = model.linkage_
    assert is_valid_linkage(tree)
    assert tree[-1, 3] == model.n_clusters_
    for k in range(1, model.n_clusters_ + 1):
        assert len(set(fcluster(tree, k, "maxclust"))) == k
    assert (np.diff(tree[:, 2]) > 0).all()
    first = np.where(model.labels_ == tree[0, 1], tree[0, 0], model.labels_)
    assert tree[0, 2] == pytest.approx(model.log_joint_ - reference.log_joint(X, first, 1, model.word_prior_))
    assert DPMultinomialClustering().fit(X[:1]).linkage_.shape == (0, 4)


@pytest.mark.parametrize("refine", [True, False])
def test_max_clusters_applies_only_when_exceeded(refine):
    assert DPMultinomialClustering(max_clusters=4, refine=refine).fit(X).n_clusters_ == 4
    loose = DPMultinomialClustering(max_clusters=100, refine=refine).fit(X)
    assert_array_equal(loose.labels_, DPMultinomialClustering(max_clusters=None, refine=refine).fit_predict(X))


def test_duplicates_share_cluster():
    labels = DPMultinomialClustering().fit_predict(X[np.append(np.arange(600), [0, 1] * 3000)])
    assert_array_equal(labels[600:], np.tile(labels[:2], 3000))


def test_long_documents_do_not_underflow():
    long, truth = make_cluster_corpus(40, 2000, 4, 20_000)
    model = DPMultinomialClustering().fit(long)
    assert nmi(truth, model.labels_) == 1
    assert_allclose(model.transform(long).sum(axis=1), 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_grid_search_tunes_without_labels(texts):
    search = GridSearchCV(DPMultinomialClustering(), {"word_prior": [1e-4, 0.03, 10]}, cv=3).fit(X)
    assert search.best_params_ == {"word_prior": 0.03}
    pipeline = make_pipeline(CountVectorizer(min_df=3), DPMultinomialClustering(max_iter=5))
    grid = {"dpmultinomialclustering__search": ["heuristic", "beam", "astar", "gibbs"]}
    assert np.isfinite(GridSearchCV(pipeline, grid, cv=2).fit(texts[:160]).cv_results_["mean_test_score"]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_clusters", [None, 6])
@pytest.mark.parametrize("search", ["heuristic", "beam", "astar", "gibbs"])
def test_stream_keeps_its_clusters_and_finds_new_ones(search, max_clusters):
    order = np.argsort(TRUTH // 5, kind="stable")
    model, labels = DPMultinomialClustering(search, max_clusters=max_clusters), []
    for rows in np.array_split(order, 6):
        labels.extend(model.partial_fit(X[rows]).labels_)
        assert_array_equal(model.cluster_sizes_, np.bincount(labels))
    assert model.log_joint_ == pytest.approx(reference.log_joint(X[order], labels, 1, model.word_prior_))
    assert model.n_clusters_ == max_clusters if max_clusters else nmi(TRUTH, model.predict(X)) > 0.97


def test_stream_without_refinement_is_one_left_to_right_search():
    parameters = {"word_prior": 0.1, "refine": False, "order": "given", "beam_width": 1, "search": "beam"}
    model = DPMultinomialClustering(**parameters)
    labels = np.concatenate([model.partial_fit(X[i : i + 50]).labels_ for i in range(0, 600, 50)])
    assert reference.canonical(labels) == reference.canonical(DPMultinomialClustering(**parameters).fit_predict(X))


def test_state_size_independent_of_stream_length(make_estimator):
    model, sizes = make_estimator(), []
    for _ in range(12):
        sizes.append(len(pickle.dumps(model.partial_fit(X))))
    assert sizes[-1] < 1.05 * sizes[1]
