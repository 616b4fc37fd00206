from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.state import ClusterState
from ..likelihood.terms import CSRView

class ReassignmentJob(Job):
    n_moved: int
    def __init__(
        self,
        clusters: ClusterState,
        docs: CSRView,
        labels: NDArray,
        rows: NDArray,
        score_margins: NDArray,
        temperature: float,
        margin: float,
        max_clusters: int,
        revalidate_moves: bool,
        seed: int,
        word_range_bounds: NDArray,
        n_workers: int,
    ) -> None: ...
