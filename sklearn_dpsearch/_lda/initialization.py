"""Every initialization of the topics. `initialize_counts` selects among them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._native.threads import draw_seed
from .._utils.arrays import pad_rows
from .._utils.matching import match_topics
from .._utils.validation import Counts, sum_word_counts
from . import kernels
from .context import FitContext, InitialState
from .priors import LDAPriors
from .solvers.documentwise import run_e_step
from .solvers.incremental import IncrementalCVB0Solver
from .topics import sum_topic_counts


def initialize_counts(X: Counts, initial: InitialState, context: FitContext, max_iter: int) -> NDArray:
    """Return the N_wk that a fit of `max_iter` iterations on the shuffled rows X starts from."""
    config, priors, frequencies = context.config, context.priors, sum_word_counts(X)
    if initial.warm_counts is not None:
        return initial.warm_counts
    topics: tuple[NDArray, ...] = ()
    if initial.n_init > 1:
        topics = init_by_restarts(X, initial, context)
    elif initial.init_topics is not None:
        topics = (initial.init_topics,)
    elif priors.seed_counts is not None:
        topics = (init_from_seed_documents(X, priors.seed_counts),)
    elif max_iter >= config.min_iterations and 1 < priors.n_topics <= config.max_topics_for_merging:
        if frequencies.sum() >= config.min_tokens_per_merged_topic * priors.n_topics:
            topics = init_by_topic_merging(select_init_subsample(X, context), context)
        else:
            topics = (fit_from_noise(X, context),)
    return make_initial_counts(frequencies, context, *topics)[:, : priors.n_topics]


def make_initial_counts(
    frequencies: NDArray, context: FitContext, init_topics: NDArray | None = None, topic_indices: NDArray | None = None
) -> NDArray[np.float32]:
    """Return padded N_wk: the word frequencies with noise, plus the columns of `init_topics`, scaled to equal sizes.

    Column j is added to topic ``topic_indices[j]``, by default to topic j.
    """
    fraction = context.config.noise_fraction if init_topics is None else context.config.noise_fraction_with_init
    init_topics = np.empty((len(frequencies), 0)) if init_topics is None else np.asarray(init_topics, np.float64)
    topic_indices = np.arange(init_topics.shape[1]) if topic_indices is None else topic_indices
    sizes = np.bincount(topic_indices, sum_topic_counts(init_topics))[topic_indices]
    job = kernels.backend.InitialCountsJob(
        frequencies, context.priors.n_topics, fraction, draw_seed(context.rng), init_topics, topic_indices, sizes
    )
    context.pool.run(job)
    return job.table


def select_init_subsample(X: Counts, context: FitContext) -> Counts:
    config, n_topics = context.config, context.priors.n_topics
    n_rows = int(np.searchsorted(X.indptr, config.init_nnz_per_topic * n_topics))
    return X[: max(config.init_documents_per_topic * n_topics, n_rows)]


def fit_from_noise(X: Counts, context: FitContext) -> NDArray[np.float32]:
    """Return N_wk after one pass, in which each minibatch sees the earlier ones."""
    priors, max_prior = context.priors, context.config.max_init_prior
    priors = LDAPriors(np.minimum(priors.doc_topic, max_prior), min(priors.topic_word, max_prior))
    context = replace(context, priors=priors)
    table = make_initial_counts(sum_word_counts(X), context)
    run_e_step(X, table, sum_topic_counts(table), len(table), context, context.config.pass_doc_iter, counts=table)
    return table[:, : priors.n_topics]


def init_from_seed_documents(X: Counts, seed_counts: NDArray) -> NDArray[np.float64]:
    """Return each seeded topic as the sum of the documents, weighted by their fraction of its seed words."""
    weights = X @ (seed_counts / np.maximum(sum_word_counts(X), 1)[:, None])
    return X.T @ (weights / np.maximum(X.sum(axis=1), 1)[:, None])


def init_by_restarts(X: Counts, initial: InitialState, context: FitContext) -> tuple[NDArray, NDArray[np.intp]]:
    """Run `n_init` short fits. Return the N_wk of all their topics, and the final topic that each is merged into.

    Topics that `init` or the seed prior guides keep their indices.
    """
    config, priors, runs = context.config, context.priors, []
    for _ in range(initial.n_init):
        counts = initialize_counts(X, initial._replace(n_init=1), context, config.min_iterations)
        solver = IncrementalCVB0Solver(X, pad_rows(counts), context, X.shape[0])
        for _ in range(config.restart_iterations):
            solver.run_iteration()
        runs.append(solver.get_approximate_counts())
    is_guided = priors.get_seed_totals(priors.n_topics) > 0
    is_guided |= initial.init_topics is not None and initial.init_topics.any(axis=0)
    counts, topic_indices = np.hstack(runs, dtype=np.float64), np.tile(np.arange(priors.n_topics), initial.n_init)
    is_free = ~is_guided[topic_indices]
    if is_free.any():
        groups = group_topics(counts[:, is_free], sum_word_counts(X), priors.doc_topic[~is_guided], context)
        topic_indices[is_free] = np.flatnonzero(~is_guided)[groups]
    consensus = counts @ sparse.csr_array(
        (np.ones(len(topic_indices)), topic_indices, np.arange(len(topic_indices) + 1))
    )
    context.attributes["topic_stability_"] = np.mean([match_topics(consensus.T, run.T)[2] for run in runs], axis=0)
    return counts, topic_indices


def init_by_topic_merging(X: Counts, context: FitContext) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Fit more topics than needed. Return their N_wk, and the final topic that each is merged into."""
    alpha, config = context.priors.doc_topic, context.config
    priors = LDAPriors(np.full(config.overclustering_factor * len(alpha), alpha.mean()), context.priors.topic_word)
    counts = fit_from_noise(X, replace(context, priors=priors)).astype(np.float64)
    return counts, group_topics(counts, sum_word_counts(X), alpha, context)


