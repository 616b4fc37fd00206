import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_cluster_corpus

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, compute_prevalence, top_words
from sklearn_dpsearch.plot import plot_cluster_tree, plot_history, plot_level_scores, plot_prevalence, plot_topics

X, _ = make_cluster_corpus(100, 30, 4)
WORDS = [f"$x^$ {i} \\frac <b>" for i in range(30)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def get_tick_labels(ax):
    ax.figure.canvas.draw()
    return [label.get_text() for label in ax.get_yticklabels()]


def test_plot_topics_draws_literal_words(make_estimator):
    model = make_estimator().fit(X)
    assert [get_tick_labels(ax) for ax in plot_topics(model, 4, WORDS).axes] == top_words(model, 4, WORDS)
    assert [get_tick_labels(ax) for ax in plot_topics(model, 4, topics=[2]).axes] == top_words(model, 4)[2:3]
    with pytest.raises(ValueError, match="topics"):
        plot_topics(model, topics=[99])


def test_plot_history_draws_history(make_estimator):
    model = make_estimator().fit(X)
    seconds, values = plot_history(model, "seconds").lines[0].get_data()
    assert_array_equal(seconds, model.history_["seconds"])
    assert_array_equal(values, model.history_.get("log_joint", model.history_.get("log_likelihood")))


@pytest.mark.parametrize("max_clusters", [1, None])
def test_tree_labels_every_cluster(max_clusters):
    model = DPMultinomialClustering(max_clusters=max_clusters).fit(X)
    words = top_words(model, 1, WORDS)
    expected = {f"{words[k][0]}  [{k}: {size}]" for k, size in enumerate(model.cluster_sizes_)}
    assert set(get_tick_labels(plot_cluster_tree(model, 1, WORDS))) == expected


def test_lda_has_no_tree():
    with pytest.raises(ValueError, match="Only DPMultinomialClustering"):
        plot_cluster_tree(LDACVB0().fit(X))


def test_plot_level_scores():
    model = DPMultinomialClustering().fit(X)
    assert_array_equal(plot_level_scores(model).lines[0].get_data(), list(model.level_scores_.values()))
    with pytest.raises(ValueError, match="max_clusters='auto'"):
        plot_level_scores(model.set_params(max_clusters=None).fit(X))


@pytest.mark.parametrize("kind", ["numbers", "dates", "ordered", "strings"])
def test_plot_prevalence_draws_bands_or_intervals(make_estimator, kind):
    values = {"numbers": [3, 1], "dates": np.array(["2021-03", "2020-01"], "M8[D]")}.get(kind, ["$low^", "high"])
    groups = np.tile(values, 50) if kind != "ordered" else pd.Categorical(values * 50, values[::-1], ordered=True)
    model = make_estimator().fit(X)
    figure = plot_prevalence(model, X, groups, topics=[1], titles={1: "$x^$ title"})
    figure.canvas.draw()
    (ax,), mean = figure.axes, compute_prevalence(model, X, groups)["mean"][:, 1]
    assert ax.get_title("left") == "$x^$ title"
    assert_array_equal(ax.lines[0].get_data()[kind != "strings"], mean[::-1] if kind == "ordered" else mean)


def test_titles_replace_the_defaults():
    model = DPMultinomialClustering().fit(X)
    assert plot_topics(model, titles=list("abcd")).axes[2].get_title("left").startswith("c (")
    assert any(
        label.startswith("$mine^  [1:") for label in get_tick_labels(plot_cluster_tree(model, titles={1: "$mine^"}))
    )
    with pytest.raises(ValueError, match="titles"):
        plot_topics(model, titles=["a"])


def test_large_tree_is_truncated():
    model = DPMultinomialClustering(max_clusters=None).fit(50 * np.eye(120))
    labels = get_tick_labels(plot_cluster_tree(model))
    assert (model.n_clusters_, len(labels)) == (120, 40)
    assert sum(int(label.split(": ")[-1][:-1]) for label in labels) == 120
