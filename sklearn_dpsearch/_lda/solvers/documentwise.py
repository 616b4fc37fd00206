"""CVB0 without a stored gamma: each pass infers every document from scratch, as the E-step of EM does."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..._native.threads import draw_seed, partition_by_weight
from ..._utils.arrays import allocate_aligned_zeros, get_padded_length, pad_rows
from ..._utils.validation import Counts
from .. import kernels
from ..context import FitContext
from ..topics import sum_topic_counts


def plan_minibatches(X: Counts, context: FitContext, update_in_place: bool) -> tuple[NDArray, NDArray]:
    """Return the offsets of the chunks in documents, and of the minibatches in chunks. Either may be empty."""
    config, row_bytes = context.config, 4 * get_padded_length(context.priors.n_topics)
    n_minibatches = max(-(-X.nnz // max(config.max_minibatch_bytes // row_bytes, config.min_minibatch_nnz)), 1)
    if update_in_place:
        n_updates = max(X.shape[0] // config.documents_per_minibatch, config.min_minibatches)
        n_minibatches = max(n_minibatches, min(n_updates, config.max_minibatches))
    n_chunks = min(max(X.nnz // (n_minibatches * config.min_chunk_nnz), 1), config.chunks_per_minibatch)
    offsets = np.arange(0, n_minibatches * n_chunks + 1, n_chunks)
    return partition_by_weight(X.indptr, n_minibatches * n_chunks), offsets


def run_e_step(
    X: Counts,
    table: NDArray[np.float32],
    totals: NDArray,
    n_words: int,
    context: FitContext,
    max_doc_iter: int,
    *,
    counts: NDArray | None = None,
    sample: tuple[NDArray, NDArray, int] | None = None,
) -> tuple[float, float]:
    """Infer the rows of X against the padded N_wk `table` and N_k `totals`, which include any seed prior.

    The expected counts are added to `counts` after each minibatch. It may be `table` itself.
    `sample` is (each document's token offset, the tokens' topics to fill in, the number of Gibbs sweeps).
    """
    minibatches = plan_minibatches(X, context, counts is table)
    job = kernels.backend.EStepJob(X, context.priors.n_topics, *minibatches, context.pool.n_threads)
    if sample:
        job.enable_sampling(*sample, draw_seed(context.rng))
    stopping, totals = context.stopping.limit_iterations(max_doc_iter), pad_rows(totals, np.float64)
    job.prepare(table, totals, context.priors, n_words, *stopping, counts)
    context.pool.run(job)
    return job.get_log_likelihoods()


def run_pass(X: Counts, counts: NDArray, is_first: bool, context: FitContext) -> tuple[NDArray[np.float32], float]:
    """Return the expected N_wk of X given the N_wk `counts`, and the log likelihood.

    With `is_first`, `counts` is only a start: each minibatch also sees the counts of the earlier ones.
    """
    max_doc_iter = context.config.first_pass_doc_iter if is_first else context.config.pass_doc_iter
    n_topics = context.priors.n_topics
    table = pad_rows(context.priors.add_seed_counts(counts[:, :n_topics]))
    start = table.copy() if is_first else 0
    result = table if is_first else allocate_aligned_zeros(table.shape, np.float32)
    log_likelihood, _ = run_e_step(X, table, sum_topic_counts(table), len(table), context, max_doc_iter, counts=result)
    if is_first:
        np.maximum(np.subtract(result, start, out=result), 0, out=result)
    return result[:, :n_topics], log_likelihood


def run_corpus_pass(X: Counts, counts: NDArray, is_first: bool, context: FitContext) -> NDArray[np.float64]:
    """`run_pass` for any size of X: it sums parts in float64, where a frequent word would outgrow float32."""
    result = np.zeros(counts.shape)
    for start, stop in pairwise(partition_by_weight(X.indptr, 1 + X.nnz // context.config.max_sample_nnz)):
        result += run_pass(X[start:stop], counts + result if is_first else counts, is_first, context)[0]
    return result
