import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.corpora import make_topic_corpus
from reference.lda import compute_max_tv_distance
from scipy import sparse
from sklearn import decomposition
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import LDACVB0, LatentDirichletAllocation, LDAGibbs

ALL, TOPICS = make_topic_corpus(1500)
X, HELD_OUT = ALL[:1200], ALL[1200:]


@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs, LatentDirichletAllocation])
def test_parameters_and_defaults_are_scikit_learns(cls):
    actual = inspect.signature(cls).parameters
    for name, baseline in inspect.signature(decomposition.LatentDirichletAllocation).parameters.items():
        assert actual[name].kind == baseline.kind
        assert name == "max_iter" or actual[name].default == baseline.default


def test_alias_keeps_step_and_column_names():
    actual = make_pipeline(LatentDirichletAllocation(2)).fit(X[:50])
    baseline = make_pipeline(decomposition.LatentDirichletAllocation(2)).fit(X[:50])
    assert list(actual.named_steps) == list(baseline.named_steps)
    assert_array_equal(actual.get_feature_names_out(), baseline.get_feature_names_out())
    assert all(hasattr(actual[0], name) for name in vars(baseline[0]))


@pytest.mark.parametrize("method", ["batch", "online"])
def test_planted_topics_are_found(make_lda_estimator, method):
    model = make_lda_estimator(learning_method=method, max_iter=30).fit(X)
    assert compute_max_tv_distance(model.components_, TOPICS) < 0.08
    assert (model.components_ - model.topic_word_prior_).sum() == pytest.approx(X.sum(), rel=0.03)
    assert model.bound_ == pytest.approx(model.perplexity(X))
    assert_array_equal(model.predict(X), model.transform(X).argmax(axis=1))
    assert {len(values) for values in model.history_.values()} == {model.n_iter_}
    assert (np.diff(model.history_["seconds"]) > 0).all()


@pytest.mark.parametrize(
    "change",
    [
        {"doc_topic_prior": 2.0},
        {"topic_word_prior": 2.0},
        {"learning_method": "batch"},
        {"learning_decay": 0.9},
        {"learning_offset": 100},
        {"max_iter": 2},
        {"batch_size": 50},
        {"total_samples": 200},
        {"mean_change_tol": 0.5},
        {"max_doc_update_iter": 1},
        {"random_state": 1},
    ],
    ids=str,
)
def test_each_parameter_has_effect(make_lda_estimator, change):
    def fitted(**arguments):
        return (
            make_lda_estimator(**{"learning_method": "online", **arguments})
            .fit(X[:400])
            .partial_fit(X[400:600])
            .components_
        )

    assert not np.allclose(fitted(), fitted(**change), rtol=1e-5)


def test_min_iterations_before_stopping():
    assert LDACVB0(5, tol=10).fit(X).n_iter_ == 3
    assert LDACVB0(5, tol=0, max_iter=60).fit(X).n_iter_ == 60
    assert LDACVB0(5, tol=0, evaluate_every=1, perp_tol=1e9).fit(X).n_iter_ == 3
    assert LDAGibbs(5, max_iter=20, evaluate_every=1, perp_tol=1e9).fit(X).n_iter_ == 11
    assert LDAGibbs(5, max_iter=20, evaluate_every=1, perp_tol=1e9, burn_in=0).fit(X).n_iter_ == 3


def test_score_is_additive_over_rows(make_lda_estimator):
    model = make_lda_estimator().fit(X)
    assert model.score(HELD_OUT[:20]) == pytest.approx(sum(model.score(HELD_OUT[[i]]) for i in range(20)), rel=1e-12)
    assert model.perplexity(HELD_OUT) == pytest.approx(np.exp(-model.score(HELD_OUT) / HELD_OUT.sum()), rel=1e-12)
    assert model.score(np.zeros((2, X.shape[1]))) == 0


@pytest.mark.parametrize("length", [15, 80])
@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs])
def test_grid_search_finds_number_of_topics(cls, length):
    counts, _ = make_topic_corpus(1500, 500, 10, length, alpha=0.1)
    search = GridSearchCV(cls(random_state=0), {"n_components": [2, 5, 10, 20, 40, 80]}, cv=2, refit=False)
    assert search.fit(counts).best_params_ == {"n_components": 10}


