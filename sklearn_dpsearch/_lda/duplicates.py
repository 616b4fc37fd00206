"""Merging topics that a fit has left equal.

Topics that the data does not need converge to copies of one diffuse topic. Reported as they are, they would look like
separate findings.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist

from .config import LDAConfig

SKETCH_SIZE = 64
SKETCH_MARGIN = 3  # a sketched distance errs by about 18%


def merge_duplicate_topics(counts: NDArray, config: LDAConfig) -> NDArray:
    """Return N_wk with each group of equal topics pooled in its first member, and the others empty.

    The distance of two topics is the sum of squared differences of the square roots of their counts, which is about
    the log likelihood that pooling them loses.
    """
    sizes = np.einsum("wk->k", counts)
    limits = np.minimum(
        config.max_duplicate_distance_per_token * (sizes[:, None] + sizes), config.max_duplicate_distance
    )
    # Equal topics with over a token per word are a real optimum: merging them would lower their prior weight.
    limits[sizes > len(counts)] = 0
    # A count sketch finds the candidate pairs in one pass over the table.
    roots = np.sqrt(counts, dtype=np.float32)
    rng, n_words = np.random.default_rng(0), len(counts)
    signs, buckets = rng.choice(np.array([-1, 1], np.float32), n_words), rng.integers(SKETCH_SIZE, size=n_words)
    sketch = sparse.csc_array((signs, buckets, np.arange(n_words + 1)), (SKETCH_SIZE, n_words)) @ roots
    is_candidate = np.triu(cdist(sketch.T, sketch.T, "sqeuclidean") < SKETCH_MARGIN * limits, 1)
    if not is_candidate.any():
        return counts
    counts, roots, is_left = np.array(counts, order="F"), np.ascontiguousarray(roots.T), np.ones(len(sizes), bool)
    for topic in np.flatnonzero(is_candidate.any(axis=1)):
        others = np.flatnonzero(is_candidate[topic] & is_left & is_left[topic])
        others = others[np.square(roots[others] - roots[topic]).sum(axis=1) < limits[topic, others]]
        counts[:, topic] += counts[:, others].sum(axis=1)
        counts[:, others], is_left[others] = 0, False
    return counts
