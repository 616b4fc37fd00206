from libc.stdint cimport int32_t


cdef inline Py_ssize_t lower_bound(
    const int32_t* values, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t bound
) noexcept nogil:
    """Return the first index in [start, stop) whose value is at least `bound`, or `stop`."""
    cdef Py_ssize_t half, n = stop - start
    if n == 0 or values[start] >= bound:
        return start
    if values[stop - 1] < bound:
        return stop
    while n > 1:
        half = n >> 1
        start += half * (values[start + half] < bound)
        n -= half
    return start + 1
