"""The topic proportions of a corpus in chunks of rows, so that memory does not grow with rows times topics."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .pipeline import get_final_estimator, transform_to_final_step
from .validation import Counts, Matrix, check_count_matrix

MAX_CHUNK_ELEMENTS = 2**21


def get_counts(model: Any, X: Matrix) -> Counts:
    """Return X as the counts that the topic model inside `model` receives."""
    estimator, X = get_final_estimator(model), transform_to_final_step(model, X)
    if not hasattr(estimator, "_validate_input"):
        raise ValueError(f"The model must be an estimator of sklearn_dpsearch, got {type(estimator).__name__}.")
    return estimator._validate_input(X)


def iterate_memberships(estimator: Any, X: Counts, remove_prior: bool = False) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield the indices and the proportions of the rows that have a known word.

    With `remove_prior`, LDA's proportions are those of the tokens, without the shrinkage towards equal topics.
    """
    rows = np.flatnonzero(X @ estimator._get_known_words() > 0)
    chunk_size = max(MAX_CHUNK_ELEMENTS // estimator._n_features_out, 1)
    for start in range(0, len(rows), chunk_size):
        chunk = rows[start : start + chunk_size]
        yield chunk, estimator._get_memberships(check_count_matrix(X[chunk], ""), remove_prior)


def assign_documents(estimator: Any, X: Counts) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return each row's leading topic and its proportion, or -1 and 0 for a row with no known word."""
    labels, proportions = np.full(X.shape[0], -1, np.intp), np.zeros(X.shape[0])
    for rows, memberships in iterate_memberships(estimator, X):
        labels[rows], proportions[rows] = memberships.argmax(axis=1), memberships.max(axis=1)
    return labels, proportions
