"""Collapsed Gibbs sampling (Griffiths and Steyvers, 2004) on a corpus in memory."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ..._native.threads import compute_offsets, draw_seed
from ..._utils.arrays import allocate_aligned_zeros, get_padded_length, pad_rows
from ..._utils.resources import require_memory
from ..._utils.validation import Counts, replace_data, sum_word_counts
from .. import kernels
from ..config import LDAConfig
from ..context import FitContext, choose_n_blocks
from ..topics import sum_topic_counts
from .documentwise import run_e_step

MAX_TOKENS = 1_000_000_000
BYTES_PER_TOKEN = 24
MAX_DENSE_COUNT = 2**24  # the dense sampler counts in float32


def round_to_token_counts(X: Counts) -> Counts:
    """Round each count to a positive integer."""
    X = replace_data(X, np.maximum(np.rint(X.data), 1))
    n_tokens = X.data.sum(dtype=np.float64)
    if n_tokens > MAX_TOKENS:
        raise ValueError(
            f"X has {n_tokens:,.0f} tokens, and LDAGibbs samples at most {MAX_TOKENS:,}. "
            "Use LDACVB0, whose cost follows the non-zero entries."
        )
    require_memory(BYTES_PER_TOKEN * n_tokens, f"LDAGibbs, unlike LDACVB0, stores every token. {n_tokens:,.0f} tokens")
    return X


def compute_token_offsets(tokens: Counts) -> NDArray[np.intp]:
    return compute_offsets(tokens.data.astype(np.int32))[tokens.indptr]


def rescale_to_input_totals(X: Counts, counts: NDArray) -> NDArray:
    """Scale each word's topic counts, in place, to add up to its total in X."""
    totals = counts.sum(axis=1)
    counts *= (sum_word_counts(X) / np.where(totals > 0, totals, 1))[:, None]
    return counts


def select_sampler(
    doc_lengths: NDArray, word_frequencies: NDArray, n_topics: int, config: LDAConfig
) -> tuple[bool, int]:
    """Return whether to use the sparse sampler, and the number of blocks on each side of the grid."""
    n_docs, n_tokens = len(doc_lengths), doc_lengths.sum()
    is_sparse = bool(
        n_topics >= config.min_sparse_topics
        or 4 * n_docs * get_padded_length(n_topics) > config.max_doc_topic_bytes
        or max(doc_lengths.max(initial=0), word_frequencies.max(initial=0)) > MAX_DENSE_COUNT
    )
    max_blocks = math.sqrt(n_tokens / config.min_block_tokens)
    if is_sparse:
        # Every block scans all of its documents, which short documents cannot amortize over many blocks.
        max_blocks = min(max_blocks, 2 * n_tokens / max(n_docs, 1))
    return is_sparse, choose_n_blocks(n_docs, len(word_frequencies), max_blocks, config)


class GibbsSolver:
    """The first topics are drawn given the N_wk `initial_counts`, or uniformly if that is None."""

    is_overfitted = False

    def __init__(
        self,
        X: Counts,
        tokens: Counts,
        initial_counts: NDArray | None,
        context: FitContext,
        n_burn_in: int,
        max_iter: int,
    ) -> None:
        self._X, self._context = X, context
        self._n_words, self._n_topics = X.shape[1], context.priors.n_topics
        self._n_burn_in, self._max_iter = n_burn_in, max_iter
        self._thinning = max(math.ceil((max_iter - n_burn_in) / context.config.max_averaged_sweeps), 1)
        self._n_iterations = 0
        self._conditional_sums: NDArray | None = None

        token_offsets = compute_token_offsets(tokens)
        alpha_sum = context.priors.doc_topic.sum()
        self._length_terms = (gammaln(alpha_sum) - gammaln(alpha_sum + np.diff(token_offsets))).sum()
        if initial_counts is None:
            topics = context.rng.integers(self._n_topics, size=token_offsets[-1], dtype=np.int32)
        else:
            topics = np.empty(token_offsets[-1], dtype=np.int32)
            table = pad_rows(context.priors.add_seed_counts(initial_counts))
            sample, max_doc_iter = (token_offsets, topics, 0), context.config.pass_doc_iter
            run_e_step(tokens, table, sum_topic_counts(table), len(table), context, max_doc_iter, sample=sample)
        word_frequencies = sum_word_counts(tokens).astype(np.intp)
        is_sparse, n_blocks = select_sampler(np.diff(token_offsets), word_frequencies, self._n_topics, context.config)
        if is_sparse and context.priors.seed_counts is not None:
            is_sparse = False
            require_memory(4 * self._n_topics * X.shape[0], f"seed_prior with n_components={self._n_topics}")
            if max(np.diff(token_offsets).max(initial=0), word_frequencies.max(initial=0)) > MAX_DENSE_COUNT:
                raise ValueError(
                    f"With seed_prior, LDAGibbs takes at most {MAX_DENSE_COUNT:,} tokens per row or column."
                )
        self.sampler = (kernels.backend.SparseGibbsSampler if is_sparse else kernels.backend.DenseGibbsSampler)(
            token_offsets,
            np.repeat(tokens.indices, tokens.data.astype(np.int32)),
            topics,
            word_frequencies,
            context.priors,
            n_blocks,
            context.pool.n_threads,
        )
        context.pool.run(self.sampler)

    @property
    def can_stop(self) -> bool:
        return self._n_iterations > self._n_burn_in

    def run_iteration(self) -> tuple[float, float]:
        self._n_iterations += 1
        averaging = self._n_iterations > self._n_burn_in and (self._max_iter - self._n_iterations) % self._thinning == 0
        if averaging and self._conditional_sums is None:
            self._conditional_sums = allocate_aligned_zeros(
                (self._n_words, get_padded_length(self._n_topics)), np.float64
            )
        self.sampler.prepare_sweep(draw_seed(self._context.rng), self._conditional_sums if averaging else None)
        self._context.pool.run(self.sampler)
        word_terms, doc_terms = self.sampler.get_likelihood_terms()
        prior_mass: float | NDArray = max(self._n_words, 1) * self._context.priors.topic_word
        prior_mass = prior_mass + self._context.priors.get_seed_totals(self._n_topics)
        word_log_likelihood = (
            word_terms + (gammaln(prior_mass) - gammaln(prior_mass + self.sampler.get_topic_totals())).sum()
        )
        return word_log_likelihood + doc_terms + self._length_terms, word_log_likelihood

    def get_word_topic_counts(self) -> NDArray[np.float64]:
        counts = (
            self.sampler.get_word_topic_counts()
            if self._conditional_sums is None
            else self._conditional_sums[:, : self._n_topics].copy()
        )
        return rescale_to_input_totals(self._X, counts)
