"""Fitted topics, and inference of documents against them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._native.threads import ThreadPool
from .._utils.validation import Counts
from . import kernels
from .config import MAX_SCORING_DOC_ITER


class DocumentStoppingCriteria(NamedTuple):
    """The passes over one document stop after `max_iter`, or when the mean change of N_dk is below `tol`."""

    max_iter: int
    tol: float

    def limit_iterations(self, max_iter: int) -> DocumentStoppingCriteria:
        return DocumentStoppingCriteria(max(min(self.max_iter, max_iter), 1), self.tol)


def sum_topic_counts(word_topic_counts: NDArray) -> NDArray[np.float64]:
    """Return N_k. On short rows `sum` is slower."""
    return np.einsum("wk->k", word_topic_counts, dtype=np.float64)


@dataclass
class Topics:
    """A word that training never saw holds the prior in `components`, and counts neither in `totals` nor in V."""

    components: NDArray  # counts plus prior, in Fortran order, so that a word's topics are contiguous
    seen: NDArray[np.bool_]
    totals: NDArray[np.float64]  # of `components`, over the seen words

    @property
    def table(self) -> NDArray:
        return self.components.T

    @classmethod
    def from_components(cls, components: NDArray, seen: NDArray[np.bool_]) -> Self:
        rows = components.T if seen.all() or not seen.any() else components.T[seen]
        return cls(components, seen, sum_topic_counts(rows))

    @classmethod
    def from_counts(
        cls, counts: NDArray, prior: float, columns: NDArray, n_columns: int, dtype: DTypeLike = np.float64
    ) -> Self:
        components = np.full((counts.shape[1], n_columns), prior, dtype=dtype, order="F")
        components.T[slice(None) if len(columns) == n_columns else columns] += counts
        seen = np.zeros(n_columns, dtype=bool)
        seen[columns] = True
        return cls.from_components(components, seen)

    def get_counts(self, words: NDArray, prior: float) -> NDArray[np.float64]:
        return np.maximum(self.table[words] - self.table.dtype.type(prior), 0, dtype=np.float64)

    def get_count_totals(self, prior: float) -> NDArray[np.float64]:
        return np.maximum(self.totals - np.count_nonzero(self.seen) * prior, 0)

    def infer_documents(
        self, X: Counts, alpha: NDArray, stopping: DocumentStoppingCriteria, pool: ThreadPool, *, scoring: bool = False
    ) -> NDArray[np.float64]:
        """Return each row's N_dk + alpha or, with `scoring`, its log likelihood by completion and its length."""
        stopping = stopping.limit_iterations(MAX_SCORING_DOC_ITER) if scoring else stopping
        job = kernels.backend.InferenceJob(X, self, alpha, *stopping, scoring, pool.n_threads)
        pool.run(job)
        return job.out
