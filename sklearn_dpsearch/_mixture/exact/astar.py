"""A* over partitions, one whole cluster at a step, under the bound of `column_generation`."""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from ..._utils.validation import Counts
from ..likelihood.terms import compute_log_rising_factorial
from ..problem import ClusteringProblem, Partition
from .column_generation import (
    MAX_DOCUMENTS,
    DualBound,
    RestrictedDualLP,
    build_subset_enumerator,
    pack_labels,
    unpack_masks,
)


class Certificate(NamedTuple):
    partition: Partition
    gap: float  # no partition is better by more than this; 0 if it is optimal


class Node(NamedTuple):
    negated_bound: float
    remaining: int
    score: float
    clusters: tuple[int, ...]


def compute_likelihood_bound(X: Counts) -> float:
    """No cluster makes a document likelier than the document's own word frequencies do."""
    lengths = X.sum(axis=1)
    return float(xlogy(X.data, X.data).sum() - xlogy(lengths, lengths).sum())


def compute_prior_bound(n_documents: int, concentration: float) -> float:
    """The partition with the highest prior is one cluster, or all singletons."""
    best = max(np.log(concentration) + gammaln(n_documents), n_documents * np.log(concentration))
    return float(best - compute_log_rising_factorial(concentration, n_documents))


def solve_set_partition(
    bound: DualBound, max_clusters: int, incumbent_score: float, max_nodes: int, expansions_per_node: int
) -> tuple[tuple[int, ...] | None, float, int]:
    """Find the best partition into the bound's subsets, if it scores above `incumbent_score`.

    Return its masks or None, an upper bound over the frontier, and the number of nodes created.
    """
    full_mask = 2 ** len(bound.document_bounds) - 1
    lowest_bits = bound.masks & (~bound.masks + np.uint64(1))
    subsets_by_first_document = {int(bit): np.flatnonzero(lowest_bits == bit) for bit in np.unique(lowest_bits)}
    queue, best, n_nodes = [Node(-bound.compute_root_bound(max_clusters), full_mask, 0.0, ())], None, 0
    best_scores: dict[tuple[int, int], float] = {}
    while queue and -queue[0].negated_bound > incumbent_score and n_nodes <= max_nodes:
        _, remaining, score, clusters = heapq.heappop(queue)
        n_free = max_clusters - len(clusters) - 1
        options = subsets_by_first_document.get(remaining & -remaining, np.arange(0))
        n_nodes += 1 + len(options) // expansions_per_node
        options = options[bound.masks[options] & np.uint64(full_mask ^ remaining) == 0]
        remaining_masks, scores = bound.masks[options] ^ np.uint64(remaining), score + bound.scores[options]
        bounds = scores + bound.compute_heuristic(remaining_masks, n_free)
        for i in np.flatnonzero(bounds > incumbent_score):
            rest = int(remaining_masks[i])
            path, state = (*clusters, rest ^ remaining), (rest, min(n_free, rest.bit_count()))
            if not rest and scores[i] > incumbent_score:
                best, incumbent_score = path, scores[i]
            elif rest and n_free and scores[i] > best_scores.get(state, -np.inf):
                best_scores[state] = scores[i]
                heapq.heappush(queue, Node(-bounds[i], rest, scores[i], path))
                n_nodes += 1
    return best, -queue[0].negated_bound if queue else -np.inf, n_nodes


def get_branching_order(problem: ClusteringProblem) -> NDArray[np.intp]:
    """Long documents first: they change the score most, so the bound prunes early."""
    return np.argsort(-problem.X.sum(axis=1), kind="stable")


def solve_exactly(
    problem: ClusteringProblem, start: Partition, max_clusters: int, budget: int, upper_bound: float
) -> Certificate:
    """Improve `start` until it is optimal or `budget` expansions are spent. `upper_bound` is a known bound."""
    config = problem.config
    gap = max(upper_bound - start.log_joint, 0)
    if problem.n_documents > MAX_DOCUMENTS:
        return Certificate(start, gap)
    order, max_clusters = get_branching_order(problem), min(max_clusters, problem.n_documents)
    subsets, labels = build_subset_enumerator(problem, order), start.labels[order]
    score = float(subsets.compute_scores(pack_labels(labels)).sum())
    upper, tolerance = score + gap, 1e-7 + 1e-12 * abs(score)
    dual_lp = RestrictedDualLP(subsets, labels, max_clusters, config)
    for _ in range(config.max_exact_pricing_rounds):
        dual_lp.run_heuristic_pricing(problem.rng)
        bound, duals_changed, cost = dual_lp.run_exact_pricing(
            score - dual_lp.dual_objective - config.pricing_margin, budget
        )
        if bound is None:
            break
        budget -= cost
        max_nodes = (
            max(budget, 0) // config.expansions_per_node // (config.max_exact_pricing_rounds if duals_changed else 1)
        )
        cover, frontier_bound, n_nodes = solve_set_partition(
            bound, max_clusters, score + tolerance, max_nodes, config.expansions_per_node
        )
        budget -= n_nodes * config.expansions_per_node
        if cover is not None:
            masks = np.array(cover, dtype=np.uint64)
            score = float(subsets.compute_scores(masks).sum())
            start = problem.score_partition(unpack_masks(masks, len(order)).argmax(axis=0)[np.argsort(order)])
        with_a_missing_subset = bound.compute_root_bound(max_clusters) + min(bound.threshold, 0)
        upper = min(upper, max(frontier_bound, with_a_missing_subset))
        if upper <= score + tolerance or not duals_changed:
            break
    return Certificate(start, 0.0 if upper <= score + tolerance else float(upper - score))
