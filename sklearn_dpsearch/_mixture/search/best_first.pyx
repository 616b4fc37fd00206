"""Left-to-right search, best first under the inadmissible heuristic of Daumé (2007).

The heuristic is the marginal likelihood of the remaining documents as singletons, plus the prior's best completion.
Scores here omit every document's marginal likelihood as a singleton, so only the second term remains.
"""

from cython cimport final
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.state cimport (
    NEW_CLUSTER, NO_CLUSTER, CandidateBuffers, Candidates, ClusterState
)
from sklearn_dpsearch._mixture.likelihood.terms cimport CSRView, SparseCounts, checked_realloc
from sklearn_dpsearch._native.special cimport log_gamma

import numpy as np

from sklearn_dpsearch._mixture import config

cdef Py_ssize_t BACKTRACK_BUDGET_PER_DEPTH = config.BACKTRACK_BUDGET_PER_DEPTH
cdef double PRUNING_MARGIN = config.PRUNING_MARGIN


cdef struct Node:
    # A clustering of the first `depth` documents. A cluster's id is the position of its first document, which is the
    # same on every path. The ids of existing clusters follow those.
    Py_ssize_t parent
    int32_t depth, cluster_id
    double largest, score, priority


@final
cdef class BestFirstSearchJob(Job):
    """Adds the rows of `docs` to `clusters`, which is read and written.

    order : (n_rows,) intp, read. The order in which the rows are labelled.
    labels : (n_rows,) int32, written. Each row's slot.
    """

    cdef ClusterState clusters
    cdef CSRView docs
    cdef CandidateBuffers scratch
    cdef const Py_ssize_t[::1] order
    cdef int32_t[::1] labels, cluster_ids, target_ids, slot_by_id, id_by_slot
    cdef Node* expanded
    cdef Node* queue   # from worst to best
    cdef Py_ssize_t n_expanded, capacity, n_queued, beam_width, n_docs, current, backtrack_budget, deepest

    def __init__(self, ClusterState clusters, docs, order, labels, beam_width):
        self.clusters, self.docs, self.order, self.labels = clusters, docs, order, labels
        self.n_docs, self.beam_width = len(order), beam_width
        self.scratch = CandidateBuffers()
        self.cluster_ids, self.target_ids = np.zeros((2, self.n_docs + 1), dtype=np.int32)
        n_ids = self.n_docs + clusters.n_slots
        self.slot_by_id = np.arange(n_ids, dtype=np.int32) - self.n_docs
        self.id_by_slot = np.arange(n_ids, dtype=np.int32) + self.n_docs
        self.queue = <Node*>checked_realloc(NULL, beam_width * sizeof(Node))
        self.backtrack_budget = config.INITIAL_BACKTRACK_BUDGET * beam_width
        self.append_node(Node(-1, 0, 0, clusters.get_sizes().max(initial=0), 0, 0))
        self.set_stages([1])

    def __dealloc__(self):
        free(self.expanded)
        free(self.queue)

    cdef int append_node(self, Node node) except -1 nogil:
        if self.n_expanded == self.capacity:
            self.expanded = <Node*>checked_realloc(self.expanded, (2 * self.capacity + 64) * sizeof(Node))
            self.capacity = 2 * self.capacity + 64
        self.expanded[self.n_expanded] = node
        self.n_expanded += 1
        return 0

    cdef void enqueue(self, Node node) noexcept nogil:
        cdef Py_ssize_t i = 0
        if self.n_queued < self.beam_width:
            i = self.n_queued
            self.n_queued += 1
            while i > 0 and self.queue[i - 1].priority > node.priority:
                self.queue[i] = self.queue[i - 1]
                i -= 1
        elif node.priority >= self.queue[0].priority:
            while i + 1 < self.n_queued and self.queue[i + 1].priority <= node.priority:
                self.queue[i] = self.queue[i + 1]
                i += 1
        else:
            return
        self.queue[i] = node

    cdef int restore_state(self, Py_ssize_t target) except -1 nogil:
        """Make `clusters` hold the target's clustering, moving only the documents that differ."""
        cdef Py_ssize_t source_node = self.current, target_node = target, position, cluster_id, slot
        cdef Py_ssize_t old_depth = self.expanded[source_node].depth, new_depth = self.expanded[target_node].depth
        cdef SparseCounts row
        while source_node != target_node:
            if self.expanded[source_node].depth > self.expanded[target_node].depth:
                source_node = self.expanded[source_node].parent
            else:
                self.target_ids[self.expanded[target_node].depth - 1] = self.expanded[target_node].cluster_id
                target_node = self.expanded[target_node].parent
        self.backtrack_budget -= (old_depth + new_depth - 2 * self.expanded[source_node].depth) // 64
        for position in range(self.expanded[source_node].depth, old_depth):
            if position >= new_depth or self.target_ids[position] != self.cluster_ids[position]:
                row = self.docs.get_row(self.order[position])
                self.clusters.remove(&row, self.labels[self.order[position]])
                self.backtrack_budget -= 1
        for position in range(self.expanded[source_node].depth, new_depth):
            cluster_id = self.target_ids[position]
            if position >= old_depth or cluster_id != self.cluster_ids[position]:
                row = self.docs.get_row(self.order[position])
                slot = self.clusters.add(&row, NEW_CLUSTER if cluster_id == position else self.slot_by_id[cluster_id])
                self.slot_by_id[cluster_id], self.id_by_slot[slot] = slot, cluster_id
                self.labels[self.order[position]], self.cluster_ids[position] = slot, cluster_id
                self.backtrack_budget -= 1
        self.current = target
        return 0

    cdef int expand(self) except -1 nogil:
        cdef Node child, node = self.expanded[self.current]
        cdef SparseCounts row = self.docs.get_row(self.order[node.depth])
        cdef Candidates* candidates = self.scratch.get_buffer(0)
        cdef double log_concentration = self.clusters.params.log_concentration
        cdef double singleton_score = self.clusters.score_new_cluster(row.length) - log_concentration
        cdef double n_left = self.n_docs - node.depth - 1
        cdef double[2] completions
        cdef Py_ssize_t i, slot
        for i in range(2):
            completions[i] = max(
                log_gamma(max(node.largest + i, 1) + n_left) - log_gamma(max(node.largest + i, 1)),
                n_left * log_concentration,
            )
        self.clusters.score_candidates(&row, NO_CLUSTER, PRUNING_MARGIN, True, candidates)
        child.parent, child.depth = self.current, node.depth + 1
        for i in range(candidates.n):
            slot = candidates.clusters[i]
            child.cluster_id = node.depth if slot == NEW_CLUSTER else self.id_by_slot[slot]
            child.largest = max(node.largest, 1 if slot == NEW_CLUSTER else self.clusters.slots[slot].size + 1)
            child.score = node.score + candidates.scores[i] - singleton_score
            child.priority = child.score + completions[child.largest > node.largest]
            self.enqueue(child)
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        while self.expanded[self.current].depth < self.n_docs and not self.check_interrupt(worker):
            if self.expanded[self.current].depth > self.deepest:
                self.deepest += 1
                self.backtrack_budget += BACKTRACK_BUDGET_PER_DEPTH * self.beam_width
            if self.backtrack_budget < 0:
                self.n_queued = 0
            self.expand()
            self.n_queued -= 1
            self.append_node(self.queue[self.n_queued])
            self.restore_state(self.n_expanded - 1)
        return 0
