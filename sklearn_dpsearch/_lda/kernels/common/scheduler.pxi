# The parallel schedule of a sweep (Yan, Xu and Qi, 2009). The corpus is a grid of document ranges by word ranges, and a
# sweep steps through its diagonals. The blocks of a diagonal share no document and no word, so they run concurrently,
# each with its own copy of N_k. Steps overlap too: of the previous step, a block waits for and sees only the two blocks
# with its words and its documents.

cpdef enum:
    MAX_BLOCKS = 32   # on each side


cdef inline void add_totals(double* target, const double* totals, double sign, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        target[k] += sign * totals[k]


cdef class BlockScheduler(Job):
    """Subclasses define `process_block`, and call `process_next_block` in each task of a sweep.

    Before the first sweep they fill ``partial_topic_totals[n_blocks]``.

    doc_starts : (D + 1,) integers, read. The offsets by which the document ranges are balanced.
    word_frequencies : (V,) integers, read. The weights by which the word ranges are balanced.
    """

    cdef const Py_ssize_t[::1] doc_block_bounds, word_block_bounds
    # By steps done and word block: terms whose sum is N_k. A block adds its changes to its word range's term.
    cdef double[:, :, ::1] partial_topic_totals
    cdef double[:, ::1] worker_totals
    cdef Py_ssize_t[::1] steps_done    # by word block
    cdef Py_ssize_t[:, ::1] is_acquired   # by step and word block
    cdef Py_ssize_t n_topics, n_words, stride, n_blocks, n_workers

    def __init__(self, doc_starts, word_frequencies, n_topics, n_blocks, n_workers):
        self.n_topics, self.stride = n_topics, get_padded_length(n_topics)
        self.n_words, self.n_blocks, self.n_workers = len(word_frequencies), n_blocks, n_workers
        self.steps_done = np.empty(n_blocks, dtype=np.intp)
        self.is_acquired = np.empty((n_blocks + 1, n_blocks), dtype=np.intp)
        self.doc_block_bounds = partition_by_weight(doc_starts, n_blocks)
        self.word_block_bounds = partition_by_weight(compute_offsets(word_frequencies), n_blocks)
        self.partial_topic_totals = allocate_aligned_zeros((n_blocks + 1, n_blocks, self.stride + 16), np.float64)
        self.worker_totals = allocate_thread_buffers(n_workers, self.stride, np.float64)

    def get_topic_totals(self):
        return np.sum(self.partial_topic_totals[self.n_blocks, :, :self.n_topics], axis=0)

    cdef int schedule_sweep(self, bint has_finalize_step) except -1:
        """`has_finalize_step` adds a step of `finalize_word_block`."""
        self.steps_done[:], self.is_acquired[:, :] = 0, False
        self.partial_topic_totals[0, :, :] = self.partial_topic_totals[self.n_blocks, :, :]
        self.set_stages([self.n_blocks * (self.n_blocks + has_finalize_step)])
        self.max_parallelism = self.n_blocks
        return 0

    cdef int process_block(
        self, Py_ssize_t block, Py_ssize_t word_block, double* totals, Py_ssize_t worker
    ) except -1 nogil:
        return 0

    cdef void finalize_word_block(self, Py_ssize_t word_block, const double* totals, Py_ssize_t worker) noexcept nogil:
        pass

    cdef Py_ssize_t acquire_word_block(self, Py_ssize_t step, Py_ssize_t worker) noexcept nogil:
        """Acquire a word range for this step. A thread prefers the same ones each time, as their rows are cached."""
        cdef Py_ssize_t word_block = worker * self.n_blocks // self.n_workers
        while atomic_swap(&self.is_acquired[step, word_block], True):
            word_block = (word_block + 1) % self.n_blocks
        return word_block

    cdef int gather_totals(self, Py_ssize_t step, Py_ssize_t word_block, Py_ssize_t worker) except -1 nogil:
        """Wait for the blocks that this one sees, and sum N_k after them. Return False if interrupted."""
        cdef double* totals = &self.worker_totals[worker, 0]
        cdef Py_ssize_t other, n_steps
        cdef bint is_current
        memset(totals, 0, self.stride * sizeof(double))
        for other in range(self.n_blocks):
            is_current = step == self.n_blocks or other == word_block or other == (word_block + 1) % self.n_blocks
            n_steps = step if is_current else max(step - 1, 0)
            if not self.wait_until(&self.steps_done[other], n_steps, worker):
                return False
            add_totals(totals, &self.partial_topic_totals[n_steps, other, 0], 1, self.stride)
        return True

    cdef int process_next_block(self, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        """Process one block or, in the step after the last, finalize one word range."""
        cdef Py_ssize_t step = task // self.n_blocks
        cdef Py_ssize_t word_block = self.acquire_word_block(step, worker)
        cdef double* totals = &self.worker_totals[worker, 0]
        if not self.gather_totals(step, word_block, worker):
            return 0
        if step == self.n_blocks:
            self.finalize_word_block(word_block, totals, worker)
            return 0
        cdef double* partial_totals = &self.partial_topic_totals[step + 1, word_block, 0]
        memcpy(partial_totals, &self.partial_topic_totals[step, word_block, 0], self.stride * sizeof(double))
        add_totals(partial_totals, totals, -1, self.stride)
        self.process_block((word_block + step) % self.n_blocks, word_block, totals, worker)
        add_totals(partial_totals, totals, 1, self.stride)
        fetch_add(&self.steps_done[word_block], 1)
        return 0
