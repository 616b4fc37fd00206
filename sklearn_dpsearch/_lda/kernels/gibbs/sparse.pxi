# The Gibbs sampler for many topics, after SparseLDA (Yao, Mimno and McCallum, 2009). With c_k = 1 / (N_k + V eta), the
# conditional has three buckets:
#
#     N_wk (N_dk + alpha) c_k   +   eta N_dk c_k   +   eta alpha c_k
#
# The first is summed over the word's few topics. The second proposes the topic of another token of the
# document and the third a uniform topic, and both are corrected by rejection, so the draw is exact.

cdef Py_ssize_t MAX_PROPOSALS = config.MAX_PROPOSALS

cdef enum:
    TOKEN_PREFETCH_DISTANCE = 3


cdef struct SamplerCache:
    # The topics as the current document sees them.
    int32_t* totals
    int32_t* doc_counts
    float* inverse       # c_k
    float* inverse_minus_one  # c_k with one token fewer and one more, ready so that no draw waits for a division
    float* inverse_plus_one
    float* weights       # (N_dk + alpha) c_k
    float* cumulative
    const float* alpha
    float prior_mass, largest_inverse, largest_prior_weight
    float doc_scale, prior_scale   # times those, the masses of the last two buckets' envelopes


cdef struct BucketBounds:
    # Where the token's own topic and the three buckets end, the last two with their envelopes.
    float self_end, word_end, doc_end, end


cdef inline void update_topic_weight(SamplerCache* cache, Py_ssize_t k) noexcept nogil:
    cache.weights[k] = (cache.doc_counts[k] + cache.alpha[k]) * cache.inverse[k]


cdef inline float compute_inverse_total(const SamplerCache* cache, int32_t total) noexcept nogil:
    return <float>1 / (max(total, 0) + cache.prior_mass)


cdef inline void update_upper_bounds(SamplerCache* cache, Py_ssize_t k, int32_t total, float inverse) noexcept nogil:
    cache.largest_prior_weight = max(cache.largest_prior_weight, cache.alpha[k] * inverse)
    cache.largest_inverse = max(cache.largest_inverse, inverse * (total > 0))


cdef inline void update_topic_count(
    SamplerCache* cache, Py_ssize_t k, int32_t change, float* next_inverse, float* previous_inverse
) noexcept nogil:
    cdef int32_t total = cache.totals[k] + change, count = cache.doc_counts[k] + change
    cdef float inverse = next_inverse[k]
    cache.weights[k] = (count + cache.alpha[k]) * inverse
    cache.totals[k], cache.doc_counts[k] = total, count
    previous_inverse[k] = cache.inverse[k]
    cache.inverse[k] = inverse
    next_inverse[k] = compute_inverse_total(cache, total + change)
    if total == 1:
        update_upper_bounds(cache, k, total, inverse)


