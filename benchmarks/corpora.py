"""The inputs: real corpora from a folder, the installed docstrings, and planted data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_dpsearch.datasets import load_docstrings

from .quality import Completion


@dataclass
class Corpus:
    name: str
    X: sparse.csr_matrix
    labels: NDArray | None = None

    @cached_property
    def completion(self) -> Completion:
        return Completion(self.X)

    def rows(self, n: int) -> sparse.csr_matrix:
        return self.X[np.arange(n) % self.X.shape[0]]


@dataclass
class Corpora:
    directory: Path | None

    def __call__(self, *names: str) -> Iterator[Corpus]:
        """Those of the named corpora that exist. "docstrings" and "tiny", its first hundred, always do."""
        for name in names:
            if name in ("docstrings", "tiny"):
                yield Corpus(name, docstring_counts()[: 100 if name == "tiny" else None])
            elif self.directory and (path := self.directory / f"{name}.npz").exists():
                with np.load(path) as arrays:
                    parts = [arrays[part] for part in ("data", "indices", "indptr")]
                    yield Corpus(name, sparse.csr_matrix(tuple(parts), arrays["shape"]), arrays.get("labels"))

    def get_labelled(self) -> Iterator[Corpus]:
        names = sorted(path.stem for path in self.directory.glob("*.npz")) if self.directory else []
        return (corpus for corpus in self(*names) if corpus.labels is not None)


@cache
def docstring_counts() -> sparse.csr_matrix:
    X = CountVectorizer(stop_words="english", min_df=2).fit_transform(load_docstrings()[0])
    X.sort_indices()
    return X


def make_planted_corpus(
    n_documents: int, n_words: int, n_groups: int, length: int, beta: float, n_mixed: int = 1, seed: int = 0
) -> Corpus:
    """Each document draws a Poisson number of tokens from `n_mixed` groups; its label is the first."""
    rng = np.random.default_rng(seed)
    groups = rng.dirichlet(np.full(n_words, beta), n_groups)
    chosen = rng.integers(n_groups, size=(n_documents, n_mixed))
    lengths = rng.poisson(length / n_mixed, chosen.shape)
    rows, words = [], []
    for group, probabilities in enumerate(groups):
        documents, slots = np.nonzero(chosen == group)
        rows.append(np.repeat(documents, lengths[documents, slots]).astype(np.int32))
        words.append(rng.choice(n_words, len(rows[-1]), p=probabilities).astype(np.int32))
    entries = np.ones(lengths.sum(), dtype=np.int32), (np.concatenate(rows), np.concatenate(words))
    return Corpus("planted", sparse.csr_matrix(entries, (n_documents, n_words)), chosen[:, 0])
