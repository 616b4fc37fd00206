"""Row blocks of a Dask array. Dask is imported only when such an array is passed."""

import math
import sys
from collections.abc import Callable
from typing import Any

from scipy import sparse
lazy import dask
lazy import dask.array as dask_array

from .validation import Counts, Matrix, check_count_matrix

FAN_IN = 4

type Delayed = Any  # a value in Dask's graph


def is_dask_array(X: object) -> bool:
    arrays = sys.modules.get("dask.array")
    return arrays is not None and isinstance(X, arrays.Array)


def _check_block(block: Matrix, shape: tuple[float, ...], caller_name: str) -> Counts:
    """Validate `block` like an in-memory matrix, and against the declared `shape`, whose row count may be NaN."""
    counts = check_count_matrix(block, caller_name, min_rows=0)
    for axis, name in (1, "columns"), (0, "rows"):
        if counts.shape[axis] != shape[axis] and not math.isnan(shape[axis]):
            raise ValueError(
                f"A block of the Dask array has {counts.shape[axis]} {name}, but the array declares {shape[axis]}."
            )
    return counts


def _join_blocks(parts: list[Matrix], shapes: list[tuple[float, ...]], caller_name: str) -> Counts:
    checked = [_check_block(part, shape, caller_name) for part, shape in zip(parts, shapes, strict=True)]
    return (
        checked[0]
        if len(checked) == 1
        else check_count_matrix(sparse.hstack(checked, format="csr"), caller_name, min_rows=0)
    )


def _apply_method(block: Counts, shared: tuple) -> object:
    method, estimator, arguments = shared
    return method(estimator, block, *arguments)


def _delay_call(function: Callable, *arguments: object) -> Delayed:
    return dask.delayed(function)(*arguments)


def _add_tuples(*terms: tuple) -> tuple:
    return tuple(sum(values[1:], start=values[0]) for values in zip(*terms, strict=True))


class RowBlocks:
    """The row blocks of a Dask array as validated counts, on whichever scheduler is active."""

    def __init__(self, X: Any, caller_name: str) -> None:
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D Dask array, got {X.ndim}D.")
        if math.isnan(X.shape[1]):
            raise ValueError(
                f"The Dask array has an unknown number of columns (shape {X.shape}). Declare it, or call "
                "X.compute_chunk_sizes()."
            )
        self._X = X
        self._blocks = [
            _delay_call(_join_blocks, list(parts), [(n_rows, n_columns) for n_columns in X.chunks[1]], caller_name)
            for parts, n_rows in zip(X.to_delayed(), X.chunks[0], strict=True)
        ]

    def map_rows(self, method: Callable, estimator: object, *arguments: object) -> Any:
        """Return the Dask array of ``method(estimator, block, *arguments)``, with one row or value per row of X."""
        sample = method(
            estimator,
            check_count_matrix(sparse.csr_array((0, self._X.shape[1]), dtype=self._X.dtype), "", 0),
            *arguments,
        )
        # As one node of the graph, the estimator is sent once to each worker, not once with each block.
        shared = dask.delayed((method, estimator, arguments), traverse=False)
        parts = [
            dask_array.from_delayed(_delay_call(_apply_method, block, shared), (n_rows, *sample.shape[1:]), meta=sample)
            for block, n_rows in zip(self._blocks, self._X.chunks[0], strict=True)
        ]
        return dask_array.concatenate(parts)

    def map_reduce(self, function: Callable[..., tuple], shared: object = None) -> tuple:
        """Compute the elementwise sum of the tuples ``function(block, block_index, shared)``.

        The shape of the reduction tree depends only on the block count, so the workers cannot change the rounding.
        """
        node = dask.delayed(shared, traverse=False)
        terms = [_delay_call(function, block, index, node) for index, block in enumerate(self._blocks)]
        while len(terms) > 1:
            terms = [_delay_call(_add_tuples, *terms[i : i + FAN_IN]) for i in range(0, len(terms), FAN_IN)]
        # `shared` may be a table of topics, which is sent once to each worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return terms[0].compute()
