"""`partial_fit`: a batch against the existing clusters, at a cost that follows the batch's columns."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._native.threads import ThreadPool
from .._utils.validation import MIN_COUNT, Counts, count_column_nonzeros, select_columns, sum_word_counts
from .config import MixtureConfig
from .priors import AutoPriorFlags, estimate_concentration, estimate_priors, estimate_vocabulary_size, expand_word_prior
from .problem import ClusteringProblem, Labels, MixturePriors, SufficientStatistics


class Batch:
    """The rows X and the `existing` clusters, restricted to the columns of X.

    One more column holds the rest of each cluster's length. No document contains it, so differences between log
    joints are those of the unrestricted problem.
    """

    def __init__(self, X: Counts, existing: SufficientStatistics, priors: MixturePriors) -> None:
        self._X, self._existing, self.priors = X, existing, priors
        self._columns = np.flatnonzero(count_column_nonzeros(X))
        self._existing_counts = existing.counts[:, self._columns]

    def make_problem(
        self, rng: np.random.Generator, pool: ThreadPool, config: MixtureConfig, *, use_weights: bool
    ) -> ClusteringProblem:
        columns, priors, width = self._columns, self.priors, len(self._columns) + 1
        weights = priors.word_weights if use_weights and priors.word_weights is not None else np.ones(priors.n_columns)
        other_weights = weights.copy()
        other_weights[columns] = 0
        rest = sparse.csr_array((self._existing.counts @ other_weights)[:, None])
        existing = self._existing._replace(counts=sparse.hstack([self._existing_counts, rest], format="csr"))
        X = select_columns(self._X, columns)
        X = sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))
        word = np.broadcast_to(priors.word, priors.n_columns)
        word = np.append(word[columns], max(word.sum() - word[columns].sum(), MIN_COUNT))
        priors = MixturePriors(word, priors.concentration, width, np.append(weights[columns], 1))
        return ClusteringProblem(X, np.arange(width), priors, existing, rng, pool, config)

    def adapt_to_new_clusters(self, problem: ClusteringProblem, flags: AutoPriorFlags) -> ClusteringProblem:
        """Return this batch's `problem` under the priors that the existing clusters suggest for a new one.

        A stream cannot split a cluster later, so a subject's first documents must be able to open one. As in a
        hierarchical Dirichlet process, the concentration rises to the rate at which clusters have appeared, and a
        learned word prior becomes proportional to the clusters that have each word. Long documents keep the word
        prior: they have enough evidence to open a cluster, and would each open their own.
        """
        config, word = problem.config, np.array(problem.priors.word)
        concentration = max(self.priors.concentration, estimate_concentration(self._existing.sizes, config))
        if flags.word and 0 < self._X.nnz <= config.short_document_nnz * self._X.shape[0]:
            # Rounding to powers of two keeps the lookup tables few.
            n_clusters = 2 ** np.rint(np.log2(count_column_nonzeros(self._existing.counts) + 1))
            shape = self.priors.word * n_clusters
            shape = shape[self._columns] * (word.sum() / shape.sum())
            word = np.append(shape, max(word.sum() - shape.sum(), MIN_COUNT))
        return replace(problem, priors=problem.priors._replace(word=word, concentration=concentration))

    def add_to_existing(self, labels: Labels) -> SufficientStatistics:
        (counts, sizes), X = self._existing, self._X
        shape = max(len(sizes), int(labels.max()) + 1), X.shape[1]
        padding = 0, shape[0] - len(sizes)
        counts = sparse.csr_array((counts.data, counts.indices, np.pad(counts.indptr, padding, "edge")), shape)
        added = sparse.coo_array((X.data, (np.repeat(labels, np.diff(X.indptr)), X.indices)), shape).tocsr()
        return SufficientStatistics(counts + added, np.pad(sizes, padding) + np.bincount(labels, minlength=shape[0]))


def cover_new_columns(word_prior: float | NDArray, X: Counts) -> float | NDArray | None:
    """Give the columns of X the learned prior of a used column, and keep the sum. Return None if it is too small."""
    if not isinstance(word_prior, np.ndarray):
        return word_prior
    value = word_prior.max()
    is_used, n_words = (word_prior == value) | (count_column_nonzeros(X) > 0), word_prior.sum() / value
    return expand_word_prior(value, is_used, n_words) if n_words > np.count_nonzero(is_used) + 1 else None


def estimate_stream_priors(
    existing: SufficientStatistics, X: Counts, priors: MixturePriors, flags: AutoPriorFlags, config: MixtureConfig
) -> MixturePriors:
    """Return the priors for the batch X, with the word prior shrunk towards a small one.

    A few documents fit one cluster under a large prior as well as many under a small one. A stream can later stop
    using a cluster but never split one, so only the first error is permanent.
    """
    n_documents = existing.sizes.sum()
    priors = estimate_priors(existing, priors, flags, config) if n_documents else priors
    if not flags.word:
        return priors
    estimate, trust = float(np.max(priors.word)), n_documents / (n_documents + config.stream_prior_documents)
    value = min(estimate, estimate**trust * config.stream_word_prior ** (1 - trust))
    totals = sum_word_counts(existing.counts) + sum_word_counts(X)
    return priors._replace(word=expand_word_prior(value, totals > 0, estimate_vocabulary_size(totals, config)))
