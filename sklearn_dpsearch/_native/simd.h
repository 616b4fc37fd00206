/* A logical vector of eight floats: one register with AVX2, two with SSE2 or NEON.
   Every operation rounds in the same order on each, so all builds give the same bits. */
#ifndef DPSEARCH_SIMD_H
#define DPSEARCH_SIMD_H

#include <stdint.h>

#include "platform.h"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define LANES 8
#ifdef __AVX2__
#define WIDTH 8
#else
#define WIDTH 4
#endif

typedef float floats __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef double doubles __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int32_t ints __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef uint32_t bits __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef struct { floats part[LANES / WIDTH]; } vec;

#define PRIMITIVE static inline __attribute__((always_inline))
#define EACH_PART for (int p = 0; p < LANES / WIDTH; p++)
#define RETURN_PARTS(expression) vec out; EACH_PART out.part[p] = (expression); return out
#define INTS(address) (((const ints *)(address))[p])
#define TO_FLOATS(x) __builtin_convertvector(x, floats)
#define ONE_WHERE(mask) ((floats)((mask) & 0x3f800000))

#if defined(__AVX2__)
#define MAX(a, b) _mm256_max_ps(a, b)
#elif defined(__SSE2__)
#define MAX(a, b) _mm_max_ps(a, b)
#elif defined(__aarch64__)
#define MAX(a, b) vmaxq_f32(a, b)
#else
#define MAX(a, b) ((floats)(((a > b) & (ints)a) | (~(a > b) & (ints)b)))
#endif

PRIMITIVE vec splat(float x) { RETURN_PARTS(x - (floats){0}); }
PRIMITIVE vec get_lane_indices(void) { RETURN_PARTS(((const floats *)(const float[LANES]){0, 1, 2, 3, 4, 5, 6, 7})[p]); }
PRIMITIVE vec load(const float *x) { RETURN_PARTS(((const floats *)x)[p]); }
PRIMITIVE vec load_ints(const int32_t *x) { RETURN_PARTS(TO_FLOATS(INTS(x))); }
PRIMITIVE vec compare_eq_int(const int32_t *x, int32_t y) { RETURN_PARTS(ONE_WHERE(INTS(x) == y)); }
PRIMITIVE void store(float *x, vec a) { EACH_PART ((floats *)x)[p] = a.part[p]; }
PRIMITIVE void store_ints(int32_t *x, vec a) { EACH_PART ((ints *)x)[p] = __builtin_convertvector(a.part[p], ints); }

PRIMITIVE vec add(vec a, vec b) { RETURN_PARTS(a.part[p] + b.part[p]); }
PRIMITIVE vec add_as_doubles(vec a, vec b) { RETURN_PARTS((floats)((doubles)a.part[p] + (doubles)b.part[p])); }
PRIMITIVE vec sub(vec a, vec b) { RETURN_PARTS(a.part[p] - b.part[p]); }
PRIMITIVE vec mul(vec a, vec b) { RETURN_PARTS(a.part[p] * b.part[p]); }
PRIMITIVE vec divide(vec a, vec b) { RETURN_PARTS(a.part[p] / b.part[p]); }
PRIMITIVE vec maximum(vec a, vec b) { RETURN_PARTS(MAX(a.part[p], b.part[p])); }
PRIMITIVE vec compare_le(vec a, vec b) { RETURN_PARTS(ONE_WHERE(a.part[p] <= b.part[p])); }

/* A positive float is mantissa * 2^exponent, with the mantissa between sqrt(1/2) and sqrt(2). */
#define EXPONENT (((ints)a.part[p] - 0x3f3504f3) >> 23)
PRIMITIVE vec extract_exponent(vec a) { RETURN_PARTS(TO_FLOATS(EXPONENT)); }
PRIMITIVE vec extract_mantissa(vec a) { RETURN_PARTS((floats)((ints)a.part[p] - EXPONENT * (1 << 23))); }

/* A probability from 2^-31 to 1 in 16 bits. As floats, all such start with 0011, and the last 12 bits are rounded
   away. Two share a 32-bit word, and `half` selects one. Zero bits decode to MIN_PROBABILITY. */
#define MIN_PROBABILITY 0x1p-31f
#define BITS(a) ((bits)(a).part[p])
PRIMITIVE vec quantize_gamma(vec a) {
    RETURN_PARTS((floats)((BITS(maximum(a, splat(MIN_PROBABILITY))) + 0x800) & 0xfffff000));
}
PRIMITIVE void store_packed_gamma(uint32_t *x, vec a, vec b) {
    EACH_PART ((bits *)x)[p] = (BITS(a) << 4) | ((BITS(b) >> 12) & 0xffff);
}
PRIMITIVE vec load_packed_gamma(const uint32_t *x, int half) {
    RETURN_PARTS((floats)(((half ? (bits)INTS(x) << 12 : (bits)INTS(x) >> 4) & 0x0ffff000) | 0x30000000));
}

