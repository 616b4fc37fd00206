"""How the mixture's parameters turn a matrix into fitted attributes."""

import warnings
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._native.threads import ThreadPool
from .._utils.history import FitHistory
from .._utils.validation import Counts, Matrix, check_prior, is_auto, scale_counts
from .._utils.weights import WeightStatistics, compute_count_scale, compute_weight_statistics, is_scale_fixed
from .config import MixtureConfig
from .exact.astar import compute_likelihood_bound, compute_prior_bound, solve_exactly
from .exact.column_generation import MAX_DOCUMENTS
from .fitted import FittedMixture
from .fitting import Procedure
from .priors import AutoPriorFlags
from .problem import NO_CLUSTER_LIMIT, ClusteringProblem, Labels, MixturePriors, Partition, Record, SufficientStatistics
from .refinement.learning import learn_priors
from .search import order_documents, run_beam_search, run_best_first_search, run_gibbs_sampler
from .stream import Batch, cover_new_columns, estimate_stream_priors


class BaseMixture(FittedMixture):
    search: str
    concentration: float | Literal["auto"]
    word_prior: ArrayLike | Literal["auto"]
    max_clusters: int | Literal["auto"] | None
    refine: bool
    order: str
    beam_width: int
    max_iter: int
    init: str
    max_expansions: int
    count_scale: float | Literal["auto"]
    random_state: int | np.random.RandomState | None

    _weight_statistics: WeightStatistics
    _likelihood_ceiling: float  # an upper bound on the log likelihood of the documents seen
    _n_documents_at_estimate: int  # when the priors were last estimated
    _metric_names = ("log_joint",)
    _config = MixtureConfig()

    def _update_count_scale(self, X: Counts) -> SufficientStatistics:
        """Revise `count_scale_` unless it is fixed, and return the existing clusters in its units."""
        existing = self._get_statistics()
        if not is_auto(self.count_scale) or is_scale_fixed(self._weight_statistics):
            return existing
        self._weight_statistics = self._weight_statistics + compute_weight_statistics(X)
        old_scale, self.count_scale_ = self.count_scale_, compute_count_scale(self._weight_statistics)
        self._likelihood_ceiling *= self.count_scale_ / old_scale
        return existing._replace(counts=scale_counts(existing.counts, self.count_scale_ / old_scale, np.float64))

    def _update_priors(self, X: Counts, existing: SufficientStatistics) -> tuple[MixturePriors, bool]:
        """Return the priors for the batch X, and whether they change the log joint of the existing clusters.

        An estimate reads every cluster, so it is repeated only as the documents grow.
        """
        priors, flags, n_documents = self._get_initial_priors(), self._get_auto_flags(), int(existing.sizes.sum())
        word = cover_new_columns(self.word_prior_, X) if flags.word else priors.word
        if word is None or n_documents >= self._config.relearning_growth * self._n_documents_at_estimate:
            self._n_documents_at_estimate = n_documents
            return estimate_stream_priors(existing, X, priors, flags, self._config), True
        concentration = self.concentration_ if flags.concentration else priors.concentration
        has_changed = concentration != self.concentration_ or not (flags.word or np.array_equal(word, self.word_prior_))
        weights = self.word_weights_ if flags.word_weights else None
        return MixturePriors(word, concentration, X.shape[1], weights), has_changed

    def _search(self, problem: ClusteringProblem, record: Record) -> Partition:
        order = order_documents(problem, self.order)
        if self.search == "gibbs":
            return run_gibbs_sampler(problem, order, self.init, self.max_iter, record)
        search = run_beam_search if self.search == "beam" else run_best_first_search
        partition = search(problem, order, self.beam_width)
        record(problem, *partition)
        return partition

    def _uses_levels(self) -> bool:
        return self.refine and self.search != "astar" and self.max_clusters is not None

    def _get_auto_flags(self) -> AutoPriorFlags:
        is_learned = is_auto(self.word_prior)
        return AutoPriorFlags(is_learned, is_auto(self.concentration), is_learned and self._uses_levels())

    def _get_initial_priors(self) -> MixturePriors:
        flags, config, n_columns = self._get_auto_flags(), self._config, self.n_features_in_
        word = check_prior("word_prior", config.initial_word_prior if flags.word else self.word_prior, n_columns)
        concentration = check_prior(
            "concentration", config.initial_concentration if flags.concentration else self.concentration
        )
        return MixturePriors(word if word.ndim else float(word), float(concentration), n_columns)

    def _get_limit(self) -> int:
        is_number = self.max_clusters is not None and not is_auto(self.max_clusters)
        return min(int(self.max_clusters or 0), NO_CLUSTER_LIMIT) if is_number else NO_CLUSTER_LIMIT

    def _compute_upper_bound(self) -> float:
        return self._likelihood_ceiling + compute_prior_bound(int(self.cluster_sizes_.sum()), self.concentration_)

    def _set_partition(self, problem: ClusteringProblem, labels: Labels) -> Self:
        labels = problem.relabel_by_size(labels)
        state = problem.remove_weights().build_state(labels)
        statistics = SufficientStatistics(problem.expand_columns(state.to_csr()), state.get_sizes())
        return self._set_clusters(labels, statistics, problem.priors, state.compute_log_joint())

    def _finish_fit(self, history: FitHistory, gap: float | None) -> None:
        self.history_, self.n_iter_ = history.to_dict(), len(history)
        for name in "is_optimal_", "log_joint_bound_":
            self.__dict__.pop(name, None)
        if gap is not None:
            self.is_optimal_, self.log_joint_bound_ = gap == 0, self.log_joint_ + gap
        if gap:
            warnings.warn(
                f"The partition is not proven best: its log joint is within {gap:.6g} of the bound. A proof "
                f"needs one batch of at most {MAX_DOCUMENTS} documents, and a large enough max_expansions.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _fit(self, X: Matrix, is_stream: bool, pool: ThreadPool, history: FitHistory) -> None:
        """Cluster X from scratch."""
        X = self._validate_input(X, reset=True)
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        self._weight_statistics, self._n_documents_at_estimate = compute_weight_statistics(X), X.shape[0]
        self.count_scale_ = (
            compute_count_scale(self._weight_statistics) if is_auto(self.count_scale) else float(self.count_scale)
        )
        X = self._scale_counts(X)
        self._likelihood_ceiling = compute_likelihood_bound(X)

        def record(problem: ClusteringProblem, labels: Labels, log_joint: float | None = None) -> bool:
            if log_joint is None or problem.priors.word_weights is not None:
                log_joint = problem.remove_weights().build_state(labels).compute_log_joint()
            history.record(log_joint, make_snapshot=lambda: self._set_partition(problem, labels))
            return history.is_stop_requested

        rng, flags = np.random.default_rng([self._seed, 0]), self._get_auto_flags()
        priors, is_small_start = self._get_initial_priors(), is_stream and X.nnz < self._config.min_nnz_for_level
        if is_small_start:
            self._n_documents_at_estimate = 0
            priors = estimate_stream_priors(SufficientStatistics.make_empty(X.shape[1]), X, priors, flags, self._config)
        problem = ClusteringProblem.from_counts(X, priors, rng, pool, self._config)
        procedure, result = Procedure(self._search, self.refine, record, lambda: history.is_stop_requested), None
        if self._uses_levels() and not is_small_start:
            result = procedure.find_level(problem, flags, "auto" if is_auto(self.max_clusters) else self._get_limit())
        if result is None:
            problem = (
                learn_priors(problem, flags._replace(word_weights=False))
                if any(flags) and not is_small_start
                else problem
            )
            result = procedure.find_most_probable(problem, self._get_limit())
        self._set_partition(result.problem, result.labels)
        gap = None
        if self.search == "astar":
            budget, start = (
                0 if history.is_stop_requested else self.max_expansions,
                Partition(result.labels, self.log_joint_),
            )
            partition, gap = solve_exactly(problem, start, self._get_limit(), budget, self._compute_upper_bound())
            record(problem, *partition)
            self._set_partition(problem, partition.labels)
        self.level_scores_ = result.level_scores or {"n_clusters": np.zeros(0, np.intp), "score": np.zeros(0)}
        self._finish_fit(history, gap)

    def _continue_stream(self, X: Matrix, pool: ThreadPool, history: FitHistory) -> None:
        """Add X to the existing clusters."""
        X = self._validate_input(X)
        old_scale, existing = self.count_scale_, self._update_count_scale(X)
        X, n_existing_documents = self._scale_counts(X), int(existing.sizes.sum())
        self._likelihood_ceiling += compute_likelihood_bound(X)
        priors, has_changed = self._update_priors(X, existing)
        batch, offset = Batch(X, existing, priors), self.log_joint_
        if has_changed or old_scale != self.count_scale_:
            offset = existing.compute_log_joint(priors._replace(word_weights=None).make_likelihood())
        rng = np.random.default_rng([self._seed, n_existing_documents])
        problem, unweighted = (batch.make_problem(rng, pool, self._config, use_weights=each) for each in (True, False))
        offset -= unweighted.score_statistics(unweighted.existing)

        def set_labels(labels: Labels) -> BaseMixture:
            labels = problem.relabel_by_size(labels)
            log_joint = offset + unweighted.build_state(labels).compute_log_joint()
            return self._set_clusters(labels, batch.add_to_existing(labels), batch.priors, log_joint)

        def record(problem: ClusteringProblem, labels: Labels, log_joint: float | None = None) -> bool:
            history.record(
                offset + unweighted.build_state(labels).compute_log_joint(), make_snapshot=lambda: set_labels(labels)
            )
            return history.is_stop_requested

        procedure = Procedure(self._search, self.refine, record, lambda: history.is_stop_requested)
        problem = batch.adapt_to_new_clusters(problem, self._get_auto_flags()) if self.refine else problem
        set_labels(procedure.find_most_probable(problem, max(self._get_limit(), problem.n_existing)).labels)
        self._finish_fit(
            history, max(self._compute_upper_bound() - self.log_joint_, 0) if self.search == "astar" else None
        )
