"""A fitted LDA model: its topics, and the methods that read them."""

from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma
from sklearn.utils import check_array

from .._base import CountEstimator
from .._native.threads import ThreadPool
from .._utils.validation import Counts, Matrix, check_prior, scale_counts
from .._utils.weights import make_fixed_statistics
from .topics import DocumentStoppingCriteria, Topics


class FittedLDA(CountEstimator):
    mean_change_tol: float
    max_doc_update_iter: int

    doc_topic_prior_: float | NDArray[np.float64]
    topic_word_prior_: float
    _count_scale = 1.0  # tokens per unit of X
    _seed_words: NDArray[np.intp]  # the columns with a seed prior
    _seed_counts: NDArray[np.float64]  # (len(_seed_words), n_seeded_topics); their part of `components_`
    _lazy_attributes = ("exp_dirichlet_component_",)

    @property
    def components_(self) -> NDArray:
        """Counts plus prior, of shape (n_components, n_features)."""
        if "components_" not in self.__dict__:
            raise AttributeError(f"This {type(self).__name__} has no components_ until it is fitted.")
        return self.__dict__["components_"]

    @components_.setter
    def components_(self, components: ArrayLike) -> None:
        table = check_array(components, dtype=[np.float64, np.float32], order="F", copy=True, ensure_non_negative=True)
        prior = table.dtype.type(getattr(self, "topic_word_prior_", 0))
        topics = Topics.from_components(table, (table != prior).any(axis=0) & table.any(axis=0))
        if not topics.totals.all():
            raise ValueError("components_ must not have a row of zeros.")
        self._set_fitted_topics(topics)

    @cached_property
    def exp_dirichlet_component_(self) -> NDArray:
        """exp(E[log p(word | topic)]) under Dirichlet(`components_`)."""
        components = self.components_
        return np.exp(digamma(components) - digamma(components.sum(axis=1, keepdims=True)))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Matrix, *, normalize: bool = True) -> NDArray:
        """Infer each document's topic proportions, deterministically and row by row.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Counts. A Dask array gives a lazy result.
        normalize : bool, default=True
            If False, return expected topic counts plus the prior.

        Returns
        -------
        proportions : ndarray of shape (n_samples, n_components)
            Of type float32 if X is.
        """
        return self._transform_rows(FittedLDA._transform, X, normalize)

    def predict(self, X: Matrix) -> NDArray[np.intp]:
        """Return each document's leading topic."""
        return self._map_rows(FittedLDA._predict, X)

    def score(self, X: Matrix, y: object = None) -> float:
        """Return the log likelihood of X by document completion; higher is better.

        Each document is split at random into two halves, and each half predicts the other. The split
        follows from the row's contents, so the score is deterministic and adds up over rows.
        """
        return float(self._sum_rows(FittedLDA._score_documents, X)[0])

    def perplexity(self, X: Matrix, sub_sampling: bool = False) -> float:
        """Return ``exp(-score(X) / X.sum())``; lower is better.

        `sub_sampling` would scale the score and the tokens alike, so it changes nothing.
        """
        return compute_perplexity(*self._sum_rows(FittedLDA._score_documents, X))

    def _infer(self, X: Counts, pool: ThreadPool | None = None, *, scoring: bool = False) -> NDArray[np.float64]:
        if X.shape[1] != self.components_.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but components_ has {self.components_.shape[1]}.")
        with self._make_thread_pool() if pool is None else nullcontext(pool) as threads:
            tokens, stopping = scale_counts(X, self._count_scale, np.float32), self._get_stopping_criteria()
            return self._get_topics().infer_documents(tokens, self._get_alpha(), stopping, threads, scoring=scoring)

    def _transform(self, X: Counts, normalize: bool) -> NDArray:
        proportions = self._infer(X)
        proportions /= proportions.sum(axis=1, keepdims=True) if normalize else self._count_scale
        return proportions.astype(X.dtype, copy=False)

    def _get_memberships(self, X: Counts, remove_prior: bool) -> NDArray[np.float64]:
        counts = self._infer(X)
        if remove_prior:
            counts = np.maximum(counts - self._get_alpha().astype(np.float32), np.finfo(np.float32).tiny)
        return counts / counts.sum(axis=1, keepdims=True)

    def _get_known_words(self) -> NDArray[np.bool_]:
        return self._seen_words

    def _predict(self, X: Counts) -> NDArray[np.intp]:
        return self._infer(X).argmax(axis=1)

    def _score_documents(self, X: Counts) -> NDArray[np.float64]:
        return self._infer(X, scoring=True) / self._count_scale

    def _set_fitted_topics(self, topics: Topics) -> None:
        self._clear_cached_attributes()
        self.__dict__["components_"] = topics.components
        self._seen_words, self._topic_totals = topics.seen, topics.totals

    def _get_topics(self) -> Topics:
        return Topics(self.components_, self._seen_words, self._topic_totals)

    def _get_alpha(self) -> NDArray[np.float64]:
        n_topics, scale = len(self.components_), self._count_scale
        return np.full(n_topics, scale * check_prior("doc_topic_prior_", self.doc_topic_prior_, n_topics, scale))

    def _get_stopping_criteria(self) -> DocumentStoppingCriteria:
        return DocumentStoppingCriteria(self.max_doc_update_iter, self.mean_change_tol)

    def _migrate_format_1(self, state: dict[str, Any]) -> None:
        state.update(n_init=1, seed_prior=None)
        if "n_iter_" in state:
            state.update(_seed_words=np.zeros(0, np.intp), _seed_counts=np.zeros((0, 0)))
            state.update(_count_scale=1.0, _weight_statistics=make_fixed_statistics())
            state["converged_"] = 0 < state["n_iter_"] < state["max_iter"]


def compute_perplexity(log_likelihood: float, n_tokens: float) -> float:
    return float(np.exp(-log_likelihood / n_tokens)) if n_tokens else 1.0
