from libc.stdint cimport int32_t, uint64_t

from sklearn_dpsearch._mixture.likelihood.terms cimport DirichletMultinomial, LikelihoodParams, SparseCounts


cdef struct Posting:
    # A word in a cluster.
    double log_ratio     # log((count + prior) / prior): the gain of one more token over an empty cluster
    double count
    double term     # log_gamma_word(count)
    Py_ssize_t cluster


cdef struct PostingList:
    Posting* entries
    int32_t n, capacity


cdef struct ClusterTotals:
    double size, length, length_term


cdef struct Candidates:
    # The clusters that a document could join. A score omits the document's word terms as a singleton.
    Py_ssize_t n
    int32_t* clusters
    double* scores
    double* log_ratios     # scratch, one per slot
    Py_ssize_t capacity


cdef enum:
    NO_CLUSTER = -1    # the cluster of a document that is in none
    NEW_CLUSTER = -2   # the choice of a new cluster


cdef class ClusterState:
    cdef readonly DirichletMultinomial model
    cdef LikelihoodParams params
    cdef PostingList* postings
    cdef ClusterTotals* slots
    cdef double* log_sizes
    cdef double* log_masses
    cdef int32_t* free_slots
    cdef Py_ssize_t n_words, n_free, capacity
    cdef readonly Py_ssize_t n_slots, n_clusters

    cdef Py_ssize_t allocate_slot(self) except -1 nogil
    cdef int set_totals(self, Py_ssize_t cluster, double size, double length) except -1 nogil
    cdef Posting* append(self, Py_ssize_t word, Py_ssize_t cluster) except NULL nogil
    cdef void update_cached_terms(self, Py_ssize_t word, Posting* entry) noexcept nogil
    cdef Py_ssize_t add_totals(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil
    cdef int subtract_totals(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil
    cdef int add_words(self, const SparseCounts* row, Py_ssize_t cluster, bint is_new) except -1 nogil
    cdef void remove_words(self, const SparseCounts* row, Py_ssize_t cluster, bint becomes_empty) noexcept nogil
    cdef Py_ssize_t add(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil
    cdef int remove(self, const SparseCounts* row, Py_ssize_t cluster) except -1 nogil
    cdef int compute_log_ratios(self, const SparseCounts* row, Py_ssize_t current, Candidates* out) except -1 nogil
    cdef double score_new_cluster(self, double length) noexcept nogil
    cdef double score_existing_cluster(self, Py_ssize_t cluster, double log_ratio, double length) noexcept nogil
    cdef int score_candidates(
        self, const SparseCounts* row, Py_ssize_t current, double margin, bint allow_new, Candidates* out
    ) except -1 nogil


cdef class CandidateBuffers:
    cdef Candidates* buffers
    cdef Py_ssize_t n_workers

    cdef Candidates* get_buffer(self, Py_ssize_t worker) noexcept nogil


cdef Py_ssize_t find_best_candidate(const Candidates* candidates) noexcept nogil
cdef Py_ssize_t sample_candidate(Candidates* candidates, double temperature, uint64_t* rng_state) noexcept nogil
cdef double apply_softmax(Candidates* candidates, double temperature) noexcept nogil
