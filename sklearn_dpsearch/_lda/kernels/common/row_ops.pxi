# Operations on rows of topics, whose length `stride` is a whole number of vectors.
# Loops step by a literal 8, not by LANES, because Cython needs a literal to make a C loop.


cdef inline void prefetch_row(const void* row, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t offset = 0
    while offset < n_bytes:
        prefetch(<const char*>row + offset)
        offset += 64


cdef inline void prefetch_row_for_write(const void* row, Py_ssize_t n_bytes) noexcept nogil:
    """Prefetch for writing: a store to a line that another core has read must first take it from that core."""
    cdef Py_ssize_t offset = 0
    while offset < n_bytes:
        prefetch_for_write(<const char*>row + offset)
        offset += 64


cdef inline void add_vector(floating* out, vec lanes) noexcept nogil:
    if floating is float:
        store(out, add(load(out), lanes))
    else:
        add_to_doubles(out, lanes)


cdef inline void add_scaled(floating* out, const float* row, float scale, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(0, stride, 8):
        add_vector(out + k, mul(splat(scale), load(row + k)))


cdef inline float dot(const float* a, const float* b, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t k
    cdef vec total = splat(0)
    for k in range(0, stride, 8):
        total = add(total, mul(load(a + k), load(b + k)))
    return sum_lanes(total)


cdef inline vec vector_log(vec x) noexcept nogil:
    """log x = 2 atanh((x - 1) / (x + 1)), by four terms of the series: float accuracy on a mantissa."""
    cdef vec one = splat(1), m = extract_mantissa(x)
    cdef vec s = divide(sub(m, one), add(m, one))
    cdef vec square = mul(s, s)
    cdef vec series = add(splat(2.0 / 5), mul(square, splat(2.0 / 7)))
    series = add(splat(2), mul(square, add(splat(2.0 / 3), mul(square, series))))
    return add(mul(s, series), mul(extract_exponent(x), splat(0.6931471805599453)))


cdef inline double sum_weighted_logs(const float* weights, const float* x, Py_ssize_t n) noexcept nogil:
    """The sum of weights * log(x). It reads whole vectors, so up to seven finite values past the ends."""
    cdef Py_ssize_t i
    cdef double total = 0
    cdef vec inside
    for i in range(0, n, 8):
        inside = compare_le(get_lane_indices(), splat(n - i - 1))
        total += sum_lanes(mul(mul(inside, load(weights + i)), vector_log(load(x + i))))
    return total


cdef inline Py_ssize_t search_cumulative_weights(
    const float* cumulative, Py_ssize_t stride, vec lane_prefix_sums, float target
) noexcept nogil:
    """Return the index of the weight whose cumulative interval contains `target`.

    `cumulative` has each lane's running sum down the row, and `lane_prefix_sums` the prefix sums of the lanes' totals.
    About once in 1e7 draws, rounding gives an index of zero weight or past the end.
    """
    cdef float[LANES + 1] previous_sum
    cdef Py_ssize_t i, index, k = 0, last = stride - LANES
    cdef Py_ssize_t lane = min(count_le(lane_prefix_sums, target), LANES - 1)
    previous_sum[0] = 0
    store(previous_sum + 1, lane_prefix_sums)
    target -= previous_sum[lane]
    index = lane
    # Four vectors at a time, so that for most rows the processor can predict the loop.
    while True:
        for i in range(4):
            index += LANES * (cumulative[min(k + i * LANES, last) + lane] <= target)
        k += 4 * LANES
        if k >= last:
            return index


def commit_online_update(
    estimator, dict attributes, floating[:, ::1] table, const uint8_t[::1] seen, double decay, floating old_prior,
    floating new_prior, const Py_ssize_t[::1] words, const floating[:, ::1] rows,
):
    """Update `table` in place and replace the attributes of `estimator`, atomically: no signal handler runs between.

    table : (n_features, n_topics), read and written. Counts plus `old_prior` become `decay` * counts plus `new_prior`.
    seen : (n_features,), read. The rows of `table` that hold counts.
    words, rows : (n,) and (n, n_topics), read. These rows of `table` are overwritten.
    """
    cdef Py_ssize_t i, word, k
    PyObject_GenericSetDict(estimator, attributes, NULL)
    for word in range(table.shape[0]):
        if seen[word] or old_prior != new_prior:
            for k in range(table.shape[1]):
                table[word, k] = new_prior + <floating>decay * max(table[word, k] - old_prior, <floating>0)
    for i in range(words.shape[0]):
        memcpy(&table[words[i], 0], &rows[i, 0], table.shape[1] * sizeof(floating))
