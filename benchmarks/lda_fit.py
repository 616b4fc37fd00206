"""The speed of the LDA fits."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import product
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import LatentDirichletAllocation

from sklearn_dpsearch import LDACVB0, LDAGibbs
from sklearn_dpsearch._lda import kernels

from .corpora import Corpora, Corpus
from .peers import ALPHA, ETA, tomotopy_200_sweeps, tomotopy_avx2_lda, tomotopy_lda, topica_lda
from .report import Result, make_speed_up
from .timing import run_interleaved, time_call, time_median

PRIORS = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA, "random_state": 0}
ITERATIONS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100]
MORE_SEEDS = range(1, 5)
SHORT_RUN_SECONDS = 6

type Point = tuple[float, float]  # seconds and perplexity


def measure_fit(model, corpus: Corpus, method=lambda model, X: model.fit(X)) -> Point:
    seconds, fitted = time_median(lambda: method(clone(model), corpus.completion.train))
    return seconds, corpus.completion.of(fitted)


def peer_point(corpus: Corpus, run: tuple) -> Point:
    return run[0], corpus.completion.perplexity(run[1], ALPHA)


def mean_point(*points: Point) -> Point:
    return tuple(np.mean(points, axis=0))


def compare_results(
    case: str, actual: Point, peer: str, baseline: Point, threshold: float | None, limit: float = 1.0
) -> Result:
    """Our perplexity may be at most `limit` times theirs."""
    quality = f"perplexity {actual[1]:.0f} against {baseline[1]:.0f}"
    return make_speed_up(case, actual[0], peer, baseline[0], threshold, quality, actual[1] <= limit * baseline[1])


def gibbs(corpora: Corpora) -> Iterator[Result]:
    for corpus, k in product(
        corpora("tiny", "docstrings", "stackoverflow", "kos", "20newsgroups"), (5, 20, 100, 500, 1000)
    ):
        if corpus.name in ("tiny", "docstrings") and k > 100:
            continue
        train, case, model = corpus.completion.train, f"{corpus.name}, K = {k}", LDAGibbs(k, init="random", **PRIORS)
        peers = {
            "topica": partial(topica_lda, train, k, "sparse", 200),
            "tomotopy": partial(tomotopy_200_sweeps, train, k),
        }
        runs = {"topica": peers["topica"]()}
        # With many topics tomotopy takes minutes, so it is stopped once it has lost.
        for run in tomotopy_lda(train, k, [200] if k < 500 else [65, 110, 200]):
            runs["tomotopy"] = run
            if run[0] > runs["topica"][0]:
                break
        fastest = min(runs, key=lambda name: runs[name][0])
        is_headline = corpus.name in ("kos", "20newsgroups") and k in (20, 100)
        actual, baseline = measure_fit(model, corpus), peer_point(corpus, runs[fastest])
        if k == 5 and fastest == "tomotopy":
            # A few topics have a few optima, further apart than the margin.
            actual = mean_point(
                actual, *(measure_fit(clone(model).set_params(random_state=s), corpus) for s in MORE_SEEDS)
            )
            baseline = mean_point(baseline, *(peer_point(corpus, peers["tomotopy"](s)) for s in MORE_SEEDS))
        if baseline[0] < SHORT_RUN_SECONDS:
            seconds = run_interleaved([partial(time_call, clone(model).fit, train), peers[fastest]], SHORT_RUN_SECONDS)
            actual, baseline = (seconds[0], actual[1]), (seconds[1], baseline[1])
        yield compare_results(case, actual, fastest, baseline, 2.5 if is_headline else 2, 1.01)
        if is_headline and kernels.INSTRUCTION_SET == "avx2":
            baseline = peer_point(corpus, tomotopy_avx2_lda(train, k))
            yield compare_results(f"{case}, AVX2 build", actual, "tomotopy's AVX2", baseline, 2, 1.01)
            with patch.object(kernels, "backend", import_module(f"{kernels.__name__}.baseline")):
                yield compare_results(
                    f"{case}, baseline build", measure_fit(model, corpus), "tomotopy's AVX2", baseline, None, 1.01
                )


def cvb0_curve(corpus: Corpus, k: int, target: float, seeds: Sequence[int] = (0,), **priors) -> list[Point]:
    """Fresh fits with more and more iterations, until their mean over `seeds` reaches the target."""
    curve = []
    for n_iterations in ITERATIONS:
        model = LDACVB0(k, max_iter=n_iterations, tol=0, **priors)
        curve.append(mean_point(*(measure_fit(model.set_params(random_state=seed), corpus) for seed in seeds)))
        if curve[-1][1] <= target:
            break
    return curve


def first_to_reach(curve: list[Point], target: Point) -> Point:
    return next((actual for actual in curve if actual[1] <= target[1]), curve[-1])


def cvb0(corpora: Corpora) -> Iterator[Result]:
    for corpus, k in product(corpora("kos", "20newsgroups"), (20, 100)):
        train, case = corpus.completion.train, f"{corpus.name}, K = {k}"
        curves = {
            "tomotopy": [peer_point(corpus, run) for run in tomotopy_lda(train, k, [20, 50, 100, 200, 500])],
            "topica CVB0": [peer_point(corpus, topica_lda(train, k, "cvb0", n)) for n in (10, 50)],
            "topica sparse": [peer_point(corpus, topica_lda(train, k, "sparse", n)) for n in (20, 50)],
            "scikit-learn": [measure_fit(LatentDirichletAllocation(k, max_iter=n, **PRIORS), corpus) for n in (2, 4)],
            "LDAGibbs": [measure_fit(LDAGibbs(k, max_iter=n, **PRIORS), corpus) for n in (3, 10, 50)],
        }
        sampled, expected = curves["tomotopy"][-1], curves["topica CVB0"][-1]
        curves["LDACVB0"] = actual = cvb0_curve(corpus, k, min(sampled[1], expected[1]), **PRIORS)
        result = compare_results(f"{case}: 500 sweeps", first_to_reach(actual, sampled), "tomotopy", sampled, 20)
        result.curves = curves
        yield result
        yield compare_results(f"{case}: 50 iterations", first_to_reach(actual, expected), "topica", expected, 8)
        if k == 20:
            # Both sides settle where the seed puts them, so one seed says little about either.
            others = [peer_point(corpus, topica_lda(train, k, "cvb0", 50, seed)) for seed in MORE_SEEDS]
            mean = mean_point(expected, *others)
            actual = cvb0_curve(corpus, k, mean[1], [0, *MORE_SEEDS], **PRIORS)
            yield compare_results(f"{case}: 50 iterations, means of five seeds", actual[-1], "topica", mean, 8)


def one_pass(model, X):
    for start in range(0, X.shape[0], 128):
        model.partial_fit(X[start : start + 128])
    return model


def defaults(corpora: Corpora) -> Iterator[Result]:
    ratios = []
    for corpus, k in product(corpora("kos", "bbc", "stackoverflow", "20newsgroups"), (20, 100, 300, 1000)):
        if (corpus.name, k) != ("20newsgroups", 1000):  # scikit-learn would take a quarter of an hour
            baseline = measure_fit(LatentDirichletAllocation(k, random_state=0), corpus)
            actual = measure_fit(LDACVB0(k, random_state=0), corpus)
            ratios.append(baseline[0] / actual[0])
            yield compare_results(f"{corpus.name}, K = {k}", actual, "scikit-learn", baseline, 25, 0.93)
    if ratios:
        yield Result("geometric mean", geometric_mean(ratios), "x", 40)


def warp(corpora: Corpora) -> Iterator[Result]:
    for corpus, k in product(corpora("kos"), (100, 500, 1000)):
        case, train = f"{corpus.name}, K = {k}", corpus.completion.train
        baseline = peer_point(corpus, topica_lda(train, k, "warp", 200))
        sweeps = measure_fit(LDAGibbs(k, init="random", **PRIORS), corpus)
        yield compare_results(f"{case}: 200 sweeps", sweeps, "warp", baseline, 1)
        for max_iter in ITERATIONS:
            actual = measure_fit(LDAGibbs(k, max_iter=max_iter, **PRIORS), corpus)
            if actual[1] <= baseline[1]:
                break
        yield compare_results(f"{case}: to equal perplexity, max_iter={max_iter}", actual, "warp", baseline, 4)


def same_arguments(corpora: Corpora) -> Iterator[Result]:
    ways = {
        "max_iter=10": ({"max_iter": 10},),
        "online": ({"max_iter": 5, "learning_method": "online", "learning_offset": 50},),
        "partial_fit": ({}, one_pass),
    }
    for corpus, way in product(corpora("docstrings", "stackoverflow", "kos", "20newsgroups"), ways):
        parameters, *method = ways[way]
        baseline = measure_fit(LatentDirichletAllocation(20, random_state=0, **parameters), corpus, *method)
        for cls, threshold in (LDACVB0, 10), (LDAGibbs, 5):
            actual = measure_fit(cls(20, random_state=0, **parameters), corpus, *method)
            yield compare_results(f"{corpus.name}, {way}: {cls.__name__}", actual, "scikit-learn", baseline, threshold)


SUITES = [warp, gibbs, cvb0, defaults, same_arguments]
