"""Greedy agglomeration by the gain in log joint, as in Bayesian hierarchical clustering (Heller and Ghahramani, 2005).

Merges of separate pairs do not affect each other's gain, so the first are made in rounds of reciprocal nearest
neighbors. Between rounds, threads update the postings and search for neighbors.
"""

from cython cimport final
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memset

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.state cimport (
    NO_CLUSTER, CandidateBuffers, Candidates, ClusterState, ClusterTotals
)
from sklearn_dpsearch._mixture.likelihood.terms cimport (
    CSRView, SparseCounts, add_sparse_counts, checked_realloc, compute_length_gain, free_sparse_counts
)
from sklearn_dpsearch._mixture.likelihood.updates cimport PendingUpdates
from sklearn_dpsearch._native.special cimport log_gamma

import numpy as np

from sklearn_dpsearch._mixture import config

cdef Py_ssize_t N_PARALLEL_ROUNDS = config.N_PARALLEL_MERGE_ROUNDS

cdef enum:
    SLOTS_PER_TASK = 4


@final
cdef class MergeJob(Job):
    """Merges `clusters` in place while a merge gains, or there are more than `max_clusters`.

    The higher slot is merged into the lower, and two of the first `n_fixed` slots never merge.

    word_range_bounds : (n_ranges + 1,) intp, read.
    """

    cdef ClusterState clusters
    cdef CSRView rows
    cdef SparseCounts* merged_counts   # the words of the clusters that have grown
    cdef CandidateBuffers scratch
    cdef PendingUpdates updates
    # Each cluster's best neighbor at the time of its last search. If either has merged since,
    # the neighbor is NO_CLUSTER and the gain a bound.
    cdef int32_t[::1] best_neighbors
    cdef double[::1] gains, size_terms
    cdef double[:, ::1] steps
    cdef Py_ssize_t n_slots, n_steps, n_fixed, max_clusters

    def __init__(self, ClusterState clusters, max_clusters, n_fixed, word_range_bounds, n_workers):
        self.clusters, self.max_clusters, self.n_fixed = clusters, max_clusters, n_fixed
        self.rows = CSRView(clusters.to_csr(), clusters.get_sizes(), clusters.model.word_weights)
        self.merged_counts = <SparseCounts*>checked_realloc(NULL, clusters.n_slots * sizeof(SparseCounts))
        memset(self.merged_counts, 0, clusters.n_slots * sizeof(SparseCounts))
        self.n_slots = clusters.n_slots
        self.scratch = CandidateBuffers(n_workers)
        self.best_neighbors = np.full(self.n_slots, NO_CLUSTER, dtype=np.int32)
        self.gains = np.where((clusters.get_sizes() > 0) & (np.arange(self.n_slots) >= n_fixed), np.inf, -np.inf)
        self.size_terms = np.array([log_gamma(max(size, 1)) for size in clusters.get_sizes()])
        self.steps = np.empty((self.n_slots, 3))
        self.updates = PendingUpdates(clusters, word_range_bounds, self.n_slots)
        self.set_stages([1 + self.n_slots // SLOTS_PER_TASK, 1, self.updates.n_ranges] * N_PARALLEL_ROUNDS)

    def __dealloc__(self):
        cdef Py_ssize_t cluster
        for cluster in range(self.n_slots):
            free_sparse_counts(self.merged_counts + cluster)
        free(self.merged_counts)

    def get_merge_log(self):
        """Return each merge's target slot, source slot and gain, in order."""
        steps = np.array(self.steps[:self.n_steps]).reshape(-1, 3)
        return steps[:, 0].astype(np.intp), steps[:, 1].astype(np.intp), steps[:, 2]

    cdef inline SparseCounts get_cluster_counts(self, Py_ssize_t cluster) noexcept nogil:
        return self.merged_counts[cluster] if self.merged_counts[cluster].size else self.rows.get_row(cluster)

    cdef int find_best_neighbor(self, Py_ssize_t cluster, Py_ssize_t worker) except -1 nogil:
        cdef Candidates* candidates = self.scratch.get_buffer(worker)
        cdef SparseCounts row = self.get_cluster_counts(cluster)
        cdef Py_ssize_t other
        cdef const ClusterTotals* slot
        cdef double gain, best = -INFINITY
        cdef double singleton_score = self.clusters.score_new_cluster(row.length) + self.size_terms[cluster]
        self.clusters.compute_log_ratios(&row, NO_CLUSTER, candidates)
        self.best_neighbors[cluster] = NO_CLUSTER
        for other in range(self.n_slots):
            slot = self.clusters.slots + other
            if other == cluster or slot.size == 0:
                continue
            gain = candidates.log_ratios[other] - singleton_score - self.size_terms[other]
            gain += log_gamma(slot.size + row.size)
            gain -= compute_length_gain(&self.clusters.params, slot.length, slot.length_term, row.length)
            if gain > best:
                best, self.best_neighbors[cluster] = gain, other
        self.gains[cluster] = best
        return 0

    cdef int merge(self, Py_ssize_t cluster_index) except -1 nogil:
        cdef Py_ssize_t target_cluster = min(
            cluster_index, self.best_neighbors[cluster_index]
        ), source_cluster = max(cluster_index, self.best_neighbors[cluster_index])
        self.steps[self.n_steps, 0], self.steps[self.n_steps, 1] = target_cluster, source_cluster
        self.steps[self.n_steps, 2] = self.gains[cluster_index]
        self.n_steps += 1
        cdef SparseCounts row = self.get_cluster_counts(target_cluster)
        cdef Py_ssize_t cluster
        if self.merged_counts[target_cluster].size == 0:
            add_sparse_counts(self.merged_counts + target_cluster, &row)
        row = self.get_cluster_counts(source_cluster)
        add_sparse_counts(self.merged_counts + target_cluster, &row)
        self.updates.enqueue(&row, source_cluster, target_cluster)
        self.gains[target_cluster], self.gains[source_cluster] = INFINITY, -INFINITY
        if target_cluster < self.n_fixed:  # the other clusters search for these
            self.gains[target_cluster] = -INFINITY
        self.best_neighbors[target_cluster] = self.best_neighbors[source_cluster] = NO_CLUSTER
        self.size_terms[target_cluster] = log_gamma(self.merged_counts[target_cluster].size)
        for cluster in range(self.n_slots):
            if self.best_neighbors[cluster] == target_cluster or self.best_neighbors[cluster] == source_cluster:
                self.best_neighbors[cluster] = NO_CLUSTER
        return 0

    cdef void clear_pending(self) noexcept nogil:
        """Call this after the pending updates are flushed."""
        cdef Py_ssize_t i
        for i in range(self.updates.n_pending):
            free_sparse_counts(self.merged_counts + self.updates.pending[i].source)
        self.updates.n_pending = 0

    cdef int merge_reciprocal_pairs(self) except -1 nogil:
        """Merge the pairs with a positive gain that neither member can exceed with a third cluster."""
        cdef Py_ssize_t cluster, neighbor
        for cluster in range(self.n_slots):
            neighbor = self.best_neighbors[cluster]
            if neighbor != NO_CLUSTER and self.gains[cluster] > 0 and (
                self.best_neighbors[neighbor] == cluster or self.gains[neighbor] <= self.gains[cluster]
            ):
                self.merge(cluster)
        return 0

    cdef int merge_sequentially(self, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t cluster, best
        while self.clusters.n_clusters > 1 and not self.check_interrupt(worker):
            best = 0
            for cluster in range(self.n_slots):
                if self.gains[cluster] > self.gains[best]:
                    best = cluster
            if self.gains[best] <= (-INFINITY if self.clusters.n_clusters > self.max_clusters else 0):
                break
            if self.best_neighbors[best] == NO_CLUSTER:
                self.find_best_neighbor(best, worker)
            else:
                self.merge(best)
                self.updates.flush_ranges(0, self.updates.n_ranges)
                self.clear_pending()
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t cluster
        if stage % 3 == 2:
            return self.updates.flush_ranges(task, task + 1)
        if stage % 3 == 1:
            self.clear_pending()
            if stage // 3 < N_PARALLEL_ROUNDS - 1:
                return self.merge_reciprocal_pairs()
            return self.merge_sequentially(worker)
        for cluster in range(task * SLOTS_PER_TASK, min((task + 1) * SLOTS_PER_TASK, self.n_slots)):
            if self.best_neighbors[cluster] == NO_CLUSTER and self.gains[cluster] > 0:
                self.find_best_neighbor(cluster, worker)
        return 0
