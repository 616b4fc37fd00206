from sklearn_dpsearch._mixture.likelihood.state cimport ClusterState
from sklearn_dpsearch._mixture.likelihood.terms cimport SparseCounts


cdef struct PendingUpdate:
    SparseCounts row
    Py_ssize_t source, target
    bint becomes_empty, is_new


cdef class PendingUpdates:
    cdef ClusterState clusters
    cdef const Py_ssize_t[::1] word_range_bounds
    cdef PendingUpdate* pending
    cdef Py_ssize_t n_pending, n_ranges

    cdef Py_ssize_t enqueue(self, const SparseCounts* row, Py_ssize_t source, Py_ssize_t target) except -1 nogil
    cdef int flush_ranges(self, Py_ssize_t first_range, Py_ssize_t last_range) except -1 nogil
    cdef int flush(self) except -1 nogil
