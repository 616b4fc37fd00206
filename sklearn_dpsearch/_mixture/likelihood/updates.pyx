"""Parallel updates of the inverted index. Each task takes the words between two `word_range_bounds`.

A word's updates are applied in a fixed order, so the bounds cannot change a result.
"""

from cython cimport final
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.state cimport NEW_CLUSTER, PostingList
from sklearn_dpsearch._mixture.likelihood.terms cimport CSRView, DirichletMultinomial, checked_realloc, slice_columns

import numpy as np


@final
cdef class BuildIndexJob(Job):
    """Builds `clusters`. Row i of `base` fills slot i, and then row d of `docs` joins slot ``labels[d]``.

    word_range_bounds : (n_tasks + 1,) intp, read.
    labels : (n,) int32, read. Only the first n rows of `docs` are added.
    """

    cdef readonly ClusterState clusters
    cdef CSRView base, docs
    cdef const int32_t[::1] slots    # of the rows of `base`, and then of `docs`
    cdef const Py_ssize_t[::1] word_range_bounds, order

    def __init__(self, DirichletMultinomial model, word_range_bounds, CSRView base, CSRView docs, labels):
        self.clusters, self.word_range_bounds, self.base, self.docs = ClusterState(model), word_range_bounds, base, docs
        slots = np.concatenate([np.arange(base.n_rows, dtype=np.int32), labels])
        self.slots, self.order = slots, np.argsort(slots, kind="stable")
        sizes = np.bincount(slots, np.concatenate([base.sizes, docs.sizes[:len(labels)]]))
        lengths = np.bincount(slots, np.concatenate([base.lengths, docs.lengths[:len(labels)]]))
        for _ in sizes:
            self.clusters.allocate_slot()
        for slot, (size, length) in enumerate(zip(sizes.tolist(), lengths.tolist())):
            self.clusters.set_totals(slot, size, length)
        self.set_stages([len(word_range_bounds) - 1])

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t position, index, slot, word, i
        cdef PostingList* postings
        cdef SparseCounts row
        for position in range(self.order.shape[0]):
            index = self.order[position]
            slot = self.slots[index]
            row = self.base.get_row(index) if index < self.base.n_rows else self.docs.get_row(index - self.base.n_rows)
            row = slice_columns(row, self.word_range_bounds[task], self.word_range_bounds[task + 1])
            # One cluster is filled at a time, so its entry can only be a word's last.
            for i in range(row.n_words):
                postings = self.clusters.postings + row.words[i]
                if postings.n == 0 or postings.entries[postings.n - 1].cluster != slot:
                    self.clusters.append(row.words[i], slot)
                postings.entries[postings.n - 1].count += row.counts[i]
        for word in range(self.word_range_bounds[task], self.word_range_bounds[task + 1]):
            postings = self.clusters.postings + word
            for i in range(postings.n):
                self.clusters.update_cached_terms(word, postings.entries + i)
        return 0


@final
cdef class PendingUpdates:
    """Up to `capacity` moves whose totals are applied, and whose postings are yet to be updated."""

    def __init__(self, ClusterState clusters, word_range_bounds, Py_ssize_t capacity):
        self.clusters, self.word_range_bounds, self.n_ranges = clusters, word_range_bounds, len(word_range_bounds) - 1
        self.pending = <PendingUpdate*>checked_realloc(NULL, capacity * sizeof(PendingUpdate))

    def __dealloc__(self):
        free(self.pending)

    cdef Py_ssize_t enqueue(self, const SparseCounts* row, Py_ssize_t source, Py_ssize_t target) except -1 nogil:
        """Return the slot of `target`, which may be NEW_CLUSTER. The row's arrays must last until the flush."""
        cdef bint becomes_empty = self.clusters.subtract_totals(row, source)
        cdef Py_ssize_t slot = self.clusters.add_totals(row, target)
        self.pending[self.n_pending] = PendingUpdate(row[0], source, slot, becomes_empty, target == NEW_CLUSTER)
        self.n_pending += 1
        return slot

    cdef int flush_ranges(self, Py_ssize_t first_range, Py_ssize_t last_range) except -1 nogil:
        """Once every range is flushed, the caller sets `n_pending` to zero."""
        cdef Py_ssize_t i
        cdef SparseCounts row
        for i in range(self.n_pending):
            row = slice_columns(
                self.pending[i].row, self.word_range_bounds[first_range], self.word_range_bounds[last_range]
            )
            self.clusters.remove_words(&row, self.pending[i].source, self.pending[i].becomes_empty)
            self.clusters.add_words(&row, self.pending[i].target, self.pending[i].is_new)
        return 0

    cdef int flush(self) except -1 nogil:
        self.flush_ranges(0, self.n_ranges)
        self.n_pending = 0
        return 0
