# One pass that infers each document from scratch. N_wk is fixed during a minibatch of documents. Then the minibatch's
# gamma is added to the tables, each thread taking a range of words.

cdef enum:
    # Enough to hide the latency of a transfer from a core on another die.
    PREFETCH_BYTES = 4096
    MAX_PREFETCH_DISTANCE = 48
    SCATTER_BATCH = 1024
    CACHE_MISS_WEIGHT = 2  # the cost of a word's first update in a minibatch, relative to later ones
    # A row of sums has the changes of N_k, and then these.
    LOG_LIKELIHOOD = 0
    WORD_LOG_LIKELIHOOD = 1


cdef inline float sum_document_counts(const Document* doc) noexcept nogil:
    """The counts are padded with zeros."""
    cdef Py_ssize_t i
    cdef vec total = splat(0)
    for i in range(0, doc.n_words, 8):
        total = add(total, load(doc.counts + i))
    return sum_lanes(total)


def partition_words(X, n_minibatches, n_workers):
    """Return the boundaries of one word range per thread, of about equal cost."""
    if n_workers == 1:
        return np.array([0, X.shape[1]], dtype=np.intp)
    entries = count_column_nonzeros(X)
    return partition_by_weight(
        compute_offsets(entries + CACHE_MISS_WEIGHT * np.minimum(entries, n_minibatches)), n_workers
    )


