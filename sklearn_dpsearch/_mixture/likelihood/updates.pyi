from numpy.typing import NDArray

from ..._native.job import Job
from .state import ClusterState
from .terms import CSRView, DirichletMultinomial

class BuildIndexJob(Job):
    clusters: ClusterState
    def __init__(
        self, model: DirichletMultinomial, word_range_bounds: NDArray, base: CSRView, docs: CSRView, labels: NDArray
    ) -> None: ...
