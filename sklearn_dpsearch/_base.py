"""The base class of the estimators: input validation, atomic updates and the pickle format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._native.threads import ThreadPool
from ._utils.dask import RowBlocks, is_dask_array
from ._utils.history import FitHistory
from ._utils.resources import count_threads
from ._utils.validation import Counts, Matrix, check_count_matrix, check_number, refuse_dask_collection

FORMAT_VERSION = 2
PACKAGE = "sklearn_dpsearch"


def _create_estimator(class_name: str) -> CountEstimator:
    """Pickles refer to this function and to the public class name, so private modules can move. Never rename it."""
    cls = getattr(import_module(PACKAGE), class_name)
    return cls.__new__(cls)


_create_estimator.__module__ = PACKAGE


class CountEstimator(CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    n_jobs: int | None
    verbose: int
    n_features_in_: int
    # Attributes that are computed on first access. Pickles omit them.
    _lazy_attributes: tuple[str, ...]
    _metric_names: tuple[str, ...]  # of `history_`

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __dir__(self) -> list[str]:
        """Omit the lazy attributes that are not computed yet: scikit-learn's display reads every listed name."""
        names = set(object.__dir__(self)) - set(self._lazy_attributes)
        return sorted({name for name in names if hasattr(self, name)} | vars(self).keys())

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        name = type(self).__name__
        if getattr(import_module(PACKAGE), name, None) is not type(self):  # a user's subclass
            return super().__reduce_ex__(protocol)
        return _create_estimator, (name,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "_format_version": FORMAT_VERSION}
        return {name: value for name, value in state.items() if name not in self._lazy_attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This estimator has pickle format {version}, from a later release of sklearn-dpsearch. "
                f"This release reads formats up to {FORMAT_VERSION}; upgrade it."
            )
        if version == 1:
            self._migrate_format_1(state)
        super().__setstate__(state)

    def _migrate_format_1(self, state: dict[str, Any]) -> None:
        """Convert `state` to format 2, in place."""
        raise NotImplementedError

    def _merge_topics(self, membership: sparse.csr_array) -> None:
        """Replace the topics in place by their sums. `membership` is an indicator of shape (n_groups, n_topics)."""
        raise NotImplementedError

    def _add_empty_columns(self, n_columns: int) -> None:
        """Append columns that training never saw, in place."""
        raise NotImplementedError

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Store the arguments of ``__init__`` unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _check_parameters(self) -> None:
        if self.n_jobs is not None:
            check_number("n_jobs", self.n_jobs, integer=True)
        check_number("verbose", self.verbose, 0, integer=True)

    def _make_thread_pool(self) -> ThreadPool:
        return ThreadPool(count_threads(self.n_jobs))

    @contextmanager
    def _start_fit(
        self, method_name: str, X: Matrix, y: object, params: dict[str, Any], max_iter: int | None
    ) -> Iterator[tuple[Self, ThreadPool, FitHistory]]:
        """Yield a draft of this estimator to fit, the threads, and the history. The caller commits the draft."""
        self._check_parameters()
        context = self._init_callback_context(method_name, max_subtasks=max_iter)
        with FitHistory(self, context, self._metric_names, X, y, params) as history, self._make_thread_pool() as pool:
            yield self._make_draft(), pool, history

    def _make_draft(self) -> Self:
        """Return a shallow copy for a fit to modify.

        The fit ends by assigning the draft's ``__dict__`` to this estimator, so an exception at any earlier point
        leaves it unchanged. A draft replaces arrays, and never writes to them.
        """
        draft = object.__new__(type(self))
        draft.__dict__.update(self.__dict__)
        draft._clear_cached_attributes()
        return draft

    def _clear_cached_attributes(self) -> None:
        for name in self._lazy_attributes:
            self.__dict__.pop(name, None)

    def _validate_input(self, X: Matrix, *, reset: bool = False) -> Counts:
        refuse_dask_collection(X, type(self).__name__)
        # The columns are checked before the values, as in scikit-learn.
        is_2d = len(getattr(X, "shape", ())) == 2
        if is_2d and (reset or not self._can_skip_feature_check(X)):
            validate_data(self, X, reset=reset, skip_check_array=True)
        counts = check_count_matrix(X, type(self).__name__)
        if not is_2d:
            validate_data(self, counts, reset=reset, skip_check_array=True)
        return counts

    def _can_skip_feature_check(self, X: Matrix) -> bool:
        """The check for column names takes longer than transforming a short document."""
        width = getattr(self, "n_features_in_", None)
        return sparse.issparse(X) and X.shape[1:] == (width,) and not hasattr(self, "feature_names_in_")

    def _map_rows(self, method: Callable[..., NDArray], X: Matrix, *arguments: object) -> NDArray:
        """Apply a row-wise method to the counts of X: now, or lazily to each block of a Dask array."""
        check_is_fitted(self)
        if not is_dask_array(X):
            return method(self, self._validate_input(X), *arguments)
        blocks = RowBlocks(X, type(self).__name__)
        validate_data(self, X, reset=False, skip_check_array=True)
        # A later fit of this estimator must not change a result that is still to be computed.
        return blocks.map_rows(method, deepcopy(self), *arguments)

    def _transform_rows(self, method: Callable[..., NDArray], X: Matrix, *arguments: object) -> NDArray:
        """`_map_rows` for `transform`, whose result scikit-learn wraps in the container chosen by `set_output`."""
        result = self._map_rows(method, X, *arguments)
        if is_dask_array(X) and not isinstance(self.transform(sparse.csr_array((1, X.shape[1]))), np.ndarray):
            raise ValueError(
                "A DataFrame output would load the whole transformed Dask array into memory. Call "
                "set_output(transform='default') and pass the result to dask.dataframe.from_dask_array, "
                "or pass X.compute()."
            )
        return result

    def _sum_rows(self, method: Callable[..., NDArray], X: Matrix) -> NDArray[np.float64]:
        return np.asarray(self._map_rows(method, X).sum(axis=0))