def test_partial_fit_approximates_batch_fit(make_lda_estimator):
    model = make_lda_estimator()
    for start in range(0, 1200, 100):
        model.partial_fit(X[start : start + 100])
    assert model.perplexity(HELD_OUT) < 1.05 * make_lda_estimator().fit(X).perplexity(HELD_OUT)


@pytest.mark.parametrize("n_rows", [1, 128])
def test_partial_fit_does_not_reset_model(make_lda_estimator, n_rows):
    model = make_lda_estimator().fit(X)
    before = model.perplexity(HELD_OUT)
    assert before != model.partial_fit(X[:n_rows]).perplexity(HELD_OUT) < 1.01 * before


def test_warm_start_continues_fit(make_lda_estimator):
    model = make_lda_estimator(warm_start=True).fit(X)
    before = model.components_
    model.set_params(max_iter=2, random_state=5).fit(X)
    assert np.abs(model.components_ - before).sum() < 0.03 * before.sum()
    with pytest.raises(ValueError, match="Cannot continue"):
        model.set_params(n_components=6).fit(X)


def test_transform_follows_new_components(make_lda_estimator):
    model, order = make_lda_estimator().fit(X), [3, 0, 4, 1, 2]
    before, expectation = model.transform(X), model.exp_dirichlet_component_
    model.components_ = model.components_[order]
    assert_allclose(model.transform(X), before[:, order], atol=1e-3)
    assert_allclose(model.exp_dirichlet_component_, expectation[order])


@pytest.mark.parametrize("way", ["batch", "online", "partial_fit"])
def test_init_preserves_topic_indices(make_lda_estimator, way):
    seeds = np.zeros_like(TOPICS)
    np.put_along_axis(seeds, (TOPICS - TOPICS.mean(axis=0)).argsort()[:, -2:], 1, axis=1)
    seeds[4] = 0
    model = make_lda_estimator(init=seeds)
    model.partial_fit(X) if way == "partial_fit" else model.set_params(learning_method=way).fit(X)
    assert all(compute_max_tv_distance(model.components_[[k]], TOPICS[[k]]) < 0.15 for k in range(5))
    with pytest.raises(ValueError, match="init has shape"):
        make_lda_estimator(init=seeds[:2]).fit(X)


@pytest.mark.parametrize(("size", "eta"), [(0.3, 0.02), (1.5, 0.2)])
@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs])
def test_auto_priors_recover_size_and_order(cls, size, eta):
    alpha = size * np.array([0.1, 0.2, 0.4, 0.8])
    counts, topics = make_topic_corpus(3000, 400, 4, 60, alpha, eta)
    model = cls(4, doc_topic_prior="auto", topic_word_prior="auto", random_state=0).fit(counts)
    learned = model.doc_topic_prior_[
        (topics @ np.log(model.components_ / model.components_.sum(1)[:, None]).T).argmax(1)
    ]
    assert_allclose(learned, alpha, rtol=0.6)
    assert (np.diff(learned) > 0).all()
    # Words that no document drew are not counted, so the learned value is high when the true one is small.
    assert eta / 2 < model.topic_word_prior_ < 5 * eta


def test_empty_columns_change_nothing(make_lda_estimator):
    wide = sparse.csr_array((X.data, X.indices * 8000, X.indptr), shape=(X.shape[0], 2**20))
    narrow_model, wide_model = make_lda_estimator().fit(X), make_lda_estimator().fit(wide)
    assert_array_equal(wide_model.components_[:, : 8000 * X.shape[1] : 8000], narrow_model.components_)
    assert_array_equal(wide_model.transform(wide), narrow_model.transform(X))


def test_too_many_topics_are_refused_with_size(make_lda_estimator):
    for method in "fit", "partial_fit":
        with pytest.raises(MemoryError, match=r"would need [\d,.]+ GB"):
            getattr(make_lda_estimator(n_components=10**10), method)(X)


def test_gibbs_refuses_too_many_tokens():
    with pytest.raises(ValueError, match="Use LDACVB0"):
        LDAGibbs().fit([[3e9, 1]])


def test_gibbs_counts_past_single_precision():
    counts = np.array([[17_000_001, 3], [2, 40]])
    model = LDAGibbs(2, max_iter=1, random_state=0).fit(counts)
    assert_allclose((model.components_ - 0.5).sum(axis=0), counts.sum(axis=0), rtol=1e-6)
