import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.corpora import make_cluster_corpus
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import (
    LDACVB0,
    DPMultinomialClustering,
    compute_prevalence,
    find_representative_documents,
    summarize_topics,
    top_words,
    topic_coherence,
)

X, LABELS = make_cluster_corpus(300, 200, 5, 30)


def test_summary_matches_the_methods(make_estimator, texts):
    model = make_pipeline(CountVectorizer(stop_words="english"), make_estimator()).fit(texts[:200])
    table = pd.DataFrame(summarize_topics(model, [*texts[:200], ""]))
    assert list(table) == ["topic", "prevalence", "n_documents", "top_words", "coherence"]
    assert_allclose(table["prevalence"], model.transform(texts[:200]).mean(axis=0), atol=1e-9)
    assert_array_equal(table["n_documents"], np.bincount(model.predict(texts[:200]), minlength=len(table)))
    assert table["top_words"].tolist() == top_words(model)
    assert_allclose(table["coherence"], topic_coherence(model, [*texts[:200], ""]))


def test_representative_documents_are_typical_and_distinct(make_estimator):
    model = make_estimator().fit(X)
    repetitive = 500 * np.eye(200)[model.components_.argmax(axis=1)]
    counts = sparse.vstack([X, X, repetitive, np.zeros((1, 200))], format="csr")
    for topic, rows in enumerate(find_representative_documents(model, counts, 4)):
        assert len(set(rows % 300)) == 4
        assert rows.max() < 600
        assert (model.predict(counts[rows]) == topic).all()


@pytest.mark.parametrize("group_size", [30, 200])
def test_intervals_cover_a_planted_prevalence(group_size):
    rng = np.random.default_rng(0)
    topics, prevalence = np.kron(np.eye(3), np.full(20, 0.05)), np.array([0.5, 0.35, 0.15])
    counts = rng.multinomial(40, rng.dirichlet(prevalence, 200 * group_size) @ topics)
    model = LDACVB0(3, init=topics, random_state=0).fit(counts[:2000])
    table = compute_prevalence(model, counts, np.arange(len(counts)) % 200)
    assert 0.92 < ((table["lower"] <= prevalence) & (prevalence <= table["upper"])).mean() < 0.985


@pytest.mark.parametrize(
    "names", [["b", "a"], [2.5, -1], pd.to_datetime(["2021-02-01", "2020-05-01"]), pd.Categorical(["b", "a"])], ids=str
)
def test_prevalence_groups_are_sorted(names):
    model = DPMultinomialClustering().fit(X)
    is_second = (model.labels_ == 0).astype(int)
    table = compute_prevalence(model, X, pd.Series(names).iloc[is_second])
    assert list(table["group"]) == [names[1], names[0]]
    assert_allclose(table["mean"][:, 0], [1, 0], atol=1e-6)
    assert (table["lower"] <= table["mean"]).all()
    assert (table["upper"] - table["lower"] > 0).all()


@pytest.mark.parametrize(
    "groups", [["a"], ["a", np.nan] * 150, [1, None] * 150, pd.to_datetime(["2020-01-01", None] * 150)], ids=len
)
def test_invalid_groups_raise(groups):
    with pytest.raises(ValueError, match="groups"):
        compute_prevalence(LDACVB0(2).fit(X), X, groups)