#define AT(lane) x[index[p * WIDTH + lane]]
PRIMITIVE vec gather(const float *x, const int32_t *index) {
#if WIDTH == 8
    RETURN_PARTS(((floats){AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7)}));
#else
    RETURN_PARTS(((floats){AT(0), AT(1), AT(2), AT(3)}));
#endif
}

PRIMITIVE void add_to_doubles(double *restrict x, vec a) {
#if WIDTH == 8
    _mm256_storeu_pd(x, _mm256_loadu_pd(x) + _mm256_cvtps_pd(_mm256_castps256_ps128(a.part[0])));
    _mm256_storeu_pd(x + 4, _mm256_loadu_pd(x + 4) + _mm256_cvtps_pd(_mm256_extractf128_ps(a.part[0], 1)));
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] += a.part[lane / 4][lane % 4];
#endif
}

PRIMITIVE float sum_lanes(vec a) {
#if WIDTH == 8
    __m128 x = _mm256_castps256_ps128(a.part[0]) + _mm256_extractf128_ps(a.part[0], 1);
    x += _mm_movehl_ps(x, x);
    return x[0] + x[1];
#else
    floats x = a.part[0] + a.part[1];
    return (x[0] + x[2]) + (x[1] + x[3]);
#endif
}

PRIMITIVE float max_lanes(vec a) {
    floats x = MAX(a.part[0], a.part[LANES / WIDTH - 1]), other;
    for (int distance = WIDTH / 2; distance; distance /= 2) {
        for (int lane = 0; lane < WIDTH; lane++) other[lane] = x[lane ^ distance];
        x = MAX(x, other);
    }
    return x[0];
}

/* Lane i becomes the sum of lanes 0 to i. */
PRIMITIVE vec prefix_sums(vec a) {
#if WIDTH == 8
    __m256 x = a.part[0];
    x += (__m256)_mm256_slli_si256((__m256i)x, 4);
    x += (__m256)_mm256_slli_si256((__m256i)x, 8);
    __m256 last = _mm256_permute_ps(x, 0xff);
    a.part[0] = x + _mm256_permute2f128_ps(last, last, 0x08);
#else
    EACH_PART {
        floats x = a.part[p];
        x += (floats){0, x[0], x[1], x[2]};
        a.part[p] = x + (floats){0, 0, x[0], x[1]};
    }
    a.part[1] += a.part[0][3];
#endif
    return a;
}

PRIMITIVE float last_lane(vec a) { return a.part[LANES / WIDTH - 1][WIDTH - 1]; }

PRIMITIVE int count_le(vec a, float bound) {
#if WIDTH == 8
    return popcount(_mm256_movemask_ps((__m256)(a.part[0] <= bound)));
#else
    ints passed = (a.part[0] <= bound) + (a.part[1] <= bound);
    return -(passed[0] + passed[1] + passed[2] + passed[3]);
#endif
}

/* Lane j of out[i] becomes lane i of in[j], for eight vectors. */
PRIMITIVE void transpose(const vec *in, vec *out) {
#if WIDTH == 8
    __m256 quads[8];
    for (int i = 0; i < 8; i += 4) {
        __m256 a = _mm256_unpacklo_ps(in[i].part[0], in[i + 1].part[0]);
        __m256 b = _mm256_unpackhi_ps(in[i].part[0], in[i + 1].part[0]);
        __m256 c = _mm256_unpacklo_ps(in[i + 2].part[0], in[i + 3].part[0]);
        __m256 d = _mm256_unpackhi_ps(in[i + 2].part[0], in[i + 3].part[0]);
        quads[i] = _mm256_shuffle_ps(a, c, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(a, c, 0xee);
        quads[i + 2] = _mm256_shuffle_ps(b, d, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(b, d, 0xee);
    }
    for (int i = 0; i < 4; i++) {
        out[i].part[0] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        out[i + 4].part[0] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
#else
#define FROM(row) in[4 * p + row].part[i / 4][i % 4]
    for (int i = 0; i < LANES; i++)
        EACH_PART out[i].part[p] = (floats){FROM(0), FROM(1), FROM(2), FROM(3)};
#endif
}

#endif
