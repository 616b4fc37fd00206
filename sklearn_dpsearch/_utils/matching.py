"""One-to-one matching of two sets of topics."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import cosine_similarity


def match_topics(first: NDArray | sparse.sparray, second: NDArray | sparse.sparray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the row indices of the matching with the highest total cosine, and each pair's cosine."""
    if not first.shape[1]:
        first, second = np.zeros((first.shape[0], 1)), np.zeros((second.shape[0], 1))
    similarities = cosine_similarity(first, second).clip(0, 1)
    rows, columns = linear_sum_assignment(similarities, maximize=True)
    return rows, columns, similarities[rows, columns]
