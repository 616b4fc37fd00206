import numpy as np
from numpy.typing import NDArray

def sort_csr_indices(
    data: NDArray, indices: NDArray[np.int32], indptr: NDArray[np.int32], n_columns: int
) -> tuple[NDArray, NDArray[np.int32]]: ...
