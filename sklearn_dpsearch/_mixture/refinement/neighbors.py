"""A sample of the documents' nearest-neighbor graph, and the modularity of a partition on it."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from ..._utils.validation import Counts, replace_data, sum_word_counts
from ..config import MixtureConfig

MAX_SIMILARITY_ELEMENTS = 2**22  # held at once


class NeighborGraph:
    """Edges from randomly chosen rows to their nearest rows in all of X, by the cosine of sublinear tf-idf."""

    def __init__(self, X: Counts, rng: np.random.Generator, config: MixtureConfig) -> None:
        n_rows, n_neighbors = X.shape[0], min(config.n_neighbors, X.shape[0] - 1)
        frequencies = np.minimum(X.data, 1) + np.log(np.maximum(X.data, 1))
        vectors = TfidfTransformer().fit_transform(replace_data(X, frequencies.astype(np.float32)))
        transposed = vectors.T.tocsr()
        operations_per_query = np.square(np.diff(transposed.indptr), dtype=np.float64).sum() / n_rows + 1
        n_queries = np.clip(
            config.max_neighbor_operations / operations_per_query,
            config.min_neighbor_queries,
            config.n_neighbor_queries,
        )
        queries = rng.choice(n_rows, min(n_rows, int(n_queries)), replace=False).astype(np.int32)
        neighbors, weights = [], []
        for rows in np.array_split(queries, min(1 + len(queries) * n_rows // MAX_SIMILARITY_ELEMENTS, len(queries))):
            similarities = (vectors[rows] @ transposed).toarray()
            similarities[np.arange(len(rows)), rows] = 0
            neighbors.append(np.argpartition(-similarities, n_neighbors)[:, :n_neighbors].copy())
            weights.append(np.take_along_axis(similarities, neighbors[-1], axis=1))
        self._sources, self._targets = np.repeat(queries, n_neighbors), np.concatenate(neighbors).ravel()
        self.mean_similarities = np.concatenate(weights).mean(axis=1)  # per query
        self._weights = np.concatenate(weights).ravel().astype(np.float64)
        self._weights /= self._weights.sum() or 1

    def compute_modularity(self, labels: NDArray) -> float:
        """Return the modularity of Newman and Girvan (2004)."""
        sources, targets = labels[self._sources], labels[self._targets]
        degrees = np.bincount(np.concatenate([sources, targets]), np.tile(self._weights / 2, 2))
        return float(self._weights[sources == targets].sum() - np.square(degrees).sum())


def has_structure(X: Counts, graph: NeighborGraph, rng: np.random.Generator, config: MixtureConfig) -> bool:
    """Return whether neighbors in X are closer than in a sample from its pooled word frequencies."""
    frequencies, lengths = sum_word_counts(X), np.rint(X.sum(axis=1)).astype(np.intp)
    if lengths.sum() > config.max_neighbor_operations / config.n_neighbors:  # then the log joint is decisive
        return False
    rows = np.repeat(np.arange(X.shape[0]), lengths)
    columns = rng.choice(X.shape[1], len(rows), p=frequencies / frequencies.sum())
    sample = sparse.csr_array((np.ones(len(rows)), (rows, columns)), X.shape)
    actual, expected = graph.mean_similarities, NeighborGraph(sample, rng, config).mean_similarities
    standard_error = np.sqrt(actual.var() / len(actual) + expected.var() / len(expected))
    return bool(actual.mean() - expected.mean() > config.min_structure_z_score * standard_error)
