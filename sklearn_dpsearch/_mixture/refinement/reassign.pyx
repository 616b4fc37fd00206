"""Moving single documents between clusters, greedily (iterated conditional modes) or at a temperature."""

from cython cimport final
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.state cimport (
    NEW_CLUSTER, CandidateBuffers, Candidates, ClusterState, find_best_candidate, sample_candidate
)
from sklearn_dpsearch._mixture.likelihood.terms cimport CSRView, SparseCounts
from sklearn_dpsearch._mixture.likelihood.updates cimport PendingUpdates
from sklearn_dpsearch._native.random cimport derive_seed

import numpy as np

from sklearn_dpsearch._mixture import config

cdef double MIN_GAIN = config.MIN_GAIN


@final
cdef class ReassignmentJob(Job):
    """Reassigns `rows` in blocks. Threads propose moves against the state at the block's start, one thread applies
    them, and all update the postings. `clusters` is read and written.

    labels : (n_rows of docs,) int32, read and written.
    rows : (n,) intp, read.
    score_margins : (n_rows of docs,) float64, written. The lead of each row's cluster over the next best, exact up to
        `margin`; 0 if another cluster is better.
    revalidate_moves : whether a move that may be stale is proposed again. Greedy passes then never lose.
    word_range_bounds : (n_ranges + 1,) intp, read.
    """

    cdef ClusterState clusters
    cdef CSRView docs
    cdef CandidateBuffers scratch
    cdef PendingUpdates updates
    cdef bint revalidate_moves
    cdef int32_t[::1] labels, targets
    cdef const Py_ssize_t[::1] rows
    cdef double[::1] score_margins
    cdef double temperature, margin
    cdef Py_ssize_t max_clusters, task_size, block_size
    cdef uint64_t seed
    cdef readonly Py_ssize_t n_moved

    def __init__(
        self, clusters, docs, labels, rows, score_margins, temperature, margin, max_clusters, revalidate_moves, seed,
        word_range_bounds,
        n_workers,
    ):
        self.clusters, self.docs, self.labels, self.rows = clusters, docs, labels, rows
        self.score_margins = score_margins
        self.temperature, self.margin, self.max_clusters, self.seed = temperature, margin, max_clusters, seed
        self.scratch, self.revalidate_moves = CandidateBuffers(n_workers), revalidate_moves
        # A block is a small part of the rows, so that its proposals are not far out of date.
        n_blocks = config.MIN_BLOCKS_REVALIDATED if revalidate_moves else config.MIN_BLOCKS_STALE
        self.task_size = min(1 + len(rows) // (n_blocks * config.TASKS_PER_BLOCK), config.MAX_DOCUMENTS_PER_TASK)
        self.block_size = min(self.task_size * config.TASKS_PER_BLOCK, 1 + len(rows) // n_blocks)
        self.targets = np.empty(self.block_size, dtype=np.int32)
        self.updates = PendingUpdates(clusters, word_range_bounds, self.block_size)
        stages = [1 + (self.block_size - 1) // self.task_size, 1, self.updates.n_ranges]
        self.set_stages(stages * (1 + (len(rows) - 1) // self.block_size))

    cdef Py_ssize_t select_cluster(self, Py_ssize_t d, Candidates* candidates) except -3 nogil:
        cdef SparseCounts row = self.docs.get_row(d)
        cdef uint64_t rng_state = derive_seed(self.seed, d)
        self.clusters.score_candidates(
            &row, self.labels[d], self.margin, self.clusters.n_clusters < self.max_clusters, candidates
        )
        cdef Py_ssize_t i, best = find_best_candidate(candidates)
        cdef double score_margin = INFINITY
        for i in range(candidates.n):
            if i != best:
                score_margin = min(score_margin, candidates.scores[best] - candidates.scores[i])
        self.score_margins[d] = score_margin if best == 0 else 0
        if self.temperature > 0:
            return candidates.clusters[sample_candidate(candidates, self.temperature, &rng_state)]
        return candidates.clusters[best if candidates.scores[best] > candidates.scores[0] + MIN_GAIN else 0]

    cdef int make_moves(self, Py_ssize_t first, Py_ssize_t n, Candidates* candidates) except -1 nogil:
        cdef Py_ssize_t i, d, target, n_moved_before = self.n_moved
        cdef bint is_empty
        cdef SparseCounts row
        self.updates.n_pending = 0
        for i in range(n):
            d, target = self.rows[first + i], self.targets[i]
            if target == self.labels[d]:
                continue
            is_empty = target == NEW_CLUSTER or self.clusters.slots[target].size == 0
            if self.revalidate_moves and self.n_moved > n_moved_before and (self.temperature == 0 or is_empty):
                self.updates.flush()
                target = self.select_cluster(d, candidates)
            elif is_empty and (target != NEW_CLUSTER or self.clusters.n_clusters >= self.max_clusters):
                target, self.score_margins[d] = self.labels[d], 0
            if target != self.labels[d]:
                row = self.docs.get_row(d)
                self.labels[d] = self.updates.enqueue(&row, self.labels[d], target)
                self.n_moved += 1
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t i, first = stage // 3 * self.block_size
        cdef Py_ssize_t n = min(self.block_size, self.rows.shape[0] - first)
        if stage % 3 == 1:
            return self.make_moves(first, n, self.scratch.get_buffer(worker))
        if stage % 3 == 2:
            return self.updates.flush_ranges(task, task + 1)
        for i in range(task * self.task_size, min((task + 1) * self.task_size, n)):
            self.targets[i] = self.select_cluster(self.rows[first + i], self.scratch.get_buffer(worker))
        return 0
