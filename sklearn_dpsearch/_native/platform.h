/* Every call of a compiler builtin or of the operating system that the kernels make. */
#ifndef DPSEARCH_PLATFORM_H
#define DPSEARCH_PLATFORM_H

#include <time.h>

#define load_acquire(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
#define fetch_add(address, value) __atomic_fetch_add(address, value, __ATOMIC_ACQ_REL)
#define atomic_swap(address, value) __atomic_exchange_n(address, value, __ATOMIC_ACQ_REL)
#define compare_and_swap(address, expected, value) __sync_bool_compare_and_swap(address, expected, value)
#define prefetch(address) __builtin_prefetch(address)
#define prefetch_for_write(address) __builtin_prefetch(address, 1)
#define expect(condition, expected) __builtin_expect(condition, expected)
#define popcount(bits) __builtin_popcountll(bits)

static inline double get_monotonic_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* seconds must be below 1. */
static inline void sleep_seconds(double seconds) {
    struct timespec duration = {0, (long)(1e9 * seconds)};
    nanosleep(&duration, NULL);
}

/* True only if the operating system saves the wide registers too. */
static inline int cpu_has_avx2(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") != 0;
#else
    return 0;
#endif
}

#endif
