from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.state import ClusterState
from ..likelihood.terms import CSRView

class BestFirstSearchJob(Job):
    def __init__(
        self, clusters: ClusterState, docs: CSRView, order: NDArray, labels: NDArray, beam_width: int
    ) -> None: ...
