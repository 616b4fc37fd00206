# Inference of one document against fixed topics, which the E-step, `transform` and `score` share.

cdef enum:
    WORDS_PER_UPDATE = 4  # updated at once, to overlap their latencies

cdef Py_ssize_t MIN_WORDS_FOR_GROUPS = config.MIN_WORDS_FOR_GROUPS
cdef float DOCUMENT_RELAXATION = config.DOCUMENT_RELAXATION
cdef float MIN_PHI = config.MIN_PHI


cdef struct Document:
    Py_ssize_t n_words, n_topics, stride
    const float* alpha     # zero in the padding, which keeps the padding of gamma at zero
    float* counts          # per word
    float* normalizers     # per word, from its latest update
    float* phi             # per word and topic: p(word | topic)
    float* gamma           # per word and topic: p(topic | word, document)
    float* theta           # per topic: N_dk + alpha
    float* scratch_rows    # WORDS_PER_UPDATE + 2 rows


@final
cdef class Workspace:
    """Per-thread buffers for the longest document."""

    cdef float[:, ::1] storage
    cdef const float[::1] alpha
    cdef Py_ssize_t n_topics, stride, capacity

    def __init__(self, X, n_topics, n_workers):
        self.n_topics, self.stride = n_topics, get_padded_length(n_topics)
        self.capacity = get_padded_length(np.diff(X.indptr).max(initial=1))
        size = 2 * self.capacity * (self.stride + 1) + (WORDS_PER_UPDATE + 3) * self.stride
        self.storage = allocate_thread_buffers(n_workers, size, np.float32)

    cdef Document get_document_buffers(self, Py_ssize_t worker) noexcept nogil:
        cdef Document doc
        doc.n_words, doc.n_topics, doc.stride = 0, self.n_topics, self.stride
        doc.alpha = &self.alpha[0]
        doc.theta = &self.storage[worker, 0]
        doc.scratch_rows = doc.theta + self.stride
        doc.counts = doc.scratch_rows + (WORDS_PER_UPDATE + 2) * self.stride
        doc.normalizers = doc.counts + self.capacity
        doc.phi = doc.normalizers + self.capacity
        doc.gamma = doc.phi + self.capacity * self.stride
        return doc


cdef inline float get_leave_one_out_weight(float count) noexcept nogil:
    """An update leaves out one token of the word, or all of a weight below one."""
    return count if count < 1 else 1


cdef inline void count_topics(const Document* doc, float* out) noexcept nogil:
    """out = N_dk, recomputed from gamma."""
    cdef Py_ssize_t i, k, stride = doc.stride
    cdef const float* gamma = doc.gamma
    cdef vec count
    memset(out, 0, stride * sizeof(float))
    for i in range(doc.n_words):
        count = splat(doc.counts[i])
        for k in range(0, stride, 8):
            store(out + k, add(load(out + k), mul(count, load(gamma + k))))
        gamma += stride


cdef inline void reset_theta(Document* doc) noexcept nogil:
    count_topics(doc, doc.theta)
    add_scaled(doc.theta, doc.alpha, 1, doc.stride)


cdef inline void initialize_gamma(Document* doc, const float* theta) noexcept nogil:
    """gamma ∝ phi * theta."""
    cdef Py_ssize_t i, k, stride = doc.stride
    cdef const float* phi = doc.phi
    cdef float* gamma = doc.gamma
    cdef vec total
    for i in range(doc.n_words):
        doc.normalizers[i] = dot(phi, theta, stride)
        total = splat(1 / doc.normalizers[i])
        for k in range(0, stride, 8):
            store(gamma + k, mul(mul(load(phi + k), load(theta + k)), total))
        phi += stride
        gamma += stride


cdef inline void update_words(Document* doc, Py_ssize_t first, const int n, const bint over_relax) noexcept nogil:
    """gamma ∝ phi * (N_dk + alpha), without the token's own gamma, for n words at once.

    If `over_relax`, the step is multiplied by `DOCUMENT_RELAXATION`.
    """
    cdef Py_ssize_t k, stride = doc.stride
    cdef const float* phi = doc.phi + first * stride
    cdef const float* alpha = doc.alpha
    cdef float* gamma = doc.gamma + first * stride
    cdef float* theta = doc.theta
    cdef float* weights = doc.scratch_rows
    cdef vec[WORDS_PER_UPDATE] factor, total
    cdef vec topics, prior, weight, old, overshoot = splat(DOCUMENT_RELAXATION - 1)
    cdef int i
    for i in range(n):
        factor[i] = splat(get_leave_one_out_weight(doc.counts[first + i]))
        total[i] = splat(0)
    for k in range(0, stride, 8):
        topics, prior = load(theta + k), load(alpha + k)
        for i in range(n):
            weight = maximum(sub(topics, mul(factor[i], load(gamma + i * stride + k))), prior)
            weight = mul(weight, load(phi + i * stride + k))
            store(weights + n * k + i * LANES, weight)
            total[i] = add(total[i], weight)
    for i in range(n):
        doc.normalizers[first + i] = sum_lanes(total[i])
        total[i] = splat((DOCUMENT_RELAXATION if over_relax else 1) / doc.normalizers[first + i])
        factor[i] = splat(doc.counts[first + i])
    for k in range(0, stride, 8):
        topics = load(theta + k)
        for i in range(n):
            weight, old = mul(load(weights + n * k + i * LANES), total[i]), load(gamma + i * stride + k)
            if over_relax:
                weight = sub(weight, mul(overshoot, old))
            topics = add(topics, mul(factor[i], sub(weight, old)))
            store(gamma + i * stride + k, weight)
        store(theta + k, topics)


