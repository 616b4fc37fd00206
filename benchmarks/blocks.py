"""LDACVB0 on Dask, with blocks that worker processes read from disk."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from scipy import sparse

from sklearn_dpsearch import LDACVB0

from .corpora import Corpora
from .report import Result, format_duration
from .timing import time_call, time_interleaved

WORKER_MEMORY = 500_000_000


@contextmanager
def cluster(n_workers: int, memory_limit: int | str = "auto") -> Iterator[Client]:
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": memory_limit}
    with LocalCluster(n_workers=n_workers, **options) as workers, Client(workers) as client:
        client.run(lambda: LDACVB0(2).fit([[1]]).n_iter_)  # imports are not part of a fit
        yield client


@contextmanager
def on_disk(blocks: list[sparse.csr_matrix]) -> Iterator[da.Array]:
    with tempfile.TemporaryDirectory() as directory:
        parts = []
        for number, block in enumerate(blocks):
            path = Path(directory, f"{number}.npz")
            sparse.save_npz(path, block, compressed=False)
            parts.append(da.from_delayed(dask.delayed(sparse.load_npz)(path), block.shape, meta=block[:0, :0]))
        yield da.concatenate(parts)


def fit_on(client: Client, model: LDACVB0, X: da.Array) -> None:
    with client.as_current(), dask.config.set(scheduler=client):
        model.fit(X)


def dask_blocks(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora("20newsgroups"):
        train = corpus.completion.train
        with on_disk([train[rows] for rows in np.array_split(np.arange(train.shape[0]), 8)]) as X, cluster(2):
            for k in 20, 100:
                seconds, model = time_call(LDACVB0(k, random_state=0).fit, X)
                actual, whole = corpus.completion.of(model), corpus.completion.of(LDACVB0(k, random_state=0).fit(train))
                detail = f"{actual:.0f} against {whole:.0f}; {format_duration(seconds)} on two workers"
                case = f"8 blocks, K = {k}: perplexity above the fit in memory"
                yield Result(case, 100 * (actual / whole - 1), "%", 3, detail, is_upper_limit=True)
        with on_disk([train] * 10) as X, cluster(1) as small, cluster(2) as large:
            for k in 20, 100:
                model = LDACVB0(k, max_iter=5, random_state=0)
                one, two = time_interleaved([partial(fit_on, client, model, X) for client in (small, large)], 0)
                detail = (
                    f"{format_duration(one)} to {format_duration(two)} for 5 iterations, {10 * train.nnz:,} entries"
                )
                yield Result(f"ten copies, K = {k}: two workers against one", one / two, "x", 1.6, detail)
        block = train.astype(np.float64)
        size = block.data.nbytes + block.indices.nbytes
        n_blocks = 3 * 2 * WORKER_MEMORY // size + 1
        with on_disk([block] * n_blocks) as X, cluster(2, WORKER_MEMORY) as client:
            workers = set(client.nthreads())
            seconds, model = time_call(LDACVB0(20, max_iter=2, random_state=0).fit, X)
            detail = f"{n_blocks * size / 1e9:.1f} GB, 2 iterations in {format_duration(seconds)}, no worker restarted"
            ratio = n_blocks * size / (2 * WORKER_MEMORY)
            yield Result(
                "corpus over the workers' memory",
                ratio,
                "x",
                3,
                detail,
                quality_passed=workers == set(client.nthreads()),
            )


SUITES = [dask_blocks]
