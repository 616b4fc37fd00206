from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.state import ClusterState
from ..likelihood.terms import CSRView

class GibbsSweepJob(Job):
    def __init__(self, clusters: ClusterState, docs: CSRView, labels: NDArray, rows: NDArray, seed: int) -> None: ...
