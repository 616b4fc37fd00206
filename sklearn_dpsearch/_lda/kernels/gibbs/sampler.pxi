# What the dense and the sparse Gibbs sampler share.

cdef enum:
    TOKENS_BETWEEN_SIGNAL_CHECKS = 65536


cdef struct LogProductAccumulator:
    # A long product, which takes a logarithm only when it nears the limits of a double.
    double value, log_offset


cdef inline void renormalize_product(LogProductAccumulator* product) noexcept nogil:
    if not 1e-60 < product.value < 1e60:
        product.log_offset += log(product.value)
        product.value = 1


cdef inline double get_log_value(LogProductAccumulator product) noexcept nogil:
    return product.log_offset + log(product.value)


cdef inline void multiply_rising_factorial(int32_t count, double prior, LogProductAccumulator* product) noexcept nogil:
    """Multiply by Gamma(count + prior) / Gamma(prior)."""
    cdef int32_t i
    if count == 0:
        return
    if count > 8:
        product.log_offset += log_gamma(count + prior) - log_gamma(prior)
        return
    for i in range(count):
        product.value *= i + prior
    renormalize_product(product)


cdef class GibbsSampler(BlockScheduler):
    """The state of a collapsed Gibbs sampler. Run it once to build the tables, then once per `prepare_sweep`.

    doc_starts : (D + 1,) intp, read. Each document's first token.
    words, topics : (n_tokens,) int32, read and written. Sorted by word within a document; the sampler may reorder them.
    word_frequencies : (V,) intp, read.
    """

    cdef const Py_ssize_t[::1] doc_starts
    cdef int32_t[::1] words, topics
    cdef int32_t[:, ::1] int_totals   # by worker
    cdef const float[::1] alpha
    cdef const double[::1] exact_alpha
    cdef double[:, ::1] mean
    # Per block: the count-dependent terms of log p(w | z) and log p(z). Sweeps keep them up to date.
    cdef double[::1] word_terms, doc_terms
    cdef double eta
    cdef uint64_t seed
    cdef bint sweeping, averaging

    def __init__(self, doc_starts, words, topics, word_frequencies, priors, n_blocks, n_workers):
        super().__init__(doc_starts, word_frequencies, priors.n_topics, n_blocks, n_workers)
        self.doc_starts, self.words, self.topics = doc_starts, words, topics
        self.alpha, self.exact_alpha, self.eta = pad_rows(priors.doc_topic), priors.doc_topic, priors.topic_word
        self.int_totals = allocate_thread_buffers(n_workers, self.stride + 32, np.int32)
        self.word_terms, self.doc_terms = np.zeros((2, n_blocks))
        self.set_stages([n_blocks, n_blocks])

    def prepare_sweep(self, seed, mean=None):
        """Set up a sweep that samples every token once.

        mean : (V, stride) float64 or None, read and written. Every token's conditional is added to it.
        """
        self.seed, self.mean, self.averaging = seed, mean, mean is not None
        self.sweeping = True
        self.schedule_sweep(self.averaging)

    def get_likelihood_terms(self):
        return np.sum(self.word_terms), np.sum(self.doc_terms)

    cdef int build_documents(self, Py_ssize_t block, Py_ssize_t worker) except -1 nogil:
        return 0

    cdef void build_words(self, Py_ssize_t block) noexcept nogil:
        pass

    cdef void accumulate_document_terms(
        self, Py_ssize_t block, Py_ssize_t worker, LogProductAccumulator* product
    ) noexcept nogil:
        pass

    cdef void accumulate_word_terms(self, Py_ssize_t block, LogProductAccumulator* product) noexcept nogil:
        pass

    cdef int sample_block(
        self, Py_ssize_t block, Py_ssize_t word_block, int32_t* totals, uint64_t rng_state, Py_ssize_t worker
    ) except -1 nogil:
        return 0

    cdef void add_conditionals(self, Py_ssize_t word_block, const int32_t* totals, Py_ssize_t worker) noexcept nogil:
        pass

    cdef int32_t* convert_to_int32(self, const double* totals, Py_ssize_t worker) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.stride):
            self.int_totals[worker, k] = <int32_t>totals[k]
        return &self.int_totals[worker, 0]

    cdef int process_block(
        self, Py_ssize_t block, Py_ssize_t word_block, double* totals, Py_ssize_t worker
    ) except -1 nogil:
        cdef Py_ssize_t k, step = (block + self.n_blocks - word_block) % self.n_blocks
        cdef int32_t* integer = self.convert_to_int32(totals, worker)
        self.sample_block(block, word_block, integer, derive_seed(self.seed, step * self.n_blocks + block), worker)
        for k in range(self.stride):
            totals[k] = integer[k]
        return 0

    cdef void finalize_word_block(self, Py_ssize_t word_block, const double* totals, Py_ssize_t worker) noexcept nogil:
        self.add_conditionals(word_block, self.convert_to_int32(totals, worker), worker)

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef LogProductAccumulator docs = LogProductAccumulator(1, 0), words = LogProductAccumulator(1, 0)
        cdef Py_ssize_t token
        if self.sweeping:
            self.process_next_block(task, worker)
        elif stage == 0:
            for token in range(
                self.doc_starts[self.doc_block_bounds[task]], self.doc_starts[self.doc_block_bounds[task + 1]]
            ):
                self.partial_topic_totals[self.n_blocks, task, self.topics[token]] += 1
            self.build_documents(task, worker)
        else:
            self.build_words(task)
            self.accumulate_document_terms(task, worker, &docs)
            self.accumulate_word_terms(task, &words)
            self.doc_terms[task], self.word_terms[task] = get_log_value(docs), get_log_value(words)
        return 0