@final
cdef class EStepJob(Job):
    """Call `prepare` before each run.

    chunk_starts : (n_chunks + 1,) intp, read. The first document of each chunk, and the end.
    minibatch_offsets : (n_minibatches + 1,) intp, read. The first chunk of each minibatch, and the end.
    """

    cdef const int32_t[::1] indptr, indices
    cdef const float[::1] data
    cdef const Py_ssize_t[::1] chunk_starts, minibatch_offsets, word_block_bounds, token_starts
    cdef const Py_ssize_t[:, :, ::1] task_ranges   # by minibatch and task: the first chunk and the end
    cdef float[:, ::1] minibatch_gamma, table, counts
    cdef double[:, ::1] sums
    cdef double[::1] totals
    cdef float[::1] denominators
    cdef int32_t[::1] token_topics
    cdef Workspace workspace
    cdef Py_ssize_t n_topics, stride, prefetch_distance, max_doc_iter, n_sweeps
    cdef float eta, tol
    cdef double alpha_sum, prior_mass
    cdef uint64_t seed
    cdef bint update_in_place, counting, sampling

    def __init__(self, X, n_topics, chunk_starts, minibatch_offsets, n_workers):
        self.indptr, self.indices, self.data = X.indptr, X.indices, X.data
        self.n_topics, self.stride = n_topics, get_padded_length(n_topics)
        self.prefetch_distance = min(1 + PREFETCH_BYTES // (4 * self.stride), MAX_PREFETCH_DISTANCE)
        self.chunk_starts, self.minibatch_offsets = chunk_starts, minibatch_offsets
        self.word_block_bounds = partition_words(X, len(minibatch_offsets) - 1, n_workers)
        self.task_ranges = build_guided_schedule(X.indptr[chunk_starts], minibatch_offsets, n_workers)
        max_minibatch_nnz = np.diff(X.indptr[chunk_starts[minibatch_offsets]]).max(initial=1)
        self.minibatch_gamma = allocate_aligned_zeros((max_minibatch_nnz, self.stride), np.float32)
        # Row 0 accumulates over minibatches. Each chunk of a minibatch has one of the other rows.
        self.sums = allocate_aligned_zeros(
            (1 + np.diff(minibatch_offsets).max(initial=0), self.stride + 16), np.float64
        )
        self.denominators = allocate_aligned_zeros(self.stride, np.float32)
        self.workspace = Workspace(X, n_topics, n_workers)

    def enable_sampling(self, token_starts, token_topics, n_sweeps, seed):
        """Make later passes draw a topic for each token, and run `n_sweeps` Gibbs sweeps over each document.

        token_starts : (D + 1,) intp, read. Each document's first token.
        token_topics : (n_tokens,) int32, written.
        """
        self.token_starts, self.token_topics = token_starts, token_topics
        self.sampling, self.n_sweeps, self.seed = True, n_sweeps, seed

    def prepare(self, table, totals, priors, n_words, max_doc_iter, tol, counts):
        """Set up a pass.

        table, totals : N_wk as (V, stride) float32 and N_k as (stride,) float64, read.
        n_words : the vocabulary size in the denominator, which may exceed the rows of `table`.
        counts : (V, stride) float32 or None, read and written. The expected counts are added to it after each
            minibatch. It may be `table`; they are then added to `totals` too.
        """
        self.table, self.totals = table, totals
        self.workspace.alpha = pad_rows(priors.doc_topic)
        self.alpha_sum, self.eta = priors.doc_topic.sum(), priors.topic_word
        self.prior_mass = max(n_words, 1) * priors.topic_word
        self.max_doc_iter, self.tol, self.update_in_place = max_doc_iter, tol, counts is table
        self.counts, self.counting = counts, counts is not None
        self.sums[0, :] = 0
        self.set_denominators()
        self.set_stages([self.task_ranges.shape[1], len(self.word_block_bounds) - 1] * self.task_ranges.shape[0])

    def get_log_likelihoods(self):
        """Return the log likelihood of the last pass and, if it sampled, log p(w | z)."""
        return self.sums[0, self.stride + LOG_LIKELIHOOD], self.sums[0, self.stride + WORD_LOG_LIKELIHOOD]

    cdef void set_denominators(self) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.stride):
            self.denominators[k] = max(self.totals[k], 0) + self.prior_mass

    cdef inline void load_phi(self, Document* doc, Py_ssize_t start) noexcept nogil:
        """phi = (N_wk + eta) / (N_k + V eta)."""
        cdef Py_ssize_t i, k, stride = doc.stride, last = self.indices.shape[0] - 1
        cdef const float* denominators = &self.denominators[0]
        cdef const float* table = &self.table[0, 0]
        cdef const int32_t* words = &self.indices[0]
        cdef const float* row
        cdef float* phi = doc.phi
        cdef vec probability, eta = splat(self.eta), zero = splat(0)
        for i in range(doc.n_words):
            prefetch_row(table + words[min(start + i + self.prefetch_distance, last)] * stride, 4 * stride)
            prefetch_row_for_write(doc.gamma + i * stride, 4 * stride)
            row = table + words[start + i] * stride
            for k in range(0, stride, 8):
                probability = divide(add(maximum(load(row + k), zero), eta), load(denominators + k))
                store(phi + i * stride + k, maximum(probability, splat(MIN_PHI)))

    cdef void start_document(self, Document* doc, Py_ssize_t d) noexcept nogil:
        cdef Py_ssize_t start = self.indptr[d]
        doc.n_words = self.indptr[d + 1] - start
        store(doc.counts + (doc.n_words - 1) // LANES * LANES, splat(0))
        memcpy(doc.counts, &self.data[start], doc.n_words * sizeof(float))
        memcpy(doc.theta, doc.alpha, doc.stride * sizeof(float))
        self.load_phi(doc, start)
        initialize_gamma(doc, doc.theta)
        reset_theta(doc)

    cdef void compute_log_likelihood(self, Document* doc, double* sums) noexcept nogil:
        """Add the log of each token's normalizer, as a probability."""
        cdef Py_ssize_t i
        cdef float length = sum_document_counts(doc), alpha_sum = self.alpha_sum
        cdef float* normalizers = doc.normalizers
        cdef const float* counts = doc.counts
        for i in range(doc.n_words):
            normalizers[i] /= (length - get_leave_one_out_weight(counts[i])) + alpha_sum
        sums[LOG_LIKELIHOOD] += sum_weighted_logs(counts, normalizers, doc.n_words)

    cdef void compute_sample_log_likelihood(self, Document* doc, const int32_t* topics, double* sums) noexcept nogil:
        """Add log p(w, z) and log p(w | z), given the fixed topics."""
        cdef Py_ssize_t i, k, token = 0
        cdef double words = 0, assignments = 0
        for i in range(doc.n_words):
            for _ in range(<Py_ssize_t>doc.counts[i]):
                words += log(doc.phi[i * doc.stride + topics[token]])
                token += 1
        for k in range(doc.n_topics):
            if doc.theta[k] > 0:
                assignments += log_gamma(<double>doc.theta[k] + doc.alpha[k]) - log_gamma(doc.alpha[k])
        assignments += log_gamma(self.alpha_sum) - log_gamma(self.alpha_sum + token)
        sums[LOG_LIKELIHOOD] += words + assignments
        sums[WORD_LOG_LIKELIHOOD] += words

    cdef void infer_document(self, Document* doc, Py_ssize_t d, double* sums) noexcept nogil:
        cdef Py_ssize_t stride = doc.stride
        cdef double* scalars = sums + stride
        cdef int32_t* topics
        self.start_document(doc, d)
        add_scaled(sums, doc.alpha, -1, stride)
        optimize_document(doc, self.max_doc_iter, self.tol)
        add_scaled(sums, doc.theta, 1, stride)
        if not self.sampling:
            self.compute_log_likelihood(doc, scalars)
            return
        topics = &self.token_topics[self.token_starts[d]]
        sample_document(doc, topics, self.n_sweeps, derive_seed(self.seed, d))
        if self.n_sweeps:
            self.compute_sample_log_likelihood(doc, topics, scalars)

    cdef void add_entries(self, int32_t* entries, Py_ssize_t n, Py_ssize_t offset) noexcept nogil:
        """`offset` is the minibatch's first entry, and `entries` has capacity for MAX_PREFETCH_DISTANCE more."""
        cdef Py_ssize_t i, entry, prefetch_index, stride = self.stride
        cdef const int32_t* words = &self.indices[0]
        cdef float* gamma = &self.minibatch_gamma[0, 0]
        cdef float* counts = &self.counts[0, 0]
        for i in range(self.prefetch_distance):
            entries[n + i] = entries[n - 1]
        for i in range(n):
            entry, prefetch_index = entries[i], entries[i + self.prefetch_distance]
            prefetch_row(gamma + (prefetch_index - offset) * stride, 4 * stride)
            prefetch_row_for_write(counts + words[prefetch_index] * stride, 4 * stride)
            add_scaled(counts + words[entry] * stride, gamma + (entry - offset) * stride, self.data[entry], stride)

    cdef void scatter(self, Py_ssize_t first_doc, Py_ssize_t last_doc, Py_ssize_t part) noexcept nogil:
        """Each word's rows are added in document order, however the words are divided.

        The entries are listed first, so that rows can be prefetched across documents.
        """
        cdef Py_ssize_t d, entry, start, n = 0
        cdef const int32_t* words = &self.indices[0]
        cdef int32_t[SCATTER_BATCH + MAX_PREFETCH_DISTANCE] entries
        for d in range(first_doc, last_doc):
            start = lower_bound(words, self.indptr[d], self.indptr[d + 1], self.word_block_bounds[part])
            for entry in range(start, lower_bound(words, start, self.indptr[d + 1], self.word_block_bounds[part + 1])):
                entries[n] = entry
                n += 1
                if n == SCATTER_BATCH:
                    self.add_entries(entries, n, self.indptr[first_doc])
                    n = 0
        if n:
            self.add_entries(entries, n, self.indptr[first_doc])

    cdef void finalize_minibatch(self, Py_ssize_t n_chunks) noexcept nogil:
        cdef Py_ssize_t row, k
        for row in range(1, n_chunks + 1):
            for k in range(self.stride, self.stride + 2):
                self.sums[0, k] += self.sums[row, k]
            if self.update_in_place:
                for k in range(self.stride):
                    self.totals[k] += self.sums[row, k]
        self.set_denominators()

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t first_chunk = self.minibatch_offsets[stage // 2]
        cdef Py_ssize_t last_chunk = self.minibatch_offsets[stage // 2 + 1]
        cdef Py_ssize_t chunk, d, first_doc = self.chunk_starts[first_chunk]
        cdef double* sums
        cdef Document doc = self.workspace.get_document_buffers(worker)
        if stage % 2:
            if task == 0:
                self.finalize_minibatch(last_chunk - first_chunk)
            if self.counting and first_doc < self.chunk_starts[last_chunk]:
                self.scatter(first_doc, self.chunk_starts[last_chunk], task)
            return 0
        for chunk in range(self.task_ranges[stage // 2, task, 0], self.task_ranges[stage // 2, task, 1]):
            if self.check_interrupt(worker):
                break
            sums = &self.sums[1 + chunk - first_chunk, 0]
            memset(sums, 0, self.sums.shape[1] * sizeof(double))
            for d in range(self.chunk_starts[chunk], self.chunk_starts[chunk + 1]):
                doc.gamma = &self.minibatch_gamma[self.indptr[d] - self.indptr[first_doc], 0]
                self.infer_document(&doc, d, sums)
        return 0
