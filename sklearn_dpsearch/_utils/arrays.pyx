"""Arrays in the layout that the kernels read: aligned rows, padded to whole vectors.

The module is compiled because a small batch allocates a dozen such arrays.
"""

from math import prod

import numpy as np

cdef enum:
    LANES = 8
    CACHE_LINE = 64
    PAGE = 4096


cpdef get_padded_length(n):
    return (n + LANES - 1) // LANES * LANES


cpdef allocate_aligned_zeros(shape, dtype):
    n_bytes = np.dtype(dtype).itemsize
    for size in shape if isinstance(shape, tuple) else (shape,):
        n_bytes *= int(size)
    buffer = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    cdef const unsigned char[::1] view = buffer
    return np.ndarray(shape, dtype, buffer, -<size_t>&view[0] % CACHE_LINE)


def allocate_thread_buffers(n_workers, shape, dtype):
    """Return zeros of at least `shape` per thread, a page apart, since hardware prefetchers read that far ahead."""
    length, *inner = shape if isinstance(shape, tuple) else (shape,)
    if n_workers > 1:
        length += -(-PAGE // (np.dtype(dtype).itemsize * prod(inner)))
    return allocate_aligned_zeros((n_workers, length, *inner), dtype)


def pad_rows(rows, dtype=np.float32):
    *others, width = rows.shape
    result = allocate_aligned_zeros((*others, get_padded_length(width)), dtype)
    result[..., :width] = rows
    return result
