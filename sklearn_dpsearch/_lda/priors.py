"""The two Dirichlet priors, and how they are learned.

eta maximizes the likelihood of the word counts, by the fixed-point iteration of Minka (2000). alpha is proportional to
the topic sizes, and its sum maximizes the likelihood of validation documents by document completion. Training documents
cannot set the sum: under CVB0 their tokens reinforce each other, which drives alpha to zero.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from .._native.threads import ThreadPool
from .._utils.validation import Counts, replace_data
from .config import LDAConfig
from .topics import DocumentStoppingCriteria, Topics, sum_topic_counts


@dataclass
class LDAPriors:
    doc_topic: NDArray[np.float64]
    topic_word: float
    learn_doc_topic: bool = False
    learn_topic_word: bool = False
    seed_counts: NDArray[np.float32] | None = None  # (n_words, n_seeded_topics); added to `topic_word`

    @property
    def n_topics(self) -> int:
        return len(self.doc_topic)

    @property
    def has_auto_prior(self) -> bool:
        return self.learn_doc_topic or self.learn_topic_word

    def add_seed_counts(self, counts: NDArray, words: NDArray | slice = slice(None)) -> NDArray:
        """Return the N_wk `counts` of `words`, plus the seed prior. `counts` is not modified."""
        if self.seed_counts is not None:
            counts = counts.copy()
            counts[:, : self.seed_counts.shape[1]] += self.seed_counts[words]
        return counts

    def select_words(self, words: NDArray) -> LDAPriors:
        return replace(self, seed_counts=None if self.seed_counts is None else self.seed_counts[words])

    def get_seed_totals(self, width: int) -> NDArray[np.float64]:
        """Return the seed prior's part of N_k, padded to `width`."""
        totals = np.zeros(width)
        if self.seed_counts is not None:
            totals[: self.seed_counts.shape[1]] = sum_topic_counts(self.seed_counts)
        return totals


def get_learning_iterations(priors: LDAPriors, max_iter: int, config: LDAConfig) -> range:
    """Return the iterations, counted from 1, that end with `update_priors`. Validation rows join after the last."""
    last = min(config.max_prior_iterations, int(max_iter * config.max_prior_iteration_fraction))
    return range(config.first_prior_iteration, last * priors.has_auto_prior + 1)


def compute_alpha_statistics(
    X_validation: Counts,
    counts: NDArray,
    priors: LDAPriors,
    rng: np.random.Generator,
    pool: ThreadPool,
    config: LDAConfig,
) -> NDArray[np.float64]:
    """Return the numerator and the denominator of the multiplicative update of sum(alpha), given N_wk.

    theta is inferred from a random half of each document. Over the tokens of the other half, the numerator sums the
    posterior probability that the topic came from the term alpha, and the denominator sums its prior probability,
    sum(alpha) / sum(theta). Both are additive over rows.
    """
    if not (priors.learn_doc_topic and X_validation.nnz):
        return np.zeros(2)
    topics = Topics.from_components(
        (priors.add_seed_counts(counts) + priors.topic_word).T, np.asarray(counts.any(axis=1))
    )
    data, alpha = X_validation.data, priors.doc_topic
    integer = np.floor(data)
    observed = rng.binomial(integer.astype(np.int64), 0.5) + (data - integer) * rng.integers(2, size=len(data))
    stopping = DocumentStoppingCriteria(config.validation_doc_iter, config.validation_doc_tol)
    theta = topics.infer_documents(replace_data(X_validation, observed.astype(np.float32)), alpha, stopping, pool)
    held_out = replace_data(X_validation, (data - observed) * topics.seen[X_validation.indices]).tocoo()
    held_out.eliminate_zeros()
    phi = topics.table[held_out.col]
    from_alpha = np.einsum("ik,k->i", phi, alpha / topics.totals)
    from_all = np.einsum("ik,ik->i", phi, (theta / topics.totals)[held_out.row])
    prior_fractions = alpha.sum() / theta.sum(axis=1)[held_out.row]
    return np.array([(held_out.data * from_alpha / from_all).sum(), (held_out.data * prior_fractions).sum()])


def update_priors(
    priors: LDAPriors, alpha_statistics: NDArray, counts: NDArray, config: LDAConfig, step: float = 1
) -> None:
    """Take the fraction `step` of one fixed-point step in place, given N_wk."""

    def apply_step(prior: NDArray | float, numerator: float, denominator: float) -> NDArray:
        # One pseudo-token on each side keeps the prior constant where the data say little.
        factor = np.clip((numerator + 1) / (denominator + 1), 1 / config.max_prior_step, config.max_prior_step)
        return np.clip(prior * factor**step, config.min_learned_prior, config.max_learned_prior)

    totals = sum_topic_counts(counts)
    if priors.learn_doc_topic and totals.any():
        sizes, alpha = totals + config.min_relative_topic_size * totals.mean(), priors.doc_topic
        priors.doc_topic = apply_step((1 - step) * alpha + step * alpha.sum() * sizes / sizes.sum(), *alpha_statistics)
    if priors.learn_topic_word and totals.any():
        eta, prior_mass = priors.topic_word, np.count_nonzero(counts.any(axis=1)) * priors.topic_word
        # An expected count below one is the probability of a single token.
        large = counts[counts > 1].astype(np.float64)
        numerator = totals.sum() + (eta * (digamma(large + eta) - digamma(eta)) - large).sum()
        denominator = prior_mass * (digamma(totals + prior_mass) - digamma(prior_mass)).sum()
        priors.topic_word = float(apply_step(eta, numerator, denominator))
