"""Input validation: any matrix becomes canonical CSR counts, or raises an error that names the cause."""

import sys
from collections.abc import Collection
from copy import copy
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_non_negative

from .row_sort import sort_csr_indices

# The kernels index with 32 bits and multiply priors and counts in float32.
MAX_INDEX = np.iinfo(np.int32).max
MIN_COUNT, MAX_COUNT = 1e-30, 1e15
MIN_PRIOR, MAX_PRIOR = 1e-12, 1e12
MIN_RADIX_SORT_ROW_NNZ = 16  # entries; SciPy sorts shorter rows as fast as `sort_csr_indices`

type Matrix = Any  # anything that scikit-learn takes as X
type Counts = sparse.csr_array  # floats; int32 indices, sorted; no duplicates and no stored zeros


def check_count_matrix(X: Matrix, caller_name: str, min_rows: int = 1) -> Counts:
    """Return X as canonical counts, float32 if it was and float64 otherwise. X is never changed."""
    if not sparse.issparse(X):
        refuse_dask_collection(X, caller_name)
        if hasattr(X, "to_scipy_sparse"):  # pydata sparse
            X = X.to_scipy_sparse()
    if not sparse.issparse(X) or X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "biuf":
        X = check_array(
            X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=min_rows, estimator=caller_name
        )
    if max(X.shape) > MAX_INDEX or (sparse.issparse(X) and X.size > MAX_INDEX):
        raise ValueError(f"X may have at most {MAX_INDEX:,} rows, columns and non-zeros, got {X.shape}.")
    dtype = get_float_dtype(X)
    if sparse.issparse(X):
        counts = _convert_to_csr(X, dtype)
    else:
        counts = sparse.csr_array(X if X.dtype.kind in "biu" else X.astype(dtype, copy=False), dtype=dtype)
    counts.indices = np.ascontiguousarray(counts.indices, dtype=np.int32)
    counts.indptr = np.ascontiguousarray(counts.indptr, dtype=np.int32)
    if not _has_sorted_unique_indices(counts):
        counts = _canonicalize_csr(counts)
    if X.dtype == bool:
        counts.data = np.minimum(counts.data, 1)
    smallest, largest = counts.data.min(initial=1), counts.data.max(initial=1)
    if not 0 < smallest <= largest <= MAX_COUNT:
        assert_all_finite(counts.data, input_name="X")
        check_non_negative(counts, caller_name)
        if not largest <= MAX_COUNT:
            raise ValueError(f"X holds a count of {largest:g}; counts may be at most {MAX_COUNT:g}.")
        counts = counts.copy()
        counts.eliminate_zeros()
    return counts


def refuse_dask_collection(X: Matrix, caller_name: str) -> None:
    if "dask" in sys.modules and sys.modules["dask"].is_dask_collection(X):
        raise ValueError(
            f"This call of {caller_name} would load the whole Dask {type(X).__name__} into memory. LDACVB0.fit, "
            "transform, predict and score take a Dask array, such as df.to_dask_array(lengths=True). Otherwise "
            "call partial_fit on each computed block, or pass X.compute()."
        )


def _has_sorted_unique_indices(X: sparse.csr_array) -> bool:
    """SciPy's `has_canonical_format` without its loop over rows, which is slow for short ones."""
    in_order = np.empty(len(X.indices) + 1, dtype=np.bool_)
    np.greater(X.indices[1:], X.indices[:-1], out=in_order[1:-1])
    in_order[X.indptr] = True
    return bool(in_order.all())


def _canonicalize_csr(X: sparse.csr_array) -> sparse.csr_array:
    """A copy with sorted rows and no duplicates."""
    if X.nnz < MIN_RADIX_SORT_ROW_NNZ * X.shape[0]:
        X = X.copy()
    else:
        X = sparse.csr_array((*sort_csr_indices(X.data, X.indices, X.indptr, X.shape[1]), X.indptr.copy()), X.shape)
    X.sum_duplicates()
    return X


def get_float_dtype(X: Matrix) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64


