"""CVB0 (Asuncion et al., 2009) with a stored gamma, which sweeps over the non-zeros update in place."""

import math

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import get_padded_length
from ..._utils.resources import require_memory
from ..._utils.validation import Counts
from .. import kernels
from ..context import FitContext, choose_n_blocks


def count_state_bytes(n_documents: int, nnz: int, n_topics: int) -> int:
    """A document needs N_dk. A non-zero needs its document, its word, its count, and 16 bits per topic."""
    return 4 * get_padded_length(n_topics) * n_documents + (12 + 2 * get_padded_length(n_topics)) * nnz


class IncrementalCVB0Solver:
    """The first iteration also fills gamma from the padded `initial_counts`, which then become the running N_wk.

    Plain updates converge slowly, so they are over-relaxed. With the grid's delayed topic totals that is underdamped
    on dense counts. The factor backs off when the log likelihood falls, or when N_k takes large and growing steps.
    """

    def __init__(
        self, X: Counts, initial_counts: NDArray[np.float32], context: FitContext, n_active_documents: int
    ) -> None:
        self._context, self._n_topics, self._table = context, context.priors.n_topics, initial_counts
        require_memory(
            count_state_bytes(X.shape[0], X.nnz, self._n_topics),
            f"n_components={self._n_topics} on {X.nnz:,} non-zeros",
        )
        n_blocks = choose_n_blocks(
            X.shape[0], X.shape[1], math.sqrt(X.nnz / context.config.min_block_nnz), context.config
        )
        seed_counts = context.priors.seed_counts
        self._seed_counts = np.zeros((X.shape[1], 0), np.float32) if seed_counts is None else seed_counts
        initial_counts[:, : self._seed_counts.shape[1]] += self._seed_counts
        self._job = kernels.backend.CVB0SweepJob(
            X, initial_counts, self._seed_counts, self._n_topics, n_blocks, context.pool.n_threads
        )
        self.n_active_documents, self._n_iterations = n_active_documents, 0
        self._overshoot, self._log_likelihood = context.config.relaxation - 1, -math.inf
        self._totals_steps = [math.inf, math.inf]  # of the last two sweeps

    def set_n_active_documents(self, n_documents: int) -> None:
        """Train only on the first `n_documents` documents from now on."""
        if n_documents != self.n_active_documents:
            self.n_active_documents, self._log_likelihood = n_documents, -math.inf
            self._totals_steps = [math.inf, math.inf]
            self._build_batches()
            self._recompute_counts()

    def run_iteration(self) -> float:
        """Return the log likelihood of the last sweep."""
        config = self._context.config
        if not self._n_iterations:
            self._build_batches()
            self._run_sweep(overshoot=0, compute_likelihood=False)
        # This drops the initial counts, and later the drift of the running float32 sums.
        if self._n_iterations % config.recompute_interval == 0:
            self._recompute_counts()
        for n_left in reversed(range(self._context.stopping.limit_iterations(config.sweeps_per_iteration).max_iter)):
            totals = self._job.get_topic_totals()
            self._run_sweep(self._overshoot, compute_likelihood=not n_left)
            self._totals_steps.append(np.abs(self._job.get_topic_totals() - totals).sum())
            if self._totals_steps[-1] > max(self._totals_steps.pop(0), config.max_growing_step * totals.sum()):
                self._overshoot *= config.relaxation_backoff
        self._n_iterations += 1
        previous, self._log_likelihood = self._log_likelihood, self._job.get_log_likelihood()
        if self._log_likelihood < previous:
            self._overshoot *= config.relaxation_backoff
        return self._log_likelihood

    def get_approximate_counts(self) -> NDArray[np.float32]:
        """Return N_wk up to rounding, without a pass over gamma."""
        counts = self._table[:, : self._n_topics].copy()
        counts[:, : self._seed_counts.shape[1]] -= self._seed_counts
        return np.maximum(counts, 0, out=counts)

    def get_word_topic_counts(self) -> NDArray[np.float64]:
        if not self._n_iterations:
            return self.get_approximate_counts().astype(np.float64)
        self._recompute_counts(overwrite_counts=False)
        return self._job.exact_counts[:, : self._n_topics]

    def _build_batches(self) -> None:
        self._job.prepare_batches(self.n_active_documents)
        self._context.pool.run(self._job)

    def _run_sweep(self, overshoot: float, compute_likelihood: bool) -> None:
        self._job.prepare_sweep(self._context.priors, overshoot, compute_likelihood)
        self._context.pool.run(self._job)

    def _recompute_counts(self, overwrite_counts: bool = True) -> None:
        self._job.prepare_count(overwrite_counts)
        self._context.pool.run(self._job)
