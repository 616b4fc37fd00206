"""Learning the priors by alternating their estimates with rounds of refinement."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..._utils.validation import Counts, sum_word_counts
from ..priors import AutoPriorFlags, estimate_priors, estimate_vocabulary_size, estimate_word_weights, expand_word_prior
from ..problem import ClusteringProblem, Labels, Record, SufficientStatistics
from ..search import order_documents, run_best_first_search
from .refiner import Refiner


def find_distinct_rows(X: Counts) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first of each group of equal rows, in order, and each row's index among those.

    Rows are compared by a random projection.
    """
    projection = X @ np.random.default_rng(0).random(X.shape[1])
    _, first_rows, groups = np.unique(projection, return_index=True, return_inverse=True)
    return np.unique(first_rows[groups], return_inverse=True)


class PriorLearner:
    """Estimates priors from a problem whose rows are distinct."""

    def __init__(self, problem: ClusteringProblem, flags: AutoPriorFlags) -> None:
        self.flags, self.X = flags, problem.X

    def initialize(self, problem: ClusteringProblem) -> ClusteringProblem:
        """Set the priors for a first search. The word weights treat every document as a cluster."""
        priors, config, X = problem.priors, problem.config, problem.expand_columns(self.X)
        if self.flags.word:
            totals = sum_word_counts(X)
            priors = priors._replace(
                word=expand_word_prior(config.initial_word_prior, totals > 0, estimate_vocabulary_size(totals, config))
            )
        if self.flags.word_weights:
            priors = priors._replace(word_weights=estimate_word_weights(X, config))
        return replace(problem, priors=priors)

    def sum_clusters(self, labels: Labels) -> SufficientStatistics:
        """Return the clusters over the problem's columns, which are not sorted within a row."""
        _, indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        members = sparse.csc_array((np.ones(len(indices)), indices, np.arange(len(indices) + 1))).tocsr()
        return SufficientStatistics(members @ self.X, sizes)

    def update(self, problem: ClusteringProblem, statistics: SufficientStatistics) -> ClusteringProblem:
        if not any(self.flags):
            return problem
        statistics = statistics._replace(counts=problem.expand_columns(statistics.counts))
        return replace(problem, priors=estimate_priors(statistics, problem.priors, self.flags, problem.config))


def find_fine_partition(
    problem: ClusteringProblem, labels: Labels, learner: PriorLearner, record: Record
) -> tuple[ClusteringProblem, Labels]:
    """Approach the most probable partition from `labels`, and return it with the problem under the learned priors.

    Rounds end when the clusters stop increasing. Long documents would go on to thousands of clusters at a high cost,
    so they end once there are enough for the coarser levels.
    """
    config, refiner = problem.config, Refiner(problem, labels)
    length_factor = config.short_document_nnz * problem.n_documents / max(problem.X.nnz, 1)
    n_parts = max(config.n_initial_subclusters * min(length_factor, 1), config.min_subclusters)
    refiner.split_randomly(n_parts)
    labels = refiner.get_partition().labels
    statistics = learner.sum_clusters(labels)
    max_clusters, n_rounds_no_growth = len(statistics.sizes), 0
    for _ in range(config.max_learning_rounds):
        problem = learner.update(problem, statistics)
        refiner = Refiner(problem, labels)
        refiner.run_round(n_splits=2 if length_factor >= 1 else 1)
        labels = refiner.get_partition().labels
        statistics = learner.sum_clusters(labels)
        n_clusters = len(statistics.sizes)
        n_rounds_no_growth = 0 if n_clusters > config.min_cluster_growth * max_clusters else n_rounds_no_growth + 1
        max_clusters = max(max_clusters, n_clusters)
        has_stalled = n_rounds_no_growth >= (config.max_rounds_no_growth if n_clusters < n_parts else 1)
        if record(problem, labels) or has_stalled or (length_factor < 1 and n_clusters >= n_parts):
            break
    return learner.update(problem, statistics), labels


def learn_priors(problem: ClusteringProblem, flags: AutoPriorFlags) -> ClusteringProblem:
    """Return `problem` with priors from a preliminary greedy search, the same for every `search` and `order`."""
    rng, rows = problem.rng.spawn(1)[0], find_distinct_rows(problem.X)[0]
    rows = np.sort(rng.choice(rows, min(len(rows), problem.config.max_prior_documents), replace=False))
    sample = replace(problem, X=problem.X[rows.astype(np.int32)], rng=rng)
    learner = PriorLearner(sample, flags)
    sample = learner.initialize(sample)
    labels = run_best_first_search(sample, order_documents(sample, "least_likely"), beam_width=1).labels
    priors = find_fine_partition(sample, labels, learner, lambda problem, labels, log_joint=None: False)[0].priors
    if np.ndim(priors.word):  # the sample may lack some columns
        word = np.array(priors.word)
        word[problem.columns] = word.max()
        priors = priors._replace(word=word)
    return replace(problem, priors=priors)
