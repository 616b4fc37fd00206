"""The schedule of a batch CVB0 fit, at every size and in memory or on Dask. doc/design.md has its reasons.

1. Document-wise passes over a sample of the corpus, while they clearly improve the held-out likelihood.
2. Incremental sweeps over the sample. If they lower that likelihood, the result of 1 is kept.
3. If the sample is not the whole corpus, a document-wise pass over that. An overfitted sample gets two, which start
   again from the first pass of 1.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import pad_rows
from ..._utils.validation import Counts
from ..context import FitContext, InitialState
from ..initialization import initialize_counts
from ..priors import compute_alpha_statistics, get_learning_iterations, update_priors
from ..validation import ValidationSet, count_training_rows
from .documentwise import run_corpus_pass, run_pass
from .incremental import IncrementalCVB0Solver, count_state_bytes

type CorpusPass = Callable[[NDArray, bool], NDArray]  # `run_corpus_pass` on the whole corpus


def get_sample_fraction(n_documents: int, nnz: int, context: FitContext) -> float:
    """Return the fraction of a corpus that steps 1 and 2 read."""
    config, state_bytes = context.config, count_state_bytes(n_documents, nnz, context.priors.n_topics)
    return min(1, config.max_sample_nnz / max(nnz, 1), config.max_state_bytes / max(state_bytes, 1))


class BatchCVB0Solver:
    """X is the shuffled sample, and `n_tokens` the size of the corpus. `run_corpus_pass` is None if X is all of it.

    With `max_iter` below `min_iterations`, the iterations are those of step 1. Otherwise they are those of step 2.
    """

    def __init__(
        self,
        X: Counts,
        initial: InitialState,
        context: FitContext,
        max_iter: int,
        *,
        early_stopping: bool = True,
        n_tokens: float | None = None,
        run_corpus_pass: CorpusPass | None = None,
    ) -> None:
        self._X, self._context, self._max_iter = X, context, max_iter
        self._run_corpus_pass, self._iteration, self.is_overfitted = run_corpus_pass, 0, False
        self._learning = get_learning_iterations(context.priors, max_iter, context.config)
        self._is_warm, self._has_sweeps = initial.warm_counts is not None, max_iter >= context.config.min_iterations
        is_validated = self._has_sweeps and (bool(self._learning) or not self._is_warm)
        self._n_training_rows = count_training_rows(X, context) if is_validated else X.shape[0]
        self._validation = ValidationSet(X[self._n_training_rows :], context)
        self._sample_tokens = X.data.sum(dtype=np.float64)
        self._training_tokens = self._sample_tokens - self._validation.X.data.sum(dtype=np.float64)
        self._n_tokens = n_tokens or self._sample_tokens
        X_training = X[: self._n_training_rows] if self._validation.X.nnz else X
        self._counts: NDArray = initialize_counts(X_training, initial, context, max_iter)
        if self._is_warm and run_corpus_pass is not None:
            self._counts = self._counts * np.float32(self._sample_tokens / self._n_tokens)
        self._first_counts = self._counts
        self._sweeps: IncrementalCVB0Solver | None = None
        self._scores, self._log_likelihood = np.zeros(0), 0.0  # of `_counts`
        self._is_guarded = early_stopping and not self._learning and not self._is_warm
        self._is_held_out = bool(self._learning) or (self._is_guarded and self._validation.is_usable)
        if self._has_sweeps and not self._is_warm:
            self._run_initial_passes(X_training)

    @property
    def can_stop(self) -> bool:
        return self._iteration > self._learning.stop

    def run_iteration(self) -> tuple[float]:
        self._iteration += 1
        n_active_tokens = self._sample_tokens
        if not self._has_sweeps:
            is_first = self._iteration == 1 and not self._is_warm
            self._counts, log_likelihood = run_pass(self._X, self._counts, is_first, self._context)
            self._first_counts = self._counts if is_first else self._first_counts
        elif self.is_overfitted:  # already in step 1
            log_likelihood, n_active_tokens = self._log_likelihood, self._training_tokens
        else:
            n_active_tokens = self._training_tokens if self._is_held_out else n_active_tokens
            log_likelihood = self._run_sweeps()
        # Scaled to the whole corpus, the history is continuous.
        return (log_likelihood * (self._n_tokens / n_active_tokens if n_active_tokens > 0 else 1),)

    def get_word_topic_counts(self) -> NDArray:
        counts = self._counts if self._sweeps is None else self._sweeps.get_word_topic_counts()
        if self._run_corpus_pass is not None and self._max_iter:
            if self.is_overfitted or not (self._has_sweeps or self._is_warm):
                # More data is the remedy, and topics that are still diffuse adapt to it best.
                noise_fraction = self._context.config.restart_noise_fraction * self._n_tokens / self._sample_tokens
                background = noise_fraction * self._first_counts.mean(axis=1, keepdims=True)
                counts = self._run_corpus_pass(self._first_counts + background, True)
            return self._run_corpus_pass(counts, False)
        if self._validation.X.nnz and (self._sweeps is None or self._sweeps.n_active_documents < self._X.shape[0]):
            return counts + run_pass(self._validation.X, counts, False, self._context)[0]
        return counts

    def _run_initial_passes(self, X: Counts) -> None:
        context, validation = self._context, self._validation
        self._counts, self._log_likelihood = run_pass(X, self._counts, True, context)
        self._first_counts, self._scores = self._counts, validation.score_documents(self._counts)
        for _ in range(context.config.max_initial_passes - 1):
            counts, log_likelihood = run_pass(X, self._counts, False, context)
            scores = validation.score_documents(counts)
            if self._is_guarded and validation.is_better(self._scores, scores, context.config.max_validation_loss):
                self.is_overfitted = True
                break
            has_improved = validation.is_better(scores, self._scores, context.config.min_validation_gain)
            self._counts, self._scores, self._log_likelihood = counts, scores, log_likelihood
            if not has_improved:
                break

    def _run_sweeps(self) -> float:
        context, validation = self._context, self._validation
        n_rows = self._n_training_rows if self._is_held_out else self._X.shape[0]
        sweeps = self._sweeps = self._sweeps or IncrementalCVB0Solver(self._X, pad_rows(self._counts), context, n_rows)
        sweeps.set_n_active_documents(n_rows)
        log_likelihood = sweeps.run_iteration()
        if self._iteration in self._learning:
            counts = sweeps.get_approximate_counts()
            statistics = compute_alpha_statistics(
                validation.X, counts, context.priors, context.rng, context.pool, context.config
            )
            update_priors(context.priors, statistics, counts, context.config)
        if self._is_guarded and self._is_held_out:
            scores = validation.score_documents(sweeps.get_approximate_counts())
            if validation.is_better(self._scores, scores, context.config.max_validation_loss):
                self.is_overfitted, self._sweeps = True, None
            # The validation rows join when the sweeps match step 1 or, later, are not significantly worse.
            is_early = self._iteration < context.config.min_iterations
            self._is_held_out = (
                scores.sum() < self._scores.sum() if is_early else validation.is_better(self._scores, scores, 0)
            )
        else:
            self._is_held_out = bool(self._learning) and self._iteration < self._learning[-1]
        return log_likelihood


def run_init_cvb0(X: Counts, initial: InitialState, context: FitContext, max_iter: int = 2**31) -> NDArray:
    """Return the N_wk of a short fit, which starts Gibbs sampling and online learning, and learns their priors."""
    config = context.config
    max_iter = min(config.init_iterations + config.max_prior_iterations * context.priors.has_auto_prior, max_iter)
    solver = make_in_memory_solver(X, initial, context, max_iter)
    for _ in range(max_iter):
        if not solver.is_overfitted:
            solver.run_iteration()
    return solver.get_word_topic_counts()


def make_in_memory_solver(
    X: Counts, initial: InitialState, context: FitContext, max_iter: int, early_stopping: bool = True
) -> BatchCVB0Solver:
    """X is the whole corpus, shuffled."""
    n_rows = max(int(X.shape[0] * get_sample_fraction(X.shape[0], X.nnz, context)), 1)
    if n_rows >= X.shape[0]:
        return BatchCVB0Solver(X, initial, context, max_iter, early_stopping=early_stopping)

    n_tokens = float(X.data.sum(dtype=np.float64))
    return BatchCVB0Solver(
        X[:n_rows],
        initial,
        context,
        max_iter,
        early_stopping=early_stopping,
        n_tokens=n_tokens,
        run_corpus_pass=partial(run_corpus_pass, X, context=context),
    )
