import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.corpora import make_topic_corpus
from reference.lda import compute_max_tv_distance
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import LDACVB0, align_topics, make_seed_prior, merge_topics

X, TOPICS = make_topic_corpus(600)
WORDS = np.array([f"w{column}" for column in range(120)])
SEED_WORDS = WORDS[(TOPICS - TOPICS.mean(axis=0)).argsort()[:3, -2:]].tolist()


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("method", ["batch", "online", "partial_fit", "warm_start", "n_init"])
def test_seed_prior_holds_topics_and_does_not_decay(make_lda_estimator, method, scale):
    counts = X * scale
    prior = make_seed_prior(counts, SEED_WORDS, WORDS, strength=0.2)  # these seeds are up to half of their topics
    model = make_lda_estimator(seed_prior=prior, warm_start=method == "warm_start", n_init=1 + 2 * (method == "n_init"))
    if method == "partial_fit":
        for start in [*range(0, 600, 200)] * 2:
            model.set_params(total_samples=600).partial_fit(counts[start : start + 200])
    else:
        model.set_params(learning_method="online" if method == "online" else "batch").fit(counts).fit(counts)
    learned = model.components_ - model.topic_word_prior_ - np.pad(prior.toarray(), [(0, 2), (0, 0)])
    assert learned.min() > -1e-3
    assert learned.sum() == pytest.approx(counts.sum(), rel=0.5 if method == "partial_fit" else 0.03)
    assert all(compute_max_tv_distance(learned[[k]].clip(min=0), TOPICS[[k]]) < 0.3 for k in range(3))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_seed_prior_on_a_word_that_training_lacks(make_lda_estimator, method):
    prior = np.zeros((1, 121))
    prior[0, -1] = 50
    model = getattr(make_lda_estimator(seed_prior=prior), method)(sparse.hstack([X, np.zeros((600, 1))]))
    assert_allclose(model.components_[:, -1], [50.2, 0.2, 0.2, 0.2, 0.2], rtol=1e-5)
    assert model.predict(prior) == 0


def test_invalid_seeds_raise(make_lda_estimator):
    with pytest.raises(ValueError, match="'famine', 'W1'"):
        make_seed_prior(X, [["w1", "famine"], "W1 w2"], WORDS)
    for prior in np.ones((6, 120)), np.ones((2, 7)), -np.ones((2, 120)):
        with pytest.raises(ValueError, match="seed_prior"):
            make_lda_estimator(seed_prior=prior).fit(X)


def test_merge_topics_sums_groups_and_can_continue(make_estimator):
    model = make_estimator().fit(X)
    before, prior = pickle.dumps(model), getattr(model, "topic_word_prior_", None) or model.word_prior_
    merged, counts = merge_topics(model, [[3, 1], [2]]), model.components_ - prior
    assert_allclose(merged.components_[:3] - prior, [counts[3] + counts[1], counts[2], counts[0]], atol=1e-9)
    assert merged.transform(X).shape == (600, len(counts) - 1)
    assert (merged.predict(X)[np.isin(model.predict(X), [1, 3])] == 0).mean() > 0.9
    assert np.isfinite(merged.partial_fit(X[:50]).score(X))
    assert pickle.dumps(model) == before
    for groups in [[0, 1], [1]], [[0, 99]], [[]], [0, 1]:
        with pytest.raises(ValueError, match="groups"):
            merge_topics(model, groups)


def test_merge_topics_moves_the_seed_prior():
    prior = make_seed_prior(X, SEED_WORDS, WORDS)
    merged = merge_topics(LDACVB0(5, seed_prior=prior, random_state=0).fit(X), [[4], [0, 2]])
    assert_allclose(
        merged.seed_prior.toarray(), [np.zeros(120), *(prior[[0]] + prior[[2]]).toarray(), *prior[[1]].toarray()]
    )
    assert_allclose(
        merged.components_, pickle.loads(pickle.dumps(merged)).partial_fit(X[:1]).components_, rtol=0.01, atol=1
    )


def test_n_init_reports_stability_and_repeats_topics(make_lda_estimator):
    assert make_lda_estimator(n_init=4).fit(X).topic_stability_.min() > 0.9
    noise = np.random.default_rng(0).poisson(0.05, (200, 500))
    model = make_lda_estimator(n_init=4).fit(noise)
    assert model.topic_stability_.shape == (5,)
    assert model.topic_stability_.max() < 0.9
    assert not hasattr(model.set_params(n_init=1).fit(noise), "topic_stability_")


def test_align_topics_recovers_a_permutation(make_estimator):
    model = make_estimator().fit(X)
    order = np.random.default_rng(0).permutation(len(model.components_))
    alignment = align_topics(merge_topics(model, order[:, None]), model)
    assert_array_equal(alignment["topic_b"], order)
    assert_allclose(alignment["similarity"], 1)


def test_align_topics_matches_vocabularies_by_name():
    texts = ["cats purr loudly", "dogs bark often"] * 20
    first, second = (
        make_pipeline(CountVectorizer(), LDACVB0(2, random_state=0)).fit(each)
        for each in (texts, [*texts, "aardvark cats"])
    )
    alignment = align_topics(first, second)
    assert alignment["similarity"].min() > 0.99
    assert_array_equal(alignment["topic_b"][first.predict(texts)], second.predict(texts))
