"""The searches that label documents without a bound."""

import numpy as np
from numpy.typing import NDArray

from ..._native.threads import draw_seed
from ..._utils.resources import require_memory
from ..problem import ClusteringProblem, Labels, Partition, Record
from .beam import BeamSearchJob
from .best_first import BestFirstSearchJob
from .gibbs import GibbsSweepJob


def order_documents(problem: ClusteringProblem, order: str) -> NDArray[np.intp]:
    if order == "least_likely":
        return np.argsort(problem.model.compute_log_marginal_likelihood(problem.docs), kind="stable")
    return problem.rng.permutation(problem.n_documents) if order == "random" else np.arange(problem.n_documents)


def run_best_first_search(problem: ClusteringProblem, order: NDArray, beam_width: int) -> Partition:
    require_memory(40 * beam_width, f"beam_width={beam_width}")
    clusters, labels = problem.build_state(), np.empty(len(order), dtype=np.int32)
    problem.pool.run(BestFirstSearchJob(clusters, problem.docs, order, labels, beam_width))
    return Partition(problem.compact_labels(labels), clusters.compute_log_joint())


def run_beam_search(problem: ClusteringProblem, order: NDArray, beam_width: int) -> Partition:
    require_memory((8 * len(order) + 256) * beam_width, f"beam_width={beam_width}")
    labels = np.empty(len(order), dtype=np.int32)
    problem.pool.run(
        BeamSearchJob(
            problem.build_state(), problem.existing.to_csr_view(problem.model), problem.docs, order, labels, beam_width
        )
    )
    return problem.score_partition(labels)


def run_gibbs_sampler(
    problem: ClusteringProblem, order: NDArray, init: str, n_sweeps: int, record: Record
) -> Partition:
    """Return the best sample, and record each one's log joint."""
    new_labels = np.arange(len(order)) if init == "singletons" else np.zeros(len(order))
    labels: Labels = (problem.n_existing + new_labels).astype(np.int32)
    clusters = problem.build_state(labels)
    best = Partition(labels.copy(), clusters.compute_log_joint())
    for _ in range(n_sweeps):
        problem.pool.run(GibbsSweepJob(clusters, problem.docs, labels, order, draw_seed(problem.rng)))
        log_joint = clusters.compute_log_joint()
        if log_joint > best.log_joint:
            best = Partition(problem.compact_labels(labels), log_joint)
        if record(problem, labels, log_joint):
            break
        if clusters.n_slots > 2 * clusters.n_clusters + 16:
            # Scoring passes over empty slots too.
            labels = problem.compact_labels(labels)
            clusters = problem.build_state(labels)
    return best
