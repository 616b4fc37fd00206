"""Threads, memory, and growth with the corpus."""

import multiprocessing
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs

from .corpora import Corpora, make_planted_corpus
from .report import Result, format_duration
from .timing import time_call, time_interleaved, time_median

THREAD_SECONDS, THREAD_ROUNDS = 10, 3


def run_concurrently(function: Callable, other: Callable) -> None:
    with ThreadPoolExecutor(1) as helper:
        helping = helper.submit(other)
        function()
        helping.result()


def threads(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora("20newsgroups"):
        cases = [(cls(20, random_state=0), "fit", 1.7) for cls in (LDACVB0, LDAGibbs)]
        cases += [(LDACVB0(20, random_state=0).fit(corpus.X), "transform", 1.7)]
        for model, method, threshold in [*cases, (DPMultinomialClustering(), "fit", 1.7)]:
            models = [deepcopy(model).set_params(n_jobs=n_jobs) for n_jobs in (1, 2, 1)]
            calls = [partial(getattr(each, method), corpus.X) for each in models]
            one, two, pair = time_interleaved(
                [*calls[:2], partial(run_concurrently, calls[0], calls[2])], THREAD_SECONDS, THREAD_ROUNDS
            )
            detail = f"{format_duration(one)} to {format_duration(two)}"
            detail += f"; two separate calls {2 * one / pair:.2f}x"
            outputs = [each.components_ if method == "fit" else each.transform(corpus.X) for each in models[:2]]
            size = f", K = {model.n_components}" if hasattr(model, "n_components") else ""
            case = f"{type(model).__name__}.{method}{size}"
            yield Result(case, one / two, "x", threshold, detail, quality_passed=np.array_equal(*outputs))


def _resident(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def _fit_and_measure(model, path: Path) -> tuple[float, float, float]:
    before = _resident("VmRSS")
    seconds, _ = time_call(model.fit, sparse.load_npz(path))
    return seconds, _resident("VmHWM"), _resident("VmHWM") - before


def measure_in_subprocess(model, X: sparse.csr_matrix) -> tuple[float, float, float]:
    """The seconds, the peak GB of the whole process, and its rise after the imports. Linux only."""
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        sparse.save_npz(Path(directory, "X.npz"), X, compressed=False)
        return pool.submit(_fit_and_measure, clone(model), Path(directory, "X.npz")).result()


def memory(corpora: Corpora) -> Iterator[Result]:
    def peak(case: str, model, X: sparse.csr_matrix, threshold: float) -> Result:
        seconds, gigabytes, _ = measure_in_subprocess(model, X)
        return Result(case, gigabytes, " GB", threshold, format_duration(seconds), is_upper_limit=True)

    large = make_planted_corpus(1_000_000, 50_000, 100, 100, beta=0.01, n_mixed=3).X
    for cls in LDACVB0, LDAGibbs:
        name = cls.__name__
        for corpus in corpora("20newsgroups"):
            yield peak(f"{name}: 20newsgroups, K = 1000, 10 iterations", cls(1000, max_iter=10), corpus.X, 1.5)
        yield peak(f"{name}: 100 million tokens, K = 100, 3 iterations", cls(100, max_iter=3), large, 8)
        small, big = (measure_in_subprocess(cls(20, max_iter=10, random_state=0), large[:n]) for n in (10_000, 100_000))
        for what, index, threshold in ("time", 0, 12), ("memory", 2, 10):
            case = f"{name}: {what} for ten times the documents"
            yield Result(
                case, big[index] / small[index], "x", threshold, "10,000 to 100,000 planted", is_upper_limit=True
            )
    yield peak(
        "astar: 32 planted documents",
        DPMultinomialClustering("astar", word_prior=2),
        make_planted_corpus(32, 40, 3, 40, 4).X,
        2,
    )


def growth(corpora: Corpora) -> Iterator[Result]:
    corpus, previous = make_planted_corpus(1_000_000, 5000, 50, 10, beta=0.02), None
    for n in 1000, 10_000, 100_000, 1_000_000:
        seconds, model = time_median(DPMultinomialClustering().fit, corpus.X[:n])
        if previous:
            detail = f"{format_duration(seconds)}, {model.n_clusters_} clusters for 50 planted"
            yield Result(f"{n // 10:,} to {n:,} documents", seconds / previous, "x", 15, detail, is_upper_limit=True)
        previous = seconds


SUITES = [threads, memory, growth]
