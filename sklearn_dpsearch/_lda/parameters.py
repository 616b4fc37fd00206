"""The parameters that the LDA classes share: their checks, and how they follow an edit of the fitted topics."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._utils.validation import (
    MAX_PRIOR,
    MIN_PRIOR,
    Matrix,
    check_count_matrix,
    check_number,
    check_option,
    check_prior,
    is_auto,
)
from .fitted import FittedLDA
from .priors import LDAPriors
from .topics import Topics


class ParameterizedLDA(FittedLDA):
    n_components: int
    doc_topic_prior: ArrayLike | Literal["auto"] | None
    topic_word_prior: float | Literal["auto"] | None
    learning_method: str
    learning_decay: float
    learning_offset: float
    max_iter: int
    batch_size: int
    evaluate_every: int
    total_samples: float
    perp_tol: float
    random_state: int | np.random.RandomState | None
    init: str | ArrayLike
    warm_start: bool
    n_init: int
    seed_prior: Matrix | None

    _named_inits: tuple[str, ...]
    _seed_counts: NDArray

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name, low in (
            ("n_components", 1),
            ("max_iter", 0),
            ("batch_size", 1),
            ("n_init", 1),
            ("max_doc_update_iter", 0),
        ):
            check_number(name, getattr(self, name), low, integer=True)
        check_number("evaluate_every", self.evaluate_every, integer=True)
        for name, low in ("learning_offset", 1), ("total_samples", 1), ("perp_tol", 0), ("mean_change_tol", 0):
            check_number(name, getattr(self, name), low)
        check_number("learning_decay", self.learning_decay, 0, 1)
        check_option("learning_method", self.learning_method, ("batch", "online"))
        check_option("warm_start", self.warm_start, (True, False))
        if isinstance(self.init, str):
            check_option("init", self.init, self._named_inits)

    def _check_seed_prior(self) -> NDArray | None:
        """Return `seed_prior` with shape (n_features, n_seeded_topics), or None if it has no non-zero."""
        if self.seed_prior is None:
            return None
        try:
            prior = check_count_matrix(self.seed_prior, "seed_prior", min_rows=0)
        except (TypeError, ValueError) as error:
            raise ValueError(f"seed_prior must be a matrix of non-negative pseudo-counts: {error}") from error
        if prior.shape[0] > self.n_components or prior.shape[1] != self.n_features_in_:
            raise ValueError(
                f"seed_prior has shape {prior.shape}, but needs at most n_components={self.n_components} rows "
                f"and {self.n_features_in_} columns."
            )
        return prior.toarray().T if prior.nnz else None

    def _check_components_shape(self) -> None:
        if self.components_.shape != (self.n_components, self.n_features_in_):
            raise ValueError(
                f"Cannot continue from components_ of shape {self.components_.shape} with "
                f"n_components={self.n_components} and {self.n_features_in_} features."
            )

    def _resolve_priors(self, resume: bool) -> LDAPriors:
        """Return the priors in tokens. A learned one starts from 1 / K or, with `resume`, from its fitted value."""
        n_topics, default = self.n_components, 1 / self.n_components
        alpha, eta = self.doc_topic_prior, self.topic_word_prior
        learn_alpha, learn_eta = is_auto(alpha), is_auto(eta)
        if learn_alpha:
            alpha = self._get_alpha() if resume else None
        if learn_eta:
            eta = self.topic_word_prior_ * self._count_scale if resume else None
        alpha = np.full(n_topics, check_prior("doc_topic_prior", default if alpha is None else alpha, n_topics))
        return LDAPriors(
            alpha, float(check_prior("topic_word_prior", default if eta is None else eta)), learn_alpha, learn_eta
        )

    def _uses_warm_start(self) -> bool:
        return self.warm_start and hasattr(self, "components_")

    def _merge_topics(self, membership: sparse.csr_array) -> None:
        def sum_leading_rows(rows: Matrix) -> Matrix:
            """Sum a table of the first topics, and drop the groups after the last that has one of them."""
            part = membership[:, : rows.shape[0]]
            return part[: part.nonzero()[0].max(initial=-1) + 1] @ rows

        topics, prior, n_topics = self._get_topics(), self.topic_word_prior_, membership.shape[0]
        counts = membership @ topics.get_counts(np.arange(len(topics.seen)), prior).T
        self.doc_topic_prior_ = membership @ np.broadcast_to(self.doc_topic_prior_, membership.shape[1])
        self._set_fitted_topics(
            Topics.from_components(np.asfortranarray(counts + prior, topics.components.dtype), topics.seen)
        )
        self._seed_counts = sum_leading_rows(self._seed_counts.T).T
        if hasattr(self, "topic_stability_"):
            self.topic_stability_: NDArray = membership @ self.topic_stability_ / membership.sum(axis=1)
        # The parameters follow, so that `partial_fit` and a warm start continue under the same priors.
        self.n_components = n_topics
        if not is_auto(self.doc_topic_prior):
            self.doc_topic_prior = np.clip(self.doc_topic_prior_ * self._count_scale, MIN_PRIOR, MAX_PRIOR)
        if self.topic_word_prior is None:
            self.topic_word_prior = 1 / membership.shape[1]
        if not isinstance(self.init, str):
            self.init = membership @ np.asarray(self.init)
        if self.seed_prior is not None:
            self.seed_prior = sum_leading_rows(sparse.csr_array(self.seed_prior))

    def _add_empty_columns(self, n_columns: int) -> None:
        topics, padding = self._get_topics(), [(0, 0), (0, n_columns)]
        components = np.asfortranarray(np.pad(topics.components, padding, constant_values=self.topic_word_prior_))
        self._set_fitted_topics(Topics(components, np.pad(topics.seen, (0, n_columns)), topics.totals))
        self.n_features_in_ += n_columns
        if not isinstance(self.init, str):
            self.init = np.pad(self.init, padding)
        if self.seed_prior is not None:
            self.seed_prior = sparse.csr_array(self.seed_prior, copy=True)
            self.seed_prior.resize(self.seed_prior.shape[0], self.n_features_in_)
