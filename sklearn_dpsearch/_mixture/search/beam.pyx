"""Left-to-right beam search (Daumé, 2007), with copy-on-write clusters.

The partial clusterings in a beam have most of their clusters in common. So every distinct cluster takes
one slot of one index, a document is scored against each once, and a clustering is a list of slots.
"""

from cython cimport final
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.state cimport (
    NEW_CLUSTER, NO_CLUSTER, CandidateBuffers, Candidates, ClusterState
)
from sklearn_dpsearch._mixture.likelihood.terms cimport (
    CSRView, SparseCounts, add_sparse_counts, checked_realloc, free_sparse_counts
)

import numpy as np


cdef struct Child:
    double score
    int32_t parent, label   # a label one past the parent's last opens a new cluster


cdef struct Slot:
    SparseCounts words
    double score
    int32_t reference_count    # children that keep the cluster as it is
    int32_t extended_slot        # the slot that holds it with the document, or NO_CLUSTER


cdef inline void sift_down(Child* heap, Py_ssize_t n, Child child) noexcept nogil:
    """Replace the root of the min-heap by `child`."""
    cdef Py_ssize_t i = 0, below = 1
    while below < n:
        below += below + 1 < n and heap[below + 1].score < heap[below].score
        if heap[below].score >= child.score:
            break
        heap[i], i, below = heap[below], below, 2 * below + 1
    heap[i] = child


