# Counter-based random numbers: a sequence is a function of its seed, so threads cannot change a result.

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef inline uint64_t mix_splitmix64(uint64_t x) noexcept nogil:
    """The output function of SplitMix64."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t derive_seed(uint64_t key, uint64_t index) noexcept nogil:
    return mix_splitmix64(mix_splitmix64(key) + (index + 1) * 0x9E3779B97F4A7C15ULL)


cdef inline uint64_t next_uint64(uint64_t* rng_state) noexcept nogil:
    rng_state[0] += 0x9E3779B97F4A7C15ULL
    return mix_splitmix64(rng_state[0])


cdef inline double next_uniform(uint64_t* rng_state) noexcept nogil:
    """A draw from [0, 1)."""
    return <long long>(next_uint64(rng_state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t next_bounded_int(uint64_t* rng_state, Py_ssize_t n) noexcept nogil:
    return ((next_uint64(rng_state) >> 32) * <uint64_t>n) >> 32


cdef inline void fill_uniform(uint64_t* rng_state, float* out, int n) noexcept nogil:
    """Several 24-bit draws from [0, 1), in a form that compilers vectorise."""
    cdef uint64_t key = next_uint64(rng_state)
    cdef uint32_t x, low = <uint32_t>key, high = <uint32_t>(key >> 32)
    cdef int i
    for i in range(n):
        x = low + <uint32_t>i * 0x9E3779B9U
        x = (x ^ (x >> 16)) * 0x85EBCA6BU + high
        x = (x ^ (x >> 13)) * 0xC2B2AE35U
        x = (x ^ (x >> 16)) * 0x85EBCA6BU
        out[i] = <int32_t>(x >> 8) * <float>(1.0 / 16777216.0)
