"""Adding words to a fitted pipeline."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from numbers import Integral
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._base import CountEstimator

# A fractional `max_df` is taken of at least this many texts: a small batch may be all about one new subject.
MIN_TEXTS_FOR_MAX_DF = 1000


def extend_vocabulary(pipeline: Pipeline, texts: Iterable[str]) -> Pipeline:
    """Return a copy of a fitted pipeline that has the new words of `texts` as further, empty columns.

    `partial_fit` on the estimator can then learn a subject that only the new words express.

    Parameters
    ----------
    pipeline : fitted Pipeline
        A `CountVectorizer`, followed by one of this package's estimators.
    texts : iterable of str
        The vectorizer's analyzer splits them. Every word is added, unless it exceeds `max_df` (a fraction is taken
        of at least 1,000 texts). `min_df` and `max_features` describe a whole corpus, and do not apply.

    Returns
    -------
    pipeline : Pipeline
        The old columns keep their indices, and the new ones follow in alphabetical order.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_dpsearch import DPMultinomialClustering, extend_vocabulary
    >>> pipeline = make_pipeline(CountVectorizer(), DPMultinomialClustering()).fit(["card lost"])
    >>> extend_vocabulary(pipeline, ["lost passport"])[0].get_feature_names_out().tolist()
    ['card', 'lost', 'passport']
    """
    steps = [step for _, step in getattr(pipeline, "steps", [])]
    is_counter = len(steps) == 2 and isinstance(steps[0], CountVectorizer) and not isinstance(steps[0], TfidfVectorizer)
    if not (is_counter and isinstance(steps[1], CountEstimator)):
        raise ValueError(
            "pipeline must be a Pipeline of a CountVectorizer and an estimator of sklearn_dpsearch, "
            f"got {[type(step).__name__ for step in steps] or type(pipeline).__name__}."
        )
    check_is_fitted(steps[1])
    if isinstance(texts, str):
        raise ValueError("texts must be an iterable of documents, got one string.")
    extended = deepcopy(pipeline)
    vectorizer, estimator = extended[0], extended[1]
    analyze, texts = vectorizer.build_analyzer(), list(texts)
    frequencies = Counter(word for text in texts for word in set(analyze(text)))
    max_df: Any = (
        vectorizer.max_df
        if isinstance(vectorizer.max_df, Integral)
        else vectorizer.max_df * max(len(texts), MIN_TEXTS_FOR_MAX_DF)
    )
    words = sorted(
        word for word, count in frequencies.items() if word not in vectorizer.vocabulary_ and count <= max_df
    )
    vectorizer.vocabulary_ = vectorizer.vocabulary_ | {
        word: index for index, word in enumerate(words, len(vectorizer.vocabulary_))
    }
    if vectorizer.vocabulary is not None:
        vectorizer.vocabulary = vectorizer.vocabulary_
    if words:
        estimator._add_empty_columns(len(words))
    return extended
