from libc.stdint cimport int32_t

from sklearn_dpsearch._native.platform cimport expect
from sklearn_dpsearch._native.search cimport lower_bound
from sklearn_dpsearch._native.special cimport LARGE_GAMMA_ARGUMENT, log_gamma, log_rising_factorial


cdef struct SparseCounts:
    # The words of a document, or of `size` documents together, in increasing order.
    const int32_t* words
    const double* counts
    Py_ssize_t n_words
    double length, size   # `length` is the sum of the weighted counts


cdef struct WordParams:
    double prior, weight
    const double* table   # log_gamma_word for the integer counts below `table_size`


cdef struct LikelihoodParams:
    const WordParams* words   # a single element unless `is_per_word`
    double table_size, prior_mass, log_concentration
    bint is_per_word


cdef inline const WordParams* get_word_params(const LikelihoodParams* params, Py_ssize_t word) noexcept nogil:
    return params.words + word * params.is_per_word


cdef inline bint is_in_lookup_table(double count, double table_size) noexcept nogil:
    return count < table_size and count == <Py_ssize_t>count


cdef inline double shifted_log_gamma(double prior, double count) noexcept nogil:
    """lgamma(prior + count), up to a constant that depends on `prior` alone and keeps the value small."""
    return log_gamma(count + prior) if prior < LARGE_GAMMA_ARGUMENT else log_rising_factorial(prior, count)


cdef inline double log_gamma_word(const LikelihoodParams* params, Py_ssize_t word, double count) noexcept nogil:
    """lgamma(weight * count + prior), with the word's weight and prior."""
    cdef const WordParams* own = get_word_params(params, word)
    if expect(is_in_lookup_table(count, params.table_size), True):
        return own.table[<Py_ssize_t>count]
    return shifted_log_gamma(own.prior, own.weight * count)


cdef inline double compute_singleton_term(const LikelihoodParams* params, Py_ssize_t word, double count) noexcept nogil:
    """Return the term of `count` tokens of a word in a cluster that has none."""
    return log_gamma_word(params, word, count) - log_gamma_word(params, word, 0)


cdef inline double log_gamma_total(const LikelihoodParams* params, double length) noexcept nogil:
    return shifted_log_gamma(params.prior_mass, length)


cdef inline double compute_word_gain(
    const LikelihoodParams* params, Py_ssize_t word, double count, double term, double added
) noexcept nogil:
    """log_gamma_word(count + added) - log_gamma_word(count), given the latter as `term`."""
    if expect(count < LARGE_GAMMA_ARGUMENT, True):
        return log_gamma_word(params, word, count + added) - term
    cdef const WordParams* own = get_word_params(params, word)
    return log_rising_factorial(own.weight * count + own.prior, own.weight * added)


cdef inline double compute_length_gain(
    const LikelihoodParams* params, double length, double term, double added
) noexcept nogil:
    """log_gamma_total(length + added) - log_gamma_total(length), given the latter as `term`."""
    if expect(length < LARGE_GAMMA_ARGUMENT, True):
        return log_gamma_total(params, length + added) - term
    return log_rising_factorial(length + params.prior_mass, added)


cdef inline double compute_word_loss(
    const LikelihoodParams* params, Py_ssize_t word, double count, double term, double removed
) noexcept nogil:
    """log_gamma_word(count) - log_gamma_word(count - removed), given the former as `term`."""
    if expect(count < LARGE_GAMMA_ARGUMENT, True):
        return term - log_gamma_word(params, word, max(count - removed, 0))
    cdef const WordParams* own = get_word_params(params, word)
    return log_rising_factorial(own.weight * max(count - removed, 0) + own.prior, own.weight * removed)


cdef inline double compute_length_loss(const LikelihoodParams* params, double length, double removed) noexcept nogil:
    """log_gamma_total(length) - log_gamma_total(length - removed)."""
    return log_rising_factorial(max(length - removed, 0) + params.prior_mass, removed)


cdef inline SparseCounts slice_columns(SparseCounts row, Py_ssize_t first_word, Py_ssize_t last_word) noexcept nogil:
    """Return the entries in [first_word, last_word), with the length and size of the whole row."""
    cdef Py_ssize_t start = lower_bound(row.words, 0, row.n_words, first_word)
    cdef Py_ssize_t stop = lower_bound(row.words, start, row.n_words, last_word)
    return SparseCounts(row.words + start, row.counts + start, stop - start, row.length, row.size)


cdef class CSRView:
    cdef const int32_t[::1] indptr, indices
    cdef const double[::1] data, lengths, sizes
    cdef readonly Py_ssize_t n_rows, n_words

    cdef SparseCounts get_row(self, Py_ssize_t row) noexcept nogil


cdef class DirichletMultinomial:
    cdef LikelihoodParams params
    cdef WordParams* words
    cdef const double[:, ::1] tables
    cdef readonly object word_weights
    cdef readonly Py_ssize_t n_words
    cdef readonly double concentration


cdef int add_sparse_counts(SparseCounts* owned, const SparseCounts* other) except -1 nogil
cdef void free_sparse_counts(SparseCounts* owned) noexcept nogil
cdef void* checked_realloc(void* buffer, size_t n_bytes) except NULL nogil
