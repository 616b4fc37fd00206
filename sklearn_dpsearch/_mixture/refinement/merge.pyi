import numpy as np
from numpy.typing import NDArray

from ..._native.job import Job
from ..likelihood.state import ClusterState

class MergeJob(Job):
    def __init__(
        self, clusters: ClusterState, max_clusters: int, n_fixed: int, word_range_bounds: NDArray, n_workers: int
    ) -> None: ...
    def get_merge_log(self) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]: ...
