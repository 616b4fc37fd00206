"""The training corpus, in memory or as the blocks of a Dask array, behind one set of attributes."""

import numpy as np
from numpy.typing import NDArray

from .._utils.dask import RowBlocks
from .._utils.validation import Counts, Matrix, get_float_dtype, scale_counts, select_columns, sum_word_counts
from .._utils.weights import WeightStatistics, compute_count_scale, compute_weight_statistics


def _compute_statistics(X: Counts, *unused: object) -> tuple[NDArray, int, WeightStatistics]:
    return sum_word_counts(X), int(np.count_nonzero(np.diff(X.indptr))), compute_weight_statistics(X)


class Corpus:
    """Creating one from Dask blocks validates them all."""

    n_documents: int  # without empty ones
    weight_statistics: WeightStatistics

    def __init__(self, X: Counts | Matrix, blocks: RowBlocks | None, is_seeded: NDArray[np.bool_] | bool) -> None:
        self.X, self.blocks, self.dtype = X, blocks, get_float_dtype(X)
        statistics = _compute_statistics(X) if blocks is None else blocks.map_reduce(_compute_statistics)
        frequencies, self.n_documents, self.weight_statistics = statistics
        self.count_scale = compute_count_scale(self.weight_statistics, self.dtype)
        self.columns = np.flatnonzero((frequencies > 0) | is_seeded)  # the solvers see only these
        self.word_frequencies = self.count_scale * frequencies[self.columns]
        self.max_row_nnz = int(np.diff(X.indptr).max()) if blocks is None else 0


def convert_to_tokens(X: Counts, count_scale: float, columns: NDArray) -> Counts:
    """Return the `columns` of X in tokens, as the kernels read them."""
    return select_columns(scale_counts(X, count_scale, np.float32), columns)
