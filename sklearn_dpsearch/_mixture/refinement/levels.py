"""Coarser levels of a fine partition, and the choice among them without labels. See doc/design.md."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..priors import estimate_priors
from ..problem import ClusteringProblem, Labels, SufficientStatistics
from .learning import PriorLearner
from .neighbors import NeighborGraph, has_structure
from .refiner import Refiner


class Level(NamedTuple):
    problem: ClusteringProblem  # with the priors and word weights learned at this level
    labels: Labels
    statistics: SufficientStatistics

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1


def coarsen_level(level: Level, min_clusters: int, ratio: float, learner: PriorLearner) -> Iterator[Level]:
    """Yield levels down to `min_clusters`. Each merges the last by `ratio`, and reassigns the documents."""
    while level.n_clusters > min_clusters:
        max_clusters = max(min(round(level.n_clusters / ratio), level.n_clusters - 1), min_clusters)
        refiner = Refiner(level.problem, level.labels, max_clusters)
        # Merging few clusters displaces few documents.
        refiner.merge_and_reassign(n_passes=2 if ratio == level.problem.config.level_ratios[0] else 1)
        labels = refiner.get_partition().labels
        statistics = learner.sum_clusters(labels)
        level = Level(learner.update(level.problem, statistics), labels, statistics)
        yield level


def score_levels(n_clusters: NDArray, gains: NDArray, modularities: NDArray, problem: ClusteringProblem) -> NDArray:
    """Return each level's elbow in the log joint, plus a multiple of its modularity. `n_clusters` increases from 1.

    The elbow is the slope of the gain against log(n_clusters) on the left, minus that on the right.
    """
    config, x, gains = problem.config, np.log(n_clusters), np.maximum.accumulate(gains)
    left = np.maximum(x - config.elbow_left_width, 0)
    left_slopes = (gains - np.interp(left, x, gains))[1:] / (x - left)[1:]
    right_slopes = (np.interp(x + config.elbow_right_width, x, gains) - gains)[1:] / config.elbow_right_width
    elbows = np.append(0, left_slopes - right_slopes) / ((gains[1:] / x[1:]).max(initial=0) or 1)
    return elbows + config.modularity_weight * modularities / (modularities.max() if modularities.max() > 0 else 1)


def _score_unweighted(statistics: SufficientStatistics, problem: ClusteringProblem, learner: PriorLearner) -> float:
    """Return the log joint without word weights, under the priors that suit `statistics`."""
    statistics, flags = (
        statistics._replace(counts=problem.expand_columns(statistics.counts)),
        learner.flags._replace(word_weights=False),
    )
    priors = estimate_priors(statistics, problem.priors._replace(word_weights=None), flags, problem.config)
    return statistics.compute_log_joint(priors.make_likelihood())


def select_level(fine: Level, learner: PriorLearner) -> tuple[Level, dict[str, NDArray]]:
    """Return the best level and `level_scores_`. Each of `level_ratios` searches between the best level's neighbors."""
    problem = fine.problem
    if fine.n_clusters == 1:
        return fine, {"n_clusters": np.array([1]), "score": np.zeros(1)}
    graph = NeighborGraph(learner.X, problem.rng, problem.config)
    base = problem.score_statistics(fine.statistics.pool_clusters())
    levels: dict[int, tuple[Level, float, float]] = {}

    def add_level(level: Level) -> None:
        if level.n_clusters not in levels:
            gain = problem.score_statistics(level.statistics) - base
            levels[level.n_clusters] = level, gain, graph.compute_modularity(level.labels)

    add_level(fine)
    finer, min_clusters = fine, 2
    for ratio in problem.config.level_ratios:
        for level in coarsen_level(finer, min_clusters, ratio, learner):
            add_level(level)
        n_clusters = sorted({1, *levels})
        gains, modularities = np.array([levels[n][1:] if n > 1 else (0, 0) for n in n_clusters]).T
        scores = score_levels(np.array(n_clusters), gains, modularities, problem)
        # If the neighbor graph supports the most probable partition as well as any level, there is none to prefer.
        is_finest_supported = modularities[-1] >= problem.config.min_finest_modularity * modularities.max()
        if is_finest_supported:
            scores[-1] = np.nextafter(scores.max(), np.inf)
        best = len(scores) - 1 - int(scores[:0:-1].argmax())  # the finest of equals, and not one cluster
        if is_finest_supported:
            break
        finer = levels[n_clusters[min(best + 1, len(scores) - 1)]][0]
        min_clusters = max(round(n_clusters[best - 1] * np.sqrt(ratio) ** (2 / 3)), n_clusters[best - 1] + 1)
    level = levels[n_clusters[best]][0]
    # Short documents from one multinomial also form clusters under learned weights, but not without the weights.
    pooled = level.statistics.pool_clusters()
    if _score_unweighted(level.statistics, problem, learner) < _score_unweighted(
        pooled, problem, learner
    ) and not has_structure(learner.X, graph, problem.rng, problem.config):
        level, scores[0] = (
            Level(learner.update(problem, pooled), np.zeros_like(fine.labels), pooled),
            np.nextafter(scores.max(), np.inf),
        )
    return level, {"n_clusters": np.array(n_clusters), "score": scores}
