"""The Dirichlet-process mixture as a scikit-learn estimator."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.callback import with_callbacks

from .._utils.validation import Matrix, check_number, check_option, check_prior, is_auto
from .base import BaseMixture


class DPMultinomialClustering(BaseMixture):
    """Cluster counts with a Dirichlet-process mixture of multinomials, which finds the number of clusters.

    It searches for the most probable partition, which is often fine-grained: stories, not sections. By default it then
    merges those clusters to the level that the data supports best.

    Parameters
    ----------
    search : {"heuristic", "beam", "astar", "gibbs"}, default="heuristic"
        "heuristic" and "beam" label the documents from left to right. "astar" starts from the result of
        "heuristic" and finds a provably best partition of a few dozen documents. "gibbs" samples, and
        keeps its best sample.
    concentration : float or "auto", default=1.0
        The weight of a new cluster, in documents. "auto" learns it.
    word_prior : float, array-like of shape (n_features,) or "auto", default="auto"
        The Dirichlet prior on a cluster's words. "auto" learns one value and, when a level is selected or
        `max_clusters` is a number, also `word_weights_`. Larger values give fewer clusters.
    max_clusters : int, "auto" or None, default="auto"
        "auto" selects a level of the merge tree, and refines within it. A number gives that level, if the search
        finds more clusters. None gives the most probable partition, as "auto" does with ``search="astar"`` or
        ``refine=False``.
    refine : bool, default=True
        Whether to improve the search's result by splitting, merging and moving documents.
    order : {"least_likely", "given", "random"}, default="least_likely"
        The order in which the search takes the documents.
    beam_width : int, default=4
        Partial clusterings that "beam" keeps at each depth, and "heuristic" in its queue.
    max_iter : int, default=100
        Sweeps of "gibbs".
    init : {"one", "singletons"}, default="singletons"
        Whether "gibbs" starts from one cluster, or from one for each document.
    max_expansions : int, default=2**28
        The budget of "astar", in candidate clusters tried. It bounds time and memory.
    count_scale : float or "auto", default="auto"
        X is multiplied by this. "auto" is 1 for integer counts, and otherwise makes the mean non-zero 1.
    n_jobs : int or None, default=None
        Number of threads; -1 means all CPUs that the process may use, which it never exceeds. It never
        changes a result.
    verbose : int, default=0
        If positive, `fit` shows a progress bar at a terminal or in a notebook, and otherwise prints a
        line per iteration.
    random_state : int, RandomState instance or None, default=0
        Seeds the refinement, "gibbs" and the random order. By default a fit repeats, bit for bit.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each document of the last `fit` or `partial_fit`. `fit` numbers the clusters from
        largest to smallest; `partial_fit` adds new ones at the end.
    n_clusters_ : int
        Number of clusters.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        Documents in each cluster.
    components_ : ndarray of shape (n_clusters, n_features)
        Each cluster's word counts plus the prior. It is computed when first read, and `predict` does not
        follow changes to it.
    linkage_ : ndarray of shape (n_clusters - 1, 4)
        The merge tree over the clusters in SciPy's format, computed when first read. A height is the
        log joint lost by the merges so far, and rises at each step.
    level_scores_ : dict of ndarray
        ``n_clusters`` (increasing) and ``score`` of the levels that were compared; the highest score is selected.
        The arrays are empty if no level was selected.
    word_weights_ : ndarray of shape (n_features,) or None
        The factor on each word's counts in the search, `predict` and `transform`: near 0 for a word that is equally
        frequent in all clusters. None if no weights were learned.
    log_joint_ : float
        log p(partition, tokens) of all documents seen, after scaling by `count_scale_`, without word weights.
    is_optimal_ : bool
        Whether no partition within `max_clusters` is better. Only with ``search="astar"``.
    log_joint_bound_ : float
        An upper bound on the log joint of every such partition. Only with ``search="astar"``.
    word_prior_ : float or ndarray of shape (n_features,)
        The word prior that `log_joint_` refers to.
    concentration_ : float
        The concentration that `log_joint_` refers to.
    count_scale_ : float
        The factor applied to X, in later calls too.
    history_ : dict of ndarray
        ``iteration``, ``seconds`` since the start and ``log_joint``, after the search or each of its
        sweeps, and after each round of refinement.
    n_iter_ : int
        Length of `history_`.
    n_features_in_ : int
        Number of columns seen in fitting.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if X had string names.

    Examples
    --------
    >>> from sklearn_dpsearch import DPMultinomialClustering
    >>> X = [[9, 8, 0, 0], [7, 9, 0, 0], [8, 8, 1, 0], [0, 0, 8, 9], [0, 0, 9, 7]]
    >>> DPMultinomialClustering().fit_predict(X)
    array([0, 0, 0, 1, 1])
    """

    def __init__(
        self,
        search: str = "heuristic",
        *,
        concentration: float | Literal["auto"] = 1.0,
        word_prior: ArrayLike | Literal["auto"] = "auto",
        max_clusters: int | Literal["auto"] | None = "auto",
        refine: bool = True,
        order: str = "least_likely",
        beam_width: int = 4,
        max_iter: int = 100,
        init: str = "singletons",
        max_expansions: int = 2**28,
        count_scale: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self._store_parameters(locals())

    @with_callbacks
    def fit(self, X: Matrix, y: object = None, **params: Any) -> Self:
        """Cluster the rows.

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
        with self._start_fit("fit", X, y, params, None) as (draft, pool, history):
            draft._fit(X, False, pool, history)
            self.__dict__ = draft.__dict__
        return self

    @with_callbacks
    def partial_fit(self, X: Matrix, y: object = None, **params: Any) -> Self:
        """Label more documents. Earlier documents keep their clusters, and clusters keep their indices.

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
        with self._start_fit("partial_fit", X, y, params, None) as (draft, pool, history):
            if hasattr(self, "labels_"):
                draft._continue_stream(X, pool, history)
            else:
                draft._fit(X, True, pool, history)
            self.__dict__ = draft.__dict__
        return self

    def fit_predict(self, X: Matrix, y: object = None, **params: Any) -> NDArray[np.intp]:
        """Return ``fit(X).labels_``."""
        return self.fit(X, y, **params).labels_

    def _add_empty_columns(self, n_columns: int) -> None:
        """The new columns get the prior of a typical word, which raises the sum of the word prior."""
        self.n_features_in_ += n_columns
        if self.word_weights_ is not None:
            self.word_weights_ = np.pad(self.word_weights_, (0, n_columns), constant_values=1)
        if np.ndim(self.word_prior_):
            self.word_prior_ = np.pad(self.word_prior_, (0, n_columns), "median")
        if not is_auto(self.word_prior) and np.ndim(self.word_prior):
            self.word_prior = np.pad(self.word_prior, (0, n_columns), "median")
        priors = self._get_fitted_priors()._replace(word_weights=None)
        self.log_joint_ = self._get_statistics().compute_log_joint(priors.make_likelihood())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("search", self.search, ("heuristic", "beam", "astar", "gibbs"))
        check_option("order", self.order, ("least_likely", "given", "random"))
        check_option("init", self.init, ("one", "singletons"))
        check_option("refine", self.refine, (True, False))
        check_number("beam_width", self.beam_width, 1, 2**30, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("max_expansions", self.max_expansions, 0, 2**62, integer=True)
        if self.max_clusters is not None and not is_auto(self.max_clusters):
            check_number("max_clusters", self.max_clusters, 1, integer=True)
        if not is_auto(self.count_scale):
            check_prior("count_scale", self.count_scale)
