"""The sequence of searches and refinements in one call of `fit` or `partial_fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .priors import AutoPriorFlags
from .problem import ClusteringProblem, Labels, Partition, Record
from .refinement.learning import PriorLearner, find_distinct_rows, find_fine_partition
from .refinement.levels import Level, coarsen_level, select_level
from .refinement.refiner import Refiner, merge_to_max_clusters, refine_partition, refine_with_max_clusters


class Result(NamedTuple):
    problem: ClusteringProblem  # with the learned priors
    labels: Labels
    level_scores: dict[str, NDArray] | None = None


@dataclass
class Procedure:
    search: Callable[[ClusteringProblem, Record], Partition]
    refine: bool
    record: Record
    is_stop_requested: Callable[[], bool]

    def find_most_probable(self, problem: ClusteringProblem, max_clusters: int) -> Result:
        """Maximize the log joint under the problem's priors."""
        partition = self.search(problem, self.record)
        if self.refine and not self.is_stop_requested() and problem.n_documents > 1:
            partition = refine_partition(problem, partition, self.record)
        if partition.labels.max() >= max_clusters:
            partition = merge_to_max_clusters(problem, partition, max_clusters)
            if self.refine and not self.is_stop_requested():
                partition = refine_with_max_clusters(problem, partition, max_clusters, self.record)
            self.record(problem, *partition)
        return Result(problem, partition.labels)

    def find_level(
        self, problem: ClusteringProblem, flags: AutoPriorFlags, max_clusters: int | Literal["auto"]
    ) -> Result | None:
        """Coarsen a fine partition to the selected level, or to `max_clusters`. Return None if it is within that.

        Only the distinct rows are clustered. Copies are no independent evidence, and would each form a fine cluster.
        """
        X, (rows, indices) = problem.X, find_distinct_rows(problem.X)
        if len(rows) == problem.n_documents:
            return self._find_distinct_level(problem, flags, max_clusters)

        def record(problem: ClusteringProblem, labels: Labels, log_joint: float | None = None) -> bool:
            return self.record(replace(problem, X=X), labels[indices])

        distinct = replace(problem, X=X[rows.astype(np.int32)])
        result = replace(self, record=record)._find_distinct_level(distinct, flags, max_clusters)
        return result and Result(replace(result.problem, X=X), result.labels[indices], result.level_scores)

    def _find_distinct_level(
        self, problem: ClusteringProblem, flags: AutoPriorFlags, max_clusters: int | Literal["auto"]
    ) -> Result | None:
        learner = PriorLearner(problem, flags)
        problem = learner.initialize(problem)
        labels = self.search(problem, self.record).labels
        if not self.is_stop_requested():
            problem, labels = find_fine_partition(problem, labels, learner, self.record)
        level, scores = Level(problem, labels, learner.sum_clusters(labels)), None
        if max_clusters != "auto" and level.n_clusters > max_clusters:
            *_, level = coarsen_level(level, max_clusters, problem.config.level_ratios[0], learner)
            start = level.problem.score_partition(level.labels)
            partition = refine_with_max_clusters(level.problem, start, max_clusters, self.record)
        elif self.is_stop_requested():
            return Result(problem, labels)
        elif max_clusters == "auto":
            level, scores = select_level(level, learner)
            partition = Refiner(level.problem, level.labels, level.n_clusters).run_to_local_optimum()
        else:
            return None
        self.record(level.problem, *partition)
        return Result(level.problem, partition.labels, scores)
