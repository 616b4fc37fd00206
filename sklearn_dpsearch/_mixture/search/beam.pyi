from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.state import ClusterState
from ..likelihood.terms import CSRView

class BeamSearchJob(Job):
    def __init__(
        self, clusters: ClusterState, base: CSRView, docs: CSRView, order: NDArray, labels: NDArray, beam_width: int
    ) -> None: ...