@final
cdef class BeamSearchJob(Job):
    """Labels the rows of `docs`. `clusters` must hold the rows of `base`, and is invalid afterwards.

    order : (n_rows,) intp, read. The order in which the rows are labelled.
    labels : (n_rows,) int32, written. The labels of the best clustering.
    """

    cdef ClusterState clusters
    cdef CSRView docs
    cdef CandidateBuffers scratch
    cdef const Py_ssize_t[::1] order
    cdef int32_t[::1] labels
    cdef int32_t[:, :, ::1] backpointers       # by depth and clustering: its parent and the document's label
    cdef int32_t[:, :, ::1] members     # by parity of depth and clustering: how many clusters, then their slots
    cdef double[::1] scores
    cdef Child* children
    cdef Slot* slots
    cdef Py_ssize_t beam_width, capacity

    def __init__(self, ClusterState clusters, CSRView base, docs, order, labels, beam_width):
        self.clusters, self.docs, self.order, self.labels = clusters, docs, order, labels
        self.beam_width, self.scratch = beam_width, CandidateBuffers()
        self.backpointers = np.empty((len(order), beam_width, 2), dtype=np.int32)
        self.scores = np.where(np.arange(beam_width) == 0, 0, -np.inf)
        self.children = <Child*>checked_realloc(NULL, beam_width * sizeof(Child))
        self.members = np.zeros((2, beam_width, clusters.n_slots + 2), dtype=np.int32)
        self.members[0, 0, 0] = clusters.n_slots
        self.reserve_slots()
        cdef Py_ssize_t slot
        cdef SparseCounts row
        for slot in range(clusters.n_slots):
            row = base.get_row(slot)
            add_sparse_counts(&self.slots[slot].words, &row)
            self.members[0, 0, slot + 1] = slot
        self.set_stages([1] * (len(order) + 1))

    def __dealloc__(self):
        cdef Py_ssize_t slot
        for slot in range(self.capacity):
            free_sparse_counts(&self.slots[slot].words)
        free(self.slots)
        free(self.children)

    cdef int reserve_slots(self) except -1 nogil:
        cdef Py_ssize_t needed = self.clusters.n_slots + self.beam_width
        if needed > self.capacity:
            self.slots = <Slot*>checked_realloc(self.slots, 2 * needed * sizeof(Slot))
            memset(self.slots + self.capacity, 0, (2 * needed - self.capacity) * sizeof(Slot))
            self.capacity = 2 * needed
        return 0

    cdef int select_children(self, const SparseCounts* row, Py_ssize_t buffer_index) except -1 nogil:
        cdef Candidates* candidates = self.scratch.get_buffer(0)
        cdef Py_ssize_t i, parent, n, longest = 0
        cdef const int32_t* members
        cdef double score, new_cluster_score = self.clusters.score_new_cluster(row.length)
        self.clusters.score_candidates(row, NO_CLUSTER, INFINITY, False, candidates)
        for i in range(candidates.n):
            self.slots[candidates.clusters[i]].score = candidates.scores[i]
        for i in range(self.beam_width):
            self.children[i] = Child(-INFINITY, 0, 0)
        for parent in range(self.beam_width):
            n, members = self.members[buffer_index, parent, 0], &self.members[buffer_index, parent, 1]
            longest = max(longest, n)
            for i in range(n + 1 if self.scores[parent] > -INFINITY else 0):
                score = self.scores[parent] + (self.slots[members[i]].score if i < n else new_cluster_score)
                if score > self.children[0].score:
                    sift_down(self.children, self.beam_width, Child(score, parent, i))
        if longest + 2 > self.members.shape[2]:
            with gil:
                self.members = np.pad(self.members, [(0, 0), (0, 0), (0, longest + 2)])
        return 0

    cdef int advance(self, Py_ssize_t depth) except -1 nogil:
        cdef SparseCounts row = self.docs.get_row(self.order[depth])
        cdef Py_ssize_t i, j, slot, buffer_index = depth % 2, n_slots = self.clusters.n_slots, singleton = NO_CLUSTER
        cdef int32_t* members
        cdef Child child
        self.reserve_slots()
        self.select_children(&row, buffer_index)
        for slot in range(n_slots):
            self.slots[slot].reference_count, self.slots[slot].extended_slot = 0, NO_CLUSTER
        for i in range(self.beam_width):
            child, members = self.children[i], &self.members[1 - buffer_index, i, 0]
            self.scores[i] = child.score
            self.backpointers[depth, i, 0], self.backpointers[depth, i, 1] = child.parent, child.label
            members[0] = 0
            if child.score > -INFINITY:
                memcpy(
                    members, &self.members[buffer_index, child.parent, 0],
                    (self.members[buffer_index, child.parent, 0] + 1) * 4,
                )
            for j in range(members[0]):
                self.slots[members[j + 1]].reference_count += j != child.label
        for i in range(self.beam_width):
            child, members = self.children[i], &self.members[1 - buffer_index, i, 0]
            if child.score == -INFINITY:
                continue
            if child.label < members[0]:
                members[child.label + 1] = self.extend_cluster(members[child.label + 1], &row)
                continue
            if singleton == NO_CLUSTER:
                singleton = self.create_cluster(&row)
            members[0] += 1
            members[members[0]] = singleton
        for slot in range(n_slots):
            if self.slots[slot].words.size and self.slots[slot].reference_count == 0:
                self.clusters.remove(&self.slots[slot].words, slot)
                free_sparse_counts(&self.slots[slot].words)
        return 0

    cdef Py_ssize_t create_cluster(self, const SparseCounts* row) except -1 nogil:
        cdef Py_ssize_t slot = self.clusters.add(row, NEW_CLUSTER)
        add_sparse_counts(&self.slots[slot].words, row)
        self.slots[slot].reference_count = 1
        return slot

    cdef Py_ssize_t extend_cluster(self, Py_ssize_t slot, const SparseCounts* row) except -1 nogil:
        """The slot of this cluster with the document in it: a copy, if some child keeps the original."""
        cdef Py_ssize_t extended_slot = self.slots[slot].extended_slot
        if extended_slot == NO_CLUSTER:
            extended_slot = self.create_cluster(&self.slots[slot].words) if self.slots[slot].reference_count else slot
            self.clusters.add(row, extended_slot)
            add_sparse_counts(&self.slots[extended_slot].words, row)
            self.slots[slot].extended_slot, self.slots[extended_slot].reference_count = extended_slot, 1
        return extended_slot

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t i, depth, best = 0
        if stage < self.order.shape[0]:
            return self.advance(stage)
        for i in range(self.beam_width):
            if self.scores[i] > self.scores[best]:
                best = i
        for depth in reversed(range(self.order.shape[0])):
            self.labels[self.order[depth]] = self.backpointers[depth, best, 1]
            best = self.backpointers[depth, best, 0]
        return 0