cdef inline void update_listed_weights(SamplerCache* cache, const int32_t* topics, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(length):
        update_topic_weight(cache, topics[i])


cdef inline void update_all_weights(SamplerCache* cache, Py_ssize_t stride) noexcept nogil:
    cdef SamplerCache rows = cache[0]
    cdef Py_ssize_t k
    for k in range(0, stride, 8):
        store(rows.weights + k, mul(add(load_ints(rows.doc_counts + k), load(rows.alpha + k)), load(rows.inverse + k)))


cdef inline Py_ssize_t find_topic(const int32_t* topics, Py_ssize_t n, Py_ssize_t topic) noexcept nogil:
    """Return the topic's index in a word's list, or n."""
    cdef Py_ssize_t i = 0
    while i < n and topics[i] != topic:
        i += 1
    return i


@final
cdef class SparseGibbsSampler(GibbsSampler):
    """See `GibbsSampler` for the arguments."""

    # A word's list is an array of topics and then one of their counts, each of whole vectors.
    # Unused elements hold the topic `stride`, whose weight is zero.
    cdef int32_t[::1] lists, list_lengths
    cdef const Py_ssize_t[::1] list_starts
    cdef int32_t[:, ::1] block_starts   # by word block and document: its first token there
    cdef int32_t[:, ::1] doc_rows
    cdef float[:, :, ::1] scratch

    def __init__(self, doc_starts, words, topics, word_frequencies, priors, n_blocks, n_workers):
        super().__init__(doc_starts, words, topics, word_frequencies, priors, n_blocks, n_workers)
        self.list_starts = compute_offsets(2 * get_padded_length(np.minimum(word_frequencies, self.n_topics)))
        self.lists = allocate_aligned_zeros(self.list_starts[self.n_words], np.int32)
        cdef Py_ssize_t w, i
        for w in range(self.n_words):
            for i in range(self.get_word_counts(w) - self.get_word_topics(w)):
                self.get_word_topics(w)[i] = self.stride
        self.list_lengths = np.zeros(self.n_words, dtype=np.int32)
        self.block_starts = np.empty((n_blocks + 1, len(doc_starts) - 1), dtype=np.int32)
        self.doc_rows = allocate_thread_buffers(n_workers, self.stride + 32, np.int32)
        self.scratch = allocate_thread_buffers(n_workers, (6, self.stride + 32), np.float32)

    def get_word_topic_counts(self):
        cdef double[:, ::1] counts = np.zeros((self.n_words, self.n_topics))
        cdef Py_ssize_t w, i
        for w in range(self.n_words):
            for i in range(self.list_lengths[w]):
                counts[w, self.get_word_topics(w)[i]] = self.get_word_counts(w)[i]
        return counts.base

    def get_assignments(self):
        """Each token's document, word and topic."""
        docs = np.repeat(np.arange(len(self.doc_starts) - 1), np.diff(self.doc_starts))
        return docs, np.array(self.words), np.array(self.topics)

    cdef inline int32_t* get_word_topics(self, Py_ssize_t word) noexcept nogil:
        return &self.lists[self.list_starts[word]]

    cdef inline int32_t* get_word_counts(self, Py_ssize_t word) noexcept nogil:
        return &self.lists[(self.list_starts[word] + self.list_starts[word + 1]) >> 1]

    cdef inline int32_t increment_word_topic(self, Py_ssize_t word, Py_ssize_t topic, Py_ssize_t index) noexcept nogil:
        """Add a token at `index` in the word's list, and return the count that was there."""
        self.get_word_topics(word)[index] = topic
        self.list_lengths[word] += index == self.list_lengths[word]
        self.get_word_counts(word)[index] += 1
        return self.get_word_counts(word)[index] - 1

    cdef int build_documents(self, Py_ssize_t block, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t d, part
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            for part in range(self.n_blocks + 1):
                self.block_starts[part, d] = lower_bound(
                    &self.words[0], self.doc_starts[d], self.doc_starts[d + 1], self.word_block_bounds[part]
                )
        return 0

    cdef void build_words(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t d, token, word, topic
        for d in range(self.doc_starts.shape[0] - 1):
            for token in range(self.block_starts[block, d], self.block_starts[block + 1, d]):
                word, topic = self.words[token], self.topics[token]
                self.increment_word_topic(
                    word, topic, find_topic(self.get_word_topics(word), self.list_lengths[word], topic)
                )

    cdef void accumulate_document_terms(
        self, Py_ssize_t block, Py_ssize_t worker, LogProductAccumulator* product
    ) noexcept nogil:
        cdef Py_ssize_t d, token, k
        cdef int32_t* counts = &self.doc_rows[worker, 0]
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            for token in range(self.doc_starts[d], self.doc_starts[d + 1]):
                counts[self.topics[token]] += 1
            for token in range(self.doc_starts[d], self.doc_starts[d + 1]):
                k = self.topics[token]
                multiply_rising_factorial(counts[k], self.exact_alpha[k], product)
                counts[k] = 0

    cdef void accumulate_word_terms(self, Py_ssize_t block, LogProductAccumulator* product) noexcept nogil:
        cdef Py_ssize_t w, i
        for w in range(self.word_block_bounds[block], self.word_block_bounds[block + 1]):
            for i in range(self.list_lengths[w]):
                multiply_rising_factorial(self.get_word_counts(w)[i], self.eta, product)

    cdef Py_ssize_t sample_prior_buckets(
        self, SamplerCache* cache, Py_ssize_t d, Py_ssize_t token, BucketBounds buckets, float* target,
        uint64_t* rng_state,
    ) noexcept nogil:
        """Resolve a `target` in a prior bucket. Return a topic, or -1 if a rejection moves it to the word bucket."""
        cdef Py_ssize_t k, other, n_others = self.doc_starts[d + 1] - self.doc_starts[d] - 1
        cdef float eta = self.eta
        cdef float* cumulative = cache.cumulative + self.stride + 32
        cdef vec lanes = splat(0)
        for _ in range(MAX_PROPOSALS):
            if target[0] < buckets.word_end:
                return -1
            if target[0] < buckets.doc_end:
                other = self.doc_starts[d] + next_bounded_int(rng_state, n_others)
                k = self.topics[other + (other >= token)]
                if next_uniform(rng_state) * cache.largest_inverse < cache.inverse[k]:
                    return k
            else:
                k = next_bounded_int(rng_state, self.n_topics)
                if next_uniform(rng_state) * cache.largest_prior_weight < cache.alpha[k] * cache.inverse[k]:
                    return k
            target[0] = <float>next_uniform(rng_state) * buckets.end
        # Topics of very different sizes make the proposals poor, so sum the two buckets in full.
        for k in range(0, self.stride, 8):
            lanes = add(lanes, load(cache.weights + k))
            store(cumulative + k, lanes)
        lanes = prefix_sums(lanes)
        target[0] = <float>next_uniform(rng_state) * (buckets.word_end + eta * last_lane(lanes))
        if target[0] < buckets.word_end:
            return -1
        return min(
            search_cumulative_weights(cumulative, self.stride, lanes, (target[0] - buckets.word_end) / eta),
            self.n_topics - 1,
        )

    cdef void accumulate_word_bucket(
        self, const SamplerCache* cache, Py_ssize_t word, Py_ssize_t old, BucketBounds buckets
    ) noexcept nogil:
        """Add to the mean the conditional given that the draw is in the word bucket."""
        cdef double* mean = &self.mean[word, 0]
        cdef const int32_t* topics = self.get_word_topics(word)
        cdef const int32_t* counts = self.get_word_counts(word)
        cdef double scale = 1.0 / buckets.word_end, self_count = mean[old] + buckets.self_end * scale
        cdef Py_ssize_t i
        for i in range(self.list_lengths[word]):
            mean[topics[i]] += counts[i] * cache.weights[topics[i]] * scale
        mean[old] = self_count

    cdef inline void sample_token(
        self, SamplerCache* cache, Py_ssize_t d, Py_ssize_t token, uint64_t* rng_state, LogProductAccumulator* words,
        LogProductAccumulator* docs,
    ) noexcept nogil:
        cdef Py_ssize_t word = self.words[token], old = self.topics[token], new = -1, i, index, old_index
        cdef Py_ssize_t n = self.list_lengths[word], padded_n = (n + LANES - 1) & -LANES
        cdef int32_t* topics = self.get_word_topics(word)
        cdef int32_t* counts = self.get_word_counts(word)
        cdef float* cumulative = cache.cumulative
        cdef const float* weights = cache.weights
        cdef vec self_count, listed, lanes = splat(0), self_topic_count = splat(0)
        cdef vec self_index = splat(0), lane_indices = get_lane_indices()
        cdef float inverse = cache.inverse_minus_one[old], target = next_uniform(rng_state)
        cdef BucketBounds buckets
        for i in range(0, padded_n, 8):
            self_count, listed = compare_eq_int(topics + i, old), load_ints(counts + i)
            self_index = add(self_index, mul(self_count, lane_indices))
            self_count = mul(self_count, listed)
            self_topic_count = add(self_topic_count, self_count)
            lanes = add(lanes, mul(sub(listed, self_count), gather(weights, topics + i)))
            store(cumulative + i, lanes)
            lane_indices = add(lane_indices, splat(LANES))
        lanes = prefix_sums(lanes)
        update_upper_bounds(cache, old, cache.totals[old] - 1, inverse)
        cdef float doc_mass = cache.doc_scale * cache.largest_inverse
        cdef float uniform_mass = cache.prior_scale * cache.largest_prior_weight
        cdef float self_weight = (cache.doc_counts[old] - 1 + cache.alpha[old]) * inverse
        buckets.self_end = (sum_lanes(self_topic_count) - <float>1) * self_weight
        buckets.word_end = buckets.self_end + last_lane(lanes)
        target *= (buckets.self_end + (doc_mass + uniform_mass)) + last_lane(lanes)
        # Most tokens keep their topic. That comes first, and changes nothing, so the next token need not wait.
        if target < buckets.self_end and not self.averaging:
            return

        update_topic_count(cache, old, -1, cache.inverse_minus_one, cache.inverse_plus_one)
        old_index = <Py_ssize_t>sum_lanes(self_index)
        if target >= buckets.word_end:
            buckets.doc_end = buckets.word_end + doc_mass
            buckets.end = buckets.doc_end + uniform_mass
            new = self.sample_prior_buckets(cache, d, token, buckets, &target, rng_state)
        if new < 0:
            index = old_index
            if target >= buckets.self_end:
                index = min(search_cumulative_weights(cumulative, padded_n, lanes, target - buckets.self_end), n - 1)
            new = topics[index]
            if self.averaging:
                self.accumulate_word_bucket(cache, word, old, buckets)
        else:
            index = find_topic(topics, n, new)
            if self.averaging:
                self.mean[word, new] += 1

        if new != old:
            self.topics[token] = new
            counts[old_index] -= 1
            docs.value *= (
                (cache.doc_counts[new] + self.exact_alpha[new]) / (cache.doc_counts[old] + self.exact_alpha[old])
            )
            words.value /= counts[old_index] + self.eta
            if counts[old_index] == 0:
                n -= 1
                index = old_index if index == n else min(index, n)
                topics[old_index], counts[old_index] = topics[n], counts[n]
                topics[n], counts[n] = self.stride, 0
                self.list_lengths[word] = n
            words.value *= self.increment_word_topic(word, new, index) + self.eta
            renormalize_product(words)
            renormalize_product(docs)
        update_topic_count(cache, new, 1, cache.inverse_plus_one, cache.inverse_minus_one)

    cdef int sample_block(
        self, Py_ssize_t block, Py_ssize_t word_block, int32_t* totals, uint64_t rng_state, Py_ssize_t worker
    ) except -1 nogil:
        cdef SamplerCache cache = SamplerCache(
            totals, &self.doc_rows[worker, 0], &self.scratch[worker, 0, 0],
            &self.scratch[worker, 1, 0], &self.scratch[worker, 2, 0], &self.scratch[worker, 3, 0],
            &self.scratch[worker, 4, 0], &self.alpha[0], self.n_words * self.eta, 0, 0, 0, self.n_topics * self.eta,
        )
        cdef LogProductAccumulator words = LogProductAccumulator(1, 0), docs = LogProductAccumulator(1, 0)
        cdef Py_ssize_t d, k, token, first, last, next_first, start, length
        cdef Py_ssize_t last_doc = self.doc_starts.shape[0] - 2, last_token = self.words.shape[0] - 1
        cdef const int32_t* topics
        cdef bint is_long, was_long = True
        for k in range(self.n_topics):
            cache.inverse[k] = compute_inverse_total(&cache, cache.totals[k])
            cache.inverse_minus_one[k] = compute_inverse_total(&cache, cache.totals[k] - 1)
            cache.inverse_plus_one[k] = compute_inverse_total(&cache, cache.totals[k] + 1)
            update_upper_bounds(&cache, k, cache.totals[k], cache.inverse[k])
        for d in range(self.doc_block_bounds[block], self.doc_block_bounds[block + 1]):
            start, length = self.doc_starts[d], self.doc_starts[d + 1] - self.doc_starts[d]
            first, last = self.block_starts[word_block, d], self.block_starts[word_block + 1, d]
            if first == last:
                continue
            next_first = self.block_starts[word_block, min(d + 1, last_doc)]
            prefetch_row(&self.words[0] + self.block_starts[word_block, min(d + 2, last_doc)], 128)
            prefetch_row(&self.topics[0] + start + length, 512)
            # A short document sets and clears its own topics; for a long one, whole rows are faster.
            topics, is_long = &self.topics[start], 16 * length > self.stride
            cache.doc_scale = (length - 1) * self.eta
            for token in range(length):
                cache.doc_counts[topics[token]] += 1
            if is_long or was_long:
                update_all_weights(&cache, self.stride)
            else:
                update_listed_weights(&cache, topics, length)
            for token in range(first, last):
                if token % TOKENS_BETWEEN_SIGNAL_CHECKS == 0 and self.check_interrupt(worker):
                    return 0
                k = token + TOKEN_PREFETCH_DISTANCE
                k = self.words[min(k + (next_first - last) * (k >= last), last_token)]
                prefetch_row(self.get_word_topics(k), 128)
                prefetch_row(self.get_word_counts(k), 128)
                self.sample_token(&cache, d, token, &rng_state, &words, &docs)
            if is_long:
                memset(cache.doc_counts, 0, self.stride * sizeof(int32_t))
            else:
                for token in range(length):
                    cache.doc_counts[topics[token]] = 0
                update_listed_weights(&cache, topics, length)
            was_long = is_long
        self.word_terms[block] += get_log_value(words)
        self.doc_terms[block] += get_log_value(docs)
        return 0
