"""The merge tree over fitted clusters."""

import numpy as np
from numpy.typing import NDArray

from ..._native.threads import ThreadPool
from ..config import MIN_RELATIVE_HEIGHT_STEP
from ..likelihood.state import ClusterState
from .merge import MergeJob


def compute_linkage(clusters: ClusterState, pool: ThreadPool) -> NDArray[np.float64]:
    """Merge `clusters` down to one. A height is the log joint lost so far, made to increase at every step."""
    n_leaves = clusters.n_slots
    job = MergeJob(clusters, 1, 0, np.array([0, clusters.model.n_words]), pool.n_threads)
    pool.run(job)
    target_cluster, source_cluster, gains = job.get_merge_log()
    tree = np.empty((len(gains), 4))
    tree[:, 2] = np.cumsum(np.maximum(-gains, MIN_RELATIVE_HEIGHT_STEP * np.abs(gains).max(initial=1)))
    nodes, n_below = np.arange(n_leaves), np.ones(n_leaves)
    for step, (target, slot) in enumerate(zip(target_cluster, source_cluster, strict=True)):
        n_below[target] += n_below[slot]
        tree[step, [0, 1, 3]] = *sorted((nodes[target], nodes[slot])), n_below[target]
        nodes[target] = n_leaves + step
    return tree
