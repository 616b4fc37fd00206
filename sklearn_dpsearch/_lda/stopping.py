"""When a fit stops."""

import math

import numpy as np
from numpy.typing import NDArray

from .config import LDAConfig
from .priors import LDAPriors


def compute_baseline_log_likelihood(word_frequencies: NDArray, priors: LDAPriors) -> float:
    """Return CVB0's leave-one-out log likelihood when all topics are equal."""
    prior, others = priors.n_topics * priors.topic_word, np.maximum(word_frequencies - 1, 0)
    total = max(word_frequencies.sum() - 1, 0) + len(word_frequencies) * prior
    return float(word_frequencies @ np.log((others + prior) / total))


class StoppingRule:
    """`tol` on the log likelihood and `perp_tol` on the perplexity.

    Equal topics are a saddle point. Near it every change is small, so a change is also compared with the gain over
    `baseline`, and no rule fires there while the changes grow.
    """

    def __init__(self, tol: float, perp_tol: float, baseline: float, config: LDAConfig) -> None:
        self._tol, self._perp_tol, self._baseline, self._config = tol, perp_tol, baseline, config
        self._trace: list[float] = []
        self._perplexity = math.inf

    def has_converged(self, log_likelihood: float, perplexity: float | None) -> bool:
        """Record one iteration. `perplexity` is None if it was not evaluated."""
        self._trace.append(log_likelihood)
        is_settled = perplexity is not None and abs(perplexity - self._perplexity) < self._perp_tol
        self._perplexity = self._perplexity if perplexity is None else perplexity
        if len(self._trace) < self._config.min_iterations:
            return False
        previous_change, change = np.diff(self._trace[-3:])
        reference = min(abs(log_likelihood), self._config.max_gain_multiple * abs(log_likelihood - self._baseline))
        expected_change = max(abs(change), self._config.min_change_ratio * abs(previous_change))
        is_settled |= bool(self._tol > 0 and expected_change <= self._tol * reference)
        is_near_saddle = reference < abs(log_likelihood)
        return bool(is_settled and not (is_near_saddle and change > abs(previous_change)))
