"""Which solver runs a fit."""

from typing import NamedTuple

import numpy as np

from ..context import FitContext, InitialState, Solver, shuffle_nonempty_rows
from ..corpus import Corpus, convert_to_tokens
from .batch import make_in_memory_solver, run_init_cvb0
from .dask import make_dask_solver
from .gibbs import GibbsSolver, round_to_token_counts
from .online import LearningRateSchedule, OnlineSolver, OnlineState


class SamplingOptions(NamedTuple):
    burn_in: float  # fraction of `max_iter`
    is_random_init: bool


def select_solver(
    corpus: Corpus,
    initial: InitialState,
    context: FitContext,
    max_iter: int,
    early_stopping: bool,
    schedule: LearningRateSchedule | None,
    sampling: SamplingOptions | None,
) -> Solver:
    """`schedule` selects online learning over batch learning, and `sampling` Gibbs sampling over CVB0."""
    if corpus.blocks is not None:
        return make_dask_solver(corpus, corpus.blocks, initial, context, max_iter, early_stopping)
    X = shuffle_nonempty_rows(convert_to_tokens(corpus.X, corpus.count_scale, corpus.columns), context.rng)
    if schedule is not None:
        is_warm = initial.warm_counts is not None
        counts = np.zeros((X.shape[1], context.priors.n_topics)) if initial.warm_counts is None else initial.warm_counts
        state = OnlineState(counts, np.full(X.shape[1], is_warm), counts.sum(axis=0))
        return OnlineSolver(X, state, initial, schedule, context, sampling=sampling is not None, is_stream=False)
    if sampling is None:
        return make_in_memory_solver(X, initial, context, max_iter, early_stopping)
    tokens = round_to_token_counts(X)
    is_random = sampling.is_random_init and initial.warm_counts is None
    init_counts = None
    if not is_random or context.priors.has_auto_prior:
        init_counts = run_init_cvb0(tokens, initial, context, max_iter)
    n_burn_in = min(int(sampling.burn_in * max_iter), max_iter - 1)
    return GibbsSolver(X, tokens, None if is_random else init_counts, context, n_burn_in, max_iter)
