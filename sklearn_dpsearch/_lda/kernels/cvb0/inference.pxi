# `transform` and `score`: inference against the fitted `components_`, which is read in place.

cdef enum:
    ENTRIES_PER_TASK = 1024
    ENTRY_PREFETCH_DISTANCE = 4

cdef double MAX_EXACT_BINOMIAL_N = config.MAX_EXACT_BINOMIAL_N


cdef float sample_binomial_half(float count, uint64_t rng_state) noexcept nogil:
    """Draw from Binomial(count, 1/2). A fractional remainder goes entirely to one half."""
    cdef double integer = floor(count)
    cdef double half = (count - integer) * (next_uint64(&rng_state) & 1), normal
    if integer > MAX_EXACT_BINOMIAL_N:
        normal = sqrt(-2 * log(1 - next_uniform(&rng_state)))
        normal *= cos(2 * pi * next_uniform(&rng_state))
        return half + rint((integer + normal * sqrt(integer)) / 2)
    while integer > 0:
        half += popcount(next_uint64(&rng_state) >> (64 - <int>min(integer, 64)))
        integer -= 64
    return half


cdef inline void scale_row(float* out, const floating* row, const double* scale, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out[k] = max(<float>(row[k] * scale[k]), MIN_PHI)


cdef void normalize_theta(Document* doc) noexcept nogil:
    """Write theta, normalized, to the first scratch row."""
    cdef Py_ssize_t k
    cdef vec total = splat(0)
    for k in range(0, doc.stride, 8):
        total = add(total, maximum(load(doc.theta + k), load(doc.alpha + k)))
    total = splat(1 / sum_lanes(total))
    for k in range(0, doc.stride, 8):
        store(doc.scratch_rows + k, mul(total, maximum(load(doc.theta + k), load(doc.alpha + k))))


cdef double compute_log_probability(Document* doc, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Return the log probability of the counts of words [first, last), after `normalize_theta`."""
    cdef Py_ssize_t i, stride = doc.stride
    for i in range(first, last):
        doc.normalizers[i] = dot(doc.phi + i * stride, doc.scratch_rows, stride)
    return sum_weighted_logs(doc.counts + first, doc.normalizers + first, last - first)


@final
cdef class InferenceJob(Job):
    """Fills `out`, float64: N_dk + alpha as (D, K) or, with `scoring`, log likelihood and length as (D, 2).

    topics : read. `table` is (V, K) float32 or float64, `seen` (V,) bool and `totals` (K,) float64.
    alpha : (K,) float64, read.
    max_doc_iter, tol : the stopping criteria of each document.
    """

    cdef const int32_t[::1] indptr, indices
    cdef const float[::1] data
    cdef const float[:, ::1] single_table
    cdef const double[:, ::1] double_table
    cdef bint is_single, scoring
    cdef const uint8_t[::1] seen
    cdef const double[::1] inverse_totals
    cdef const Py_ssize_t[::1] task_starts
    cdef Py_ssize_t max_doc_iter
    cdef float tol
    cdef Workspace workspace
    cdef float[:, ::1] buffer
    cdef double[:, ::1] results
    cdef readonly object out

    def __init__(self, X, topics, alpha, max_doc_iter, tol, scoring, n_workers):
        self.indptr, self.indices, self.data = X.indptr, X.indices, X.data
        self.is_single = topics.table.dtype == np.float32
        if self.is_single:
            self.single_table = topics.table
        else:
            self.double_table = topics.table
        self.seen = topics.seen.view(np.uint8)
        self.inverse_totals = 1 / topics.totals
        self.max_doc_iter, self.tol, self.scoring = max_doc_iter, tol, scoring
        n_tasks = 1 + X.nnz // ENTRIES_PER_TASK
        self.task_starts = partition_by_weight(X.indptr, n_tasks)
        self.workspace = Workspace(X, len(alpha), n_workers)
        self.workspace.alpha = pad_rows(alpha)
        self.buffer = allocate_thread_buffers(n_workers, 4 * self.workspace.capacity + LANES, np.float32)
        self.results = self.out = np.zeros((X.shape[0], 2 if scoring else len(alpha)))
        self.set_stages([n_tasks])

    cdef inline void load_phi_row(self, Document* doc, Py_ssize_t entry, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t prefetch_index = self.indices[min(entry + ENTRY_PREFETCH_DISTANCE, self.indices.shape[0] - 1)]
        cdef float* phi = doc.phi + row * doc.stride
        if self.is_single:
            prefetch_row(&self.single_table[prefetch_index, 0], 4 * doc.n_topics)
            scale_row(phi, &self.single_table[self.indices[entry], 0], &self.inverse_totals[0], doc.n_topics)
        else:
            prefetch_row(&self.double_table[prefetch_index, 0], 8 * doc.n_topics)
            scale_row(phi, &self.double_table[self.indices[entry], 0], &self.inverse_totals[0], doc.n_topics)

    cdef void infer(self, Document* doc) noexcept nogil:
        initialize_gamma(doc, doc.alpha)
        reset_theta(doc)
        optimize_document(doc, self.max_doc_iter, self.tol)

    cdef double score_document_completion(self, Document* doc, Py_ssize_t d, float* buffer) noexcept nogil:
        """Return the log probability of each half of the document given the other (Wallach et al., 2009).

        The words are sorted into four groups, so that each half is contiguous: those in the first half only, in
        both, in the second only, and those that training never saw.
        """
        cdef Py_ssize_t i, row, side, start = self.indptr[d], n = self.indptr[d + 1] - start
        cdef int32_t* groups = <int32_t*>buffer
        cdef float* first_half_counts = buffer + self.workspace.capacity
        cdef float* split_counts = first_half_counts + n
        cdef Py_ssize_t[5] bounds = [0, 0, 0, 0, 0]
        cdef uint64_t key = 0
        cdef double result = 0
        cdef Document half = doc[0]
        for i in range(n):
            key = derive_seed(key + self.indices[start + i], (<const int32_t*>&self.data[start + i])[0])
        for i in range(n):
            first_half_counts[i] = sample_binomial_half(self.data[start + i], derive_seed(key, self.indices[start + i]))
            groups[i] = (first_half_counts[i] < self.data[start + i]) + (first_half_counts[i] == 0)
            groups[i] = groups[i] if self.seen[self.indices[start + i]] else 3
            bounds[groups[i]] += 1
        for i in range(1, 5):
            bounds[i] += bounds[i - 1]
        for i in range(n):
            bounds[groups[i]] -= 1
            row = bounds[groups[i]]
            split_counts[row], split_counts[n + row] = first_half_counts[i], self.data[start + i] - first_half_counts[i]
            self.load_phi_row(doc, start + i, row)
        for side in range(2):
            half.n_words = bounds[side + 2] - bounds[side]
            half.phi, half.counts = doc.phi + bounds[side] * doc.stride, split_counts + side * n + bounds[side]
            self.infer(&half)
            normalize_theta(doc)
            doc.counts = split_counts + (1 - side) * n
            result += compute_log_probability(
                doc, bounds[1 - side], bounds[3 - side]
            ) + compute_log_probability(doc, bounds[3], n)
        return result

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Document doc = self.workspace.get_document_buffers(worker)
        cdef Py_ssize_t d, entry, k
        cdef double length
        for d in range(self.task_starts[task], self.task_starts[task + 1]):
            if self.scoring:
                self.results[d, 0] = self.score_document_completion(&doc, d, &self.buffer[worker, 0])
                length = 0
                for entry in range(self.indptr[d], self.indptr[d + 1]):
                    length += self.data[entry]
                self.results[d, 1] = length
                continue
            doc.n_words = 0
            for entry in range(self.indptr[d], self.indptr[d + 1]):
                self.load_phi_row(&doc, entry, doc.n_words)
                doc.counts[doc.n_words] = self.data[entry]
                doc.n_words += self.seen[self.indices[entry]]
            self.infer(&doc)
            reset_theta(&doc)
            for k in range(doc.n_topics):
                self.results[d, k] = doc.theta[k]
        return 0
