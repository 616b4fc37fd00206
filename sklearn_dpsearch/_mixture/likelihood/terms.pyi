import numpy as np
from numpy.typing import NDArray

from ..._utils.validation import Counts

def get_nonempty_buffers(X: Counts) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...

class CSRView:
    n_rows: int
    n_words: int
    def __init__(self, X: Counts, sizes: NDArray | None = None, word_weights: NDArray | None = None) -> None: ...

class DirichletMultinomial:
    n_words: int
    concentration: float
    word_weights: NDArray[np.float64] | None
    def __init__(
        self,
        n_words: int,
        word_prior: float | NDArray,
        word_weights: NDArray | None,
        prior_mass: float,
        concentration: float,
        table_size: int,
    ) -> None: ...
    def sum_word_terms(self, rows: CSRView) -> NDArray[np.float64]: ...
    def compute_log_marginal_likelihood(self, rows: CSRView) -> NDArray[np.float64]: ...

def compute_log_rising_factorial(x: float | NDArray, n: float | NDArray) -> NDArray[np.float64]: ...
