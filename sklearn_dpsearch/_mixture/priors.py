"""Estimates of the word prior, the concentration and the word weights, given a partition.

A prior maximizes the log joint plus a weak log-normal hyperprior around its initial value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from .._utils.validation import Counts, sum_word_counts
from .config import WEIGHT_RESOLUTION, MixtureConfig
from .likelihood.terms import compute_log_rising_factorial
from .problem import MixturePriors, SufficientStatistics


class AutoPriorFlags(NamedTuple):
    word: bool
    concentration: bool
    word_weights: bool


def estimate_priors(
    statistics: SufficientStatistics, priors: MixturePriors, flags: AutoPriorFlags, config: MixtureConfig
) -> MixturePriors:
    """Return `priors` with the flagged ones estimated from `statistics`, which covers all columns."""
    if flags.word_weights:
        priors = priors._replace(word_weights=estimate_word_weights(statistics.counts, config))
    if flags.word:
        priors = priors._replace(word=estimate_word_prior(statistics.counts, priors.word_weights, config))
    if flags.concentration:
        priors = priors._replace(concentration=estimate_concentration(statistics.sizes, config))
    return priors


def estimate_word_weights(counts: Counts, config: MixtureConfig) -> NDArray[np.float64]:
    """Weight each word by the square root of KL(p(cluster | word) || p(cluster)). An unseen word gets 1.

    The weights have a mean of 1 over the weighted tokens, a scale that words of weight 0 do not change.
    """
    word_totals, cluster_totals = sum_word_counts(counts), np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    fractions = counts.data / word_totals[counts.indices]
    terms = fractions * np.log(fractions * word_totals.sum() / cluster_totals)
    divergences = np.bincount(counts.indices, terms, counts.shape[1]).clip(min=0)
    if not word_totals @ divergences > config.min_mutual_information * word_totals.sum():
        return np.ones(counts.shape[1])
    weights = np.sqrt(divergences)
    weights = np.minimum(weights * (word_totals @ weights) / (word_totals @ divergences), config.max_word_weight)
    return np.where(word_totals > 0, np.rint(weights * WEIGHT_RESOLUTION) / WEIGHT_RESOLUTION, 1)


def estimate_word_prior(
    counts: Counts, word_weights: NDArray | None, config: MixtureConfig
) -> float | NDArray[np.float64]:
    values = counts.data if word_weights is None else counts.data * word_weights[counts.indices]
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    lengths, values = np.bincount(rows, values), values[values > 0]
    # Nearly equal values share one term.
    bins = np.rint(config.count_bins_per_octave * np.log2(values)).astype(np.intp)
    repeats, sums = (np.bincount(bins - bins.min(initial=0), terms) for terms in (None, values))
    values, repeats = sums[repeats > 0] / repeats[repeats > 0], repeats[repeats > 0]
    word_totals = sum_word_counts(counts)
    n_words = estimate_vocabulary_size(word_totals, config)

    def compute_log_likelihood(prior: float) -> float:
        words = repeats @ compute_log_rising_factorial(prior, values)
        return float(words - compute_log_rising_factorial(prior * n_words, lengths).sum())

    prior = _find_map_estimate(compute_log_likelihood, config.initial_word_prior, config)
    return expand_word_prior(prior, word_totals > 0, n_words)


def estimate_vocabulary_size(word_totals: NDArray, config: MixtureConfig) -> float:
    """Return the number of columns that will ever be used, by the bias-corrected Chao1 estimator.

    Hashing leaves a million columns empty. An equal prior on them would make every new word so costly that all
    documents stay in one cluster.
    """
    n_used = np.count_nonzero(word_totals)
    n_once, n_twice = (
        np.count_nonzero((word_totals > 0) & (word_totals < 1.5)),
        np.count_nonzero(abs(word_totals - 2) <= 0.5),
    )
    n_unseen = max(n_once * (n_once - 1) / (2 * n_twice + 2), config.min_unseen_word_fraction * max(int(n_used), 1))
    return float(min(n_used + n_unseen, len(word_totals)))


def expand_word_prior(value: float, is_used: NDArray[np.bool_], n_words: float) -> float | NDArray[np.float64]:
    """Return `value` for the used columns. The others share the prior of ``n_words - is_used.sum()`` words."""
    if n_words == len(is_used):
        return value
    n_used = np.count_nonzero(is_used)
    return np.where(is_used, value, value * (n_words - n_used) / (len(is_used) - n_used))


def estimate_concentration(sizes: NDArray, config: MixtureConfig) -> float:
    def compute_log_likelihood(concentration: float) -> float:
        return float(len(sizes) * np.log(concentration) - compute_log_rising_factorial(concentration, sizes.sum()))

    return _find_map_estimate(compute_log_likelihood, config.initial_concentration, config)


def _find_map_estimate(compute_log_likelihood: Callable[[float], float], center: float, config: MixtureConfig) -> float:
    def compute_cost(z_score: float) -> float:
        return 0.5 * z_score**2 - compute_log_likelihood(center * np.exp(z_score * config.hyperprior_sigma))

    bounds, options = (-config.max_prior_z_score, config.max_prior_z_score), {"xatol": config.prior_z_score_tol}
    return float(
        center * np.exp(minimize_scalar(compute_cost, bounds=bounds, options=options).x * config.hyperprior_sigma)
    )