cdef void optimize_document(Document* doc, Py_ssize_t max_doc_iter, float tol) noexcept nogil:
    """Update every word until the mean change of N_dk in a pass is below `tol`.

    While N_dk keeps its direction, groups are over-relaxed. That can take gamma
    below zero, so the last pass is plain.
    """
    cdef Py_ssize_t i, k, n_left, stride = doc.stride
    cdef Py_ssize_t n_groups = doc.n_words // WORDS_PER_UPDATE if doc.n_words >= MIN_WORDS_FOR_GROUPS else 0
    cdef float* previous = doc.scratch_rows + WORDS_PER_UPDATE * stride
    cdef float* last_step = previous + stride
    cdef bint over_relax = n_groups > 0
    cdef float mean_change
    cdef vec step, change, step_dot_product
    for k in range(0, stride, 8):
        store(previous + k, load(doc.theta + k))
        store(last_step + k, splat(0))
    for n_left in range(max_doc_iter, 0, -1):
        over_relax &= n_left > 1
        for i in range(n_groups):
            if over_relax:
                update_words(doc, i * WORDS_PER_UPDATE, WORDS_PER_UPDATE, True)
            else:
                update_words(doc, i * WORDS_PER_UPDATE, WORDS_PER_UPDATE, False)
        for i in range(n_groups * WORDS_PER_UPDATE, doc.n_words):
            update_words(doc, i, 1, False)
        change = step_dot_product = splat(0)
        for k in range(0, stride, 8):
            step = sub(load(doc.theta + k), load(previous + k))
            change = add(change, maximum(step, sub(splat(0), step)))
            step_dot_product = add(step_dot_product, mul(step, load(last_step + k)))
            store(previous + k, load(doc.theta + k))
            store(last_step + k, step)
        mean_change = sum_lanes(change) / doc.n_topics
        if mean_change < tol and not over_relax:
            break
        over_relax = n_groups > 0 and mean_change >= 2 * tol and sum_lanes(step_dot_product) >= 0


cdef inline Py_ssize_t draw_topic(
    const Document* doc, const float* phi, const float* topic_counts, uint64_t* rng_state, float* total
) noexcept nogil:
    """Draw k ∝ phi * (topic_counts + alpha). The weights stay in the first scratch row."""
    cdef Py_ssize_t k, stride = doc.stride
    cdef float* weights = doc.scratch_rows
    cdef float* cumulative = doc.scratch_rows + stride
    cdef vec weight, lanes = splat(0)
    for k in range(0, stride, 8):
        weight = mul(load(phi + k), add(load(topic_counts + k), load(doc.alpha + k)))
        lanes = add(lanes, weight)
        store(weights + k, weight)
        store(cumulative + k, lanes)
    lanes = prefix_sums(lanes)
    total[0] = last_lane(lanes)
    return min(
        search_cumulative_weights(cumulative, stride, lanes, <float>next_uniform(rng_state) * total[0]),
        doc.n_topics - 1,
    )


cdef void sample_document(
    Document* doc, int32_t* topics, Py_ssize_t n_sweeps, uint64_t rng_state
) noexcept nogil:
    """Draw each token's topic given gamma's N_dk, then run Gibbs sweeps over the document.

    If there are sweeps, gamma becomes the mean of their conditionals. theta ends as the hard N_dk.
    """
    cdef Py_ssize_t i, sweep, token = 0, stride = doc.stride
    cdef float* expected = doc.scratch_rows + 2 * stride
    cdef float total
    count_topics(doc, expected)
    memset(doc.theta, 0, stride * sizeof(float))
    memset(doc.gamma, 0, doc.n_words * stride * sizeof(float))
    for sweep in range(n_sweeps + 1):
        token = 0
        for i in range(doc.n_words):
            for _ in range(<Py_ssize_t>doc.counts[i]):
                if sweep == 0:
                    topics[token] = draw_topic(doc, doc.phi + i * stride, expected, &rng_state, &total)
                else:
                    doc.theta[topics[token]] = max(doc.theta[topics[token]] - 1, 0)
                    topics[token] = draw_topic(doc, doc.phi + i * stride, doc.theta, &rng_state, &total)
                    total *= doc.counts[i] * n_sweeps
                    add_scaled(doc.gamma + i * stride, doc.scratch_rows, 1 / total, stride)
                doc.theta[topics[token]] += 1
                token += 1
