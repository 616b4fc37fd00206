"""The public LDA classes: their own parameters and documentation."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._utils.validation import Matrix, check_number
from .base import BaseLDA
from .docstrings import add_shared_docs
from .solvers.selection import SamplingOptions


@add_shared_docs
class LDACVB0(BaseLDA):
    """Latent Dirichlet allocation by CVB0: the Gibbs conditional, applied to expected counts.

    It replaces :class:`sklearn.decomposition.LatentDirichletAllocation`. Its cost follows the non-zero
    entries of X, which may be fractional. `fit` also takes a Dask array of sparse row blocks.

    Parameters
    ----------
    {parameters}
    max_iter : int, default=40
        Maximum number of iterations in `fit`. Each updates every entry of X a few times.
    init : "random" or array-like of shape (n_components, n_features), default="random"
        "random" starts from noise, through a short fit on a subsample. An array gives starting topics:
        seed words, or another model's `components_`. Each row counts only up to scale, and a row of
        zeros leaves its topic free.
    tol : float, default=2e-4
        Stop when the relative change of the log likelihood falls below this, times the square root of K / 20 if K is
        larger. 0 runs `max_iter` iterations, and also turns off stopping on held-out documents.

    Attributes
    ----------
    {attributes}
    history_ : dict of ndarray
        For each iteration of `fit`: ``iteration``, ``seconds`` since the start, and ``log_likelihood``,
        the sum over tokens of the log of the update's normalizer.

    Examples
    --------
    >>> from sklearn_dpsearch import LDACVB0
    >>> X = [[9, 8, 0, 0], [7, 9, 0, 0], [0, 0, 8, 9], [0, 0, 9, 7]]
    >>> LDACVB0(n_components=2, random_state=0).fit_transform(X).max(axis=1).round(1)
    array([1., 1., 1., 1.])
    """

    tol: float
    _named_inits = ("random",)
    _metric_names = ("log_likelihood",)

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: ArrayLike | Literal["auto"] | None = None,
        topic_word_prior: float | Literal["auto"] | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 40,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 1e-1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        init: str | ArrayLike = "random",
        warm_start: bool = False,
        tol: float = 2e-4,
        n_init: int = 1,
        seed_prior: Matrix | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("tol", self.tol, 0)


class LatentDirichletAllocation(LDACVB0):
    """:class:`LDACVB0` under scikit-learn's name, so that step names and output columns stay the same."""


@add_shared_docs
class LDAGibbs(BaseLDA):
    """Latent Dirichlet allocation by collapsed Gibbs sampling.

    It replaces :class:`sklearn.decomposition.LatentDirichletAllocation`. Its cost follows the tokens,
    of which it takes at most 1e9; fractional weights are rounded to at least one token each. Large
    corpora are sampled in blocks, each of which sees the other blocks' topic totals with a delay.

    Parameters
    ----------
    {parameters}
    max_iter : int, default=200
        Maximum number of sweeps over the corpus in `fit`.
    init : {"cvb0", "random"} or array-like of shape (n_components, n_features), default="cvb0"
        "cvb0" starts from a CVB0 fit of at most `max_iter` iterations (6 to 10, and 25 more while it
        learns "auto" priors), and "random" gives each token a uniform topic. An array guides that CVB0
        fit, as in :class:`LDACVB0`. Online learning always starts from CVB0.
    burn_in : float, default=0.5
        The fraction of `max_iter` that passes before a batch fit starts to average the conditionals
        into `components_`, and before `perp_tol` can stop a fit.

    Attributes
    ----------
    {attributes}
    history_ : dict of ndarray
        For each sweep of `fit`: ``iteration``, ``seconds`` since the start, ``log_likelihood``, which is
        log p(w, z), and ``word_log_likelihood``, which is log p(w | z).

    Examples
    --------
    >>> from sklearn_dpsearch import LDAGibbs
    >>> X = [[9, 8, 0, 0], [7, 9, 0, 0], [0, 0, 8, 9], [0, 0, 9, 7]]
    >>> LDAGibbs(n_components=2, random_state=0).fit_transform(X).max(axis=1).round(1)
    array([1., 1., 1., 1.])
    """

    burn_in: float
    _named_inits = ("cvb0", "random")
    _metric_names = ("log_likelihood", "word_log_likelihood")

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: ArrayLike | Literal["auto"] | None = None,
        topic_word_prior: float | Literal["auto"] | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 200,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 1e-1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        init: str | ArrayLike = "cvb0",
        warm_start: bool = False,
        burn_in: float = 0.5,
        n_init: int = 1,
        seed_prior: Matrix | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("burn_in", self.burn_in, 0, 1)

    def _get_sampling_options(self) -> SamplingOptions:
        return SamplingOptions(self.burn_in, isinstance(self.init, str) and self.init == "random")
