"""Quality measures that use nothing from the package, so that it and its peers are judged alike."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

TEST_SHARE = 0.1
N_UPDATES, DAMPING = 40, 0.25


class Completion:
    """A tenth of the documents is held out, and a random half of each one's tokens predicts the rest."""

    def __init__(self, X: sparse.csr_matrix) -> None:
        rng = np.random.default_rng(0)
        rows = rng.permutation(np.flatnonzero(np.diff(X.indptr)))
        test_rows, train_rows = np.split(rows, [round(TEST_SHARE * len(rows))])
        train_rows.sort()
        vocabulary = np.unique(X[train_rows].indices)
        self.train, self.test = X[train_rows][:, vocabulary], X[test_rows][:, vocabulary]
        self._shown = rng.binomial(self.test.data, 0.5)

    def perplexity(self, components: NDArray, alpha: float | NDArray) -> float:
        phi = np.ascontiguousarray((components / components.sum(axis=1, dtype=float)[:, None]).T)
        hidden, log_likelihood = self.test.data - self._shown, 0.0
        for entries in np.split(np.arange(self.test.nnz), self.test.indptr[1:-1]):
            rows, shown = phi[self.test.indices[entries]], self._shown[entries]
            theta = _proportions(rows[shown > 0], shown[shown > 0].astype(float), alpha)
            log_likelihood += np.dot(hidden[entries], np.log(rows @ theta))
        return float(np.exp(-log_likelihood / hidden.sum()))

    def of(self, model) -> float:
        return self.perplexity(model.components_, model.doc_topic_prior_)


def _proportions(phi: NDArray, counts: NDArray, alpha: float | NDArray) -> NDArray:
    """Damped CVB0 updates of all of a document's words at once."""
    gamma = phi / phi.sum(axis=1)[:, None]
    for _ in range(N_UPDATES):
        update = ((counts @ gamma - gamma).clip(min=0) + alpha) * phi
        update *= (1 - DAMPING) / update.sum(axis=1)[:, None]
        gamma = DAMPING * gamma + update
    totals = alpha + counts @ gamma
    return totals / totals.sum()


def log_joint(X: sparse.csr_matrix, labels: NDArray, concentration: float, word_prior: float) -> float:
    mass, total = word_prior * X.shape[1], gammaln(concentration) - gammaln(concentration + len(labels))
    for label in np.unique(labels):
        cluster = X[labels == label]
        counts = np.bincount(cluster.indices, cluster.data)
        total += np.log(concentration) + gammaln(cluster.shape[0]) + gammaln(mass) - gammaln(mass + counts.sum())
        total += np.sum(gammaln(counts + word_prior) - gammaln(word_prior))
    return float(total)
