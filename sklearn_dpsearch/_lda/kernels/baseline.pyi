import numpy as np
from numpy.typing import NDArray

from ..._native.job import Job
from ..._utils.validation import Counts
from ..priors import LDAPriors
from ..topics import Topics

MAX_BLOCKS: int

def supports_avx2() -> bool: ...
def commit_online_update(
    estimator: object,
    attributes: dict,
    table: NDArray,
    seen: NDArray[np.uint8],
    decay: float,
    old_prior: float,
    new_prior: float,
    words: NDArray[np.intp],
    rows: NDArray,
) -> None: ...
def compute_merged_log_likelihoods(rows: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.float64]: ...

class InitialCountsJob(Job):
    table: NDArray[np.float32]
    def __init__(
        self,
        frequencies: NDArray,
        n_topics: int,
        noise_fraction: float,
        seed: int,
        init_topics: NDArray,
        topic_indices: NDArray,
        sizes: NDArray,
    ) -> None: ...

class InferenceJob(Job):
    out: NDArray[np.float64]
    def __init__(
        self, X: Counts, topics: Topics, alpha: NDArray, max_doc_iter: int, tol: float, scoring: bool, n_workers: int
    ) -> None: ...

class EStepJob(Job):
    def __init__(
        self, X: Counts, n_topics: int, chunk_starts: NDArray, minibatch_offsets: NDArray, n_workers: int
    ) -> None: ...
    def enable_sampling(self, token_starts: NDArray, token_topics: NDArray, n_sweeps: int, seed: int) -> None: ...
    def prepare(
        self,
        table: NDArray,
        totals: NDArray,
        priors: LDAPriors,
        n_words: int,
        max_doc_iter: int,
        tol: float,
        counts: NDArray | None,
    ) -> None: ...
    def get_log_likelihoods(self) -> tuple[float, float]: ...

class BlockScheduler(Job):
    def get_topic_totals(self) -> NDArray[np.float64]: ...

class CVB0SweepJob(BlockScheduler):
    exact_counts: NDArray[np.float64]
    def __init__(
        self,
        X: Counts,
        table: NDArray[np.float32],
        seed_counts: NDArray[np.float32],
        n_topics: int,
        n_blocks: int,
        n_workers: int,
    ) -> None: ...
    def prepare_batches(self, n_docs: int) -> None: ...
    def prepare_sweep(self, priors: LDAPriors, overshoot: float, compute_likelihood: bool) -> None: ...
    def prepare_count(self, overwrite_counts: bool) -> None: ...
    def get_log_likelihood(self) -> float: ...

class GibbsSampler(BlockScheduler):
    def __init__(
        self,
        doc_starts: NDArray,
        words: NDArray,
        topics: NDArray,
        word_frequencies: NDArray,
        priors: LDAPriors,
        n_blocks: int,
        n_workers: int,
    ) -> None: ...
    def prepare_sweep(self, seed: int, mean: NDArray | None = None) -> None: ...
    def get_likelihood_terms(self) -> tuple[float, float]: ...
    def get_word_topic_counts(self) -> NDArray[np.float64]: ...
    def get_assignments(self) -> tuple[NDArray, ...]: ...

class DenseGibbsSampler(GibbsSampler): ...
class SparseGibbsSampler(GibbsSampler): ...
