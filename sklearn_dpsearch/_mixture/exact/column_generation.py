"""An upper bound on the log joint by stabilized column generation (du Merle et al., 1999). See doc/design.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from ..._native.threads import draw_seed
from ..._utils.validation import replace_data
from ..config import MixtureConfig
from ..likelihood.terms import CSRView
from ..problem import ClusteringProblem, Labels
from .subsets import SubsetEnumerator

MAX_DOCUMENTS = 64  # a subset is one machine word

type Masks = NDArray[np.uint64]


def unpack_masks(masks: Masks, n_documents: int) -> NDArray[np.bool_]:
    return (masks[:, None] >> np.arange(n_documents, dtype=np.uint64)) & np.uint64(1) > 0


def pack_labels(labels: Labels) -> Masks:
    masks = np.zeros(labels.max() + 1, dtype=np.uint64)
    np.add.at(masks, labels, np.uint64(1) << np.arange(len(labels), dtype=np.uint64))
    return masks


def build_subset_enumerator(problem: ClusteringProblem, order: NDArray) -> SubsetEnumerator:
    """Bit d of a mask stands for document ``order[d]``."""
    X = problem.X[order]
    is_shared = np.bincount(X.indices, minlength=X.shape[1]) > 1
    unique = replace_data(X, X.data * ~is_shared[X.indices])
    unique_word_terms = problem.model.sum_word_terms(CSRView(unique))
    shared = X[:, np.flatnonzero(is_shared)]
    model = problem.priors.make_likelihood(problem.columns[is_shared], shared.sum(axis=0).max(initial=0))
    return SubsetEnumerator(model, shared, unique_word_terms, X.sum(axis=1), problem.config.max_kept_subsets)


@dataclass
class DualBound:
    """The result of exact pricing: the subsets whose reduced score is above `threshold`, and their scores."""

    document_bounds: NDArray[np.float64]  # each document's dual plus its highest reduced score
    cardinality_dual: float
    threshold: float
    masks: Masks
    scores: NDArray[np.float64]

    def compute_heuristic(self, masks: Masks, max_clusters: int) -> NDArray[np.float64]:
        """Bound the score of any partition of each mask's documents into at most `max_clusters` clusters."""
        return (
            unpack_masks(masks, len(self.document_bounds)) @ self.document_bounds + self.cardinality_dual * max_clusters
        )

    def compute_root_bound(self, max_clusters: int) -> float:
        return self.compute_heuristic(np.array([2 ** len(self.document_bounds) - 1], dtype=np.uint64), max_clusters)[0]


class RestrictedDualLP:
    """The dual of the set-partitioning program, restricted to the violated constraints found so far."""

    def __init__(self, subsets: SubsetEnumerator, labels: Labels, max_clusters: int, config: MixtureConfig) -> None:
        self._config = config
        self._subsets, self._max_clusters, self._n = subsets, max_clusters, len(labels)
        self._clusters = pack_labels(labels)
        self._singletons = pack_labels(np.arange(self._n, dtype=np.int32))
        self._stability_center = self._document_duals = self._initialize_duals(labels)
        self._cardinality_dual = 0.0
        self._constraints = np.concatenate([self._clusters, self._singletons])

    @property
    def dual_objective(self) -> float:
        return self._document_duals.sum() + self._cardinality_dual * self._max_clusters

    def _initialize_duals(self, labels: Labels) -> NDArray[np.float64]:
        """Allocate each cluster's score: a document gets between its best alternative and its marginal gain."""
        scores, singleton_score = (
            self._subsets.compute_scores(self._clusters),
            self._subsets.compute_scores(self._singletons),
        )
        flipped = (self._singletons[:, None] ^ self._clusters).ravel()
        changes = np.where(flipped > 0, self._subsets.compute_scores(flipped), 0).reshape(self._n, -1) - scores
        current = np.arange(self._n), labels
        added = -changes[current]
        changes[current] = singleton_score
        best_alternative = changes.max(axis=1)
        slack = np.maximum(added - best_alternative, 0) + self._config.min_dual_slack
        return (
            best_alternative
            + slack * ((scores - np.bincount(labels, best_alternative)) / np.bincount(labels, slack))[labels]
        )

    def run_heuristic_pricing(self, rng: np.random.Generator) -> None:
        """Add constraints while a local search finds violated ones."""
        starts, n_steps = (
            np.concatenate([self._clusters, self._singletons]),
            self._config.pricing_steps_per_document * self._n,
        )
        for _ in range(self._config.max_heuristic_pricing_rounds):
            seed = draw_seed(rng)
            if not self.add_violated_constraints(
                *self._subsets.run_heuristic_pricing(
                    self._document_duals, self._cardinality_dual, self._config.feasibility_tol, starts, n_steps, seed
                )
            ):
                break

    def run_exact_pricing(self, threshold: float, limit: int) -> tuple[DualBound | None, bool, int]:
        """Return the bound (None if it needs over `limit` expansions), whether the duals changed, and the cost."""
        masks, reduced, threshold, max_reduced_scores, cost = self._subsets.run_exact_pricing(
            self._document_duals, self._cardinality_dual, threshold, limit
        )
        if max_reduced_scores is None:
            return None, False, cost
        scores = reduced + unpack_masks(masks, self._n) @ self._document_duals + self._cardinality_dual
        bound = DualBound(
            self._document_duals + np.maximum(max_reduced_scores, threshold),
            self._cardinality_dual,
            threshold,
            masks,
            scores,
        )
        return bound, self.add_violated_constraints(masks, reduced), cost

    def add_violated_constraints(self, masks: Masks, reduced: NDArray) -> bool:
        """Add the most violated of these subsets and solve again. Return whether the duals changed."""
        masks, first = np.unique(masks, return_index=True)
        reduced = np.where(
            np.isin(masks, self._constraints) & (self._document_duals is not self._stability_center), 0, reduced[first]
        )
        worst = np.argsort(-reduced, kind="stable")[
            : min(np.sum(reduced > self._config.feasibility_tol), self._config.max_new_constraints)
        ]
        if not len(worst):
            return False
        self._constraints = np.concatenate([self._constraints, masks[worst]])
        members = unpack_masks(self._constraints, self._n).astype(np.float64)
        # The variables are each dual's positive and negative deviation from the center, and the cardinality dual.
        solution = linprog(
            np.append(np.repeat(self._config.stabilization_weight + np.array([1, -1]), self._n), self._max_clusters),
            A_ub=np.column_stack([-members, members, -np.ones(len(members))]),
            b_ub=np.einsum("sd,d->s", members, self._stability_center)
            - self._subsets.compute_scores(self._constraints),
            options={"presolve": False},
        )
        if solution.success:
            self._document_duals = self._stability_center + solution.x[: self._n] - solution.x[self._n : -1]
            self._cardinality_dual = max(solution.x[-1], 0)
        return solution.success
