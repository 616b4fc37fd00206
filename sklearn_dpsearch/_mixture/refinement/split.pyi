import numpy as np
from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.terms import CSRView, DirichletMultinomial

class SplitJob(Job):
    def __init__(
        self, model: DirichletMultinomial, docs: CSRView, labels: NDArray, max_passes: int, seed: int, n_workers: int
    ) -> None: ...
    def get_side_labels(self) -> NDArray[np.int32]: ...
