"""The rule that converts fractional weights to tokens, for every estimator and method.

The models count tokens. Integer counts are tokens already. Other weights, such as tf-idf or relative abundances, have
an arbitrary unit, so they are multiplied by the factor that makes their mean non-zero value one token.
"""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .validation import MIN_PRIOR, Counts, round_to_float32

# Counts with a few stray fractions are still counts: those may hold this fraction of the total weight.
MAX_FRACTIONAL_WEIGHT = 0.01
# A stream revises its factor until it has seen this many non-zeros: a few rows can be integer-valued by chance.
MIN_NONZEROS_FOR_FIXED_SCALE = 1000

type WeightStatistics = NDArray[np.float64]  # non-zero count, sum of the fractional values, sum; additive over rows


def compute_weight_statistics(X: Counts) -> WeightStatistics:
    data = round_to_float32(X.data)
    return np.array([X.nnz, data[data != np.rint(data)].sum(dtype=np.float64), data.sum(dtype=np.float64)])


def compute_count_scale(statistics: WeightStatistics, dtype: DTypeLike = np.float64) -> float:
    """Return the tokens per unit of X. It is bounded so that a prior in the units of X is non-zero in `dtype`."""
    n_nonzeros, fractional_total, total = statistics.tolist()
    if fractional_total <= MAX_FRACTIONAL_WEIGHT * total:
        return 1.0
    return min(n_nonzeros / total, MIN_PRIOR / float(np.finfo(dtype).tiny))


def is_scale_fixed(statistics: WeightStatistics) -> bool:
    return bool(statistics[0] >= MIN_NONZEROS_FOR_FIXED_SCALE)


def make_fixed_statistics() -> WeightStatistics:
    """Return statistics under which a stream never revises the factor that it has."""
    return np.array([np.inf, 0, 0])
