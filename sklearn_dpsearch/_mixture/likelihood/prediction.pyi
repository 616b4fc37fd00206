import numpy as np
from numpy.typing import NDArray

from ..._native.job import Job
from .state import ClusterState
from .terms import CSRView

class PredictionTables:
    def __init__(self, clusters: ClusterState) -> None: ...

class PredictionJob(Job):
    out: NDArray[np.float64]
    def __init__(self, tables: PredictionTables, docs: CSRView, output: str, n_workers: int) -> None: ...
