import numpy as np
from numpy.typing import NDArray

from ..._utils.validation import Counts
from ..likelihood.terms import DirichletMultinomial

class SubsetEnumerator:
    def __init__(
        self, model: DirichletMultinomial, shared: Counts, unique_word_terms: NDArray, lengths: NDArray, capacity: int
    ) -> None: ...
    def compute_scores(self, masks: NDArray[np.uint64]) -> NDArray[np.float64]: ...
    def run_heuristic_pricing(
        self,
        document_duals: NDArray,
        cardinality_dual: float,
        threshold: float,
        starts: NDArray,
        n_steps: int,
        rng_state: int,
    ) -> tuple[NDArray[np.uint64], NDArray[np.float64]]: ...
    def run_exact_pricing(
        self, document_duals: NDArray, cardinality_dual: float, threshold: float, limit: int
    ) -> tuple[NDArray[np.uint64], NDArray[np.float64], float, NDArray | None, int]: ...
