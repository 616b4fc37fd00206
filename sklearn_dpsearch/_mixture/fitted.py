"""A fitted mixture: its clusters, and the methods that read them."""

from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import CountEstimator
from .._utils.resources import require_memory
from .._utils.validation import Counts, Matrix, check_count_matrix, count_column_nonzeros, get_float_dtype, scale_counts
from .._utils.weights import make_fixed_statistics
from .likelihood.prediction import PredictionJob, PredictionTables
from .likelihood.terms import CSRView
from .problem import MixturePriors, SufficientStatistics
from .refinement.linkage import compute_linkage

# The cache is outside the estimators, so that prediction changes no attribute.
_prediction_tables: WeakKeyDictionary[FittedMixture, dict[str, PredictionTables]] = WeakKeyDictionary()


class FittedMixture(CountEstimator):
    labels_: NDArray[np.intp]
    n_clusters_: int
    cluster_sizes_: NDArray[np.intp]
    word_prior_: float | NDArray[np.float64]
    word_weights_: NDArray[np.float64] | None
    concentration_: float
    count_scale_: float
    _cluster_counts: tuple[NDArray, NDArray, NDArray]  # CSR data, indices and indptr
    _lazy_attributes = ("components_", "linkage_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "clusterer"
        return tags

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name.endswith("_") and name not in self._lazy_attributes:  # a fitted attribute, or ``__dict__``
            self._clear_cached_attributes()
            _prediction_tables.pop(self, None)

    @cached_property
    def components_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        require_memory(8 * self.n_clusters_ * self.n_features_in_, "components_")
        components = self._get_statistics().counts.toarray()
        components += self.word_prior_
        return components

    @cached_property
    def linkage_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        with self._make_thread_pool() as pool:
            return compute_linkage(self._get_statistics().build_state(self._get_fitted_priors()), pool)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def predict(self, X: Matrix) -> NDArray[np.intp]:
        """Return the likeliest fitted cluster of each new document."""
        return self._map_rows(FittedMixture._predict, X)

    def transform(self, X: Matrix) -> NDArray:
        """Return each new document's probability of belonging to each fitted cluster.

        Like `predict`, it ignores words that training never saw.
        """
        return self._transform_rows(FittedMixture._transform, X)

    def score_samples(self, X: Matrix) -> NDArray[np.float64]:
        """Return the log predictive probability of each new document's tokens.

        It includes the chance of a new cluster, and charges for words that training never saw.
        """
        return self._map_rows(FittedMixture._score_samples, X)

    def score(self, X: Matrix, y: object = None) -> float:
        """Return the sum of `score_samples`; higher is better."""
        return float(self._sum_rows(FittedMixture._score_samples, X))

    def score_novelty(self, X: Matrix) -> NDArray[np.float64]:
        """Return how poorly each document fits the fitted clusters, from 0 to 1.

        The value is ``1 / (1 + r)``, where r is the likelihood ratio per token of the fitted clusters against the word
        frequencies of all training documents. Around 0.5 or above, no cluster explains the document. A word that
        training never saw has a ratio of 1, and a row with no known word scores 1.
        """
        return self._map_rows(FittedMixture._score_novelty, X)

    def _predict(self, X: Counts) -> NDArray[np.intp]:
        return self._run_predictor(X, "labels")[:, 0].astype(np.intp)

    def _transform(self, X: Counts) -> NDArray:
        return self._run_predictor(X, "memberships").astype(get_float_dtype(X), copy=False)

    def _get_memberships(self, X: Counts, remove_prior: bool) -> NDArray[np.float64]:
        return self._run_predictor(X, "memberships")

    def _get_known_words(self) -> NDArray[np.bool_]:
        return count_column_nonzeros(self._get_statistics().counts) > 0

    def _merge_topics(self, membership: sparse.csr_array) -> None:
        priors = self._get_fitted_priors()
        counts = check_count_matrix(membership @ self._get_statistics().counts, type(self).__name__)
        statistics = SufficientStatistics(counts, membership @ self.cluster_sizes_)
        log_joint = statistics.compute_log_joint(priors._replace(word_weights=None).make_likelihood())
        self._set_clusters(membership.tocsc().indices[self.labels_], statistics, priors, log_joint)
        if hasattr(self, "is_optimal_"):
            self.is_optimal_: bool = self.is_optimal_ and membership.shape[0] == membership.shape[1]

    def _score_samples(self, X: Counts) -> NDArray[np.float64]:
        scores = self._run_predictor(X, "scores", "unweighted")
        return scores[:, 0] - np.log(self.cluster_sizes_.sum() + self.concentration_)

    def _score_novelty(self, X: Counts) -> NDArray[np.float64]:
        log_ratios = self._run_predictor(X, "likelihoods", "unweighted") - self._run_predictor(
            X, "likelihoods", "pooled"
        )
        has_known_word = X @ self._get_known_words() > 0
        lengths = self.count_scale_ * X.sum(axis=1) + 1  # one pseudo-token tempers the ratio of a short row
        return np.where(has_known_word, expit(-log_ratios[:, 0] / lengths), 1)

    def _run_predictor(self, X: Counts, output: str, variant: str = "weighted") -> NDArray[np.float64]:
        """`variant` is "weighted", "unweighted" for no word weights, or "pooled" for that with all clusters as one."""
        tables, priors = _prediction_tables.setdefault(self, {}), self._get_fitted_priors()
        if variant == "weighted" and priors.word_weights is None:
            variant = "unweighted"
        priors = priors if variant == "weighted" else priors._replace(word_weights=None)
        if variant not in tables:
            statistics = self._get_statistics().pool_clusters() if variant == "pooled" else self._get_statistics()
            tables[variant] = PredictionTables(statistics.build_state(priors))
        with self._make_thread_pool() as pool:
            job = PredictionJob(
                tables[variant], CSRView(self._scale_counts(X), None, priors.word_weights), output, pool.n_threads
            )
            pool.run(job)
        return job.out

    def _set_clusters(
        self, labels: NDArray, statistics: SufficientStatistics, priors: MixturePriors, log_joint: float
    ) -> Self:
        counts, sizes = statistics
        self._cluster_counts = (
            counts.data,
            counts.indices.astype(np.int32, copy=False),
            counts.indptr.astype(np.int32, copy=False),
        )
        self.labels_, self.cluster_sizes_ = labels.astype(np.intp), sizes.astype(np.intp)
        self.n_clusters_, self.log_joint_ = len(sizes), log_joint
        self.word_prior_, self.concentration_, _, self.word_weights_ = priors
        return self

    def _scale_counts(self, X: Counts) -> Counts:
        return scale_counts(X, self.count_scale_, np.float64)

    def _migrate_format_1(self, state: dict[str, Any]) -> None:
        if "labels_" in state:
            state.update(_weight_statistics=make_fixed_statistics(), _n_documents_at_estimate=0, word_weights_=None)
            state["level_scores_"] = {"n_clusters": np.zeros(0, np.intp), "score": np.zeros(0)}

    def _get_statistics(self) -> SufficientStatistics:
        counts = sparse.csr_array(self._cluster_counts, shape=(self.n_clusters_, self.n_features_in_))
        return SufficientStatistics(counts, self.cluster_sizes_)

    def _get_fitted_priors(self) -> MixturePriors:
        return MixturePriors(self.word_prior_, self.concentration_, self.n_features_in_, self.word_weights_)
