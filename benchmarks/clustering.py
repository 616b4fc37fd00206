"""The mixture: its searches, its clusters and its certificates."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_dpsearch import DPMultinomialClustering

from .corpora import Corpora, make_planted_corpus
from .peers import cluster_with_leiden, topica_gsdmm
from .quality import log_joint
from .report import Result, format_duration, make_speed_up
from .timing import time_call, time_median

SHORT_TEXTS = {
    "tweet": 0.87,
    "googlenews_t": 0.88,
    "googlenews_ts": 0.93,
    "searchsnippets": None,
    "stackoverflow": None,
}
CAPPED = {"bbc": 0.85, "classic3": 0.95, "searchsnippets": 0.65, "20newsgroups": 0.65}
# The highest log joints that earlier trial searches reached, with concentration 1 and word prior 0.1.
BEST_KNOWN = {
    "tweet": -146_210,
    "googlenews_t": -473_796,
    "googlenews_ts": -2_244_750,
    "searchsnippets": -1_162_360,
    "stackoverflow": -543_527,
    "reuters_r52": -3_606_917,
    "bbc": -3_151_390,
    "classic3": -1_785_660,
    "20newsgroups": -18_803_765,
}


def levels(corpora: Corpora) -> Iterator[Result]:
    """The default fit, the fit at the class count, and Leiden, on every labelled corpus with its rows shuffled."""
    rows = []
    for corpus in corpora.get_labelled():
        order = np.random.default_rng(0).permutation(np.flatnonzero(np.diff(corpus.X.indptr)))
        X, classes = corpus.X[order][:, np.unique(corpus.X.indices)], corpus.labels[order]
        n_classes = len(set(classes))
        methods = DPMultinomialClustering().fit_predict, DPMultinomialClustering(max_clusters=n_classes).fit_predict
        runs = [time_call(method, X) for method in (*methods, cluster_with_leiden)]
        rows.append(
            [
                (
                    seconds,
                    adjusted_rand_score(classes, found),
                    nmi(classes, found),
                    abs(np.log(len(set(found)) / n_classes)) <= np.log(3),
                )
                for seconds, found in runs
            ]
        )
        actual, _, baseline = rows[-1]
        quality = f"{len(set(runs[0][1]))} clusters for {n_classes} classes; "
        quality += f"ARI {actual[1]:.3f} against {baseline[1]:.3f}, NMI {actual[2]:.3f} against {baseline[2]:.3f}"
        yield make_speed_up(corpus.name, actual[0], "Leiden", baseline[0], None, quality)
    if rows:
        totals = np.sum(rows, axis=0)
        for case, (seconds, ari_sum, nmi_sum, n_close) in zip(
            ("default", "class count", "Leiden"), totals, strict=True
        ):
            quality = f"mean ARI {ari_sum / len(rows):.3f}, mean NMI {nmi_sum / len(rows):.3f}; "
            quality += f"{n_close:.0f} of {len(rows)} counts within 3x"
            yield make_speed_up(
                f"total: {case}", seconds, "Leiden", totals[2, 0], 1 if case == "default" else None, quality
            )


def one_row(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora("20newsgroups"):
        X = corpus.X[np.random.default_rng(0).permutation(corpus.X.shape[0])]
        model = DPMultinomialClustering().partial_fit(X[:9000])
        seconds = np.median([time_call(model.partial_fit, X[row])[0] for row in range(9000, 9050)])
        yield Result("partial_fit of one row after 9,000", 1000 * seconds, " ms", 10, is_upper_limit=True)


def searches(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora(*BEST_KNOWN):
        seconds, model = time_call(DPMultinomialClustering(max_clusters=None, word_prior=0.1).fit, corpus.X)
        actual = log_joint(corpus.X, model.labels_, 1, 0.1)
        gibbs_seconds, gibbs = time_call(DPMultinomialClustering("gibbs", word_prior=0.1, refine=False).fit, corpus.X)
        detail = f"{actual:,.0f} in {format_duration(seconds)}; "
        detail += f"Gibbs {gibbs.log_joint_:,.0f} in {format_duration(gibbs_seconds)}"
        gain, threshold = 100 * (1 - actual / BEST_KNOWN[corpus.name]), -0.3 if corpus.name == "20newsgroups" else -0.1
        yield Result(
            f"{corpus.name}: above the best known",
            gain,
            "%",
            threshold,
            detail,
            quality_passed=actual > gibbs.log_joint_,
        )


def gsdmm(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora(*SHORT_TEXTS, "tiny"):
        X, threshold = corpus.X, SHORT_TEXTS.get(corpus.name)
        peer_seconds, labels = topica_gsdmm(X, 300, 0.1, 0.1)
        seconds, model = time_median(DPMultinomialClustering(max_clusters=None, word_prior=0.1).fit, X)
        actual, baseline = (log_joint(X, found, 1, 0.1) for found in (model.labels_, labels))
        quality = f"log joint {actual:,.0f} against {baseline:,.0f}"
        yield make_speed_up(
            f"{corpus.name}: word prior 0.1", seconds, "GSDMM", peer_seconds, 5, quality, actual > baseline
        )
        if corpus.labels is not None:
            seconds, model = time_median(DPMultinomialClustering().fit, X)
            actual, baseline = (nmi(corpus.labels, found) for found in (model.labels_, labels))
            quality = f"NMI {actual:.3f} against {baseline:.3f}, {model.n_clusters_} clusters"
            yield make_speed_up(
                f"{corpus.name}: defaults", seconds, "GSDMM", peer_seconds, 1, quality, actual >= (threshold or 0)
            )
    large = make_planted_corpus(1000, 400, 20, 1000, beta=4)
    peer_seconds, labels = topica_gsdmm(large.X, 40, 0.05, 2)
    for search, width, threshold in ("heuristic", 4, 50), ("beam", 100, 3):
        model = DPMultinomialClustering(search, concentration=2, word_prior=2, refine=False, beam_width=width)
        seconds, _ = time_median(model.fit, large.X)
        quality, is_exact = (
            f"{model.n_clusters_} clusters against {len(set(labels))}",
            nmi(large.labels, model.labels_) > 0.999,
        )
        yield make_speed_up(
            f"20 planted clusters: {search}", seconds, "GSDMM", peer_seconds, threshold, quality, is_exact
        )


def agreement(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora(*CAPPED):
        max_clusters = len(set(corpus.labels))
        seconds, model = time_call(DPMultinomialClustering(max_clusters=max_clusters).fit, corpus.X)
        yield Result(
            f"{corpus.name}, cap {max_clusters}",
            nmi(corpus.labels, model.labels_),
            "",
            CAPPED[corpus.name],
            format_duration(seconds),
        )
    for corpus in corpora("tweet", "googlenews_t", "stackoverflow"):
        X, streamed = corpus.X, DPMultinomialClustering()
        order = np.random.default_rng(0).permutation(X.shape[0])
        for start in range(0, len(order), 1000):
            streamed.partial_fit(X[order[start : start + 1000]])
        wide = sparse.csr_matrix((X.data, 100 * X.indices, X.indptr), (X.shape[0], 2**20))
        plain = nmi(corpus.labels, DPMultinomialClustering().fit_predict(X))
        for case, labels, limit in [
            ("streamed", streamed.predict(X), 0.05),
            ("as tf-idf", DPMultinomialClustering().fit_predict(TfidfTransformer().fit_transform(X)), 0.1),
            ("among a million columns", DPMultinomialClustering().fit_predict(wide), 0.03),
        ]:
            detail = f"the goal is {limit} below the plain fit's {plain:.3f}"
            yield Result(f"{corpus.name}, {case}", nmi(corpus.labels, labels), "", round(plain - limit, 3), detail)
    for corpus in corpora("tweet"):
        grid = {"word_prior": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]}
        search = GridSearchCV(DPMultinomialClustering(), grid, cv=KFold(shuffle=True, random_state=0))
        best = search.fit(corpus.X).best_params_["word_prior"]
        yield Result(
            "tweet: GridSearchCV's word prior", best, "", None, "from 0.001 to 1", quality_passed=0.001 < best < 1
        )


def settings(corpora: Corpora) -> Iterator[Result]:
    """What the defaults of beam_width, max_iter and init rest on."""
    chosen = list(corpora("tweet", "googlenews_t", "stackoverflow", "classic3"))
    trials = [{"search": search, "beam_width": width} for search in ("heuristic", "beam") for width in (1, 4, 32)]
    trials += [{"search": "gibbs", "init": "singletons", "max_iter": n} for n in (30, 100, 300)]
    for trial in [*trials, {"search": "gibbs", "init": "one", "max_iter": 100}] if chosen else []:
        model, gaps, seconds = DPMultinomialClustering(max_clusters=None, word_prior=0.1, **trial), [], []
        for refine in False, True:
            runs = [time_call(lambda X: model.set_params(refine=refine).fit(X).log_joint_, c.X) for c in chosen]  # noqa: B023
            gaps.append(100 * np.mean([1 - run[1] / BEST_KNOWN[c.name] for run, c in zip(runs, chosen, strict=True)]))
            seconds.append(format_duration(sum(run[0] for run in runs)))
        case = ", ".join(f"{name}={value!r}" for name, value in trial.items())
        yield Result(f"`{case}`", gaps[0], "%", None, f"{seconds[0]}; refined, {gaps[1]:+.3f}% in {seconds[1]}")


def certificates(corpora: Corpora) -> Iterator[Result]:
    def certify(case: str, problems: list, threshold: float | None, **priors: float) -> Result:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            runs = [time_call(DPMultinomialClustering("astar", **priors).fit, X) for X in problems]
        seconds, n_proven = [run[0] for run in runs], sum(run[1].is_optimal_ for run in runs)
        detail = f"{n_proven} of {len(runs)} proven; median {format_duration(np.median(seconds))}"
        return Result(
            case,
            max(seconds),
            " s",
            threshold,
            detail,
            is_upper_limit=True,
            quality_passed=not threshold or n_proven == len(runs),
        )

    for n, threshold in (10, 0.1), (24, 10), (32, None), (36, None):
        problems = [make_planted_corpus(n, 40, 3, 40, beta=4, seed=seed).X for seed in range(4)]
        yield certify(f"{n} planted documents", problems, threshold, concentration=2, word_prior=2)
    rng = np.random.default_rng(0)
    for n, threshold in (24, 10), (32, None), (48, None):
        problems = [c.X[rng.choice(c.X.shape[0], n, replace=False)] for c in corpora(*BEST_KNOWN, "docstrings")]
        yield certify(f"{n} random rows of each corpus", problems, threshold, word_prior=0.1)


SUITES = [levels, one_row, searches, gsdmm, agreement, settings, certificates]
