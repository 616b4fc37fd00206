# CVB0 with a stored gamma. A sweep updates each non-zero once, and the count tables immediately after it.
#
# A block's non-zeros, in document order, are split into eight runs. A batch holds one of each run, so its members
# seldom share a document or a word, and are updated together. Unused lanes have a count of zero.

cdef Py_ssize_t MIN_RUN_NNZ = config.MIN_RUN_NNZ

cdef enum:
    N_PAIRS = LANES // 2
    GAMMA_PREFETCH_DISTANCE = 2  # batches
    BATCHES_BETWEEN_SIGNAL_CHECKS = 4096

cdef enum Phase:
    BUILD_BATCHES, SWEEP, RECOMPUTE_COUNTS


cdef struct Batch:
    int32_t[LANES] docs, words
    float[LANES] counts


cdef struct SweepContext:
    Py_ssize_t stride
    float eta, overshoot
    const float* alpha
    float* word_topic_counts      # N_wk
    float* doc_topic_counts       # N_dk
    float* denominators    # N_k + V eta, before the block
    float* topic_total_delta  # the block's change of N_k so far
    float* scratch         # two rows per entry of a batch


cdef inline Py_ssize_t get_n_batches(Py_ssize_t n_entries) noexcept nogil:
    return max((n_entries + LANES - 1) // LANES, min(n_entries, MIN_RUN_NNZ))


cdef inline vec sum_each_vector(const vec* rows) noexcept nogil:
    """Lane i becomes the sum of rows[i]."""
    cdef vec[LANES] columns
    transpose(rows, columns)
    return add(
        add(add(columns[0], columns[1]), add(columns[2], columns[3])),
        add(add(columns[4], columns[5]), add(columns[6], columns[7])),
    )


cdef inline vec update_batch(const SweepContext* sweep, const Batch* batch, uint32_t* gamma) noexcept nogil:
    """Set gamma = max(new + overshoot * (new - old), 0), normalized, and return the normalizers of new.

    `gamma` has, for each vector of topics, the pairs of entries.
    """
    cdef Py_ssize_t i, k, stride = sweep.stride
    cdef float* word_rows[LANES]
    cdef float* doc_rows[LANES]
    cdef float[LANES] factors
    cdef vec[LANES] totals
    cdef const Batch* prefetch_batch = batch + GAMMA_PREFETCH_DISTANCE
    cdef const float* alpha = sweep.alpha
    cdef const float* denominators = sweep.denominators
    cdef float* topic_total_delta = sweep.topic_total_delta
    cdef float* scratch = sweep.scratch
    cdef float* scratch_row
    cdef vec zero = splat(0), eta = splat(sweep.eta)
    cdef vec normalizers, denominator, prior, self_count, numerator, weight
    cdef vec change, all_changes, new_gamma, previous_gamma
    for i in range(LANES):
        word_rows[i] = sweep.word_topic_counts + batch.words[i] * stride
        doc_rows[i] = sweep.doc_topic_counts + batch.docs[i] * stride
        factors[i], totals[i] = get_leave_one_out_weight(batch.counts[i]), zero
        prefetch_row_for_write(sweep.word_topic_counts + prefetch_batch.words[i] * stride, 4 * stride)
        prefetch_row_for_write(sweep.doc_topic_counts + prefetch_batch.docs[i] * stride, 4 * stride)
    for k in range(0, stride, 8):
        denominator, prior = add(load(denominators + k), load(topic_total_delta + k)), load(alpha + k)
        for i in range(LANES):
            scratch_row = scratch + 2 * (LANES * k + LANES * i)
            self_count = load_packed_gamma(gamma + N_PAIRS * k + LANES * (i >> 1), i & 1)
            store(scratch_row + LANES, self_count)
            self_count = mul(splat(factors[i]), self_count)
            numerator = add(maximum(sub(load(word_rows[i] + k), self_count), zero), eta)
            weight = divide(numerator, maximum(sub(denominator, self_count), numerator))
            weight = mul(weight, add(maximum(sub(load(doc_rows[i] + k), self_count), zero), prior))
            store(scratch_row, weight)
            totals[i] = add(totals[i], weight)
    normalizers = sum_each_vector(totals)
    store(factors, mul(normalizers, splat(sweep.overshoot / (1 + sweep.overshoot))))
    for i in range(LANES):
        totals[i] = zero
    for k in range(0, stride, 8):
        prefetch_row(gamma + N_PAIRS * (GAMMA_PREFETCH_DISTANCE * stride + k), 4 * N_PAIRS * LANES)
        for i in range(LANES):
            scratch_row = scratch + 2 * (LANES * k + LANES * i)
            weight = maximum(sub(load(scratch_row), mul(splat(factors[i]), load(scratch_row + LANES))), zero)
            store(scratch_row, weight)
            totals[i] = add(totals[i], weight)
    store(factors, divide(splat(1), sum_each_vector(totals)))
    for k in range(0, stride, 8):
        all_changes = previous_gamma = zero
        for i in range(LANES):
            scratch_row = scratch + 2 * (LANES * k + LANES * i)
            new_gamma = quantize_gamma(mul(load(scratch_row), splat(factors[i])))
            change = mul(splat(batch.counts[i]), sub(new_gamma, load(scratch_row + LANES)))
            store(word_rows[i] + k, add(load(word_rows[i] + k), change))
            store(doc_rows[i] + k, add(load(doc_rows[i] + k), change))
            all_changes = add(all_changes, change)
            if i & 1:
                store_packed_gamma(gamma + N_PAIRS * k + LANES * (i >> 1), previous_gamma, new_gamma)
            previous_gamma = new_gamma
        store(topic_total_delta + k, add(load(topic_total_delta + k), all_changes))
    return normalizers


cdef inline void count_batch(
    floating* table, const int32_t* rows, const float* counts, const uint32_t* gamma, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef vec expected
    for k in range(0, stride, 8):
        for i in range(LANES):
            expected = sub(load_packed_gamma(gamma + N_PAIRS * k + LANES * (i >> 1), i & 1), quantize_gamma(splat(0)))
            add_vector(table + rows[i] * stride + k, mul(splat(counts[i]), expected))


cdef inline void normalize_row(double* row, Py_ssize_t n, double target) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n):
        total += row[k]
    for k in range(n if total else 0):
        row[k] *= target / total


@final
cdef class CVB0SweepJob(BlockScheduler):
    """Owns gamma, which starts at zero. Call one of the `prepare_` methods before each run.

    table : (V, stride) float32, read and written. The running N_wk. Its initial contents remain part of it until a
        run of ``prepare_count(overwrite_counts=True)``.
    seed_counts : (V, n_seeded_topics) float32, read. That run adds it to `table`.
    n_blocks : document ranges and word ranges of the grid, at most MAX_BLOCKS.
    """

    cdef const int32_t[::1] indptr, indices
    cdef const float[::1] data, alpha
    cdef float[::1] lengths
    cdef const uint8_t[::1] word_blocks
    cdef Py_ssize_t[:, ::1] block_sizes          # in entries
    cdef Py_ssize_t[:, ::1] block_starts         # in batches
    cdef object storage                          # owns the batches
    cdef Batch* batches
    cdef uint32_t[:, ::1] gamma                 # by batch
    cdef float[:, ::1] word_topic_counts, doc_topic_counts, scratch
    cdef const float[:, :] seed_counts
    cdef double[:, ::1] word_topic_counts_f64
    cdef readonly object exact_counts
    cdef double[::1] frequencies                # by word
    cdef double[::1] log_likelihoods            # by word block
    cdef Py_ssize_t n_docs
    cdef float eta, overshoot, alpha_sum
    cdef Phase phase
    cdef bint compute_likelihood, overwrite_counts

    def __init__(self, X, table, seed_counts, n_topics, n_blocks, n_workers):
        super().__init__(X.indptr, count_column_nonzeros(X), n_topics, n_blocks, n_workers)
        self.indptr, self.indices, self.data = X.indptr, X.indices, X.data
        self.word_topic_counts, self.doc_topic_counts = table, allocate_aligned_zeros(
            (X.shape[0], self.stride), np.float32
        )
        self.word_topic_counts_f64 = self.exact_counts = allocate_aligned_zeros(table.shape, np.float64)
        self.seed_counts = seed_counts
        self.lengths = np.empty(X.shape[0], np.float32)
        self.word_blocks = np.repeat(np.arange(n_blocks, dtype=np.uint8), np.diff(self.word_block_bounds))
        self.block_sizes, self.block_starts = np.empty((2, n_blocks, n_blocks + 1), np.intp)
        # An upper bound; the rest is never touched.
        n_batches = X.nnz // LANES + n_blocks * n_blocks * MIN_RUN_NNZ + GAMMA_PREFETCH_DISTANCE
        cdef uint8_t[::1] storage = allocate_aligned_zeros(n_batches * sizeof(Batch), np.uint8)
        self.storage, self.batches = storage, <Batch*>&storage[0]
        self.gamma = allocate_aligned_zeros((n_batches, N_PAIRS * self.stride), np.uint32)
        self.scratch = allocate_thread_buffers(n_workers, (2 * LANES + 2) * self.stride, np.float32)
        self.frequencies, self.log_likelihoods = np.empty(X.shape[1]), np.zeros(n_blocks)

    def prepare_batches(self, n_docs):
        """Set up the building of the batches. Documents from `n_docs` on get zero counts."""
        self.n_docs, self.phase = n_docs, BUILD_BATCHES
        self.set_stages([self.n_blocks, self.n_blocks])

    def prepare_sweep(self, priors, overshoot, compute_likelihood):
        self.alpha, self.alpha_sum, self.eta = pad_rows(priors.doc_topic), priors.doc_topic.sum(), priors.topic_word
        self.overshoot, self.compute_likelihood = overshoot, compute_likelihood
        self.phase, self.log_likelihoods[:] = SWEEP, 0
        self.schedule_sweep(False)

    def prepare_count(self, overwrite_counts):
        """Sum gamma into `exact_counts`; or, if `overwrite_counts`, into the running tables."""
        self.phase, self.overwrite_counts = RECOMPUTE_COUNTS, overwrite_counts
        self.set_stages([self.n_blocks * (1 + self.overwrite_counts)])

    def get_log_likelihood(self):
        return np.sum(self.log_likelihoods)

    cdef void count_block_nonzeros(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t entry
        cdef Py_ssize_t[MAX_BLOCKS] sizes
        memset(sizes, 0, sizeof(sizes))
        for entry in range(self.indptr[self.doc_block_bounds[block]], self.indptr[self.doc_block_bounds[block + 1]]):
            sizes[self.word_blocks[self.indices[entry]]] += 1
        memcpy(&self.block_sizes[block, 0], sizes, self.n_blocks * sizeof(Py_ssize_t))

    cdef void build_batches(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t d, b, entry, earlier, part, lane, start = 0
        cdef Py_ssize_t* starts = &self.block_starts[block, 0]
        cdef Py_ssize_t[MAX_BLOCKS] cursors, lanes
        cdef Batch* batch
        cdef double length
        for earlier in range(block):
            for part in range(self.n_blocks):
                start += get_n_batches(self.block_sizes[earlier, part])
        starts[0] = start
        for part in range(self.n_blocks):
            starts[part + 1] = starts[part] + get_n_batches(self.block_sizes[block, part])
            cursors[part], lanes[part] = starts[part], 0
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            length = 0
            for entry in range(self.indptr[d], self.indptr[d + 1]):
                part = self.word_blocks[self.indices[entry]]
                batch, lane = self.batches + cursors[part], lanes[part]
                batch.docs[lane], batch.words[lane] = d, self.indices[entry]
                batch.counts[lane] = self.data[entry] * (d < self.n_docs)
                length += self.data[entry]
                cursors[part] += 1
                if cursors[part] == starts[part + 1]:
                    cursors[part], lanes[part] = starts[part], lane + 1
            self.lengths[d] = length
        for part in range(self.n_blocks):
            for b in range(starts[part], starts[part + 1]):
                batch = self.batches + b
                for lane in range(lanes[part] + (b < cursors[part]), LANES):
                    batch.docs[lane], batch.words[lane] = batch.docs[0], batch.words[0]

    cdef void compute_partial_totals(self, Py_ssize_t word_block) noexcept nogil:
        cdef double* partial_totals = &self.partial_topic_totals[self.n_blocks, word_block, 0]
        cdef Py_ssize_t word
        memset(partial_totals, 0, self.stride * sizeof(double))
        for word in range(self.word_block_bounds[word_block], self.word_block_bounds[word_block + 1]):
            add_scaled(partial_totals, &self.word_topic_counts[word, 0], 1, self.stride)

    cdef void count_words(self, Py_ssize_t word_block) noexcept nogil:
        cdef Py_ssize_t block, b, word, k
        cdef Py_ssize_t first = self.word_block_bounds[word_block], last = self.word_block_bounds[word_block + 1]
        cdef const Batch* batch
        cdef double* row
        for word in range(first, last):
            self.frequencies[word] = 0
            memset(&self.word_topic_counts_f64[word, 0], 0, self.stride * sizeof(double))
        for block in range(self.n_blocks):
            for b in range(self.block_starts[block, word_block], self.block_starts[block, word_block + 1]):
                batch = self.batches + b
                count_batch(
                    &self.word_topic_counts_f64[0, 0], batch.words, batch.counts, &self.gamma[b, 0], self.stride
                )
                for k in range(LANES):
                    self.frequencies[batch.words[k]] += batch.counts[k]
        for word in range(first, last):
            row = &self.word_topic_counts_f64[word, 0]
            if self.overwrite_counts:
                for k in range(self.stride):
                    self.word_topic_counts[word, k] = row[k]
                for k in range(self.seed_counts.shape[1]):
                    self.word_topic_counts[word, k] += self.seed_counts[word, k]
            else:
                # A quantized gamma sums to one only within 1 part in 4,000.
                normalize_row(row, self.n_topics, self.frequencies[word])
        if self.overwrite_counts:
            self.compute_partial_totals(word_block)

    cdef void count_documents(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t d, b
        cdef const Batch* batch
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            memset(&self.doc_topic_counts[d, 0], 0, self.stride * sizeof(float))
        for b in range(self.block_starts[block, 0], self.block_starts[block, self.n_blocks]):
            batch = self.batches + b
            count_batch(&self.doc_topic_counts[0, 0], batch.docs, batch.counts, &self.gamma[b, 0], self.stride)

    cdef inline float compute_log_likelihood(self, const Batch* batch, vec normalizers) noexcept nogil:
        """Return the sum of the log of each token's normalizer, as a probability."""
        cdef vec counts = load(batch.counts)
        cdef vec others = add(gather(&self.lengths[0], batch.docs), maximum(sub(splat(0), counts), splat(-1)))
        return sum_lanes(mul(counts, vector_log(divide(normalizers, add(others, splat(self.alpha_sum))))))

    cdef int process_block(
        self, Py_ssize_t block, Py_ssize_t word_block, double* totals, Py_ssize_t worker
    ) except -1 nogil:
        if not self.block_sizes[block, word_block]:
            return 0
        cdef Py_ssize_t b, k, stride = self.stride
        cdef float* buffer = &self.scratch[worker, 0]
        cdef SweepContext sweep = SweepContext(
            stride, self.eta, self.overshoot, &self.alpha[0], &self.word_topic_counts[0, 0],
            &self.doc_topic_counts[0, 0],
            buffer, buffer + stride, buffer + 2 * stride,
        )
        cdef const Batch* batch
        cdef vec normalizers
        cdef double log_likelihood = 0
        for k in range(stride):
            sweep.denominators[k], sweep.topic_total_delta[k] = totals[k] + self.n_words * <double>self.eta, 0
            sweep.eta = max(sweep.eta, MIN_PHI * sweep.denominators[k])
        for b in range(self.block_starts[block, word_block], self.block_starts[block, word_block + 1]):
            if b % BATCHES_BETWEEN_SIGNAL_CHECKS == 0 and self.check_interrupt(worker):
                break
            batch = self.batches + b
            normalizers = update_batch(&sweep, batch, &self.gamma[b, 0])
            if self.compute_likelihood:
                log_likelihood += self.compute_log_likelihood(batch, normalizers)
        add_scaled(totals, sweep.topic_total_delta, 1, stride)
        self.log_likelihoods[word_block] += log_likelihood
        return 0

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        if self.phase == SWEEP:
            self.process_next_block(task, worker)
        elif self.phase == BUILD_BATCHES and stage == 0:
            self.count_block_nonzeros(task)
            self.compute_partial_totals(task)
        elif self.phase == BUILD_BATCHES:
            self.build_batches(task)
        elif task < self.n_blocks:
            self.count_words(task)
        else:
            self.count_documents(task - self.n_blocks)
        return 0
