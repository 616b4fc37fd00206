"""Collapsed Gibbs sampling of the partition, by algorithm 3 of Neal (2000)."""

from cython cimport final
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, uint64_t

from sklearn_dpsearch._mixture.likelihood.state cimport CandidateBuffers, Candidates, ClusterState, find_best_candidate
from sklearn_dpsearch._mixture.likelihood.terms cimport CSRView, SparseCounts
from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._native.random cimport next_uniform

from sklearn_dpsearch._mixture import config

cdef enum:
    SWEEP_DOCUMENTS_PER_TASK = 64

cdef double ENVELOPE = config.GIBBS_ENVELOPE


@final
cdef class GibbsSweepJob(Job):
    """Draws the cluster of each of `rows` in turn from its conditional. `clusters` is read and written.

    labels : (n_rows of docs,) int32, read and written.
    rows : (n,) intp, read.
    """

    cdef ClusterState clusters
    cdef CSRView docs
    cdef CandidateBuffers scratch
    cdef int32_t[::1] labels
    cdef const Py_ssize_t[::1] rows
    cdef uint64_t rng_state

    def __init__(self, clusters, docs, labels, rows, seed):
        self.clusters, self.docs, self.labels, self.rows, self.rng_state = clusters, docs, labels, rows, seed
        self.scratch = CandidateBuffers()
        self.set_stages([1] * (1 + len(rows) // SWEEP_DOCUMENTS_PER_TASK))

    cdef Py_ssize_t draw(self, const SparseCounts* row, Py_ssize_t current, Candidates* candidates) except -3 nogil:
        """Rejection sampling: the unlikely clusters are scored only if the draw falls in an envelope over them."""
        cdef double margin = log((self.clusters.n_slots + 1) / ENVELOPE), best, target, total
        cdef Py_ssize_t i
        while True:
            self.clusters.score_candidates(row, current, margin, True, candidates)
            best, total = candidates.scores[find_best_candidate(candidates)], ENVELOPE
            for i in range(candidates.n):
                candidates.scores[i] = exp(candidates.scores[i] - best) if candidates.scores[i] > best - margin else 0
                total += candidates.scores[i]
            target = total * next_uniform(&self.rng_state)
            for i in range(candidates.n):
                target -= candidates.scores[i]
                if target < 0:
                    return candidates.clusters[i]
            self.clusters.score_candidates(row, current, INFINITY, True, candidates)
            for i in range(candidates.n):
                if candidates.scores[i] <= best - margin:
                    target -= exp(candidates.scores[i] - best)
                    if target < 0:
                        return candidates.clusters[i]

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t i, d, target, first = stage * SWEEP_DOCUMENTS_PER_TASK
        cdef Candidates* candidates = self.scratch.get_buffer(0)
        cdef SparseCounts row
        for i in range(first, min(first + SWEEP_DOCUMENTS_PER_TASK, self.rows.shape[0])):
            d = self.rows[i]
            row = self.docs.get_row(d)
            target = self.draw(&row, self.labels[d], candidates)
            if target != self.labels[d]:
                self.clusters.remove(&row, self.labels[d])
                self.labels[d] = self.clusters.add(&row, target)
        return 0
