"""Steering and comparing topics: seed words, merging, and alignment."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ._utils.matching import match_topics
from ._utils.pipeline import get_feature_names, get_final_estimator, get_topic_counts
from ._utils.validation import Matrix, check_count_matrix, check_number, sum_word_counts


def make_seed_prior(
    X: Matrix, seed_words: Iterable[Iterable[str] | str], feature_names: ArrayLike, strength: float = 2.0
) -> sparse.csr_array:
    """Return a `seed_prior` that ties each list of words to one topic.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The counts that will be fitted.
    seed_words : list of list of str
        List k seeds topic k, and an empty list leaves it free. A string in place of a list is split at whitespace.
    feature_names : array-like of shape (n_features,)
        The vocabulary, such as ``vectorizer.get_feature_names_out()``.
    strength : float, default=2.0
        A word's pseudo-count is this multiple of its total in X, or of the mean non-zero entry if X lacks it.

    Returns
    -------
    seed_prior : sparse array of shape (len(seed_words), n_features)
        For the parameter of `LDACVB0` and `LDAGibbs`.

    Examples
    --------
    >>> from sklearn_dpsearch import make_seed_prior
    >>> make_seed_prior([[3, 1, 0], [1, 0, 2]], [["goal"], ["vote"]], ["goal", "team", "vote"], strength=2).toarray()
    array([[8., 0., 0.],
           [0., 0., 4.]])
    """
    check_number("strength", strength, 0, 1e6)
    counts, names = check_count_matrix(X, "make_seed_prior"), np.asarray(feature_names, dtype=object)
    if names.shape != counts.shape[1:]:
        raise ValueError(f"feature_names must have shape {counts.shape[1:]}, one word per column, got {names.shape}.")
    if isinstance(seed_words, str | dict):
        raise ValueError(f"seed_words must be a list with one list of words per topic, got {seed_words!r}.")
    columns = {name: column for column, name in enumerate(names)}
    lists = [
        ([words] if words in columns else words.split()) if isinstance(words, str) else list(words)
        for words in seed_words
    ]
    if missing := [word for words in lists for word in words if word not in columns]:
        raise ValueError(
            f"These seed words are not in the vocabulary: {', '.join(map(repr, dict.fromkeys(missing)))}. "
            "Check the vectorizer's lowercase, stop_words, min_df and max_df."
        )
    totals, prior = sum_word_counts(counts), sparse.lil_array((len(lists), len(names)))
    totals[totals == 0] = counts.data.mean() if counts.nnz else 1
    for topic, words in enumerate(lists):
        for word in words:
            prior[topic, columns[word]] = strength * totals[columns[word]]
    return prior.tocsr()


def merge_topics(model: Any, groups: Iterable[ArrayLike]) -> Any:
    """Return a copy of a fitted model in which each group of topics or clusters is one.

    Parameters
    ----------
    model : fitted estimator, or a Pipeline or search that ends in one
        It is not changed.
    groups : list of list of int
        Disjoint groups of indices. Group i becomes topic i. The topics in no group follow, in their old order.

    Returns
    -------
    model : object
        Of the same type. Counts, `doc_topic_prior_`, seed priors and cluster sizes are summed within a group.
    """
    n_topics = get_final_estimator(model)._n_features_out
    members = [np.asarray(group) for group in groups]
    for group in members:
        if (
            group.ndim != 1
            or not group.size
            or group.dtype.kind not in "iu"
            or not np.isin(group, range(n_topics)).all()
        ):
            raise ValueError(
                f"Each of groups must be a non-empty list of indices from 0 to {n_topics - 1}, got {group}."
            )
    listed = np.concatenate([np.zeros(0, np.intp), *members]).astype(np.intp)
    if (repeated := np.flatnonzero(np.bincount(listed, minlength=1) > 1)).size:
        raise ValueError(f"groups must be disjoint, but they repeat {repeated.tolist()}.")
    members += [np.array([topic]) for topic in np.setdiff1d(np.arange(n_topics), listed)]
    new_indices = np.empty(n_topics, np.intp)
    for index, group in enumerate(members):
        new_indices[group] = index
    merged = deepcopy(model)
    get_final_estimator(merged)._merge_topics(
        sparse.csc_array((np.ones(n_topics), new_indices, np.arange(n_topics + 1))).tocsr()
    )
    return merged


def align_topics(model_a: Any, model_b: Any) -> dict[str, NDArray]:
    """Return the one-to-one matching of two models' topics with the highest total similarity.

    Parameters
    ----------
    model_a, model_b : fitted estimator, or a Pipeline or search around one
        If both name their words, the vocabularies may differ. Otherwise the columns must be the same.

    Returns
    -------
    alignment : dict of ndarray
        ``topic_a`` (increasing), ``topic_b`` and ``similarity``, the cosine of the two topics' word counts. There
        is one row for each topic of the model that has fewer.
    """
    counts = [get_topic_counts(get_final_estimator(model)) for model in (model_a, model_b)]
    names = [get_feature_names(model, None) for model in (model_a, model_b)]
    if not np.array_equal(names[0], names[1]):
        if all(each[-1] != f"x{len(each) - 1}" for each in names):
            vocabulary, indices = np.unique(np.concatenate(names), return_inverse=True)
            counts = [
                sparse.csr_array((table.data, columns[table.indices], table.indptr), (table.shape[0], len(vocabulary)))
                for table, columns in zip(
                    map(sparse.csr_array, counts), np.split(indices, [len(names[0])]), strict=True
                )
            ]
        elif len(names[0]) != len(names[1]):
            raise ValueError(
                f"The models have {len(names[0])} and {len(names[1])} features, and no names to match them by."
            )
    return dict(zip(("topic_a", "topic_b", "similarity"), match_topics(*counts), strict=True))
