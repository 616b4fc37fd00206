import numpy as np
from numpy.typing import NDArray

from ..._utils.validation import Counts
from .terms import DirichletMultinomial

class ClusterState:
    model: DirichletMultinomial
    n_slots: int
    n_clusters: int
    def __init__(self, model: DirichletMultinomial) -> None: ...
    def get_sizes(self) -> NDArray[np.float64]: ...
    def to_csr(self) -> Counts: ...
    def compute_log_joint(self) -> float: ...
