"""Local search on a partition: split, merge and move.

A left-to-right search makes too few clusters, and single moves cannot split them. So each round splits
every cluster, reassigns the documents among the parts, and merges the parts that gain.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..._native.threads import draw_seed
from ..problem import NO_CLUSTER_LIMIT, ClusteringProblem, Labels, Partition, Record, SufficientStatistics
from .merge import MergeJob
from .reassign import ReassignmentJob
from .split import SplitJob


class Refiner:
    """Holds a partition, with at most `max_clusters` clusters after each merge."""

    def __init__(self, problem: ClusteringProblem, labels: NDArray, max_clusters: int = NO_CLUSTER_LIMIT) -> None:
        self._problem, self._max_clusters, self._config = problem, max_clusters, problem.config
        self._rebuild_state(labels)

    def _rebuild_state(self, labels: NDArray) -> None:
        self._labels = self._problem.compact_labels(labels)
        self.clusters = self._problem.build_state(self._labels)
        self._score_margins = np.zeros(len(labels))

    def get_partition(self) -> Partition:
        return Partition(self._problem.compact_labels(self._labels), self.clusters.compute_log_joint())

    def split_randomly(self, n_parts: float) -> None:
        """Split the clusters at random into about `n_parts` of equal size, and reassign the documents."""
        n_subclusters = np.ceil(np.bincount(self._labels) * (n_parts / len(self._labels))).astype(np.intp)
        first_subclusters = np.cumsum(n_subclusters) - n_subclusters
        self._rebuild_state(first_subclusters[self._labels] + self._problem.rng.integers(n_subclusters[self._labels]))
        self._move_documents([0] * self._config.n_subcluster_passes, NO_CLUSTER_LIMIT)
        self.merge_and_reassign()

    def run_round(self, n_splits: int = 2) -> None:
        for _ in range(n_splits):
            self._split_clusters()
        self._rebuild_state(self._labels)
        self._move_documents(self._config.temperatures, NO_CLUSTER_LIMIT)
        self.merge_and_reassign()

    def anneal_partition(self) -> None:
        self._score_margins[:] = 0
        self._move_documents(
            np.linspace(self._config.max_annealing_temperature, 0, self._config.n_annealing_passes), self._max_clusters
        )

    def run_to_local_optimum(self) -> Partition:
        """Continue until no move and no merge gains."""
        for _ in range(self._config.max_local_search_passes):
            self._score_margins[:] = 0
            if self._move_documents([0], self._max_clusters, revalidate_moves=True):
                self._move_documents(
                    [0] * self._config.max_local_search_passes, self._max_clusters, revalidate_moves=True
                )
            elif not self.merge():
                break
        return self.get_partition()

    def merge(self) -> int:
        problem = self._problem
        job = MergeJob(
            self.clusters, self._max_clusters, problem.n_existing, problem.word_range_bounds, problem.pool.n_threads
        )
        problem.pool.run(job)
        slots = np.arange(self.clusters.n_slots, dtype=np.int32)
        target_cluster, source_cluster, _ = job.get_merge_log()
        for target, slot in zip(target_cluster[::-1].tolist(), source_cluster[::-1].tolist(), strict=True):
            slots[slot] = slots[target]
        self._labels = slots[self._labels]
        if len(target_cluster):
            self._rebuild_state(self._labels)
        return len(target_cluster)

    def merge_and_reassign(self, n_passes: int = 2) -> None:
        self.merge()
        self._move_documents([0] * n_passes, self._max_clusters)

    def _split_clusters(self) -> None:
        """Leaves `clusters` out of date."""
        problem = self._problem
        job = SplitJob(
            problem.model,
            problem.docs,
            self._labels,
            self._config.n_split_passes,
            draw_seed(problem.rng),
            problem.pool.n_threads,
        )
        problem.pool.run(job)
        first_new = max(int(self._labels.max()) + 1, problem.n_existing)
        self._labels = problem.compact_labels(self._labels + first_new * job.get_side_labels())

    def _move_documents(self, temperatures: Iterable[float], max_clusters: int, revalidate_moves: bool = False) -> int:
        """Returns the number of moves in the last pass."""
        problem, n_moved = self._problem, 0
        for temperature in temperatures:
            margin = self._config.skip_margin * max(temperature, 1)
            rows = np.flatnonzero(self._score_margins < margin)
            if not len(rows):
                return 0
            job = ReassignmentJob(
                self.clusters,
                problem.docs,
                self._labels,
                rows,
                self._score_margins,
                temperature,
                margin,
                max_clusters,
                revalidate_moves or problem.X.nnz < self._config.min_nnz_for_stale_moves,
                draw_seed(problem.rng),
                problem.word_range_bounds,
                problem.pool.n_threads,
            )
            problem.pool.run(job)
            n_moved = job.n_moved
            if temperature == 0 and not n_moved:
                break
        return n_moved


def cluster_batch_alone(problem: ClusteringProblem) -> Labels:
    """Return small clusters of the documents, without the existing ones.

    One at a time, the documents of a new subject would each join some existing cluster. As a group they need not.
    """
    refiner = Refiner(
        replace(problem, existing=SufficientStatistics.make_empty(problem.X.shape[1])),
        np.zeros(problem.n_documents, np.int32),
    )
    refiner.split_randomly(min(problem.config.n_initial_subclusters, problem.n_documents))
    refiner.run_round()
    return refiner.get_partition().labels


def refine_partition(problem: ClusteringProblem, start: Partition, record: Record) -> Partition:
    """Never worse than `start`. Records the best log joint so far."""
    refiner, best, n_iter_no_change = Refiner(problem, start.labels), start, 0
    for round_index in range(problem.config.max_rounds + 1):
        if round_index:
            refiner.run_round()
        elif problem.n_existing:
            refiner = Refiner(problem, problem.n_existing + cluster_batch_alone(problem))
            refiner.merge_and_reassign()
        else:
            refiner.split_randomly(problem.config.n_initial_subclusters)
        found = refiner.get_partition()
        has_gained = found.log_joint - best.log_joint > problem.config.min_relative_gain * abs(best.log_joint)
        n_iter_no_change = 0 if has_gained else n_iter_no_change + 1
        best = select_best_partition(best, found)
        if record(problem, *best) or n_iter_no_change == problem.config.max_iter_no_change:
            break
    best = (refiner if best is found else Refiner(problem, best.labels)).run_to_local_optimum()
    record(problem, *best)
    return best


def merge_to_max_clusters(problem: ClusteringProblem, start: Partition, max_clusters: int) -> Partition:
    refiner = Refiner(problem, start.labels, max_clusters)
    refiner.merge()
    return refiner.get_partition()


def refine_with_max_clusters(
    problem: ClusteringProblem, start: Partition, max_clusters: int, record: Record
) -> Partition:
    """Forced merges are poor guesses, so each round starts from the best so far and ends by annealing."""
    best = start
    for _ in range(problem.config.n_limited_rounds):
        refiner = Refiner(problem, best.labels, max_clusters)
        refiner.run_round(n_splits=1)
        refiner.anneal_partition()
        best = select_best_partition(best, refiner.get_partition())
        if record(problem, *best):
            break
    return Refiner(problem, best.labels, max_clusters).run_to_local_optimum()


def select_best_partition(old: Partition, new: Partition) -> Partition:
    return new if new.log_joint > old.log_joint else old
