"""The speed of the methods that read a fitted model."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs

from .corpora import Corpora, Corpus
from .report import Result, make_speed_up
from .timing import REPEAT_SECONDS, time_interleaved

LDA_TURNS = 5


def lda_methods(corpora: Corpora) -> Iterator[Result]:
    """The two classes share these methods, so each row has the slower class."""
    for corpus, k in product(corpora("docstrings", "stackoverflow", "20newsgroups"), (20, 100)):
        actual = [cls(k, max_iter=20, random_state=0).fit(corpus.X) for cls in (LDACVB0, LDAGibbs)]
        baseline = LatentDirichletAllocation(k, learning_method="online", max_iter=1, random_state=0).fit(corpus.X)
        for n, method in product((1, 10_000), ("transform", "predict", "score", "perplexity")):
            # scikit-learn has no predict; its users take the argmax of transform.
            peer_method = getattr(baseline, "transform" if method == "predict" else method)
            methods, X = [*(getattr(model, method) for model in actual), peer_method], corpus.rows(n)
            *seconds, peer = time_interleaved([partial(each, X) for each in methods], REPEAT_SECONDS, LDA_TURNS)
            case = f"{corpus.name}, K = {k}: {method} of {n:,}"
            yield make_speed_up(case, max(seconds), "scikit-learn", peer, 1 if n == 1 else 5)


def unsorted(X: sparse.csr_matrix) -> sparse.csr_matrix:
    """The same matrix with each row's entries out of order, as `CountVectorizer.fit_transform` leaves them."""
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(X.nnz), rows))
    return sparse.csr_matrix((X.data[order], X.indices[order], X.indptr), X.shape)


def with_wide_indices(X: sparse.csr_matrix) -> sparse.csr_array:
    return sparse.csr_array((X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)), X.shape)


def mixture_methods(corpora: Corpora) -> Iterator[Result]:
    counterparts = {"predict": "predict", "transform": "predict_proba", "score_samples": "predict_log_proba"}
    uncapped = [(name, None) for name in ("docstrings", "googlenews_t", "stackoverflow", "bbc")]
    capped = [("reuters_r52", 2), ("searchsnippets", 2), ("bbc", 5), ("searchsnippets", 8), ("googlenews_ts", 20)]
    for name, max_clusters in uncapped + capped:
        for corpus in corpora(name):
            actual = DPMultinomialClustering(max_clusters=max_clusters).fit(corpus.X)
            baseline = MultinomialNB().fit(corpus.X, actual.labels_)
            many = corpus.rows(10_000)
            cases = list(product(counterparts, {"1": corpus.rows(1), "10,000": many}.items()))
            if name == "bbc" or max_clusters == 2:
                forms = {"10,000 as float64": many.astype(float), "10,000 unsorted": unsorted(many)}
                forms["10,000 with int64 indices"] = with_wide_indices(many)
                cases += product(["predict"], forms.items())
            for method, (rows, X) in cases:
                calls = [partial(getattr(actual, method), X), partial(getattr(baseline, counterparts[method]), X)]
                seconds, peer = time_interleaved(calls, 2 * REPEAT_SECONDS)
                case = f"{name}, {actual.n_clusters_} clusters: {method} of {rows}"
                yield make_speed_up(case, seconds, "MultinomialNB", peer, 1 if method == "predict" else None)
    for corpus in corpora("searchsnippets"):
        weighted = Corpus(corpus.name, TfidfTransformer().fit_transform(corpus.X))
        actual = DPMultinomialClustering(max_clusters=8).fit(weighted.X)
        models, many = (actual, MultinomialNB().fit(weighted.X, actual.labels_)), weighted.rows(10_000)
        seconds, peer = time_interleaved([partial(model.predict, many) for model in models], 2 * REPEAT_SECONDS)
        case = f"{corpus.name} as tf-idf, {actual.n_clusters_} clusters: predict of 10,000"
        yield make_speed_up(case, seconds, "MultinomialNB", peer, None)


SUITES = [lda_methods, mixture_methods]
