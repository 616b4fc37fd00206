"""The terms of the Dirichlet-multinomial likelihood. They are defined here and in terms.pxd, and nowhere else.

Up to a constant, a partition's log joint is the sum over its clusters of

    log(concentration) + lgamma(size) + sum over words of [log_gamma_word(count) - log_gamma_word(0)]
    + log_gamma_total(0) - log_gamma_total(length).
"""

from cython cimport final
from libc.math cimport log
from libc.stdlib cimport free, realloc

import numpy as np

cdef enum:
    MAX_TABLE_ELEMENTS = 131072


def get_nonempty_buffers(X):
    """X's indices and data, never empty, so that an empty row has an address."""
    return (X.indices.astype(np.int32, copy=False), X.data) if X.nnz else (np.zeros(1, dtype=np.int32), np.zeros(1))


@final
cdef class CSRView:
    """The rows of X for the kernels.

    X : canonical CSR with float64 data, read.
    sizes : (n_rows,) or None, read. The number of documents that each row represents, by default one.
    word_weights : (n_words,) float64 or None, read. They apply to the rows' lengths.
    """

    def __init__(self, X, sizes=None, word_weights=None):
        self.n_rows, self.n_words = X.shape
        self.indptr = X.indptr.astype(np.int32, copy=False)
        self.indices, self.data = get_nonempty_buffers(X)
        self.sizes = np.ones(self.n_rows) if sizes is None else np.asarray(sizes, dtype=np.float64)
        cdef double[::1] lengths = np.zeros(self.n_rows)
        cdef Py_ssize_t row, entry
        cdef double length
        cdef const double[::1] weights = word_weights
        for row in range(self.n_rows):
            length = 0
            for entry in range(self.indptr[row], self.indptr[row + 1]):
                length += self.data[entry] if weights is None else self.data[entry] * weights[self.indices[entry]]
            lengths[row] = length
        self.lengths = lengths

    cdef SparseCounts get_row(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t start = self.indptr[row]
        return SparseCounts(
            &self.indices[0] + start, &self.data[0] + start, self.indptr[row + 1] - start,
            self.lengths[row], self.sizes[row],
        )


@final
cdef class DirichletMultinomial:
    """The priors of `n_words` columns, with a lookup table for the integer counts below `table_size`.

    word_prior : a number, or (n_words,) float64, read.
    word_weights : (n_words,) float64 or None, read. The factors on each word's counts.
    prior_mass : the sum of the word prior, including columns that were left out.
    """

    def __init__(self, n_words, word_prior, word_weights, prior_mass, concentration, table_size):
        self.n_words, self.concentration, self.word_weights = n_words, concentration, word_weights
        # Words with the same prior and weight share a table.
        pairs = np.atleast_1d(word_prior + 1j * (1 if word_weights is None else word_weights))
        pairs, inverse = np.unique(pairs if n_words else [1 + 1j], return_inverse=True)
        cdef const Py_ssize_t[::1] table_indices = inverse[:1] if len(pairs) == 1 else inverse
        cdef const double[:] priors = pairs.real, weights = pairs.imag
        cdef double[:, ::1] tables = np.empty((len(pairs), min(table_size, MAX_TABLE_ELEMENTS // len(pairs)) + 1))
        cdef Py_ssize_t i, index, count
        for i in range(tables.shape[0]):
            for count in range(tables.shape[1]):
                tables[i, count] = shifted_log_gamma(priors[i], weights[i] * count)
        self.tables = tables
        self.words = <WordParams*>checked_realloc(NULL, table_indices.shape[0] * sizeof(WordParams))
        for i in range(table_indices.shape[0]):
            index = table_indices[i]
            self.words[i] = WordParams(priors[index], weights[index], &tables[index, 0])
        self.params = LikelihoodParams(self.words, tables.shape[1] - 1, prior_mass, log(concentration), len(pairs) > 1)

    def __dealloc__(self):
        free(self.words)

    def sum_word_terms(self, CSRView rows):
        """Return the sum of the word terms of each row."""
        cdef double[::1] out = np.zeros(rows.n_rows)
        cdef Py_ssize_t index, i
        cdef SparseCounts row
        for index in range(rows.n_rows):
            row = rows.get_row(index)
            for i in range(row.n_words):
                out[index] += compute_singleton_term(&self.params, row.words[i], row.counts[i])
        return out.base

    def compute_log_marginal_likelihood(self, CSRView rows):
        """Return the log probability of each row's tokens in a cluster of its own."""
        return self.sum_word_terms(rows) - compute_log_rising_factorial(
            self.params.prior_mass, np.asarray(rows.lengths)
        )


def compute_log_rising_factorial(x, n):
    """Return lgamma(x + n) - lgamma(x), with broadcasting."""
    x, n = np.broadcast_arrays(x, n)
    cdef double[::1] out = np.array(x, dtype=np.float64).ravel()
    cdef const double[::1] lengths = np.array(n, dtype=np.float64).ravel()
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = log_rising_factorial(out[i], lengths[i])
    return np.reshape(out, x.shape)


cdef void* checked_realloc(void* buffer, size_t n_bytes) except NULL nogil:
    buffer = realloc(buffer, n_bytes + 1)
    if buffer == NULL:
        with gil:
            raise MemoryError
    return buffer


cdef int add_sparse_counts(SparseCounts* owned, const SparseCounts* other) except -1 nogil:
    """Add `other` to a row that is empty, or that owns its memory."""
    cdef Py_ssize_t i = 0, j = 0, n = 0, capacity = owned.n_words + other.n_words
    cdef double* counts = <double*>checked_realloc(NULL, capacity * (sizeof(double) + sizeof(int32_t)))
    cdef int32_t* words = <int32_t*>(counts + capacity)
    cdef bint from_owned, from_other
    while i < owned.n_words or j < other.n_words:
        from_owned = j == other.n_words or (i < owned.n_words and owned.words[i] <= other.words[j])
        from_other = i == owned.n_words or (j < other.n_words and other.words[j] <= owned.words[i])
        words[n] = owned.words[i] if from_owned else other.words[j]
        counts[n] = (owned.counts[i] if from_owned else 0) + (other.counts[j] if from_other else 0)
        i += from_owned
        j += from_other
        n += 1
    free(<void*>owned.counts)
    owned[0] = SparseCounts(words, counts, n, owned.length + other.length, owned.size + other.size)
    return 0


cdef void free_sparse_counts(SparseCounts* owned) noexcept nogil:
    free(<void*>owned.counts)
    owned[0] = SparseCounts(NULL, NULL, 0, 0, 0)
