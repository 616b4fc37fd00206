from libc.math cimport log, log1p

cdef enum:
    # Below this, a difference of two lgamma values has an absolute error under 1e-8.
    LARGE_GAMMA_ARGUMENT = 1000000


cdef inline double log_gamma(double x) noexcept nogil:
    """Stirling's series, for x > 0, to about 1e-12.

    The C library's lgamma is several times slower, and writes a global that threads would contend for.
    """
    cdef double shift = 0, inverse, square
    if x < 6:
        shift = log(x * (x + 1) * ((x + 2) * (x + 3)) * ((x + 4) * (x + 5)))
        x += 6
    inverse = 1 / x
    square = inverse * inverse
    return (x - 0.5) * log(x) - x + 0.9189385332046728 - shift + inverse * (
        1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square * (1.0 / 1680 - square * (1.0 / 1188))))
    )


cdef inline double log_rising_factorial(double x, double n) noexcept nogil:
    """lgamma(x + n) - lgamma(x), without the cancellation that the difference has for large x."""
    if x < LARGE_GAMMA_ARGUMENT:
        return log_gamma(x + n) - log_gamma(x)
    return (x - 0.5) * log1p(n / x) + n * (log(x + n) - 1) - n / (12 * x * (x + n))