def group_topics(counts: NDArray, frequencies: NDArray, alpha: NDArray, context: FitContext) -> NDArray[np.intp]:
    """Return an index into `alpha` for each column of N_wk. The larger a topic's prior, the larger its group."""
    common = counts[np.argsort(-frequencies, kind="stable")[: context.config.n_compared_words]]
    groups = agglomerate_topics(common.T, len(alpha))
    ranks = np.argsort(np.argsort(np.bincount(groups, common.sum(axis=0)), kind="stable"))
    return np.argsort(alpha, kind="stable")[ranks[groups]]


def agglomerate_topics(topics: NDArray, n_groups: int) -> NDArray[np.intp]:
    """Return a group index for each row of word counts, by the agglomerative information bottleneck.

    Each step merges the pair that loses the least likelihood (Slonim and Tishby, 1999).
    """
    rows, compute_merged = pad_rows(topics / (topics.sum() or 1)), kernels.backend.compute_merged_log_likelihoods
    groups = np.arange(len(rows))
    log_likelihoods, losses = compute_merged(rows, np.zeros_like(rows[0])), np.full((len(rows), len(rows)), np.inf)

    def update_losses(i: int, others: NDArray) -> None:
        merged = compute_merged(rows[others], rows[i])
        losses[i, others] = losses[others, i] = log_likelihoods[i] + log_likelihoods[others] - merged

    for i in range(len(rows)):
        update_losses(i, groups[:i])
    for _ in range(len(rows) - n_groups):
        target, source = divmod(int(losses.argmin()), len(rows))
        groups[groups == source] = target
        rows[target] += rows[source]
        log_likelihoods[target] += log_likelihoods[source] - losses[target, source]
        losses[source] = losses[:, source] = np.inf
        update_losses(target, np.unique(groups[groups != target]))
    return np.unique(groups, return_inverse=True)[1]
