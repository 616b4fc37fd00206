# The Gibbs sampler on dense count tables. It draws a batch of tokens at once, and stays exact:
# - the tokens of a batch have distinct documents and distinct words, so they interact only through N_k;
# - they are drawn with a lower bound on N_k, and each draw is then accepted against the true N_k;
# - a rejected token is drawn again, alone, from its exact conditional.
# Counts are floats, which are exact up to 2^24; the sparse sampler takes corpora that could pass that.

cdef enum:
    TOKENS_PER_BATCH = 16     # a whole number of vectors
    N_TOKEN_QUEUES = 64   # ranges of documents, which fill the batches round-robin
    TOKENS_PER_CHUNK = 256    # tokens whose random numbers and logarithms are computed together
    BATCH_PREFETCH_DISTANCE = 4


cdef struct ChunkBuffers:
    # Each token's random numbers, and the factors of p(w, z) that its move removes and adds.
    float[TOKENS_PER_CHUNK + TOKENS_PER_BATCH] targets, acceptances
    float[TOKENS_PER_CHUNK + TOKENS_PER_BATCH] word_denominators, word_numerators, doc_denominators, doc_numerators


cdef inline vec compute_count_weights(
    const float* word_row, const float* doc_row, vec eta, const float* alpha, Py_ssize_t k
) noexcept nogil:
    """(N_wk + eta) (N_dk + alpha) for one vector of topics."""
    return mul(add(load(word_row + k), eta), add(load(doc_row + k), load(alpha + k)))


cdef inline void accumulate_weights(
    float** word_rows, float** doc_rows, Py_ssize_t n, vec eta, const float* alpha, const float* inverse,
    const Py_ssize_t stride, float* cumulative, Py_ssize_t cumulative_stride, vec* lane_totals,
) noexcept nogil:
    cdef const float* word_row
    cdef const float* doc_row
    cdef vec lanes
    cdef Py_ssize_t i, k
    for i in range(n):
        word_row, doc_row = word_rows[i], doc_rows[i]
        lanes = mul(compute_count_weights(word_row, doc_row, eta, alpha, 0), load(inverse))
        store(cumulative, lanes)
        for k in range(8, stride, 8):
            lanes = add(lanes, mul(compute_count_weights(word_row, doc_row, eta, alpha, k), load(inverse + k)))
            store(cumulative + k, lanes)
        lane_totals[i] = lanes
        cumulative += cumulative_stride


cdef inline double sum_log_ratios(float* numerators, float* denominators, Py_ssize_t n, float prior) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec total = splat(0), shift = splat(prior)
    store(numerators + n, splat(1))
    store(denominators + n, splat(1))
    for i in range(0, n, 8):
        total = add(total, vector_log(divide(add(load(numerators + i), shift), add(load(denominators + i), shift))))
    return sum_lanes(total)


cdef inline void choose_lanes(
    const vec* totals, const float* uniforms, int32_t* lanes, float* residual_target
) noexcept nogil:
    """The first step of `search_cumulative_weights` for a batch: each token's lane and its residual target."""
    cdef vec[LANES] lane_prefix_sums
    cdef vec target, is_below_target, lane = splat(0), previous_sum = splat(0)
    cdef Py_ssize_t i
    transpose(totals, lane_prefix_sums)
    for i in range(1, 8):
        lane_prefix_sums[i] = add(lane_prefix_sums[i - 1], lane_prefix_sums[i])
    target = mul(load(uniforms), lane_prefix_sums[LANES - 1])
    for i in range(LANES - 1):
        is_below_target = compare_le(lane_prefix_sums[i], target)
        lane = add(lane, is_below_target)
        previous_sum = maximum(previous_sum, mul(is_below_target, lane_prefix_sums[i]))
    store_ints(lanes, lane)
    store(residual_target, sub(target, previous_sum))


cdef inline void invert_totals(
    const int32_t* totals, float slack, const float* prior_masses, Py_ssize_t stride,
    float* min_denominators, float* inverse,
) noexcept nogil:
    """min_denominators = max(N_k - slack, 0) + prior_masses, and their inverses."""
    cdef Py_ssize_t k
    cdef vec min_denominator
    for k in range(0, stride, 8):
        min_denominator = add(maximum(sub(load_ints(totals + k), splat(slack)), splat(0)), load(prior_masses + k))
        store(min_denominators + k, min_denominator)
        store(inverse + k, divide(splat(1), min_denominator))


