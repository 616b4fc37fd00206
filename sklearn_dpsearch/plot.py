"""Figures of a fitted model. They need matplotlib, which the "plot" extra installs."""

import datetime
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import LogLocator, MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import dendrogram

from ._utils.pipeline import get_feature_names, get_final_estimator, select_top_words
from ._utils.validation import Matrix, check_number, check_option
from .inspection import top_words
from .steering import merge_topics
from .summary import compute_prevalence

# Words are drawn as they are, never read as mathematics or TeX.
LITERAL: frozendict[str, Any] = frozendict(parse_math=False, usetex=False)
INCHES_PER_LINE = 0.19
INCHES_PER_LETTER = 0.075
MAX_INCHES = 300
MAX_TITLE_LENGTH = 28  # characters per line
MAX_TICK_LABELS = 12  # on a horizontal axis of groups

type Titles = Sequence[str] | Mapping[int, str] | None


def _get_titles(titles: Titles, n_topics: int) -> dict[int, str]:
    if titles is None:
        return {}
    by_index = dict(titles) if isinstance(titles, Mapping) else dict(enumerate(titles))
    is_complete = isinstance(titles, Mapping) or (len(by_index) == n_topics and not isinstance(titles, str))
    if not (is_complete and by_index.keys() <= set(range(n_topics))):
        raise ValueError(
            f"titles must be {n_topics} strings, or a dict with keys from 0 to {n_topics - 1}, got {titles!r}."
        )
    return {index: str(title) for index, title in by_index.items()}


def _select_topics(topics: ArrayLike | None, n_topics: int) -> NDArray:
    selected = np.arange(n_topics) if topics is None else np.ravel(topics)
    if not len(selected) or selected.dtype.kind not in "iu" or not np.isin(selected, range(n_topics)).all():
        raise ValueError(f"topics must be indices from 0 to {n_topics - 1}, got {topics!r}.")
    return selected


def _make_grid(
    n_panels: int, panel_size: tuple[float, float], left_margin: float, gap: float
) -> tuple[Figure, GridSpec]:
    """The sizes are in inches. Margins are fixed, because a layout engine takes minutes over hundreds of panels."""
    n_columns = min(n_panels, max(5, math.isqrt(n_panels)))
    n_rows, (panel_width, panel_height) = math.ceil(n_panels / n_columns), panel_size
    width, height = n_columns * (left_margin + panel_width) + 0.6, n_rows * (panel_height + gap) + 0.1
    figure = plt.figure(figsize=(width, height))
    margins: dict[str, Any] = {
        "left": left_margin / width,
        "right": 1 - 0.6 / width,
        "bottom": (gap - 0.4) / height,
        "top": 1 - 0.5 / height,
    }
    spacing: dict[str, Any] = {"wspace": left_margin / panel_width, "hspace": gap / panel_height}
    return figure, figure.add_gridspec(n_rows, n_columns, **margins, **spacing)


def _set_title(ax: Axes, title: str) -> None:
    ax.set_title(
        textwrap.fill(title, MAX_TITLE_LENGTH, max_lines=2, placeholder="…"), fontsize=9, loc="left", **LITERAL
    )
    ax.spines[["top", "right"]].set_visible(False)


def plot_topics(
    model: Any,
    n_words: int = 10,
    feature_names: ArrayLike | None = None,
    relevance: float = 1.0,
    *,
    topics: ArrayLike | None = None,
    titles: Titles = None,
) -> Figure:
    """Draw a bar chart of each topic's or cluster's top words.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        The topics or clusters to draw.
    n_words, feature_names, relevance : optional
        As in :func:`~sklearn_dpsearch.top_words`.
    topics : array-like of int, default=None
        The ones to draw; all by default.
    titles : sequence or dict of str, default=None
        A title for each topic or cluster, by index. Those that a dict lacks keep the default.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure with one panel per topic. A bar's length is p(word | topic). A title gives the
        topic's share of `components_`, or the cluster's documents.
    """
    estimator = get_final_estimator(model)
    columns, probabilities = zip(*select_top_words(estimator, n_words, relevance), strict=True)
    names = get_feature_names(model, feature_names)
    selected, titles = _select_topics(topics, len(columns)), _get_titles(titles, len(columns))
    n_lines = max(len(columns[topic]) for topic in selected)
    longest = max((len(str(word)) for topic in selected for word in names[columns[topic]]), default=0)
    panel_size = 1.6, INCHES_PER_LINE * (n_lines + 1)
    figure, grid = _make_grid(len(selected), panel_size, 0.3 + INCHES_PER_LETTER * min(longest, 40), 0.75)
    kind = "Cluster" if hasattr(estimator, "n_clusters_") else "Topic"
    sums = estimator.cluster_sizes_ if kind == "Cluster" else estimator.components_.sum(axis=1)
    for index, topic in enumerate(selected):
        ax, words = figure.add_subplot(grid[index]), columns[topic]
        ax.barh(range(len(words)), probabilities[topic])
        ax.set_yticks(range(len(words)), map(str, names[words]), fontsize=9, **LITERAL)
        ax.set_ylim(n_lines - 0.4, -0.6)
        size = f"{sums[topic]:,}" if kind == "Cluster" else f"{sums[topic] / sums.sum():.1%}"
        _set_title(ax, f"{titles.get(topic, f'{kind} {topic}')} ({size})")
        ax.xaxis.set_major_locator(MaxNLocator(2))
        ax.tick_params(axis="x", labelsize=8)
        ax.tick_params(axis="y", length=0)
    return figure


