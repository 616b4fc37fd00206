"""The pricing subproblem of column generation, over subsets of documents as bit masks.

A subset's reduced score is its term of the log joint, minus its documents' duals and the cardinality dual.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from libc.math cimport INFINITY, exp
from libc.stdint cimport uint64_t

from sklearn_dpsearch._mixture.likelihood.terms cimport (
    CSRView, DirichletMultinomial, LikelihoodParams, SparseCounts, is_in_lookup_table, log_gamma_total, log_gamma_word
)
from sklearn_dpsearch._native.random cimport next_bounded_int, next_uniform

import numpy as np
from scipy.special import gammaln

from sklearn_dpsearch._mixture import config

cdef enum:
    MAX_DOCUMENTS = 64
    LENGTH_TABLE = 65536

cdef Py_ssize_t MIN_DOCUMENTS_TO_BOUND = config.MIN_DOCUMENTS_TO_BOUND
cdef Py_ssize_t EXPANSIONS_PER_BOUND = config.EXPANSIONS_PER_BOUND
cdef double MAX_PRICING_TEMPERATURE = config.MAX_PRICING_TEMPERATURE


cdef struct Subset:
    uint64_t mask
    Py_ssize_t size
    double length, words, dual_sum    # `words` is the sum of its word terms


@final
cdef class SubsetEnumerator:
    """Bit d of a mask is row d. At most `capacity` subsets are kept.

    shared : (n, n_shared_words) canonical CSR, float64, read. The columns that occur in several rows.
    unique_word_terms : (n,) float64, read. The sum of each row's word terms over the other columns.
    lengths : (n,) float64, read. Each row's token count, over all columns.
    """

    cdef DirichletMultinomial model
    cdef LikelihoodParams params
    cdef CSRView shared
    cdef SparseCounts[MAX_DOCUMENTS] rows
    cdef Py_ssize_t n
    cdef const double[::1] unique_word_terms, lengths, document_duals, size_terms, length_table
    cdef const double[:, ::1] suffix_counts, sorted_suffix_lengths
    cdef double[::1] counts, current_terms, slopes, max_reduced_scores
    cdef double[:, :, ::1] saved
    cdef uint64_t[::1] found_masks
    cdef double[::1] found_scores
    cdef Py_ssize_t n_found, n_tried, limit, next_signal_check
    cdef double threshold, cardinality_dual, highest

    def __init__(self, DirichletMultinomial model, shared, unique_word_terms, lengths, capacity):
        self.model, self.params, self.shared = model, model.params, CSRView(shared)
        self.n, self.unique_word_terms, self.lengths = len(lengths), unique_word_terms, lengths
        for d in range(self.n):
            self.rows[d] = self.shared.get_row(d)
        self.suffix_counts = np.ascontiguousarray(np.cumsum(shared.toarray()[::-1], axis=0)[::-1])
        self.sorted_suffix_lengths = np.array([np.pad(np.sort(lengths[d:]), (0, d)) for d in range(self.n)])
        self.size_terms = gammaln(np.maximum(np.arange(self.n + 1), 1))
        table_size = int(min(lengths.sum() + 1, LENGTH_TABLE))
        cdef double[::1] length_table = np.empty(table_size)
        cdef Py_ssize_t length
        for length in range(length_table.shape[0]):
            length_table[length] = log_gamma_total(&self.params, length)
        self.length_table = length_table
        self.counts, self.current_terms, self.slopes = np.zeros((3, shared.shape[1] + 1))
        self.saved = np.empty((self.n, np.diff(shared.indptr).max() + 1, 2))
        self.found_masks, self.found_scores = np.empty(capacity, dtype=np.uint64), np.empty(capacity)

    def compute_scores(self, const uint64_t[::1] masks):
        cdef double[::1] out = np.empty(masks.shape[0])
        cdef Py_ssize_t i, d
        cdef Subset subset
        for i in range(masks.shape[0]):
            subset = self.reset(np.zeros(self.n), 0, 0)
            for d in range(self.n):
                if masks[i] >> d & 1:
                    subset = self.toggle_document(subset, d, 1, True)
            out[i] = self.compute_reduced_score(subset)
        return out.base

    def run_heuristic_pricing(
        self, document_duals, cardinality_dual, threshold, const uint64_t[::1] starts, Py_ssize_t n_steps,
        uint64_t rng_state,
    ):
        """Anneal from each of `starts`. Return the visited masks whose reduced score is above `threshold`."""
        cdef Py_ssize_t i, d, step
        cdef Subset flipped, subset = self.reset(document_duals, cardinality_dual, threshold)
        cdef double sign, temperature, gain
        for i in range(starts.shape[0]):
            for d in range(self.n):
                if (subset.mask ^ starts[i]) >> d & 1:
                    subset = self.toggle_document(subset, d, -1 if subset.mask >> d & 1 else 1, True)
            for step in range(n_steps):
                d = next_bounded_int(&rng_state, self.n)
                temperature = MAX_PRICING_TEMPERATURE * (n_steps - step) / n_steps
                sign = -1 if subset.mask >> d & 1 else 1
                if subset.size + sign == 0:
                    continue
                flipped = self.toggle_document(subset, d, sign, False)
                self.record_subset(flipped)
                gain = self.compute_reduced_score(flipped) - self.compute_reduced_score(subset)
                if next_uniform(&rng_state) < exp(gain / temperature):
                    subset = self.toggle_document(subset, d, sign, True)
        return np.array(self.found_masks[:self.n_found]), np.array(self.found_scores[:self.n_found])

    def run_exact_pricing(self, document_duals, cardinality_dual, threshold, limit):
        """Find every subset whose reduced score is above `threshold`, by branch and bound.

        Returns the masks, their reduced scores, the floor (raised if they were too many to keep), each
        document's highest reduced score among subsets that it begins, and the number of subsets tried.
        If that would pass `limit`, the fourth is None.
        """
        cdef Subset empty = self.reset(document_duals, cardinality_dual, threshold)
        max_reduced_scores, costs = np.zeros(self.n), []
        self.limit, self.n_tried, self.next_signal_check = limit, 0, 0
        cdef Py_ssize_t d
        for d in reversed(range(self.n)):
            self.highest = 0
            with nogil:
                self.branch(empty, d)
            max_reduced_scores[d] = self.highest
            costs.append(self.n_tried)
            # The work grows by about the same factor with each document, which predicts the total early.
            exceeds_projected_limit = len(costs) > 16 and costs[len(costs) - 1] > 2**17 and (
                self.n_tried * (self.n_tried / float(costs[len(costs) - 9])) ** (d / 8.0) > 16.0 * limit
            )
            if self.n_tried > limit or exceeds_projected_limit:
                max_reduced_scores = None
                break
        masks, scores = np.array(self.found_masks[:self.n_found]), np.array(self.found_scores[:self.n_found])
        return masks, scores, self.threshold, max_reduced_scores, self.n_tried

    cdef Subset reset(self, document_duals, cardinality_dual, threshold):
        cdef Py_ssize_t word
        self.document_duals, self.cardinality_dual = document_duals, cardinality_dual
        self.threshold, self.n_found = threshold, 0
        self.cardinality_dual -= self.params.log_concentration + self.get_length_term(0)
        for word in range(self.shared.n_words):
            self.counts[word], self.current_terms[word] = 0, log_gamma_word(&self.params, word, 0)
        return Subset(0, 0, 0, 0, 0)

    cdef inline double get_length_term(self, double length) noexcept nogil:
        if is_in_lookup_table(length, self.length_table.shape[0]):
            return self.length_table[<Py_ssize_t>length]
        return log_gamma_total(&self.params, length)

    cdef inline double compute_reduced_score(self, Subset subset) noexcept nogil:
        cdef double net_words = subset.words - subset.dual_sum - self.cardinality_dual
        return net_words + self.size_terms[subset.size] - self.get_length_term(subset.length)

    cdef inline Subset toggle_document(
        self, Subset subset, Py_ssize_t d, const double sign, const bint commit
    ) noexcept nogil:
        """The subset with document d added or removed. Only `commit` changes the word counts."""
        cdef LikelihoodParams params = self.params
        cdef SparseCounts row = self.rows[d]
        cdef double* counts = &self.counts[0]
        cdef double* current = &self.current_terms[0]
        cdef double* saved = &self.saved[d, 0, 0]
        cdef double count, term, change = sign * self.unique_word_terms[d]
        cdef Py_ssize_t i, word
        for i in range(row.n_words):
            word = row.words[i]
            count = counts[word] + row.counts[i] if sign > 0 else max(counts[word] - row.counts[i], 0)
            term = log_gamma_word(&params, word, count)
            change += term - current[word]
            if commit:
                saved[2 * i], saved[2 * i + 1] = counts[word], current[word]
                counts[word], current[word] = count, term
        return Subset(
            subset.mask ^ (<uint64_t>1 << d), subset.size + <Py_ssize_t>sign,
            max(subset.length + sign * self.lengths[d], 0), subset.words + change,
            subset.dual_sum + sign * self.document_duals[d],
        )

    cdef inline void undo(self, Py_ssize_t d) noexcept nogil:
        """Restoring, unlike subtracting, leaves no rounding error behind."""
        cdef SparseCounts row = self.rows[d]
        cdef double* counts = &self.counts[0]
        cdef double* current = &self.current_terms[0]
        cdef const double* saved = &self.saved[d, 0, 0]
        cdef Py_ssize_t i
        for i in range(row.n_words):
            counts[row.words[i]], current[row.words[i]] = saved[2 * i], saved[2 * i + 1]

    cdef inline int record_subset(self, Subset subset) except -1 nogil:
        cdef double score = self.compute_reduced_score(subset)
        if score > self.threshold:
            self.highest = max(self.highest, score)
            self.found_masks[self.n_found], self.found_scores[self.n_found] = subset.mask, score
            self.n_found += 1
            if self.n_found == self.found_masks.shape[0]:
                with gil:
                    self.prune_below_median()
        return 0

    cdef int prune_below_median(self) except -1:
        masks, scores = np.asarray(self.found_masks), np.asarray(self.found_scores)
        self.threshold = np.median(scores)
        is_kept = scores > self.threshold
        self.n_found = is_kept.sum()
        masks[:self.n_found], scores[:self.n_found] = masks[is_kept], scores[is_kept]
        return 0

    cdef double compute_upper_bound(self, Subset subset, Py_ssize_t first) noexcept nogil:
        """At least the reduced score of the subset with any of the documents from `first` on added.

        A word's term is convex in its count, so it lies below its chord. The length term is at least
        the sum of each document's own, plus the excess of the same number of shortest documents taken together.
        """
        cdef LikelihoodParams params = self.params
        cdef double[MAX_DOCUMENTS] gains
        cdef const double* later = &self.suffix_counts[first, 0] if self.shared.n_words else NULL
        cdef double* slopes = &self.slopes[0]
        cdef double gain, best = -INFINITY, total = 0, added = 0, base = self.get_length_term(subset.length)
        cdef Py_ssize_t word, d, i, m
        cdef SparseCounts row
        for word in range(self.shared.n_words):
            if later[word] > 0:
                gain = log_gamma_word(&params, word, self.counts[word] + later[word]) - self.current_terms[word]
                slopes[word] = gain / later[word]
        for d in range(first, self.n):
            row = self.rows[d]
            gain = self.unique_word_terms[d] - self.document_duals[d] + base
            gain -= self.get_length_term(subset.length + self.lengths[d])
            for i in range(row.n_words):
                gain += row.counts[i] * slopes[row.words[i]]
            i = d - first
            while i > 0 and gains[i - 1] < gain:
                gains[i] = gains[i - 1]
                i -= 1
            gains[i] = gain
        for m in range(self.n - first):
            added += self.sorted_suffix_lengths[first, m]
            total += gains[m] + self.get_length_term(subset.length + self.sorted_suffix_lengths[first, m]) - base
            best = max(best, total + self.size_terms[subset.size + m + 1] - self.get_length_term(subset.length + added))
        return best + subset.words - subset.dual_sum - self.cardinality_dual

    cdef int branch(self, Subset subset, Py_ssize_t d) except -1 nogil:
        """Try the subset with document d, and with any later documents too."""
        self.n_tried += 1
        if d == self.n - 1:
            return self.record_subset(self.toggle_document(subset, d, 1, False))
        subset = self.toggle_document(subset, d, 1, True)
        self.record_subset(subset)
        cdef Py_ssize_t later
        for later in range(d + 1, self.n):
            if self.n - later >= MIN_DOCUMENTS_TO_BOUND:
                self.n_tried += EXPANSIONS_PER_BOUND
                if self.n_tried > self.limit or self.compute_upper_bound(subset, later) <= self.threshold:
                    break
                if self.n_tried > self.next_signal_check:
                    self.next_signal_check = self.n_tried + 100000
                    with gil:
                        PyErr_CheckSignals()
            self.branch(subset, later)
        self.undo(d)
        return 0