@final
cdef class DenseGibbsSampler(GibbsSampler):
    """See `GibbsSampler` for the arguments. Only this sampler supports ``priors.seed_counts``."""

    cdef float[:, ::1] word_topic_counts, doc_topic_counts
    cdef float[::1] one_hot   # from index stride - k on, the row with a 1 for topic k
    cdef const float[::1] prior_masses   # V eta, plus each topic's seed prior
    cdef const float[:, :] seed_counts   # included in `word_topic_counts`
    cdef int32_t[::1] docs
    cdef uint8_t[::1] batch_sizes   # set at the first token of each batch
    cdef Py_ssize_t[:, ::1] block_starts
    cdef float[:, :, ::1] scratch
    cdef Py_ssize_t search_width, batches_per_envelope

    def __init__(self, doc_starts, words, topics, word_frequencies, priors, n_blocks, n_workers):
        super().__init__(doc_starts, words, topics, word_frequencies, priors, n_blocks, n_workers)
        self.word_topic_counts = allocate_aligned_zeros((self.n_words, self.stride), np.float32)
        self.seed_counts = np.zeros((self.n_words, 0), np.float32) if priors.seed_counts is None else priors.seed_counts
        self.word_topic_counts[:, :self.seed_counts.shape[1]] = self.seed_counts
        self.prior_masses = (self.n_words * self.eta + priors.get_seed_totals(self.stride)).astype(np.float32)
        self.doc_topic_counts = allocate_aligned_zeros((len(doc_starts) - 1, self.stride), np.float32)
        self.docs = np.empty(len(words), dtype=np.int32)
        self.batch_sizes = np.zeros(len(words), dtype=np.uint8)
        self.block_starts = np.zeros((n_blocks, n_blocks + 1), dtype=np.intp)
        self.one_hot = allocate_aligned_zeros(2 * self.stride, np.float32)
        self.one_hot[self.stride] = 1
        # Running sums are padded to a power of two with infinity, for a binary search without bounds.
        self.search_width = 1 << (int(self.stride) - 1).bit_length()
        self.scratch = allocate_thread_buffers(n_workers, (TOKENS_PER_BATCH + 5, self.search_width + LANES), np.float32)
        self.scratch[:, :, :] = INFINITY
        # An envelope that lasts longer costs less to maintain, but rejects more draws.
        n_steps = int(sqrt(len(words) / float(self.n_topics)) / config.TOKENS_PER_ENVELOPE_STEP)
        self.batches_per_envelope = min(1 + n_steps, config.MAX_BATCHES_PER_ENVELOPE)

    def get_word_topic_counts(self):
        counts = np.array(self.word_topic_counts[:, :self.n_topics], dtype=np.float64)
        counts[:, :self.seed_counts.shape[1]] -= self.seed_counts
        return np.abs(np.rint(counts))

    def get_assignments(self):
        """Each token's document, word and topic, and the size of the batch that it starts."""
        return np.array(self.docs), np.array(self.words), np.array(self.topics), np.array(self.batch_sizes)

    cdef int build_documents(self, Py_ssize_t block, Py_ssize_t worker) except -1 nogil:
        """Count the block's topics, and rearrange its tokens by block and into batches."""
        cdef Py_ssize_t first = self.doc_starts[self.doc_block_bounds[block]]
        cdef Py_ssize_t last = self.doc_starts[self.doc_block_bounds[block + 1]]
        cdef Py_ssize_t part, d, token, stop, filled = 0
        cdef int32_t[:, ::1] by_block
        cdef Py_ssize_t[::1] cursors
        with gil:
            by_block = np.empty((last - first + 1, 3), dtype=np.int32)
            cursors = np.array(self.doc_starts[self.doc_block_bounds[block]:self.doc_block_bounds[block + 1] + 1])
        for part in range(self.n_blocks):
            self.block_starts[block, part] = first + filled
            for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
                token, stop = cursors[d - self.doc_block_bounds[block]], self.doc_starts[d + 1]
                while token < stop and self.words[token] < self.word_block_bounds[part + 1]:
                    by_block[filled, 0], by_block[filled, 1] = d, self.words[token]
                    by_block[filled, 2] = self.topics[token]
                    self.doc_topic_counts[d, self.topics[token]] += 1
                    filled += 1
                    token += 1
                cursors[d - self.doc_block_bounds[block]] = token
        self.block_starts[block, self.n_blocks] = last
        for part in range(self.n_blocks):
            token = self.block_starts[block, part]
            self.form_batches(&by_block[token - first, 0], token, self.block_starts[block, part + 1], worker)
        return 0

    cdef int form_batches(
        self, const int32_t* block_tokens, Py_ssize_t out, Py_ssize_t stop, Py_ssize_t worker
    ) except -1 nogil:
        cdef Py_ssize_t[N_TOKEN_QUEUES] heads, ends
        cdef Py_ssize_t i, size, queue_index = 0, n_batches = 0
        cdef const int32_t* token
        cdef bint has_conflict
        for i in range(N_TOKEN_QUEUES):
            heads[i], ends[i] = (stop - out) * i // N_TOKEN_QUEUES, (stop - out) * (i + 1) // N_TOKEN_QUEUES
        while out < stop:
            n_batches += 1
            if n_batches % TOKENS_BETWEEN_SIGNAL_CHECKS == 0 and self.check_interrupt(worker):
                break
            size = 0
            for _ in range(N_TOKEN_QUEUES):
                queue_index = (queue_index + 1) % N_TOKEN_QUEUES
                if heads[queue_index] == ends[queue_index]:
                    continue
                token = block_tokens + 3 * heads[queue_index]
                has_conflict = False
                for i in range(out, out + size):
                    has_conflict |= (self.docs[i] == token[0]) | (self.words[i] == token[1])
                if not has_conflict:
                    self.docs[out + size], self.words[out + size] = token[0], token[1]
                    self.topics[out + size] = token[2]
                    heads[queue_index] += 1
                    size += 1
                    if size == TOKENS_PER_BATCH:
                        break
            self.batch_sizes[out] = size
            out += size
        return 0

    cdef void build_words(self, Py_ssize_t word_block) noexcept nogil:
        cdef Py_ssize_t block, token
        for block in range(self.n_blocks):
            for token in range(self.block_starts[block, word_block], self.block_starts[block, word_block + 1]):
                self.word_topic_counts[self.words[token], self.topics[token]] += 1

    cdef void accumulate_document_terms(
        self, Py_ssize_t block, Py_ssize_t worker, LogProductAccumulator* product
    ) noexcept nogil:
        cdef Py_ssize_t d, k
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            for k in range(self.n_topics):
                multiply_rising_factorial(<int32_t>self.doc_topic_counts[d, k], self.exact_alpha[k], product)

    cdef void accumulate_word_terms(self, Py_ssize_t block, LogProductAccumulator* product) noexcept nogil:
        cdef Py_ssize_t w, k
        cdef double seed
        cdef int32_t count
        for w in range(self.word_block_bounds[block], self.word_block_bounds[block + 1]):
            for k in range(self.n_topics):
                seed = self.seed_counts[w, k] if k < self.seed_counts.shape[1] else 0
                count = <int32_t>(self.word_topic_counts[w, k] - seed + 0.5)
                multiply_rising_factorial(count, self.eta + seed, product)

    cdef Py_ssize_t sample_exact_conditional(
        self, float* word_row, float* doc_row, const int32_t* totals, uint64_t* rng_state, Py_ssize_t worker
    ) noexcept nogil:
        cdef float* cumulative = &self.scratch[worker, TOKENS_PER_BATCH + 2, 0]
        cdef float* inverse = &self.scratch[worker, TOKENS_PER_BATCH + 3, 0]
        cdef vec lanes
        invert_totals(totals, 0, &self.prior_masses[0], self.stride, cumulative, inverse)
        accumulate_weights(
            &word_row, &doc_row, 1, splat(self.eta), &self.alpha[0], inverse, self.stride, cumulative, 0, &lanes
        )
        lanes = prefix_sums(lanes)
        cdef float target = <float>next_uniform(rng_state) * last_lane(lanes)
        return min(search_cumulative_weights(cumulative, self.stride, lanes, target), self.n_topics - 1)

    cdef inline void propose(
        self, float** word_rows, float** doc_rows, Py_ssize_t size, const float* targets, int32_t* drawn,
        float* cumulative,
    ) noexcept nogil:
        """Draw a topic for each token of a batch, under the envelope."""
        cdef Py_ssize_t i, topic, step, row = self.search_width + LANES
        cdef Py_ssize_t stride = self.stride, search_width = self.search_width
        cdef const float* inverse = cumulative + (TOKENS_PER_BATCH + 1) * row
        cdef const float* alpha = &self.alpha[0]
        cdef const int32_t* sums
        cdef vec eta = splat(self.eta)
        cdef vec[TOKENS_PER_BATCH] totals
        cdef int32_t[TOKENS_PER_BATCH] residual_target
        for i in range(size, TOKENS_PER_BATCH):
            totals[i] = eta
        # With a constant stride the compiler unrolls the rows, which matters when they are short.
        if stride == 8:
            accumulate_weights(word_rows, doc_rows, size, eta, alpha, inverse, 8, cumulative, row, totals)
        elif stride == 16:
            accumulate_weights(word_rows, doc_rows, size, eta, alpha, inverse, 16, cumulative, row, totals)
        elif stride == 24:
            accumulate_weights(word_rows, doc_rows, size, eta, alpha, inverse, 24, cumulative, row, totals)
        else:
            accumulate_weights(word_rows, doc_rows, size, eta, alpha, inverse, stride, cumulative, row, totals)
        for i in range(0, size, 8):
            choose_lanes(totals + i, targets + i, drawn + i, <float*>residual_target + i)
        # Positive floats compare as their bits do, and integer comparisons are cheaper.
        step = search_width // 2
        while step >= LANES:
            sums = <const int32_t*>cumulative + step - LANES
            for i in range(size):
                topic = drawn[i]
                drawn[i] = topic + (step & -<Py_ssize_t>(sums[topic] <= residual_target[i]))
                sums += row
            step //= 2

    cdef inline void sample_batch(
        self, Py_ssize_t first, Py_ssize_t size, Py_ssize_t stop, int32_t* totals, ChunkBuffers* chunk,
        Py_ssize_t offset,
        uint64_t* rng_state, Py_ssize_t worker,
    ) noexcept nogil:
        cdef Py_ssize_t i, old, new, stride = self.stride, n_topics = self.n_topics
        cdef const int32_t* words = &self.words[first]
        cdef const int32_t* docs = &self.docs[first]
        cdef Py_ssize_t prefetch_index = min(
            <Py_ssize_t>BATCH_PREFETCH_DISTANCE * TOKENS_PER_BATCH, stop - first - size
        )
        cdef int32_t* topics = &self.topics[first]
        cdef const float* alpha = &self.alpha[0]
        cdef const float* min_denominators = &self.scratch[worker, TOKENS_PER_BATCH, 0]
        cdef float* word_topic_counts = &self.word_topic_counts[0, 0]
        cdef float* doc_topic_counts = &self.doc_topic_counts[0, 0]
        cdef const float* prior_masses = &self.prior_masses[0]
        cdef float word_count, doc_count
        cdef float* word_rows[TOKENS_PER_BATCH]
        cdef float* doc_rows[TOKENS_PER_BATCH]
        cdef float* word_row
        cdef float* doc_row
        cdef int32_t[TOKENS_PER_BATCH] drawn
        for i in range(size):
            word_row, doc_row = word_topic_counts + words[i] * stride, doc_topic_counts + docs[i] * stride
            old = topics[i]
            word_rows[i], doc_rows[i] = word_row, doc_row
            word_count, doc_count = word_row[old] - 1, doc_row[old] - 1
            word_row[old], doc_row[old] = word_count, doc_count
            chunk.word_denominators[offset + i], chunk.doc_denominators[offset + i] = word_count, doc_count + alpha[old]
        self.propose(word_rows, doc_rows, size, chunk.targets + offset, drawn, &self.scratch[worker, 0, 0])
        for i in range(size):
            prefetch_row_for_write(word_topic_counts + words[prefetch_index + i] * stride, 4 * stride)
            prefetch_row_for_write(doc_topic_counts + docs[prefetch_index + i] * stride, 4 * stride)
            word_row, doc_row, new = word_rows[i], doc_rows[i], drawn[i]
            totals[topics[i]] -= 1
            if new >= n_topics or (
                chunk.acceptances[offset + i] * (totals[new] + prior_masses[new]) >= min_denominators[new]
            ):
                new = self.sample_exact_conditional(word_row, doc_row, totals, rng_state, worker)
            totals[new] += 1
            topics[i] = new
            word_count, doc_count = word_row[new], doc_row[new]
            word_row[new], doc_row[new] = word_count + 1, doc_count + 1
            chunk.word_numerators[offset + i], chunk.doc_numerators[offset + i] = word_count, doc_count + alpha[new]

    cdef int sample_block(
        self, Py_ssize_t block, Py_ssize_t word_block, int32_t* totals, uint64_t rng_state, Py_ssize_t worker
    ) except -1 nogil:
        cdef Py_ssize_t token = self.block_starts[block, word_block], stop = self.block_starts[block, word_block + 1]
        cdef Py_ssize_t offset, size, n_chunks = 0, envelope_left = 0
        cdef double word_terms = 0, doc_terms = 0
        cdef ChunkBuffers chunk
        while token < stop:
            n_chunks += 1
            if n_chunks % (TOKENS_BETWEEN_SIGNAL_CHECKS // TOKENS_PER_CHUNK) == 0 and self.check_interrupt(worker):
                break
            fill_uniform(&rng_state, chunk.targets, TOKENS_PER_CHUNK + TOKENS_PER_BATCH)
            fill_uniform(&rng_state, chunk.acceptances, TOKENS_PER_CHUNK + TOKENS_PER_BATCH)
            offset = 0
            while token < stop and offset + TOKENS_PER_BATCH <= TOKENS_PER_CHUNK:
                if envelope_left == 0:
                    envelope_left = self.batches_per_envelope
                    invert_totals(
                        totals, TOKENS_PER_BATCH * envelope_left, &self.prior_masses[0], self.stride,
                        &self.scratch[worker, TOKENS_PER_BATCH, 0], &self.scratch[worker, TOKENS_PER_BATCH + 1, 0],
                    )
                envelope_left -= 1
                size = self.batch_sizes[token]
                self.sample_batch(token, size, stop, totals, &chunk, offset, &rng_state, worker)
                token += size
                offset += size
            word_terms += sum_log_ratios(chunk.word_numerators, chunk.word_denominators, offset, self.eta)
            doc_terms += sum_log_ratios(chunk.doc_numerators, chunk.doc_denominators, offset, 0)
        self.word_terms[block] += word_terms
        self.doc_terms[block] += doc_terms
        return 0

    cdef void add_conditionals(self, Py_ssize_t word_block, const int32_t* totals, Py_ssize_t worker) noexcept nogil:
        cdef Py_ssize_t block, token, prefetch_index, stop, k, stride = self.stride
        cdef float* weights = &self.scratch[worker, TOKENS_PER_BATCH + 2, 0]
        cdef float* inverse = &self.scratch[worker, TOKENS_PER_BATCH + 3, 0]
        cdef float* self_inverse = &self.scratch[worker, TOKENS_PER_BATCH + 4, 0]
        cdef const float* alpha = &self.alpha[0]
        cdef const float* word_row
        cdef const float* doc_row
        cdef const float* one_hot
        cdef vec self_count, weight, lanes, eta = splat(self.eta)
        invert_totals(totals, 0, &self.prior_masses[0], stride, weights, inverse)
        invert_totals(totals, 1, &self.prior_masses[0], stride, weights, self_inverse)
        for block in range(self.n_blocks):
            stop = self.block_starts[block, word_block + 1]
            for token in range(self.block_starts[block, word_block], stop):
                prefetch_index = self.words[min(token + 8, stop - 1)]
                prefetch_row(&self.word_topic_counts[prefetch_index, 0], 4 * stride)
                prefetch_row_for_write(&self.mean[prefetch_index, 0], 8 * stride)
                word_row = &self.word_topic_counts[self.words[token], 0]
                doc_row = &self.doc_topic_counts[self.docs[token], 0]
                one_hot = &self.one_hot[stride - self.topics[token]]
                lanes = splat(0)
                for k in range(0, stride, 8):
                    self_count = load(one_hot + k)
                    weight = mul(
                        add(sub(load(word_row + k), self_count), eta),
                        add(sub(load(doc_row + k), self_count), load(alpha + k)),
                    )
                    weight = mul(weight, maximum(load(inverse + k), mul(self_count, load(self_inverse + k))))
                    store(weights + k, weight)
                    lanes = add(lanes, weight)
                add_scaled(&self.mean[self.words[token], 0], weights, 1 / sum_lanes(lanes), stride)
