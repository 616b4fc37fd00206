"""Bisection of every cluster, by restricted greedy moves (after Jain and Neal, 2004)."""

from cython cimport final
from libc.math cimport log
from libc.stdint cimport uint64_t, uint8_t

from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._mixture.likelihood.terms cimport (
    CSRView, DirichletMultinomial, LikelihoodParams, SparseCounts, log_gamma_total, log_gamma_word
)
from sklearn_dpsearch._native.random cimport derive_seed, next_bounded_int, next_uint64

import numpy as np

from sklearn_dpsearch._mixture import config
from sklearn_dpsearch._utils.arrays import allocate_thread_buffers
from sklearn_dpsearch._native.threads import compute_offsets

cdef Py_ssize_t N_SPLIT_ATTEMPTS = config.N_SPLIT_ATTEMPTS
cdef double MIN_GAIN = config.MIN_GAIN, MIN_SPLIT_MOVE_FRACTION = config.MIN_SPLIT_MOVE_FRACTION


cdef struct BisectionState:
    double* counts    # word w of side s is at 2 * w + s
    double[2] sizes, lengths


cdef inline void update_side(
    BisectionState* bisection, const SparseCounts* row, Py_ssize_t side, double sign
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double* counts = bisection.counts + side
    for i in range(row.n_words):
        counts[2 * row.words[i]] = max(counts[2 * row.words[i]] + sign * row.counts[i], 0)
    bisection.sizes[side] += sign
    bisection.lengths[side] = max(bisection.lengths[side] + sign * row.length, 0)


cdef inline double compute_move_gain(
    const LikelihoodParams* params, const BisectionState* bisection, const SparseCounts* row, Py_ssize_t side
) noexcept nogil:
    cdef Py_ssize_t i, word
    cdef double source = bisection.lengths[side], target = bisection.lengths[1 - side], gain
    gain = log(bisection.sizes[1 - side] / (bisection.sizes[side] - 1))
    gain += log_gamma_total(params, target) - log_gamma_total(params, target + row.length)
    gain += log_gamma_total(params, source) - log_gamma_total(params, max(source - row.length, 0))
    for i in range(row.n_words):
        word = row.words[i]
        source, target = bisection.counts[2 * word + side], bisection.counts[2 * word + 1 - side]
        gain += (log_gamma_word(params, word, target + row.counts[i]) - log_gamma_word(params, word, target)) - (
            log_gamma_word(params, word, source) - log_gamma_word(params, word, max(source - row.counts[i], 0))
        )
    return gain


cdef inline bint contains_word(const SparseCounts* row, Py_ssize_t word) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint found = False
    for i in range(row.n_words):
        found |= row.words[i] == word
    return found


@final
cdef class SplitJob(Job):
    """Assigns each document to side 0 or 1 of its cluster, whether or not the split gains.

    The sides start as the documents with and without a random word of the cluster or, failing that, at random. Then
    documents change sides while they gain, for at most `max_passes` passes.

    labels : (n_rows of docs,) int32, read.
    """

    cdef DirichletMultinomial model
    cdef CSRView docs
    cdef const Py_ssize_t[::1] members, starts, clusters_by_size
    cdef uint8_t[::1] member_sides
    cdef double[:, ::1] counts
    cdef Py_ssize_t max_passes
    cdef uint64_t seed

    def __init__(self, model, docs, labels, max_passes, seed, n_workers):
        self.model, self.docs, self.max_passes, self.seed = model, docs, max_passes, seed
        sizes = np.bincount(labels)
        self.members, self.starts = np.argsort(labels, kind="stable"), compute_offsets(sizes)
        self.clusters_by_size = np.argsort(-sizes, kind="stable")
        self.member_sides = np.zeros(len(labels), dtype=np.uint8)
        self.counts = allocate_thread_buffers(n_workers, 1 + 2 * model.n_words, np.float64)
        self.set_stages([np.count_nonzero(sizes > 1)])

    def get_side_labels(self):
        sides = np.empty(len(self.members), dtype=np.int32)
        sides[self.members] = self.member_sides
        return sides

    cdef void initialize_split(self, Py_ssize_t first, Py_ssize_t last, uint64_t rng_state) noexcept nogil:
        cdef Py_ssize_t i, word, n_containing = 0, n = last - first
        cdef SparseCounts row
        for _ in range(N_SPLIT_ATTEMPTS):
            row = self.docs.get_row(self.members[first + next_bounded_int(&rng_state, n)])
            word = row.words[next_bounded_int(&rng_state, row.n_words)] if row.n_words else -1
            n_containing = 0
            for i in range(first, last):
                row = self.docs.get_row(self.members[i])
                self.member_sides[i] = contains_word(&row, word)
                n_containing += self.member_sides[i]
            if 1 < n_containing < n:
                return
        for i in range(first, last):
            self.member_sides[i] = next_uint64(&rng_state) & 1
        self.member_sides[last - 1] = 1 - self.member_sides[first]

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t cluster = self.clusters_by_size[task], i, j, side, n_moved
        cdef Py_ssize_t first = self.starts[cluster], last = self.starts[cluster + 1]
        cdef LikelihoodParams params = self.model.params
        cdef BisectionState bisection
        cdef SparseCounts row
        bisection.counts = &self.counts[worker, 0]
        bisection.sizes[0] = bisection.sizes[1] = bisection.lengths[0] = bisection.lengths[1] = 0
        self.initialize_split(first, last, derive_seed(self.seed, cluster))
        for i in range(first, last):
            row = self.docs.get_row(self.members[i])
            update_side(&bisection, &row, self.member_sides[i], 1)
        for _ in range(self.max_passes):
            n_moved = 0
            for i in range(first, last):
                row, side = self.docs.get_row(self.members[i]), self.member_sides[i]
                if bisection.sizes[side] > 1 and compute_move_gain(&params, &bisection, &row, side) > MIN_GAIN:
                    update_side(&bisection, &row, side, -1)
                    update_side(&bisection, &row, 1 - side, 1)
                    self.member_sides[i] = 1 - side
                    n_moved += 1
            if n_moved / MIN_SPLIT_MOVE_FRACTION < last - first or self.check_interrupt(worker):
                break
        for i in range(first, last):
            row = self.docs.get_row(self.members[i])
            for j in range(row.n_words):
                bisection.counts[2 * row.words[j]] = bisection.counts[2 * row.words[j] + 1] = 0
        return 0
