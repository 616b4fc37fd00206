"""Tables that describe a fitted model on a corpus. Each is a dict of arrays of equal length."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, stats
from sklearn.preprocessing import normalize

from ._utils.memberships import assign_documents, get_counts, iterate_memberships
from ._utils.pipeline import get_feature_names, get_final_estimator, get_topic_counts
from ._utils.validation import Counts, Matrix, check_number
from .inspection import top_words, topic_coherence

MAX_DISTINCT_COSINE = 0.9  # rows that are more similar count as copies


def summarize_topics(model: Any, X: Matrix, feature_names: ArrayLike | None = None) -> dict[str, NDArray]:
    """Return one row for each topic or cluster.

    Parameters
    ----------
    model : fitted estimator, or a Pipeline or search around one
        The topics or clusters.
    X : {array-like, sparse matrix}
        Documents, in the form that `model` takes. Those with no known word are left out.
    feature_names : array-like of shape (n_features,), default=None
        As in :func:`top_words`.

    Returns
    -------
    summary : dict of ndarray
        ``topic``; ``prevalence``, the mean proportion over documents, which sums to 1; ``n_documents`` in which it
        is the leading topic; ``top_words``, a list of up to ten; and ``coherence``, their NPMI on X.
    """
    estimator, counts = get_final_estimator(model), get_counts(model, X)
    words = top_words(estimator, 10, get_feature_names(model, feature_names))
    totals, n_documents = np.zeros(len(words)), np.zeros(len(words), np.intp)
    for _, memberships in iterate_memberships(estimator, counts):
        totals += memberships.sum(axis=0)
        n_documents += np.bincount(memberships.argmax(axis=1), minlength=len(words))
    if not totals.any():
        raise ValueError("No document of X has a word that the model knows.")
    return {
        "topic": np.arange(len(words)),
        "prevalence": totals / totals.sum(),
        "n_documents": n_documents,
        "top_words": np.fromiter(words, dtype=object, count=len(words)),
        "coherence": topic_coherence(estimator, counts),
    }


def find_representative_documents(model: Any, X: Matrix, n_documents: int = 3) -> list[NDArray[np.intp]]:
    """Return the rows of X that are most typical of each topic or cluster, without near-duplicates.

    A document is typical if the topic leads in it, and its words are close to the topic's: the cosine of the square
    roots of their counts, with common words discounted, times the topic's proportion.

    Parameters
    ----------
    model : fitted estimator, or a Pipeline or search around one
        The topics or clusters.
    X : {array-like, sparse matrix}
        Documents, in the form that `model` takes.
    n_documents : int, default=3
        Rows for each topic. There are fewer if it leads in fewer distinct documents.

    Returns
    -------
    rows : list of ndarray of int
        Row indices for each topic, the most typical first.
    """
    check_number("n_documents", n_documents, 1, integer=True)
    estimator, counts = get_final_estimator(model), get_counts(model, X)
    labels, proportions = assign_documents(estimator, counts)
    topics = get_topic_counts(estimator)
    idf = np.log((counts.shape[0] + 1) / (np.bincount(counts.indices, minlength=counts.shape[1]) + 0.5))
    vectors = normalize(
        sparse.csr_array((np.sqrt(counts.data) * idf[counts.indices], counts.indices, counts.indptr), counts.shape)
    )
    order = np.argsort(labels, kind="stable")
    selected = []
    for topic, rows in enumerate(np.split(order, np.searchsorted(labels[order], np.arange(topics.shape[0])))[1:]):
        weights = np.sqrt(sparse.csr_array(topics[[topic]]).toarray()[0]) * idf
        rows = rows[np.argsort(-(vectors[rows] @ weights) * proportions[rows], kind="stable")]
        selected.append(rows[_select_distinct_rows(vectors[rows], n_documents)])
    return selected


def _select_distinct_rows(vectors: Counts, n_rows: int) -> list[int]:
    is_left = np.ones(vectors.shape[0], np.bool_)
    selected: list[int] = []
    while len(selected) < n_rows and is_left.any():
        selected.append(int(is_left.argmax()))
        is_left &= vectors @ vectors[[selected[-1]]].toarray()[0] < MAX_DISTINCT_COSINE
        is_left[selected[-1]] = False
    return selected


def compute_prevalence(model: Any, X: Matrix, groups: ArrayLike) -> dict[str, NDArray]:
    """Return each topic's mean proportion in each group of documents, with a 95% confidence interval.

    The interval is for the mean over documents like the group's, given the fitted topics. It is the Clopper-Pearson
    interval at the effective sample size of Korn and Graubard (1998), so it holds for rare topics and small groups.

    Parameters
    ----------
    model : fitted estimator, or a Pipeline or search around one
        The topics or clusters.
    X : {array-like, sparse matrix}
        Documents, in the form that `model` takes. Those with no known word are left out.
    groups : array-like of shape (n_samples,)
        A string, number or date for each document. None may be missing.

    Returns
    -------
    prevalence : dict of ndarray
        ``group``, sorted, and ``mean``, ``lower`` and ``upper`` of shape (n_groups, n_topics). A group without a
        usable document has a mean of NaN.
    """
    estimator, counts = get_final_estimator(model), get_counts(model, X)
    names, indices = _index_groups(groups, counts.shape[0])
    sums, squares = np.zeros((2, len(names), estimator._n_features_out))
    sizes = np.zeros((len(names), 1))
    for rows, memberships in iterate_memberships(estimator, counts, remove_prior=True):
        members = sparse.csc_array(
            (np.ones(len(rows)), indices[rows], np.arange(len(rows) + 1)), (len(names), len(rows))
        )
        sums += members @ memberships
        squares += members @ np.square(memberships)
        sizes[:, 0] += members.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = (sums / sizes).clip(0, 1)
        variance = (squares - sums * mean).clip(min=0) / (sizes - 1)
        inflation = np.square(stats.t.ppf(0.975, sizes - 1) / stats.norm.ppf(0.975))
        n_effective = sizes * mean * (1 - mean) / (variance * inflation)
    # Without a usable variance, a document counts as one draw: the most that a proportion can vary.
    n_effective = np.where(np.isfinite(n_effective) & (n_effective > sizes), n_effective, sizes)
    successes, failures = n_effective * mean, n_effective * (1 - mean)
    lower = np.where(successes > 0, stats.beta.ppf(0.025, successes, failures + 1), 0)
    upper = np.where(failures > 0, stats.beta.ppf(0.975, successes + 1, failures), 1)
    return {"group": names, "mean": mean, "lower": lower, "upper": upper}


def _index_groups(groups: ArrayLike, n_rows: int) -> tuple[NDArray, NDArray[np.intp]]:
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), one value per document, got {values.shape}.")
    try:
        # A list of strings hides a NaN from NumPy, as the string "nan".
        if any(value is None or value != value for value in (groups if isinstance(groups, list) else values.tolist())):
            raise TypeError("it has missing values")
        return np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"groups must be sortable values of one kind, with none missing: {error}.") from error