def _convert_to_csr(X: sparse.sparray, dtype: type) -> Counts:
    """SciPy's conversions trust the index arrays, so check those first, on a shallow copy.

    Values become floats before duplicates are summed, or small integer types would overflow.
    """
    try:
        if X.format in ("csr", "csc", "bsr"):
            parts: tuple = np.ascontiguousarray(X.data, dtype=dtype), X.indices, X.indptr
            X = getattr(sparse, f"{X.format}_array")(parts, shape=X.shape)
            if (X.indptr[1:] < X.indptr[:-1]).any():
                raise ValueError("indptr must not decrease")
            X.check_format(full_check=True)
            return X.tocsr()
        if X.format == "lil":
            lengths = [len(row) for row in X.rows]
            if len(lengths) != X.shape[0] or lengths != [len(row) for row in X.data]:
                raise ValueError("rows and data differ in length")
            return _convert_to_csr(X.tocsr(), dtype)
        if X.format == "dia":
            X = sparse.dia_array((X.data, X.offsets), shape=X.shape)
        if X.format != "coo":
            X = X.tocoo()
        return sparse.coo_array((X.data.astype(dtype), (X.row, X.col)), shape=X.shape).tocsr()
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from error


def replace_data(X: Counts, data: NDArray) -> Counts:
    if data is not X.data:
        X = copy(X)
        X.data = data
    return X


def count_column_nonzeros(X: Counts) -> NDArray[np.intp]:
    return np.bincount(X.indices, minlength=X.shape[1])


def sum_word_counts(X: Counts) -> NDArray[np.float64]:
    return np.bincount(X.indices, X.data, X.shape[1]).astype(np.float64, copy=False)


def drop_empty_columns(X: Counts) -> tuple[NDArray[np.intp], Counts]:
    """Return the columns that are not all zero, and X with only those."""
    columns = np.flatnonzero(count_column_nonzeros(X))
    return columns, select_columns(X, columns)


def select_columns(X: Counts, columns: NDArray) -> Counts:
    """Return ``X[:, columns]`` for increasing `columns` that include every non-zero column."""
    if len(columns) == X.shape[1]:
        return X
    new_indices = np.empty(X.shape[1], dtype=np.int32)
    new_indices[columns] = np.arange(len(columns))
    return sparse.csr_array((X.data, new_indices[X.indices], X.indptr), (X.shape[0], len(columns)))


def round_to_float32(data: NDArray) -> NDArray:
    """Round unless all values are near underflow, so that float32 and float64 input give the same model."""
    return data.astype(np.float32, copy=False) if data.max(initial=0) > MIN_COUNT else data


def scale_counts(X: Counts, factor: float, dtype: type) -> Counts:
    """Return `factor` * X as `dtype`. No entry underflows to zero, so the sparsity structure is that of X."""
    data = X.data
    if factor != 1:
        data = np.multiply(round_to_float32(data) if dtype is np.float32 else data, factor, dtype=np.float64)
        if (largest := data.max(initial=0)) > MAX_COUNT:
            raise ValueError(
                f"X times the count scale {factor:g} holds {largest:g}; counts may be at most {MAX_COUNT:g}."
            )
    data = data.astype(dtype, copy=False)
    return replace_data(X, data if data.min(initial=1) >= MIN_COUNT else np.maximum(data, MIN_COUNT))


def check_number(
    name: str, value: object, low: float = -np.inf, high: float = np.inf, *, integer: bool = False
) -> None:
    """Unlike scikit-learn's check_scalar, this refuses NaN and always raises ValueError."""
    # The built-in types come first because they are much faster to test.
    number: Any = value
    if not (isinstance(value, (int, Integral) if integer else (float, int, Real)) and low <= number <= high):
        kind = "an integer" if integer else "a number"
        raise ValueError(f"{name} must be {kind} in [{low:g}, {high:g}], got {value!r}.")


def check_option(name: str, value: object, options: Collection) -> None:
    if not (np.isscalar(value) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_prior(name: str, value: ArrayLike, size: int | None = None, scale: float = 1) -> NDArray[np.float64]:
    """Return `value` as an array of shape () or, if `size` is given, (size,). `scale` converts it to tokens."""
    prior = np.asarray(value)
    if not (
        prior.dtype.kind in "iuf"
        and prior.shape in ((), (size,))
        and ((prior >= MIN_PRIOR / scale) & (prior <= MAX_PRIOR / scale)).all()
    ):
        expected = "a number" if size is None else f"one or {size} numbers"
        raise ValueError(f"{name} must be 'auto' or {expected} in [{MIN_PRIOR:g}, {MAX_PRIOR:g}], got {value!r}.")
    return prior.astype(np.float64)
