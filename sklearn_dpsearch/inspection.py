"""Reading a fitted model: its top words, and how well they belong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._utils.pipeline import get_feature_names, get_final_estimator, select_top_words, transform_to_final_step
from ._utils.validation import Matrix, check_count_matrix, check_number, check_option, replace_data

# Keeps the logarithm finite for words that never meet; gensim adds the same.
EPSILON = 1e-12


def top_words(
    model: Any, n_words: int = 10, feature_names: ArrayLike | None = None, relevance: float = 1.0
) -> list[list[str]]:
    """Return the leading words of each topic or cluster.

    Parameters
    ----------
    model : fitted estimator, Pipeline, search or FrozenEstimator
        These may be nested. The steps before the topic model supply the vocabulary; later steps are ignored.
    n_words : int, default=10
        Words in each list. A list is shorter if its topic holds fewer words.
    feature_names : array-like of shape (n_features,), default=None
        The vocabulary. Without one from here, a Pipeline or a DataFrame, words are "x0", "x1", ...
    relevance : float, default=1.0
        Sievert and Shirley's λ. Words rank by ``log p(word | topic) - (1 - λ) log p(word)``, so values
        below 1 discount words that are common everywhere.

    Returns
    -------
    words : list of list of str
        Best first.
    """
    topics = select_top_words(get_final_estimator(model), n_words, relevance)
    names = get_feature_names(model, feature_names)
    return [[str(names[column]) for column in topic.columns] for topic in topics]


def topic_coherence(model: Any, X: Matrix, n_words: int = 10, measure: str = "npmi") -> NDArray[np.float64]:
    """Return how often each topic's top words share a document; higher is better.

    Parameters
    ----------
    model : fitted estimator or Pipeline
        The topics or clusters to judge.
    X : {array-like, sparse matrix}
        Documents, in the form that `model` takes: raw text for a Pipeline that starts from it.
    n_words : int, default=10
        Top words of each topic to compare.
    measure : {"npmi", "umass"}, default="npmi"
        The mean over pairs of words of their normalised pointwise mutual information, from -1 to 1, or
        of the log probability of the lower-ranked word given the higher. A word that X lacks meets no other.

    Returns
    -------
    coherence : ndarray of shape (n_topics,)
        A topic with fewer than two words has no pair, and gets 0.
    """
    check_option("measure", measure, ("npmi", "umass"))
    tables = _count_cooccurrences(model, X, n_words)
    return np.array([_compute_pair_scores(table / n, measure).mean() if len(table) > 1 else 0.0 for table, n in tables])


def coherence_scorer(model: Any, X: Matrix, y: object = None) -> float:
    """Return the mean NPMI of the topics' top ten words on X. Pass this function as ``scoring=`` to GridSearchCV.

    Unlike in :func:`topic_coherence`, what a small fold lacks by chance does not score -1. Words that X lacks are
    skipped. A pair that never co-occurs in n documents scores ``-log(1 + e) / log(n)``, where e is the number of
    co-occurrences expected of independent words.
    """
    coherence = []
    for table, n_documents in _count_cooccurrences(model, X, 10):
        is_present = table.diagonal() > 0
        table = table[is_present][:, is_present]
        lower, higher = np.tril_indices(len(table), -1)
        expected = table.diagonal()[lower] * table.diagonal()[higher] / n_documents
        scores = _compute_pair_scores(table / n_documents, "npmi")
        scores = np.where(table[lower, higher] > 0, scores, -np.log1p(expected) / np.log(max(n_documents, 2)))
        coherence.append(scores.mean() if len(scores) else 0.0)
    return float(np.mean(coherence))


def _count_cooccurrences(model: Any, X: Matrix, n_words: int) -> Iterator[tuple[NDArray[np.float64], int]]:
    """Yield, for each topic, the number of documents with each pair of its top words, and the document count."""
    check_number("n_words", n_words, 2, integer=True)
    estimator = get_final_estimator(model)
    counts = check_count_matrix(transform_to_final_step(model, X), "topic_coherence")
    if counts.shape[1] != estimator.n_features_in_:
        raise ValueError(f"X has {counts.shape[1]} features, but the model has {estimator.n_features_in_}.")
    occurrence = replace_data(counts, np.ones(counts.nnz)).tocsc()
    for columns, _ in select_top_words(estimator, n_words, 1.0):
        words = occurrence[:, columns]
        yield (words.T @ words).toarray(), counts.shape[0]


def _compute_pair_scores(frequencies: NDArray, measure: str) -> NDArray[np.float64]:
    """`frequencies` has the share of documents with both of two words."""
    lower, higher = np.tril_indices(len(frequencies), -1)
    joint_frequency, frequency = frequencies[lower, higher], frequencies.diagonal()
    is_absent = frequency[lower] * frequency[higher] == 0
    log_joint_frequency, log_frequency = np.log(joint_frequency + EPSILON), np.log(np.maximum(frequency, EPSILON))
    if measure == "umass":
        return np.where(frequency[higher] == 0, np.log(EPSILON), log_joint_frequency - log_frequency[higher])
    npmi = (log_joint_frequency - log_frequency[lower] - log_frequency[higher]) / -log_joint_frequency
    return np.select([is_absent, joint_frequency == 1], [-1, 1], npmi)
