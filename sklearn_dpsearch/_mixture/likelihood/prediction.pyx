"""The posterior predictive distribution: new documents against fixed clusters."""

from cython cimport final
from libc.stdint cimport int32_t

from sklearn_dpsearch._mixture.likelihood.state cimport *
from sklearn_dpsearch._mixture.likelihood.terms cimport *
from sklearn_dpsearch._native.job cimport Job
from sklearn_dpsearch._native.platform cimport prefetch
from sklearn_dpsearch._native.simd cimport LANES, add_as_doubles, load, splat, store, vec

import numpy as np

from sklearn_dpsearch._mixture.config import WEIGHT_RESOLUTION
from sklearn_dpsearch._utils.arrays import allocate_aligned_zeros, allocate_thread_buffers, get_padded_length

cdef enum:
    DOCUMENTS_PER_TASK = 128
    MIN_TABLE_COUNTS = 10
    MAX_TABLE_COUNTS = 16
    MAX_WORD_TABLE_ELEMENTS = 4194304
    MIN_INVERSE_DENSITY = 48  # a word gets dense rows if at least one cluster in this many contains it
    MAX_TABLE_LENGTHS = 8192
    MAX_LENGTH_TABLE_ELEMENTS = 131072
    RARE = -1
    UNSEEN = -2


cdef inline void sum_table_columns(
    double* out, const double* table, const int32_t* offsets, Py_ssize_t n_rows, const int n_vectors
) noexcept nogil:
    """Sum the rows at `offsets` over 2 or 4 vectors. With a constant `n_vectors` the sums stay in registers."""
    cdef vec[4] totals
    cdef const float* row
    cdef Py_ssize_t i, j
    for j in range(n_vectors):
        totals[j] = splat(0)
    for i in range(n_rows):
        row = <const float*>(table + offsets[i])
        if n_vectors == 4:  # the hardware prefetcher does not follow a walk across rows
            prefetch(row + 4 * LANES)
            prefetch(row + 6 * LANES)
        for j in range(n_vectors):
            totals[j] = add_as_doubles(totals[j], load(row + j * LANES))
    for j in range(n_vectors):
        store(<float*>out + j * LANES, totals[j])


