"""A self-contained HTML page that describes a fitted model on a corpus."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from numpy.typing import NDArray

from ._utils.memberships import assign_documents, get_counts
from ._utils.pipeline import get_feature_names, get_final_estimator, select_top_words
from ._utils.validation import Counts, check_number
from .summary import compute_prevalence, find_representative_documents, summarize_topics
from .text import detect_stop_words

MAX_SAMPLED_DOCUMENTS = 2000  # besides the typical and the most novel ones
MAX_CHARACTERS = 400
MAX_GROUPS = 24
N_NOVEL_DOCUMENTS = 20
RELEVANCE = 0.6


@dataclass(frozen=True)
class ModelDescription:
    """What the report and the command line show of one model on one corpus."""

    kind: str  # "cluster" or "topic"
    estimator: Any
    counts: Counts
    labels: NDArray[np.intp]  # -1 for a document with no known word
    proportions: NDArray[np.float64]
    novelty: NDArray[np.float64] | None
    summary: dict[str, NDArray]
    words: list[list[tuple[str, float]]]  # with their probabilities
    typical_rows: list[NDArray[np.intp]]

    def sort_by_size(self) -> list[int]:
        return np.argsort(-self.summary["n_documents"], kind="stable").tolist()


def describe_model(
    model: Any, texts: Sequence[str], stop_words: Collection[str] = (), n_words: int = 10
) -> ModelDescription:
    """Label `texts` with a fitted Pipeline, and summarize each topic or cluster without `stop_words`."""
    check_number("n_words", n_words, 1, integer=True)
    estimator, counts, names = get_final_estimator(model), get_counts(model, texts), get_feature_names(model, None)
    is_shown, words = np.array([name not in stop_words for name in names]), []
    for columns, probabilities in select_top_words(estimator, n_words + int((~is_shown).sum()), RELEVANCE):
        ranks = np.flatnonzero(is_shown[columns])[:n_words]
        words.append(list(zip(names[columns[ranks]], probabilities[ranks].tolist(), strict=True)))
    labels, proportions = assign_documents(estimator, counts)
    is_mixture = hasattr(estimator, "score_novelty")
    return ModelDescription(
        kind="cluster" if is_mixture else "topic",
        estimator=estimator,
        counts=counts,
        labels=labels,
        proportions=proportions,
        novelty=estimator.score_novelty(counts) if is_mixture else None,
        summary=summarize_topics(estimator, counts, names),
        words=words,
        typical_rows=find_representative_documents(estimator, counts),
    )


def _bin_groups(groups: Iterable[object]) -> tuple[list[str], list[int]]:
    """Return at most `MAX_GROUPS` sorted names and each document's index. ISO dates become days, months or years."""
    values = [str(value).strip() for value in groups]
    values = ["" if value in ("None", "nan", "NaT", "<NA>") else value for value in values]
    if all(re.match(r"\d{4}-\d\d-\d\d|$", value) for value in values):
        length = next((n for n in (10, 7) if len({value[:n] for value in values}) <= MAX_GROUPS), 4)
        values = [value[:length] for value in values]
    sizes = Counter(value or "(missing)" for value in values)
    names = [name for name, _ in sizes.most_common(MAX_GROUPS - (len(sizes) > MAX_GROUPS))]
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    indices = {name: index for index, name in enumerate(names)}
    return [*names, "(other)"], [indices.get(value or "(missing)", len(names)) for value in values]


def render_report(
    descriptions: Iterable[ModelDescription], texts: Sequence[str], groups: Iterable[object] | None = None
) -> str:
    """Return the HTML page, with a section for each description."""
    group_names, group_indices = ([], []) if groups is None else _bin_groups(groups)
    sample = np.sort(np.random.default_rng(0).permutation(len(texts))[:MAX_SAMPLED_DOCUMENTS])
    sections = []
    for model in descriptions:
        novel_rows: list[int] = []
        if model.novelty is not None:
            order = np.argsort(-model.novelty, kind="stable").tolist()
            novel_rows = [row for row in order if texts[row].strip()][:N_NOVEL_DOCUMENTS]
        sampled_rows = [
            np.setdiff1d(sample[model.labels[sample] == index], rows) for index, rows in enumerate(model.typical_rows)
        ]
        prevalence = None if groups is None else compute_prevalence(model.estimator, model.counts, group_indices)
        sections.append((model, sampled_rows, novel_rows, prevalence))
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template("report.html").render(
        sections=sections, texts=texts, group_names=group_names, n_sampled=len(sample), max_characters=MAX_CHARACTERS
    )


def write_report(
    model: Any,
    texts: Iterable[str],
    path: str | PathLike,
    groups: Iterable[object] | None = None,
    stop_words: Collection[str] | None = None,
) -> None:
    """Write one HTML file with the topics or clusters of `model` on `texts`. It loads nothing from the network.

    Parameters
    ----------
    model : fitted Pipeline
        From texts to one of this package's estimators.
    texts : iterable of str
        The page embeds the first 400 characters of up to 2,000 of them, and of the typical and the most novel ones.
    path : path-like
        The file to create or replace.
    groups : iterable, default=None
        A value or date for each text, to show prevalence by. Beyond 24, dates are binned and small groups pooled.
    stop_words : collection of str, default=None
        Words to leave out of the word lists. By default, the function words of the languages of `texts`.
    """
    if isinstance(texts, str):
        raise ValueError("texts must be an iterable of documents, got one string.")
    texts = list(texts)
    description = describe_model(model, texts, detect_stop_words(texts) if stop_words is None else stop_words)
    Path(path).write_text(render_report([description], texts, groups), "utf-8")
