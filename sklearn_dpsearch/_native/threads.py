"""Threads for one call of a public method, and the division of work among tasks."""

from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .job import Job

GUIDED_CHUNK_FRACTION = 0.8  # of the remaining items, which each round of chunks covers


class ThreadPool:
    """The calling thread and ``n_threads - 1`` worker threads, which exit with the ``with`` block."""

    def __init__(self, n_threads: int = 1) -> None:
        self.n_threads = n_threads
        self._executor = ThreadPoolExecutor(self.n_threads - 1) if self.n_threads > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._executor:
            self._executor.shutdown()

    def run(self, job: Job) -> None:
        if self._executor is None:
            return job.run_worker()
        try:
            futures = [
                self._executor.submit(job.run_worker, i) for i in range(1, min(self.n_threads, job.max_parallelism))
            ]
            job.run_worker()
            for future in futures:
                future.result()
        except BaseException:
            job.cancel()
            raise


def draw_seed(rng: np.random.Generator) -> int:
    """Return the seed of a job's random number generators."""
    return int(rng.integers(2**63))


def partition_by_weight(offsets: NDArray, n_parts: int) -> NDArray[np.intp]:
    """Return the boundaries of `n_parts` ranges of about equal weight. Item i spans offsets[i]:offsets[i + 1]."""
    boundaries = np.searchsorted(offsets, np.arange(n_parts + 1) * (float(offsets[-1]) / n_parts))
    boundaries[-1] = len(offsets) - 1
    return boundaries


def compute_offsets(sizes: NDArray) -> NDArray[np.intp]:
    offsets = np.zeros(len(sizes) + 1, dtype=np.intp)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def build_guided_schedule(offsets: NDArray, stage_starts: NDArray, n_workers: int) -> NDArray[np.intp]:
    """Return the start and end of each task's range of items, per stage, by OpenMP's guided scheduling.

    Long ranges read memory sequentially and need few claims. The short ones at the end balance the threads.
    """
    if n_workers == 1:
        return np.repeat(stage_starts, 2)[1:-1].reshape(-1, 1, 2)
    n_items, boundaries = int(np.diff(stage_starts).max(initial=0)), [0]
    while boundaries[-1] < n_items:
        length = max(int((n_items - boundaries[-1]) * GUIDED_CHUNK_FRACTION / n_workers), 1)
        boundaries += [min(start + length, n_items) for start in range(boundaries[-1], n_items, length)[:n_workers]]
    bounds = np.minimum(stage_starts[:-1, None] + boundaries, stage_starts[1:, None])
    order = np.argsort(-np.diff(offsets[bounds]), kind="stable")
    return np.take_along_axis(np.stack([bounds[:, :-1], bounds[:, 1:]], axis=-1), order[..., None], axis=1)
