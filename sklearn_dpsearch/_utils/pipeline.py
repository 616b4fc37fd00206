"""Finding the topic model, its vocabulary and its top words in an estimator or a meta-estimator."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .validation import Matrix, check_number


class TopWords(NamedTuple):
    columns: NDArray[np.intp]  # best first
    probabilities: NDArray[np.float64]  # p(word | topic)


def _flatten_steps(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator):
        return _flatten_steps(model.estimator)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _flatten_steps(step)]
    if hasattr(model, "best_estimator_"):
        return _flatten_steps(model.best_estimator_)
    return [model]


def split_model(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers before the topic model, and that model.

    It is the last step that is one of this package's estimators, or else the last with ``components_``.
    """
    steps = _flatten_steps(model)
    indices = [index for index, step in enumerate(steps) if hasattr(step, "_lazy_attributes")]
    indices = indices or [index for index, step in enumerate(steps) if hasattr(step, "components_")]
    check_is_fitted(steps[indices[-1] if indices else -1])
    if not indices:
        raise ValueError(f"{type(model).__name__} contains no fitted topic model. A search needs refit=True.")
    return steps[: indices[-1]], steps[indices[-1]]


def get_final_estimator(model: Any) -> Any:
    return split_model(model)[1]


def transform_to_final_step(model: Any, X: Matrix) -> Matrix:
    for step in split_model(model)[0]:
        X = step.transform(X)
    return X


def get_feature_names(model: Any, feature_names: ArrayLike | None) -> NDArray:
    transformers, estimator = split_model(model)
    n_features = estimator.n_features_in_
    if feature_names is None:
        # A step that names no outputs, such as a FunctionTransformer, is taken to preserve its columns.
        for step in transformers:
            if hasattr(step, "get_feature_names_out"):
                is_compatible = feature_names is not None and len(feature_names) == getattr(step, "n_features_in_", 0)
                use_names = is_compatible and not hasattr(step, "feature_names_in_")
                feature_names = step.get_feature_names_out(feature_names if use_names else None)
            elif feature_names is None:
                feature_names = getattr(step, "feature_names_in_", None)
        if feature_names is None or len(feature_names) != n_features:
            feature_names = getattr(estimator, "feature_names_in_", None)
    if feature_names is None:
        feature_names = [f"x{column}" for column in range(n_features)]
    names = np.asarray(feature_names, dtype=object)
    if names.shape != (n_features,):
        raise ValueError(f"feature_names must have shape ({n_features},), one word per column, got {names.shape}.")
    return names


def get_topic_counts(estimator: Any) -> NDArray | sparse.csr_array:
    """Return ``components_`` without the symmetric prior; sparse for the mixture."""
    if hasattr(estimator, "cluster_sizes_"):
        return estimator._get_statistics().counts
    return np.maximum(estimator.components_ - getattr(estimator, "topic_word_prior_", 0), 0)


def _get_word_weights(estimator: Any) -> tuple[Iterator[tuple[NDArray, NDArray]], NDArray, NDArray]:
    """Return each topic's (columns, weights) above the prior, and the row and column sums of ``components_``.

    The mixture's dense ``components_`` is not built.
    """
    if hasattr(estimator, "cluster_sizes_"):
        counts = estimator._get_statistics().counts
        prior = np.broadcast_to(estimator.word_prior_, counts.shape[1])
        columns, values = (np.split(part, counts.indptr[1:-1]) for part in (counts.indices, counts.data))
        rows = ((words, data + prior[words]) for words, data in zip(columns, values, strict=True))
        return rows, counts.sum(axis=1) + prior.sum(), counts.sum(axis=0) + counts.shape[0] * prior
    components = estimator.components_
    prior = components.dtype.type(getattr(estimator, "topic_word_prior_", 0))
    rows = ((words := np.flatnonzero((row != prior) & (row > 0)), row[words]) for row in components)
    return rows, components.sum(axis=1, dtype=np.float64), components.sum(axis=0, dtype=np.float64)


def select_top_words(estimator: Any, n_words: int, relevance: float) -> list[TopWords]:
    """Only words with counts in a topic are candidates: at a low `relevance` the others would rank first."""
    check_number("n_words", n_words, 1, integer=True)
    check_number("relevance", relevance, 0, 1)
    rows, topic_sums, word_sums = _get_word_weights(estimator)
    selected = []
    for (columns, weights), total in zip(rows, topic_sums, strict=True):
        scores = np.log(weights) - (1 - relevance) * np.log(word_sums[columns])
        best = np.argsort(-scores, kind="stable")[:n_words]
        selected.append(TopWords(columns[best], weights[best] / total))
    return selected
