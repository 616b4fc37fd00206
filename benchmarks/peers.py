"""The other libraries, on one thread. Their times leave out converting the corpus."""

import os
import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import igraph
import numpy as np
import tomotopy
import topica
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from .timing import time_call

ALPHA, ETA = 0.1, 0.01


def documents_of(X: sparse.csr_matrix) -> list[list[str]]:
    return [np.repeat(row.indices, row.data).astype(str).tolist() for row in X]


def in_column_order(topics: NDArray, vocabulary: list[str]) -> NDArray:
    return np.asarray(topics)[:, np.argsort(np.array(vocabulary, dtype=int))]


def tomotopy_lda(
    X: sparse.csr_matrix, n_topics: int, stops: list[int], seed: int = 0
) -> Iterator[tuple[float, NDArray]]:
    """The seconds so far and the topics, after each number of sweeps in `stops`."""
    model, seconds = tomotopy.LDAModel(k=n_topics, alpha=ALPHA, eta=ETA, seed=seed), 0.0
    model.optim_interval = 0
    for document in documents_of(X):
        model.add_doc(document)
    for n_sweeps in np.diff([0, *stops]).tolist():
        seconds += time_call(model.train, n_sweeps, workers=1)[0]
        yield seconds, in_column_order([model.get_topic_word_dist(k) for k in range(n_topics)], list(model.used_vocabs))


def tomotopy_200_sweeps(X: sparse.csr_matrix, n_topics: int, seed: int = 0) -> tuple[float, NDArray]:
    return next(tomotopy_lda(X, n_topics, [200], seed))


def tomotopy_avx2_lda(X: sparse.csr_matrix, n_topics: int) -> tuple[float, NDArray]:
    """tomotopy chooses its build at import, so this needs a new process."""
    with patch.dict(os.environ, TOMOTOPY_ISA="avx2"), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(tomotopy_200_sweeps, X, n_topics).result()


def topica_lda(
    X: sparse.csr_matrix, n_topics: int, sampler: str, n_iterations: int, seed: int = 0
) -> tuple[float, NDArray]:
    model = topica.LDA(n_topics, alpha_sum=ALPHA * n_topics, beta=ETA, optimize_interval=0, sampler=sampler, seed=seed)
    corpus = topica.Corpus.from_documents(documents_of(X))
    options = {"num_samples": 1, "sample_interval": 0, "keep_theta_draws": False, "progress": False}
    seconds, _ = time_call(model.fit, corpus, iters=n_iterations, **options)
    return seconds, in_column_order(model.topic_word, model.vocabulary)


def topica_gsdmm(X: sparse.csr_matrix, n_clusters: int, alpha: float, beta: float) -> tuple[float, NDArray]:
    """30 iterations. X must have no empty row."""
    model = topica.GSDMM(n_clusters, alpha=alpha, beta=beta, seed=0)
    seconds, _ = time_call(model.fit, topica.Corpus.from_documents(documents_of(X)), iters=30)
    return seconds, np.asarray(model.doc_cluster)


def cluster_with_leiden(X: sparse.csr_matrix) -> NDArray:
    """Three Leiden iterations on the exact 15-nearest-neighbor graph, by the cosine of sublinear tf-idf."""
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(X).astype(np.float32)
    columns, parts = vectors.T.tocsr(), []
    for rows in np.array_split(np.arange(X.shape[0]), 1 + X.shape[0] // 1000):
        cosines = (vectors[rows] @ columns).toarray()
        local = np.arange(len(rows))
        cosines[local, rows] = 0
        nearest = np.argpartition(-cosines, 15)[:, :15].ravel()
        parts.append(sparse.csr_array((cosines[local.repeat(15), nearest], (local.repeat(15), nearest)), cosines.shape))
    directed = sparse.vstack(parts)
    edges = sparse.triu(directed + directed.T, format="coo")
    random.seed(0)
    graph = igraph.Graph(X.shape[0], np.transpose(edges.coords).tolist())
    return np.array(graph.community_leiden("modularity", edges.data.tolist(), n_iterations=3).membership)
