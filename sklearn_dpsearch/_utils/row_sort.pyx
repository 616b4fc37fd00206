"""Sort each CSR row, which `CountVectorizer.fit_transform` does not. SciPy takes twice as long on long rows."""

from cython cimport floating
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    BLOCK_ENTRIES = 4096  # whole rows are sorted together, in cache, until they hold this many
    DIGIT_BITS = 8
    N_DIGITS = 256


cdef struct SortEntry:
    int32_t column, row, offset


cdef inline void sort_by_digit(const SortEntry* items, SortEntry* out, Py_ssize_t n, int shift) noexcept nogil:
    cdef int32_t[N_DIGITS + 1] starts
    cdef Py_ssize_t i, digit
    for digit in range(N_DIGITS + 1):
        starts[digit] = 0
    for i in range(n):
        starts[(items[i].column >> shift & N_DIGITS - 1) + 1] += 1
    for digit in range(N_DIGITS):
        starts[digit + 1] += starts[digit]
    for i in range(n):
        digit = items[i].column >> shift & N_DIGITS - 1
        out[starts[digit]] = items[i]
        starts[digit] += 1


def sort_csr_indices(const floating[::1] data, const int32_t[::1] indices, const int32_t[::1] indptr, n_columns):
    """Return sorted copies of `data` and `indices`. Blocks of rows are sorted by an LSD radix sort on the column.

    data, indices : (nnz,), read.
    indptr : (n_rows + 1,), read.
    """
    cdef floating[::1] new_data = np.empty_like(data)
    cdef int32_t[::1] new_indices = np.empty_like(indices), cursors = np.array(indptr)
    cdef Py_ssize_t capacity = min(BLOCK_ENTRIES + int(np.diff(indptr).max(initial=0)), len(indices) + 1)
    cdef int32_t[:, ::1] buffer = np.empty((2, 3 * capacity), dtype=np.int32)
    cdef SortEntry* items = <SortEntry*>&buffer[0, 0]
    cdef SortEntry* scratch = <SortEntry*>&buffer[1, 0]
    cdef Py_ssize_t i, n, offset, row = 0, n_rows = len(indptr) - 1
    cdef Py_ssize_t n_passes = (int(n_columns).bit_length() + DIGIT_BITS - 1) // DIGIT_BITS
    with nogil:
        while row < n_rows:
            n = 0
            while row < n_rows and n < BLOCK_ENTRIES:
                for offset in range(indptr[row], indptr[row + 1]):
                    items[n] = SortEntry(indices[offset], row, offset)
                    n += 1
                row += 1
            for i in range(n_passes):
                sort_by_digit(items, scratch, n, DIGIT_BITS * i)
                items, scratch = scratch, items
            for i in range(n):
                offset = cursors[items[i].row]
                cursors[items[i].row] += 1
                new_indices[offset], new_data[offset] = items[i].column, data[items[i].offset]
    return new_data.base, new_indices.base
