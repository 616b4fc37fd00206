"""Held-out documents, by which a batch fit judges its topics."""

import numpy as np
from numpy.typing import NDArray

from .._utils.validation import Counts, drop_empty_columns
from .context import FitContext
from .topics import Topics, sum_topic_counts


def count_training_rows(X: Counts, context: FitContext) -> int:
    """Return the number of leading rows of shuffled X to train on. The others are held out."""
    config, n_rows = context.config, X.shape[0]
    fraction = config.alpha_validation_fraction if context.priors.learn_doc_topic else config.validation_fraction
    max_nnz = config.max_validation_elements // context.priors.n_topics
    return max(n_rows - int(fraction * n_rows), int(np.searchsorted(X.indptr, X.nnz - max_nnz, side="right")) - 1)


class ValidationSet:
    def __init__(self, X: Counts, context: FitContext) -> None:
        self.X, self._context = X, context
        self._words, self._X_compact = drop_empty_columns(X)
        self.is_usable = X.shape[0] >= context.config.min_validation_documents
        self._n_tokens = X.data.sum(dtype=np.float64)

    def score_documents(self, counts: NDArray) -> NDArray[np.float64]:
        """Return each document's log likelihood by completion under the N_wk `counts`, per token of the set."""
        if not self.X.nnz:
            return np.zeros(0)
        priors, context = self._context.priors, self._context
        totals = sum_topic_counts(counts) + priors.get_seed_totals(priors.n_topics) + len(counts) * priors.topic_word
        rows = np.ascontiguousarray(priors.add_seed_counts(counts[self._words], self._words) + priors.topic_word)
        topics = Topics(rows.T, np.ones(len(rows), np.bool_), totals)
        scores = topics.infer_documents(self._X_compact, priors.doc_topic, context.stopping, context.pool, scoring=True)
        return scores[:, 0] / self._n_tokens

    def is_better(self, scores: NDArray, other_scores: NDArray, margin: float) -> bool:
        """Return whether `scores` exceeds `other_scores` by `margin` nats per token, and by more than chance."""
        config, differences = self._context.config, scores - other_scores
        if not self.is_usable:
            return False
        return bool(
            differences.sum() > max(margin, config.validation_z_score * differences.std() * np.sqrt(len(differences)))
        )