def plot_prevalence(
    model: Any,
    X: Matrix,
    groups: ArrayLike,
    feature_names: ArrayLike | None = None,
    *,
    topics: ArrayLike | None = None,
    titles: Titles = None,
) -> Figure:
    """Draw each topic's prevalence by group, with its 95% interval.

    Numbers, dates and ordered categoricals give lines with bands. Other groups give points with intervals.

    Parameters
    ----------
    model, X, groups : object
        As in :func:`~sklearn_dpsearch.compute_prevalence`.
    feature_names : array-like of shape (n_features,), default=None
        As in :func:`~sklearn_dpsearch.top_words`. The default titles are each topic's top three words.
    topics : array-like of int, default=None
        The ones to draw; all by default.
    titles : sequence or dict of str, default=None
        A title for each topic or cluster, by index. Those that a dict lacks keep the default.

    Returns
    -------
    figure : matplotlib.figure.Figure
        A new figure with one panel per topic, each with its own scale.
    """
    table, words = compute_prevalence(model, X, groups), top_words(model, 3, feature_names)
    selected, titles = _select_topics(topics, len(words)), _get_titles(titles, len(words))
    names, dtype = table["group"], getattr(groups, "dtype", None)
    is_date = names.dtype.kind == "M" or isinstance(names[0], datetime.date)
    is_scale = is_date or names.dtype.kind in "iuf"
    is_ordered = is_scale or getattr(dtype, "ordered", False) or hasattr(names[0], "to_timestamp")  # a pandas Period
    order = (
        np.argsort(dtype.categories.get_indexer(names))
        if dtype is not None and getattr(dtype, "ordered", False)
        else np.arange(len(names))
    )
    positions, labels = names[order] if is_scale else np.arange(len(names)), [str(name)[:30] for name in names[order]]
    label_inches = INCHES_PER_LETTER * max(map(len, labels))
    if is_ordered:
        figure, grid = _make_grid(len(selected), (2.2, 1.4), 0.65, 0.9 + (0 if is_scale else label_inches))
    else:
        figure, grid = _make_grid(len(selected), (1.9, INCHES_PER_LINE * (len(names) + 1)), 0.3 + label_inches, 0.8)
    for index, topic in enumerate(selected):
        ax = figure.add_subplot(grid[index])
        mean, lower, upper = (table[name][order, topic] for name in ("mean", "lower", "upper"))
        if is_ordered:
            ax.plot(positions, mean, marker="." if len(names) <= 30 else "")
            ax.fill_between(positions, lower, upper, alpha=0.25, linewidth=0)
            ax.set_ylim(bottom=0)
        else:
            ax.plot(mean, positions, "o", markersize=4)
            ax.hlines(positions, lower, upper)
            ax.set_yticks(positions, labels, **LITERAL)
            ax.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
        if is_date:
            locator = AutoDateLocator(minticks=2, maxticks=5)
            ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, show_offset=False))
        elif is_scale:
            ax.xaxis.set_major_locator(MaxNLocator(4, integer=names.dtype.kind != "f"))
        elif is_ordered:
            step = math.ceil(len(names) / MAX_TICK_LABELS)
            ax.set_xticks(positions[::step], labels[::step], rotation=90, **LITERAL)
        (ax.yaxis if is_ordered else ax.xaxis).set(major_locator=MaxNLocator(3), major_formatter=PercentFormatter(1))
        ax.tick_params(labelsize=8)
        _set_title(ax, titles.get(topic, f"{topic}: {', '.join(words[topic])}"))
    return figure


