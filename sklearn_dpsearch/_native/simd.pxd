from libc.stdint cimport int32_t, uint32_t

cdef enum:
    LANES = 8

cdef extern from "simd.h" nogil:
    ctypedef struct vec:
        pass

    vec splat(float)
    vec get_lane_indices()
    vec load(const float*)
    vec load_ints(const int32_t*)
    vec compare_eq_int(const int32_t*, int32_t)
    vec gather(const float*, const int32_t*)
    void store(float*, vec)
    void store_ints(int32_t*, vec)
    vec add(vec, vec)
    vec add_as_doubles(vec, vec)
    vec sub(vec, vec)
    vec mul(vec, vec)
    vec divide(vec, vec)
    vec maximum(vec, vec)
    vec compare_le(vec, vec)
    vec extract_exponent(vec)
    vec extract_mantissa(vec)
    vec quantize_gamma(vec)
    void store_packed_gamma(uint32_t*, vec, vec)
    vec load_packed_gamma(const uint32_t*, int)
    void add_to_doubles(double*, vec)
    float sum_lanes(vec)
    float max_lanes(vec)
    vec prefix_sums(vec)
    float last_lane(vec)
    int count_le(vec, float)
    void transpose(const vec*, vec*)
