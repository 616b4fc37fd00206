import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference.corpora import make_cluster_corpus
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, coherence_scorer, top_words, topic_coherence
from sklearn_dpsearch.plot import plot_topics

TEXTS = ["the the the cat cat purrs"] * 30 + ["the the the dog dog barks"] * 20


def test_top_words_vocabulary_sources(make_estimator):
    pipeline = make_pipeline(CountVectorizer(), make_estimator()).fit(TEXTS)
    names, counts = pipeline[0].get_feature_names_out(), pipeline[0].transform(TEXTS)
    words = top_words(pipeline, 2)
    assert words == [list(names[np.argsort(-row, kind="stable")[:2]]) for row in pipeline[-1].components_]
    assert words == top_words(pipeline[-1], 2, list(names))
    assert words == top_words(make_estimator().fit(pd.DataFrame(counts.toarray(), columns=names)), 2)
    assert top_words(pipeline[-1], 1)[0][0] == f"x{list(names).index(words[0][0])}"


def test_relevance_discounts_common_words():
    pipeline = make_pipeline(CountVectorizer(), DPMultinomialClustering()).fit(TEXTS)
    assert top_words(pipeline) == [["the", "cat", "purrs"], ["the", "dog", "barks"]]
    assert top_words(pipeline, relevance=0.1) == [["cat", "purrs", "the"], ["dog", "barks", "the"]]


def test_coherence_matches_exact_values():
    pipeline = make_pipeline(CountVectorizer(), DPMultinomialClustering()).fit(TEXTS)
    documents = ["the cat", "the cat", "the", "cat", "purrs"]
    npmi = np.log(0.4 / 0.6**2) / -np.log(0.4)
    assert_allclose(topic_coherence(pipeline, documents, 2), [npmi, -1])
    assert_allclose(topic_coherence(pipeline, documents, 2, "umass"), np.log([2 / 3, 1e-12 / 0.6]))
    assert topic_coherence(pipeline, ["the cat"], 2)[0] == 1


def test_scorer_prefers_topics_to_noise(texts):
    pipeline = make_pipeline(CountVectorizer(stop_words="english"), LDACVB0(random_state=0))
    search = GridSearchCV(
        pipeline, {"ldacvb0__max_iter": [0, 20]}, scoring=coherence_scorer, cv=[(np.arange(500),) * 2]
    )
    assert search.fit(texts).best_params_ == {"ldacvb0__max_iter": 20}


def test_invalid_arguments_raise(make_estimator):
    model = make_estimator().fit(np.eye(3))
    with pytest.raises(NotFittedError):
        top_words(make_estimator())
    for name, value in ("feature_names", ["a"]), ("n_words", 0), ("relevance", 2):
        with pytest.raises(ValueError, match=name):
            top_words(model, **{name: value})
    with pytest.raises(ValueError, match="measure"):
        topic_coherence(model, np.eye(3), measure="c_v")
    with pytest.raises(ValueError, match="4 features"):
        topic_coherence(model, np.eye(4))


def test_scorer_is_not_biased_by_small_folds():
    counts, _ = make_cluster_corpus(1000, 3000, 40, 7, beta=0.005)
    search = GridSearchCV(LDACVB0(random_state=0), {"n_components": [2, 5, 10, 20, 40]}, scoring=coherence_scorer)
    assert search.fit(counts).best_params_["n_components"] >= 20


WRAPPERS = {
    "search": lambda *steps: GridSearchCV(make_pipeline(*steps), {"countvectorizer__min_df": [1]}, cv=2),
    "inner search": lambda vectorizer, model: make_pipeline(vectorizer, GridSearchCV(model, {"verbose": [0]}, cv=2)),
    "frozen": lambda *steps: FrozenEstimator(make_pipeline(*steps).fit(TEXTS)),
    "nested": lambda *steps: make_pipeline(make_pipeline(*steps)),
    "nested vectorizer": lambda vectorizer, model: make_pipeline(make_pipeline(vectorizer), make_pipeline(model)),
    "function first": lambda *steps: make_pipeline(FunctionTransformer(list), *steps),
    "function between": lambda first, model: make_pipeline(first, FunctionTransformer(abs), "passthrough", model),
    "classifier last": lambda *steps: make_pipeline(*steps, LogisticRegression()),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_topic_model_is_found_in_meta_estimators(make_estimator, wrapper):
    expected = make_pipeline(CountVectorizer(), make_estimator()).fit(TEXTS)
    model = WRAPPERS[wrapper](CountVectorizer(), make_estimator()).fit(TEXTS, [0] * 30 + [1] * 20)
    assert top_words(model) == top_words(expected)
    assert_allclose(topic_coherence(model, TEXTS), topic_coherence(expected, TEXTS))
    assert [label.get_text() for label in plot_topics(model).axes[0].get_yticklabels()] == top_words(expected)[0]
    plt.close("all")
