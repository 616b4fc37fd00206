"""The batch schedule on the row blocks of a Dask array. Only a bounded sample of the rows reaches the client."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..._native.threads import ThreadPool, draw_seed
from ..._utils.dask import RowBlocks
from ..._utils.validation import Counts, check_count_matrix
from ..context import FitContext, InitialState, shuffle_nonempty_rows
from ..corpus import Corpus, convert_to_tokens
from .batch import BatchCVB0Solver, get_sample_fraction
from .documentwise import run_corpus_pass


def _sample_block(block: Counts, index: int, shared: tuple, *, fraction: float, seed: int) -> tuple[list[Counts]]:
    """The rows are in a list, so that the sum over blocks concatenates."""
    X = shuffle_nonempty_rows(block, np.random.default_rng([seed, index]))
    return ([convert_to_tokens(X[: math.ceil(fraction * X.shape[0])], *shared)],)


def _run_block_pass(block: Counts, index: int, shared: tuple) -> tuple[NDArray]:
    counts, is_first, context, *conversion = shared
    X = convert_to_tokens(block, *conversion)
    if is_first or not np.diff(X.indptr).all():
        X = shuffle_nonempty_rows(X, np.random.default_rng(index))
    return (run_corpus_pass(X, counts, is_first, context).astype(np.float32),)


def make_dask_solver(
    corpus: Corpus, blocks: RowBlocks, initial: InitialState, context: FitContext, max_iter: int, early_stopping: bool
) -> BatchCVB0Solver:
    conversion = corpus.count_scale, corpus.columns
    fraction = get_sample_fraction(corpus.n_documents, int(corpus.weight_statistics[0]), context)
    (parts,) = blocks.map_reduce(partial(_sample_block, fraction=fraction, seed=draw_seed(context.rng)), conversion)
    X = shuffle_nonempty_rows(check_count_matrix(sparse.vstack(parts), "LDACVB0", min_rows=0), context.rng)

    def run_blocks_pass(counts: NDArray, is_first: bool) -> NDArray:
        shared = counts.astype(np.float32, copy=False), is_first, replace(context, pool=ThreadPool()), *conversion
        return blocks.map_reduce(_run_block_pass, shared)[0]

    return BatchCVB0Solver(
        X,
        initial,
        context,
        max_iter,
        early_stopping=early_stopping,
        n_tokens=corpus.word_frequencies.sum(),
        run_corpus_pass=run_blocks_pass if X.shape[0] < corpus.n_documents else None,
    )