def plot_history(model: Any, x: str = "iteration", *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw the log likelihood, or the mixture's log joint, over the course of `fit`.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        Its `history_` is drawn.
    x : {"iteration", "seconds"}, default="iteration"
        The horizontal axis.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; a new figure by default.
    **style : dict
        Passed to ``ax.plot``.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    check_option("x", x, ("iteration", "seconds"))
    history = get_final_estimator(model).history_
    measure = "log_joint" if "log_joint" in history else "log_likelihood"
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.plot(history[x], history[measure], **{"marker": "." if len(history[x]) <= 50 else "", **style})
    ax.set(xlabel=x, ylabel=measure.replace("_", " "))
    if x == "iteration":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_level_scores(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the score of each level of the mixture's merge tree. Any peak is a good value for `max_clusters`.

    Parameters
    ----------
    model : fitted DPMultinomialClustering or Pipeline
        Its `level_scores_` is drawn.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; a new figure by default.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    levels = getattr(get_final_estimator(model), "level_scores_", {})
    if not len(levels.get("score", ())):
        raise ValueError("The model has no level scores. Fit DPMultinomialClustering with max_clusters='auto'.")
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.plot(levels["n_clusters"], levels["score"], marker=".")
    best = levels["score"].argmax()
    point = levels["n_clusters"][best], levels["score"][best]
    ax.plot(*point, "o", color="C1", label=f"selected: {point[0]:,}")
    ax.set(xscale="log", xlabel="number of clusters", ylabel="score")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set(major_formatter="{x:,.0f}", minor_formatter="")
    ax.legend()
    return ax


def plot_cluster_tree(
    model: Any,
    n_words: int = 4,
    feature_names: ArrayLike | None = None,
    relevance: float = 1.0,
    *,
    ax: Axes | None = None,
    titles: Titles = None,
    max_leaves: int = 40,
) -> Axes:
    """Draw the mixture's merge tree, with each cluster's number, size and top words.

    Parameters
    ----------
    model : fitted DPMultinomialClustering or Pipeline
        Its `linkage_` is drawn.
    n_words, feature_names, relevance : optional
        As in :func:`~sklearn_dpsearch.top_words`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default a new figure, tall enough for every label.
    titles : sequence or dict of str, default=None
        A title for each topic or cluster, by index. Those that a dict lacks keep the default.
    max_leaves : int, default=40
        A larger tree is truncated. A leaf of several clusters shows their pooled words, or the title of the largest.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes drawn on.
    """
    estimator = get_final_estimator(model)
    if not hasattr(estimator, "cluster_sizes_"):
        raise ValueError(f"Only DPMultinomialClustering has a cluster tree, not {type(estimator).__name__}.")
    check_number("max_leaves", max_leaves, 2, integer=True)
    titles, sizes, linkage = _get_titles(titles, estimator.n_clusters_), estimator.cluster_sizes_, estimator.linkage_
    members = [np.array([cluster]) for cluster in range(len(sizes))]
    for first, second in linkage[:, :2].astype(np.intp):
        members.append(np.concatenate([members[first], members[second]]))
    tree = dendrogram(linkage, max_leaves, "lastp", no_plot=True) if len(sizes) > 1 else {"leaves": [0]}
    leaves = [members[node] for node in tree["leaves"]]
    words = top_words(merge_topics(estimator, leaves), n_words, get_feature_names(model, feature_names), relevance)
    height = min(1 + INCHES_PER_LINE * len(leaves), MAX_INCHES)
    ax = ax or plt.subplots(figsize=(9, max(height, 2.5)), layout="constrained")[1]
    if len(sizes) > 1:
        # SciPy puts leaf i at 10 i + 5.
        ax.plot(np.transpose(tree["dcoord"]), (np.transpose(tree["icoord"]) - 5) / 10, color="C0", linewidth=1)
    labels = []
    for leaf, top in zip(leaves, words, strict=True):
        largest, others = leaf[sizes[leaf].argmax()], f" and {len(leaf) - 1} more" * (len(leaf) > 1)
        labels.append(f"{titles.get(largest, ', '.join(top))}  [{largest}{others}: {sizes[leaf].sum():,}]")
    ax.set_yticks(range(len(leaves)), labels, fontsize=9, **LITERAL)
    ax.set(xlim=(0, None), ylim=(len(leaves) - 0.5, -0.5), xlabel="log joint lost by merging")
    ax.set_title("top words  [cluster: documents]", fontsize=9, loc="left", x=0, ha="right")
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax
