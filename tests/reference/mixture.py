import numpy as np
from scipy import sparse
from scipy.special import gammaln

from .lda import log_evidence


def dense(X):
    return (X.toarray() if sparse.issparse(X) else np.asarray(X)).astype(float)


def cluster_scores(X, members, concentration, word_prior):
    """One row of `members` for each cluster."""
    return np.log(concentration) + gammaln(members.sum(axis=1)) + log_evidence(members @ dense(X), word_prior)


def constant(n, concentration):
    return gammaln(concentration) - gammaln(concentration + n)


def log_joint(X, labels, concentration, word_prior):
    members = np.unique(labels)[:, None] == np.asarray(labels)
    return cluster_scores(X, members, concentration, word_prior).sum() + constant(len(labels), concentration)


def partitions(n):
    """Every partition of n documents, with clusters numbered by first appearance."""
    found = [(0,)]
    for _ in range(n - 1):
        found = [(*labels, label) for labels in found for label in range(max(labels) + 2)]
    return found


def canonical(labels):
    names = {}
    return tuple(names.setdefault(label, len(names)) for label in labels)


def subset_scores(X, concentration, word_prior):
    """Indexed by bit mask."""
    members = (np.arange(1, 2 ** len(X))[:, None] >> np.arange(len(X))) & 1
    return np.append(0, cluster_scores(X, members, concentration, word_prior))


def best_scores(X, concentration, word_prior):
    """``best[k, mask]`` is the highest sum of cluster scores of those documents in at most k clusters."""
    scores, masks = subset_scores(X, concentration, word_prior), np.arange(2 ** len(X))
    best = np.full((len(X) + 1, len(masks)), -np.inf)
    best[:, 0] = 0
    for mask in masks[1:]:
        parts = masks[(masks & ~mask == 0) & (masks & (mask & -mask) > 0)]
        best[1:, mask] = (scores[parts] + best[:-1, mask ^ parts]).max(axis=1)
    return best


def beam_search(X, width, concentration, word_prior):
    beam = [()]
    for depth in range(1, len(X) + 1):
        children = [(*labels, label) for labels in beam for label in range(max(labels, default=-1) + 2)]
        beam = sorted(children, key=lambda labels: -log_joint(X[:depth], labels, concentration, word_prior))[:width]
    return beam[0]


def best_first_search(X, width, concentration, word_prior):
    def priority(labels):
        n, n_left, largest = len(labels), len(X) - len(labels), np.bincount(labels).max()
        score = log_joint(X[:n], labels, concentration, word_prior) - constant(n, concentration)
        completion = max(gammaln(largest + n_left) - gammaln(largest), n_left * np.log(concentration))
        return score + completion + log_evidence(X[n:], word_prior).sum()

    queue = [(0,)]
    while len(queue[0]) < len(X):
        labels = queue.pop(0)
        queue += [(*labels, label) for label in range(max(labels) + 2)]
        queue = sorted(queue, key=priority, reverse=True)[:width]
    return queue[0]


def predictive(X, labels, new, concentration, word_prior):
    """log p(document, cluster | training) for each new document and each cluster, a new one last."""
    members = np.arange(max(labels) + 2)[:, None] == labels
    counts, weights = members @ dense(X), np.append(members.sum(axis=1)[:-1], concentration)
    gains = log_evidence(counts + dense(new)[:, None], word_prior) - log_evidence(counts, word_prior)
    return gains + np.log(weights / weights.sum())


def compute_published_bound(X, concentration, word_prior):
    """Daumé's (2007) bound at the root, for rows of equal length.

    It is the largest prior of a partition, times each document's predictive probability given the best number of
    replicas of itself, up to one for each earlier document.
    """
    log_priors = [log_joint(np.zeros((len(X), 1)), labels, concentration, 1) for labels in partitions(len(X))]
    replicas = [np.arange(index + 2)[:, None] * row for index, row in enumerate(X)]
    return max(log_priors) + sum(np.diff(log_evidence(counts, word_prior)).max() for counts in replicas)