@final
cdef class PredictionTables:
    """Precomputed terms of `clusters`: a row for each small count of each common word, and for each short length."""

    cdef ClusterState clusters
    cdef const int32_t[::1] word_offsets  # of the row for a count of one, or RARE or UNSEEN
    cdef double[:, ::1] rows              # log ratios by count and word, then the scores of each length
    cdef Py_ssize_t n_common, n_counts, n_lengths
    cdef double length_resolution         # rows per unit of length

    def __init__(self, ClusterState clusters):
        self.clusters = clusters
        self.length_resolution = 1 if clusters.model.word_weights is None else WEIGHT_RESOLUTION
        cdef Py_ssize_t row, word, i, count, length, width = get_padded_length(clusters.n_slots)
        counts = clusters.to_csr()
        n_postings = np.bincount(counts.indices, minlength=clusters.n_words)
        common = np.flatnonzero(n_postings * MIN_INVERSE_DENSITY >= clusters.n_slots)
        # The most frequent words come first, so that their rows share cache lines.
        common = common[np.argsort(-counts.sum(axis=0)[common], kind="stable")]
        common = common[:MAX_WORD_TABLE_ELEMENTS // (MIN_TABLE_COUNTS * width)]
        word_offsets = np.where(n_postings, np.int32(RARE), np.int32(UNSEEN))
        word_offsets[common] = width * np.arange(len(common))
        self.word_offsets, self.n_common = word_offsets, len(common)
        self.n_counts = min(MAX_WORD_TABLE_ELEMENTS // (max(self.n_common, 1) * width), MAX_TABLE_COUNTS)
        self.n_lengths = min(MAX_LENGTH_TABLE_ELEMENTS // width + 1, MAX_TABLE_LENGTHS)
        self.rows = allocate_aligned_zeros((self.n_counts * self.n_common + self.n_lengths, width), np.float64)
        cdef double singleton_term
        for row, word in enumerate(common):
            for count in range(1, self.n_counts + 1):
                singleton_term = compute_singleton_term(&clusters.params, word, count)
                for i in range(clusters.postings[word].n):
                    entry = clusters.postings[word].entries + i
                    self.rows[(count - 1) * self.n_common + row, entry.cluster] = (
                        compute_word_gain(&clusters.params, word, entry.count, entry.term, count) - singleton_term
                    )
        for length in range(self.n_lengths):
            for i in range(clusters.n_slots):
                self.rows[self.n_counts * self.n_common + length, i] = clusters.score_existing_cluster(
                    i, 0, length / self.length_resolution
                )


@final
cdef class PredictionJob(Job):
    """Fills `out`, float64, with the `output` for each row of `docs`.

    output : "memberships" as (n_rows, n_clusters), or one of these as (n_rows, 1). "labels" has the best cluster, and
        "likelihoods" the log of the size-weighted sum of the likelihoods, up to a term of the row alone.
        "scores" has the log predictive probability
        without the normalizer of the cluster prior; only it counts the words that no cluster contains.
    """

    cdef PredictionTables tables
    cdef CSRView docs
    cdef CandidateBuffers buffers
    cdef bint return_labels, return_scores, return_likelihoods
    cdef int32_t[:, ::1] offsets, untabulated_words
    cdef double[:, ::1] untabulated_counts, scores, results
    cdef readonly object out

    def __init__(self, PredictionTables tables, CSRView docs, output, n_workers):
        self.tables, self.docs, self.buffers = tables, docs, CandidateBuffers(n_workers)
        self.return_labels, self.return_scores = output == "labels", output == "scores"
        self.return_likelihoods = output == "likelihoods"
        capacity = int(np.diff(docs.indptr).max(initial=0)) + 1
        self.offsets = allocate_thread_buffers(n_workers, capacity, np.int32)
        self.untabulated_words = allocate_thread_buffers(n_workers, capacity, np.int32)
        self.untabulated_counts = allocate_thread_buffers(n_workers, capacity, np.float64)
        self.scores = allocate_thread_buffers(n_workers, tables.rows.shape[1] + 1, np.float64)
        self.results = self.out = np.empty((docs.n_rows, tables.clusters.n_slots if output == "memberships" else 1))
        self.set_stages([1 + docs.n_rows // DOCUMENTS_PER_TASK])

    cdef int score_clusters(self, SparseCounts row, double* scores, Py_ssize_t worker) except -1 nogil:
        cdef const double* table = &self.tables.rows[0, 0]
        cdef const int32_t* word_offsets = &self.tables.word_offsets[0]
        cdef int32_t* offsets = &self.offsets[worker, 0]
        cdef int32_t* words = &self.untabulated_words[worker, 0]
        cdef double* counts = &self.untabulated_counts[worker, 0]
        cdef Py_ssize_t i, offset, n_rows = 0, n_untabulated = 0, width = self.tables.rows.shape[1]
        cdef Py_ssize_t elements_per_count = self.tables.n_common * width, n_clusters = self.tables.clusters.n_slots
        cdef double length = 0, table_size = self.tables.n_counts + 1
        for i in range(row.n_words):
            offset = word_offsets[row.words[i]]
            if offset >= 0 and is_in_lookup_table(row.counts[i], table_size):
                offsets[n_rows] = offset + (<Py_ssize_t>row.counts[i] - 1) * elements_per_count
                prefetch(table + offsets[n_rows])
                n_rows += 1
            elif offset != UNSEEN:
                words[n_untabulated], counts[n_untabulated] = row.words[i], row.counts[i]
                n_untabulated += 1
            elif not self.return_scores:
                continue
            length += row.counts[i] * get_word_params(&self.tables.clusters.params, row.words[i]).weight
        cdef bint has_length_row = is_in_lookup_table(length * self.tables.length_resolution, self.tables.n_lengths)
        if has_length_row:
            offsets[n_rows] = self.tables.n_counts * elements_per_count
            offsets[n_rows] += <Py_ssize_t>(length * self.tables.length_resolution) * width
        for i in range(0, width - 8, 16):
            sum_table_columns(scores + i, table + i, offsets, n_rows + has_length_row, 4)
        if width % 16:
            sum_table_columns(scores + width - 8, table + width - 8, offsets, n_rows + has_length_row, 2)
        cdef Candidates* candidates = self.buffers.get_buffer(worker)
        if n_untabulated:
            row = SparseCounts(words, counts, n_untabulated, 0, 1)
            self.tables.clusters.compute_log_ratios(&row, NO_CLUSTER, candidates)
            for i in range(n_clusters):
                scores[i] += candidates.log_ratios[i]
        for i in range(0 if has_length_row else n_clusters):
            scores[i] = self.tables.clusters.score_existing_cluster(i, scores[i], length)
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t d, i, n_clusters = self.tables.clusters.n_slots
        cdef double* scores = &self.scores[worker, 0]
        cdef Candidates candidates = Candidates(n_clusters + self.return_scores, NULL, scores, NULL, 0)
        cdef SparseCounts row
        cdef double word_terms
        for d in range(task * DOCUMENTS_PER_TASK, min((task + 1) * DOCUMENTS_PER_TASK, self.docs.n_rows)):
            row = self.docs.get_row(d)
            self.score_clusters(row, scores, worker)
            if self.return_labels:
                self.results[d, 0] = find_best_candidate(&candidates)
            elif self.return_likelihoods:
                self.results[d, 0] = apply_softmax(&candidates, 1)
            elif self.return_scores:
                scores[n_clusters], word_terms = self.tables.clusters.score_new_cluster(row.length), 0
                for i in range(row.n_words):
                    word_terms += compute_singleton_term(&self.tables.clusters.params, row.words[i], row.counts[i])
                self.results[d, 0] = apply_softmax(&candidates, 1) + word_terms
            else:
                apply_softmax(&candidates, 1)
                for i in range(n_clusters):
                    self.results[d, i] = scores[i]
        return 0
