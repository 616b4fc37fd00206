"""Stochastic CVB0 (Foulds et al., 2013) and its sampled variant: ``partial_fit`` and the online ``fit``."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..._utils.arrays import allocate_aligned_zeros, pad_rows
from ..._utils.validation import Counts, count_column_nonzeros, drop_empty_columns, select_columns, sum_word_counts
from ..context import FitContext, InitialState
from ..initialization import make_initial_counts
from ..priors import compute_alpha_statistics, update_priors
from .batch import run_init_cvb0
from .documentwise import run_e_step
from .gibbs import compute_token_offsets, rescale_to_input_totals, round_to_token_counts


@dataclass
class LearningRateSchedule:
    """The learning rate, and the number of documents that the counts represent."""

    batch_size: int
    decay: float
    offset: float
    max_documents: float
    n_seen: int = 0  # distinct documents
    n_processed: int = 0  # documents, counted once per pass

    def get_learning_rate(self, n_documents: int) -> float:
        """Time is measured in full batches, and a short batch takes a proportional step."""
        n_batches = max((self.n_processed + n_documents) / self.batch_size, 1)
        return n_documents / self.batch_size * (self.offset + n_batches) ** -self.decay

    def get_corpus_size(self, n_new_documents: int) -> float:
        return min(self.n_seen + n_new_documents, self.max_documents)


@dataclass
class OnlineState:
    """A copy of the rows of N_wk that a call needs. The other rows only decay, by the factor `decay`."""

    counts: NDArray[np.float64]
    seen: NDArray[np.bool_]  # per row of `counts`
    totals: NDArray[np.float64]  # N_k, over all words
    n_other_words: int = 0  # seen words that have no row here
    decay: float = 1.0

    def apply_update(self, decay: float, words: NDArray, added: NDArray) -> None:
        self.counts *= decay
        self.counts[words] += added
        self.seen[words] = True
        self.totals = decay * self.totals + added.sum(axis=0)
        self.decay *= decay


class OnlineSolver:
    """One iteration is one pass over X in batches. An empty `state` is initialized from the first documents."""

    can_stop, is_overfitted = True, False

    def __init__(
        self,
        X: Counts,
        state: OnlineState,
        initial: InitialState,
        schedule: LearningRateSchedule,
        context: FitContext,
        *,
        sampling: bool,
        is_stream: bool,
    ) -> None:
        size = schedule.batch_size
        self.batches = [X] if 0 < X.shape[0] <= size else [X[i : i + size] for i in range(0, X.shape[0], size)]
        self._state, self._schedule, self._context, self._sampling = state, schedule, context, sampling
        is_initialized = state.totals.any()
        # Priors are learned only from documents that the topics have not seen.
        self._learns_priors = is_stream and is_initialized and context.priors.has_auto_prior
        if X.nnz and not is_initialized:
            self._initialize(X[: context.config.online_init_documents], initial)

    def run_iteration(self) -> tuple[float, ...]:
        total = np.zeros(2)
        for batch in self.batches:
            if self._learns_priors:
                self._update_priors(batch)
            total += self._update_counts(batch)
        return tuple(total[: 1 + self._sampling])

    def get_word_topic_counts(self) -> NDArray[np.float64]:
        return self._state.counts

    def _initialize(self, X: Counts, initial: InitialState) -> None:
        priors = self._context.priors
        words = np.flatnonzero(
            count_column_nonzeros(X) + (0 if priors.seed_counts is None else priors.seed_counts.any(axis=1))
        )
        X, context = select_columns(X, words), replace(self._context, priors=priors.select_words(words))
        initial = initial._replace(init_topics=None if initial.init_topics is None else initial.init_topics[words])
        counts = run_init_cvb0(X, initial, context)
        priors.doc_topic, priors.topic_word = context.priors.doc_topic, context.priors.topic_word
        # Topics that these few documents do not need would otherwise be equal, and stay equal in later updates.
        counts = counts + make_initial_counts(sum_word_counts(X), context)[:, : priors.n_topics]
        corpus_size = self._schedule.get_corpus_size(min(X.shape[0], self._schedule.batch_size))
        self._state.apply_update(0, words, counts * (corpus_size / X.shape[0]))

    def _update_priors(self, batch: Counts) -> None:
        context, words = self._context, np.flatnonzero(self._state.seen)
        counts = self._state.counts[words]
        statistics = compute_alpha_statistics(
            batch[:, words], counts, context.priors.select_words(words), context.rng, context.pool, context.config
        )
        update_priors(
            context.priors, statistics, counts, context.config, self._schedule.get_learning_rate(batch.shape[0])
        )

    def _update_counts(self, batch: Counts) -> tuple[float, float]:
        """Move the counts one step towards those of a corpus of documents like the batch's."""
        state, schedule, priors = self._state, self._schedule, self._context.priors
        words, batch = drop_empty_columns(batch)
        table = pad_rows(priors.add_seed_counts(state.counts[words], words))
        n_words = state.n_other_words + int(np.count_nonzero(state.seen) + np.count_nonzero(~state.seen[words]))
        counts = allocate_aligned_zeros(table.shape, np.float32)
        tokens, sample = batch, None
        if self._sampling:
            tokens = round_to_token_counts(batch)
            token_offsets = compute_token_offsets(tokens)
            sample = token_offsets, np.empty(token_offsets[-1], dtype=np.int32), self._context.config.sweeps_per_batch
        log_likelihoods = run_e_step(
            tokens,
            table,
            state.totals + priors.get_seed_totals(priors.n_topics),
            n_words,
            self._context,
            self._context.config.online_doc_iter,
            counts=counts,
            sample=sample,
        )
        counts = counts[:, : priors.n_topics].astype(np.float64)
        if self._sampling:
            rescale_to_input_totals(batch, counts)
        n_documents = batch.shape[0]
        rate = schedule.get_learning_rate(n_documents)
        counts *= rate * schedule.get_corpus_size(n_documents) / n_documents
        state.apply_update(1 - rate, words, counts)
        schedule.n_seen += n_documents
        schedule.n_processed += n_documents
        return log_likelihoods
