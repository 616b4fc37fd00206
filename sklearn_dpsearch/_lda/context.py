"""What the solvers share: their inputs and their interface."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .._native.threads import ThreadPool
from .._utils.validation import Counts
from . import kernels
from .config import LDAConfig
from .priors import LDAPriors
from .topics import DocumentStoppingCriteria


@dataclass
class FitContext:
    priors: LDAPriors  # solvers update the learned ones in place
    stopping: DocumentStoppingCriteria
    rng: np.random.Generator
    pool: ThreadPool
    config: LDAConfig
    # The initialization adds the fitted attributes that only it can compute.
    attributes: dict[str, NDArray] = field(default_factory=dict)


class InitialState(NamedTuple):
    """What the user supplied to start from: at most one of the two arrays, with shape (n_words, n_topics)."""

    warm_counts: NDArray[np.float64] | None = None
    init_topics: NDArray[np.float64] | None = None
    n_init: int = 1


class Solver(Protocol):
    @property
    def can_stop(self) -> bool:
        """False during burn-in, and while the priors are learned."""

    @property
    def is_overfitted(self) -> bool:
        """Whether further iterations would lower the held-out likelihood."""

    def run_iteration(self) -> tuple[float, ...]:
        """Return the iteration's values for `history_`, the log likelihood first."""

    def get_word_topic_counts(self) -> NDArray[np.float64]:
        """Return the current N_wk, without the prior."""


def shuffle_nonempty_rows(X: Counts, rng: np.random.Generator) -> Counts:
    """Corpora often come sorted by subject, which would bias subsamples and sequential updates."""
    return X[rng.permutation(np.flatnonzero(np.diff(X.indptr))).astype(np.int32)]


def choose_n_blocks(n_docs: int, n_words: int, max_blocks: float, config: LDAConfig) -> int:
    """Return the number of blocks on each side of the grid by which threads share a sweep."""
    max_blocks = min(max_blocks, kernels.backend.MAX_BLOCKS, min(n_docs, n_words) / config.min_block_rows)
    return 2 ** int(math.log2(max(max_blocks, 1)))
