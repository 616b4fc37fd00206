"""The quality of the LDA models: learned priors, coherence, and choosing K."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from scipy.stats import spearmanr
from sklearn.decomposition import LatentDirichletAllocation

from sklearn_dpsearch import LDACVB0, LDAGibbs, align_topics, topic_coherence

from .corpora import Corpora
from .report import Result
from .timing import time_call

GRID = list(product((0.01, 0.05, 0.2, 1.0), (0.003, 0.01, 0.05, 0.2)))


def learned_priors(corpora: Corpora) -> Iterator[Result]:
    for corpus, k in product(corpora("stackoverflow", "kos", "20newsgroups"), (20, 100)):

        def fitted(cls, alpha, eta, n_jobs=1, corpus=corpus, k=k):
            model = cls(k, doc_topic_prior=alpha, topic_word_prior=eta, n_jobs=n_jobs, random_state=0)
            seconds, _ = time_call(model.fit, corpus.completion.train)
            return corpus.completion.of(model), seconds / model.n_iter_

        for cls in LDACVB0, LDAGibbs:
            (auto, auto_time), (default, default_time) = fitted(cls, "auto", "auto"), fitted(cls, None, None)
            best, slowdown = min(fitted(cls, *priors, n_jobs=-1)[0] for priors in GRID), auto_time / default_time
            yield Result(
                f"{corpus.name}, K = {k}: {cls.__name__}",
                100 * (auto / best - 1),
                "%",
                2,
                f"perplexity {auto:.0f}, grid {best:.0f}, default {default:.0f}; {slowdown:.2f}x time per iteration",
                is_upper_limit=True,
                quality_passed=auto <= default and slowdown <= 2,
            )


def coherence(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora("kos", "bbc", "20newsgroups"):
        baseline, *actual = (
            topic_coherence(cls(20, random_state=0).fit(corpus.X), corpus.X).mean()
            for cls in (LatentDirichletAllocation, LDACVB0, LDAGibbs)
        )
        for name, value in zip(("LDACVB0", "LDAGibbs"), actual, strict=True):
            yield Result(
                f"{corpus.name}: {name}", value, "", round(baseline, 3), "mean NPMI; the goal is scikit-learn's"
            )
    for corpus, cls in product(corpora("kos"), (LDACVB0, LDAGibbs)):
        models = [cls(k, random_state=0).fit(corpus.completion.train) for k in (2, 5, 10, 20, 40, 80)]
        actual = [model.perplexity(corpus.completion.test) for model in models]
        agreement = np.round(spearmanr(actual, [corpus.completion.of(model) for model in models]).statistic, 6)
        yield Result(
            f"kos, K from 2 to 80: {cls.__name__}", agreement, "", 1, "rank correlation of `score` with the measure"
        )


def restarts(corpora: Corpora) -> Iterator[Result]:
    for corpus in corpora("kos", "bbc", "20newsgroups"):
        rows = []
        for n_init in 1, 8:
            runs = [
                time_call(LDACVB0(20, n_init=n_init, random_state=seed).fit, corpus.completion.train)
                for seed in range(4)
            ]
            seconds, models = zip(*runs, strict=True)
            unstable = np.mean([align_topics(*pair)["similarity"] < 0.8 for pair in combinations(models, 2)])
            rows.append((unstable, np.mean([corpus.completion.of(model) for model in models]), np.mean(seconds)))
        one, eight = rows
        detail = f"{one[0]:.0%} to {eight[0]:.0%}; perplexity {one[1]:.0f} to {eight[1]:.0f}; "
        detail += f"{eight[2] / one[2]:.1f}x the time"
        passed = eight[1] <= one[1] and eight[2] <= 6 * one[2]
        yield Result(f"{corpus.name}: topics that do not recur", eight[0] / one[0], "x", 0.5, detail, True, passed)


SUITES = [restarts, learned_priors, coherence]
