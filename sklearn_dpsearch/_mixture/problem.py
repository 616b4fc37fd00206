"""The input and the result of a search."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

from .._native.threads import ThreadPool, compute_offsets, partition_by_weight
from .._utils.validation import Counts, drop_empty_columns
from .config import MixtureConfig
from .likelihood.state import ClusterState
from .likelihood.terms import CSRView, DirichletMultinomial, compute_log_rising_factorial
from .likelihood.updates import BuildIndexJob

MAX_TABLE_SIZE = 2**14
NO_CLUSTER_LIMIT = 2**31

type Labels = NDArray[np.int32]
NO_LABELS = np.zeros(0, dtype=np.int32)
WORD_RANGES_PER_THREAD = 4  # common words have more postings, so equal ranges are not equal work


class MixturePriors(NamedTuple):
    word: float | NDArray[np.float64]  # over all columns, the empty ones too
    concentration: float
    n_columns: int
    word_weights: NDArray[np.float64] | None = None  # factors on each column's counts

    def make_likelihood(self, columns: NDArray | None = None, max_count: float = 0) -> DirichletMultinomial:
        """Return the likelihood of `columns`, by default all, with tables for the counts likely to occur."""
        word, weights = self.word, self.word_weights
        mass = word.sum() if isinstance(word, np.ndarray) else word * self.n_columns
        if columns is not None:
            word, weights = (
                word[columns] if isinstance(word, np.ndarray) else word,
                None if weights is None else weights[columns],
            )
        n_words, table_size = (
            self.n_columns if columns is None else len(columns),
            int(min(2 * max_count + 64, MAX_TABLE_SIZE)),
        )
        return DirichletMultinomial(n_words, word, weights, mass, self.concentration, table_size)


class SufficientStatistics(NamedTuple):
    """Clusters without their documents."""

    counts: Counts
    sizes: NDArray

    @classmethod
    def make_empty(cls, n_columns: int) -> Self:
        return cls(sparse.csr_array((0, n_columns)), np.zeros(0))

    def pool_clusters(self) -> SufficientStatistics:
        return SufficientStatistics(sparse.csr_array(self.counts.sum(axis=0)[None]), self.sizes.sum(keepdims=True))

    def compute_log_joint(self, model: DirichletMultinomial) -> float:
        words = model.compute_log_marginal_likelihood(self.to_csr_view(model)).sum()
        partition = (np.log(model.concentration) + gammaln(self.sizes)).sum()
        return float(words + partition - compute_log_rising_factorial(model.concentration, self.sizes.sum()))

    def to_csr_view(self, model: DirichletMultinomial) -> CSRView:
        return CSRView(self.counts, self.sizes, model.word_weights)

    def build_state(self, priors: MixturePriors) -> ClusterState:
        model = priors.make_likelihood(max_count=self.counts.data.max(initial=0))
        rows = self.to_csr_view(model)
        job = BuildIndexJob(model, np.array([0, model.n_words]), rows, rows, NO_LABELS)
        job.run_worker()
        return job.clusters


class Partition(NamedTuple):
    labels: Labels
    log_joint: float


class Record(Protocol):
    def __call__(self, problem: ClusteringProblem, labels: Labels, log_joint: float | None = None) -> bool:
        """Report one iteration, with its log joint in `problem` if that is known. Return whether to stop."""


@dataclass(frozen=True)
class ClusteringProblem:
    """Documents to label, over the `columns` in use, and the `existing` clusters of earlier batches."""

    X: Counts
    columns: NDArray[np.intp]
    priors: MixturePriors
    existing: SufficientStatistics
    rng: np.random.Generator = field(repr=False)
    pool: ThreadPool = field(repr=False)
    config: MixtureConfig = field(repr=False)

    @classmethod
    def from_counts(
        cls, X: Counts, priors: MixturePriors, rng: np.random.Generator, pool: ThreadPool, config: MixtureConfig
    ) -> Self:
        """Return the problem without existing clusters, over the columns that X uses."""
        columns, X = drop_empty_columns(X)
        return cls(X, columns, priors, SufficientStatistics.make_empty(len(columns)), rng, pool, config)

    @property
    def n_documents(self) -> int:
        return self.X.shape[0]

    @property
    def n_existing(self) -> int:
        return len(self.existing.sizes)

    @cached_property
    def docs(self) -> CSRView:
        return CSRView(self.X, None, self.model.word_weights)

    @cached_property
    def model(self) -> DirichletMultinomial:
        max_count = np.bincount(self.X.indices, self.X.data).max(initial=0)
        max_count += self.existing.counts.data.max(initial=0)
        return self.priors.make_likelihood(self.columns, max_count)

    @cached_property
    def word_range_bounds(self) -> NDArray[np.intp]:
        if self.pool.n_threads == 1:
            return np.array([0, len(self.columns)])
        entries = np.bincount(self.X.indices, minlength=len(self.columns))
        return partition_by_weight(compute_offsets(entries), WORD_RANGES_PER_THREAD * self.pool.n_threads)

    def build_state(self, labels: Labels = NO_LABELS) -> ClusterState:
        job = BuildIndexJob(
            self.model, self.word_range_bounds, self.existing.to_csr_view(self.model), self.docs, labels
        )
        self.pool.run(job)
        return job.clusters

    def compact_labels(self, labels: NDArray) -> Labels:
        """Number the clusters without gaps. Existing clusters keep their indices."""
        is_used = np.bincount(labels, minlength=self.n_existing) > 0
        is_used[: self.n_existing] = True
        return (np.cumsum(is_used, dtype=np.int32) - 1)[labels]

    def relabel_by_size(self, labels: NDArray) -> Labels:
        """Number the new clusters by decreasing size, and equal ones by their first documents."""
        labels = self.compact_labels(labels)
        sizes = np.bincount(labels, minlength=self.n_existing).astype(np.float64)
        firsts = np.full(len(sizes), len(labels))
        np.minimum.at(firsts, labels, np.arange(len(labels)))
        sizes[: self.n_existing], firsts[: self.n_existing] = np.inf, 0
        return np.argsort(np.lexsort((firsts, -sizes))).astype(np.int32)[labels]

    def score_partition(self, labels: NDArray) -> Partition:
        labels = self.compact_labels(labels)
        return Partition(labels, self.build_state(labels).compute_log_joint())

    def remove_weights(self) -> ClusteringProblem:
        return (
            self if self.priors.word_weights is None else replace(self, priors=self.priors._replace(word_weights=None))
        )

    def score_statistics(self, statistics: SufficientStatistics) -> float:
        return statistics.compute_log_joint(self.model)

    def expand_columns(self, X: Counts) -> Counts:
        """Return X, which has the problem's columns, with all columns."""
        if X.shape[1] == self.priors.n_columns:
            return X
        return sparse.csr_array(
            (X.data, self.columns[X.indices].astype(np.int32), X.indptr), (X.shape[0], self.priors.n_columns)
        )
