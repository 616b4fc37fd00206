"""The fit loop that LDAGibbs and LDACVB0 share."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.callback import with_callbacks
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from .._native.threads import ThreadPool
from .._utils.arrays import get_padded_length
from .._utils.dask import RowBlocks, is_dask_array
from .._utils.history import FitHistory
from .._utils.resources import require_memory
from .._utils.validation import Counts, Matrix, count_column_nonzeros
from .._utils.weights import compute_count_scale, compute_weight_statistics, is_scale_fixed
from . import kernels
from .config import LDAConfig
from .context import FitContext, InitialState, Solver
from .corpus import Corpus, convert_to_tokens
from .duplicates import merge_duplicate_topics
from .fitted import FittedLDA, compute_perplexity
from .parameters import ParameterizedLDA
from .priors import LDAPriors
from .solvers.online import LearningRateSchedule, OnlineSolver, OnlineState
from .solvers.selection import SamplingOptions, select_solver
from .stopping import StoppingRule, compute_baseline_log_likelihood
from .topics import Topics


def _score_block(block: Counts, index: int, shared: tuple[FittedLDA, int]) -> tuple[float, float]:
    estimator, step = shared
    return tuple(estimator._score_documents(block[::step]).sum(axis=0))


class BaseLDA(ParameterizedLDA):
    n_batch_iter_: int
    _n_documents_seen: int
    _n_documents_processed: int

    _config = LDAConfig()

    @with_callbacks
    def fit(self, X: Matrix, y: object = None, **params: Any) -> Self:
        """Learn topics from a matrix of counts.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative counts or weights, one row per document.
        y : ignored
            Present for the scikit-learn API.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._start_fit("fit", X, y, params, self.max_iter) as (draft, pool, history):
            draft._fit(X, pool, history)
            self.__dict__ = draft.__dict__
        return self

    @with_callbacks
    def partial_fit(self, X: Matrix, y: object = None, **params: Any) -> Self:
        """Update the topics from more documents, in batches of `batch_size`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Non-negative counts or weights, one row per document.
        y : ignored
            Present for the scikit-learn API.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The updated estimator.
        """
        with self._start_fit("partial_fit", X, y, params, 0) as (draft, pool, history):
            table_update = draft._partial_fit(X, pool, history)
            kernels.backend.commit_online_update(self, draft.__dict__, *table_update)
        return self

    def fit_transform(self, X: Matrix, y: object = None, *, normalize: bool = True, **params: Any) -> NDArray:
        """Return ``fit(X).transform(X, normalize=normalize)``."""
        return self.fit(X, y, **params).transform(X, normalize=normalize)

    def fit_predict(self, X: Matrix, y: object = None, **params: Any) -> NDArray[np.intp]:
        """Return ``fit(X).predict(X)``."""
        return self.fit(X, y, **params).predict(X)

    def _fit(self, X: Matrix, pool: ThreadPool, history: FitHistory) -> None:
        X, blocks = self._validate_corpus(X)
        seed_prior, is_online = self._check_seed_prior(), self.learning_method == "online"
        corpus = Corpus(X, blocks, seed_prior is not None and seed_prior.any(axis=1))
        self._check_memory(len(corpus.columns), corpus.max_row_nnz, pool)
        context = self._create_fit_context(pool)
        self._weight_statistics, self._count_scale = corpus.weight_statistics, corpus.count_scale
        context.priors.seed_counts = self._select_seed_counts(seed_prior, corpus.columns)
        initial = self._get_initial_state(corpus.columns, self._uses_warm_start())
        if initial.warm_counts is None:
            self.__dict__.pop("topic_stability_", None)
            self._n_documents_processed, self.n_batch_iter_ = 0, 1
        n_documents = self._n_documents_seen = corpus.n_documents
        schedule = self._make_schedule(n_documents) if is_online else None
        solver = select_solver(
            corpus, initial, context, self.max_iter, getattr(self, "tol", 0) > 0, schedule, self._get_sampling_options()
        )
        self._run_solver(solver, corpus, context, history)
        self.__dict__.update(context.attributes)
        self.n_iter_, self.history_ = len(history), history.to_dict()
        self.n_batch_iter_ += self.n_iter_ * (math.ceil(n_documents / self.batch_size) if is_online else 1)
        self._n_documents_processed = schedule.n_processed if schedule else n_documents

    def _run_solver(self, solver: Solver, corpus: Corpus, context: FitContext, history: FitHistory) -> None:
        """Iterate until a stopping rule fires, and set the fitted topics."""

        def make_snapshot() -> BaseLDA:
            counts = solver.get_word_topic_counts()
            # In a shorter fit, equal topics may be yet to separate.
            if self.max_iter >= self._config.min_iterations and context.priors.seed_counts is None:
                counts = merge_duplicate_topics(counts, self._config)
            self._set_fitted_counts(counts, corpus.columns, context.priors, corpus.dtype)
            return self

        def evaluate_perplexity() -> float:
            make_snapshot()
            step = max(int(corpus.weight_statistics[0] // self._config.max_sample_nnz), 1)
            if corpus.blocks is not None:
                return compute_perplexity(
                    *corpus.blocks.map_reduce(_score_block, (self._make_draft().set_callbacks(), step))
                )
            rows = corpus.X if step == 1 else corpus.X[::step]
            return compute_perplexity(*self._infer(rows, context.pool, scoring=True).sum(axis=0))

        baseline = compute_baseline_log_likelihood(corpus.word_frequencies, context.priors)
        rule = StoppingRule(
            getattr(self, "tol", 0) * math.sqrt(max(self.n_components / self._config.tol_reference_topics, 1)),
            self.perp_tol,
            baseline,
            self._config,
        )
        self.converged_ = False
        while len(history) < self.max_iter and not (self.converged_ or history.is_stop_requested):
            history.begin_iteration()
            metrics = solver.run_iteration()
            is_evaluated = self.evaluate_every > 0 and (len(history) + 1) % self.evaluate_every == 0
            perplexity = evaluate_perplexity() if is_evaluated else None
            history.record(*metrics, make_snapshot=make_snapshot, perplexity=perplexity)
            self.converged_ = (rule.has_converged(metrics[0], perplexity) and solver.can_stop) or solver.is_overfitted
        self.bound_ = evaluate_perplexity()

    def _partial_fit(self, X: Matrix, pool: ThreadPool, history: FitHistory) -> tuple:
        """Set every attribute but the table, and return the table's arguments for `commit_online_update`."""
        is_first = not hasattr(self, "components_")
        X = self._validate_input(X, reset=is_first)
        if is_first:
            self._check_memory(min(X.nnz, X.shape[1]), np.diff(X.indptr).max(), pool)
            self._weight_statistics, self._count_scale = np.zeros(3), 1.0
            self._set_fitted_counts(
                np.zeros((0, self.n_components)), np.arange(0), self._create_fit_context(pool).priors, X.dtype
            )
            self._n_documents_seen = self._n_documents_processed = self.n_iter_ = 0
            self.n_batch_iter_, self.converged_, self.history_ = 1, False, history.to_dict()
        self._check_components_shape()
        rng = np.random.default_rng([self._seed, self.n_batch_iter_])
        context = FitContext(self._resolve_priors(resume=True), self._get_stopping_criteria(), rng, pool, self._config)
        topics, old_prior = self._get_topics(), self.topic_word_prior_
        if X.nnz and not is_scale_fixed(self._weight_statistics):
            self._weight_statistics = self._weight_statistics + compute_weight_statistics(X)
            self._count_scale = compute_count_scale(self._weight_statistics, topics.table.dtype)

        # The solver works on a copy of the rows that it needs. Learning a prior reads all of them.
        seed_prior = self._check_seed_prior()
        is_needed = (count_column_nonzeros(X) > 0) | (topics.seen & context.priors.has_auto_prior)
        is_needed[self._seed_words] = True
        words = np.flatnonzero(is_needed | (seed_prior is not None and seed_prior.any(axis=1)))
        context.priors.seed_counts = self._select_seed_counts(seed_prior, words)
        scale, lengths = self._count_scale, np.diff(X.indptr)
        tokens = convert_to_tokens(X if lengths.all() else X[np.flatnonzero(lengths)], scale, words)
        n_other_words = int(np.count_nonzero(topics.seen) - np.count_nonzero(topics.seen[words]))
        counts, totals = self._get_token_counts(words), topics.get_count_totals(old_prior)
        totals = scale * np.maximum(
            totals - np.pad(self._seed_counts.sum(axis=0), (0, len(totals) - self._seed_counts.shape[1])), 0
        )
        if not (topics.seen.any() and self._n_documents_seen):
            totals[:] = 0  # the table holds only priors
        state = OnlineState(counts, topics.seen[words], totals, n_other_words)
        schedule = self._make_schedule(self.total_samples)
        initial = InitialState() if totals.any() else self._get_initial_state(words, is_warm=False)
        is_sampler = self._get_sampling_options() is not None
        solver = OnlineSolver(tokens, state, initial, schedule, context, sampling=is_sampler, is_stream=True)
        solver.run_iteration()

        self._n_documents_seen, self._n_documents_processed = schedule.n_seen, schedule.n_processed
        self.n_batch_iter_ += len(solver.batches)
        self.__dict__.update(context.attributes)
        self._set_fitted_priors(context.priors, words)
        prior, seen = self.topic_word_prior_, topics.seen.copy()
        seen[words] = True
        # Only a table that cannot be updated in place, such as a memory-mapped one, is copied.
        components = np.require(topics.components, requirements=["F", "O", "W"])
        totals = (state.totals + context.priors.get_seed_totals(self.n_components)) / scale + (
            np.count_nonzero(seen) or len(seen)
        ) * prior
        self._set_fitted_topics(Topics(components, seen, totals if X.nnz or prior != old_prior else topics.totals))
        rows = (context.priors.add_seed_counts(state.counts) / scale + prior).astype(
            components.dtype, order="C", copy=False
        )
        return components.T, topics.seen.view(np.uint8), state.decay, old_prior, prior, words, rows

    def _validate_corpus(self, X: Matrix) -> tuple[Matrix, RowBlocks | None]:
        if not is_dask_array(X) or self._get_sampling_options() is not None:
            return self._validate_input(X, reset=not self._uses_warm_start()), None
        if self.learning_method != "batch":
            raise ValueError(f"A Dask array needs learning_method='batch', got {self.learning_method!r}.")
        blocks = RowBlocks(X, type(self).__name__)
        validate_data(self, X, reset=not self._uses_warm_start(), skip_check_array=True)
        return X, blocks

    def _select_seed_counts(self, seed_prior: NDArray | None, columns: NDArray) -> NDArray[np.float32] | None:
        return None if seed_prior is None else (self._count_scale * seed_prior[columns]).astype(np.float32)

    def _get_token_counts(self, columns: NDArray) -> NDArray[np.float64]:
        """Return the fitted N_wk of `columns` in tokens, without the priors."""
        counts = self._get_topics().get_counts(columns, self.topic_word_prior_)
        if len(self._seed_words):
            _, rows, seed_rows = np.intersect1d(columns, self._seed_words, return_indices=True)
            counts[rows, : self._seed_counts.shape[1]] -= self._seed_counts[seed_rows]
        return self._count_scale * np.maximum(counts, 0, out=counts)

    def _create_fit_context(self, pool: ThreadPool) -> FitContext:
        self.random_state_ = check_random_state(self.random_state)
        self._seed = int(self.random_state_.randint(2**31))
        priors = self._resolve_priors(resume=self._uses_warm_start())
        return FitContext(priors, self._get_stopping_criteria(), np.random.default_rng(self._seed), pool, self._config)

    def _get_initial_state(self, columns: NDArray, is_warm: bool) -> InitialState:
        if is_warm:
            self._check_components_shape()
            if self._seen_words[columns].any():
                return InitialState(self._get_token_counts(columns))
        if isinstance(self.init, str):
            return InitialState(n_init=self.n_init)
        shape = self.n_components, self.n_features_in_
        if np.shape(self.init) != shape:
            raise ValueError(f"init has shape {np.shape(self.init)}, but (n_components, n_features) is {shape}.")
        init_topics = check_array(self.init, dtype=np.float64, ensure_non_negative=True, input_name="init")
        return InitialState(None, init_topics.T[columns], self.n_init)

    def _set_fitted_counts(self, counts: NDArray, columns: NDArray, priors: LDAPriors, dtype: DTypeLike) -> None:
        self._set_fitted_priors(priors, columns)
        counts = priors.add_seed_counts(counts)
        counts = counts if self._count_scale == 1 else counts / self._count_scale
        self._set_fitted_topics(Topics.from_counts(counts, self.topic_word_prior_, columns, self.n_features_in_, dtype))

    def _set_fitted_priors(self, priors: LDAPriors, columns: NDArray) -> None:
        seed_counts = np.zeros((len(columns), 0)) if priors.seed_counts is None else priors.seed_counts
        is_seeded = seed_counts.any(axis=1)
        self._seed_words, self._seed_counts = columns[is_seeded], seed_counts[is_seeded] / np.float64(self._count_scale)
        is_symmetric = not priors.learn_doc_topic and np.asarray(self.doc_topic_prior).ndim == 0
        alpha = priors.doc_topic / self._count_scale
        self.doc_topic_prior_ = float(alpha[0]) if is_symmetric else alpha
        self.topic_word_prior_ = priors.topic_word / self._count_scale

    def _get_sampling_options(self) -> SamplingOptions | None:
        return None

    def _make_schedule(self, max_documents: float) -> LearningRateSchedule:
        counters = self._n_documents_seen, self._n_documents_processed
        return LearningRateSchedule(
            self.batch_size, self.learning_decay, self.learning_offset, max_documents, *counters
        )

    def _check_memory(self, n_words: int, max_row_nnz: int, pool: ThreadPool) -> None:
        bytes_per_topic = 8 * self.n_features_in_ + 24 * n_words + 12 * (int(max_row_nnz) + 64) * pool.n_threads
        require_memory(bytes_per_topic * get_padded_length(int(self.n_components)), f"n_components={self.n_components}")
