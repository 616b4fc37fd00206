# The initial table of a fit, and the comparison of topics for merging.

@final
cdef class InitialCountsJob(Job):
    """Fills `table`, (V, stride) float32, with `noise_fraction` of each word's frequency, spread randomly over topics.

    frequencies : (V,) float64, read.
    init_topics : (V, n) float64, read. Column j is added to topic ``topic_indices[j]``.
    topic_indices : (n,) intp, read.
    sizes : (n,) float64, read. Column j is scaled by the mean topic size over ``sizes[j]``.
    """

    cdef const double[::1] frequencies, sizes
    cdef const double[:, :] init_topics
    cdef const Py_ssize_t[::1] topic_indices
    cdef float[:, ::1] rows
    cdef Py_ssize_t n_topics, words_per_task
    cdef double noise_per_topic, topic_size
    cdef uint64_t seed
    cdef readonly object table

    def __init__(self, frequencies, n_topics, noise_fraction, seed, init_topics, topic_indices, sizes):
        self.frequencies, self.n_topics, self.seed = frequencies, n_topics, seed
        self.noise_per_topic, self.topic_size = noise_fraction / n_topics, frequencies.sum() / n_topics
        self.init_topics, self.topic_indices, self.sizes = init_topics, topic_indices, np.where(sizes > 0, sizes, 1.0)
        self.rows = self.table = allocate_aligned_zeros((len(frequencies), get_padded_length(n_topics)), np.float32)
        self.words_per_task = 1 + config.INITIAL_ELEMENTS_PER_TASK // self.n_topics
        self.set_stages([1 + len(frequencies) // self.words_per_task])

    cdef int run_task(self, Py_ssize_t stage, Py_ssize_t task, Py_ssize_t worker) except -1 nogil:
        cdef Py_ssize_t word, k, first = task * self.words_per_task
        cdef uint64_t rng_state = derive_seed(self.seed, task)
        cdef float* row
        cdef float mean
        for word in range(first, min(first + self.words_per_task, self.rows.shape[0])):
            row, mean = &self.rows[word, 0], self.frequencies[word] * self.noise_per_topic
            fill_uniform(&rng_state, row, self.n_topics)
            for k in range(self.n_topics):
                row[k] = (row[k] + <float>0.5) * mean
            for k in range(self.topic_indices.shape[0]):
                row[self.topic_indices[k]] += <float>(self.init_topics[word, k] / self.sizes[k] * self.topic_size)
        return 0


def compute_merged_log_likelihoods(const float[:, ::1] rows, const float[::1] other):
    """Return the maximum multinomial log likelihood of each row of counts plus `other`, as (n,) float64.

    rows, other : (n, padded length) and (padded length,) float32, read.
    """
    cdef Py_ssize_t i, k, stride = other.shape[0]
    cdef double[::1] results = np.zeros(rows.shape[0])
    cdef float[::1] merged_counts = np.empty(stride, dtype=np.float32)
    cdef vec lanes
    cdef double total
    for i in range(rows.shape[0]):
        total = 0
        for k in range(0, stride, 8):
            lanes = add(load(&rows[i, k]), load(&other[k]))
            store(&merged_counts[k], lanes)
            total += sum_lanes(lanes)
        if total > 0:
            results[i] = sum_weighted_logs(&merged_counts[0], &merged_counts[0], stride) - total * log(total)
    return results.base
