"""From text files to topics, without any process holding the corpus."""

import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_dpsearch import LDACVB0, top_words
from sklearn_dpsearch.datasets import load_docstrings, load_texts


def read_block(path, vectorizer):
    return vectorizer.transform(load_texts(path))


def find_topics(paths):
    """Each file has one document per line, and becomes one block."""
    vectorizer = CountVectorizer(stop_words="english", min_df=2, max_df=0.3).fit(load_texts(paths[0]))
    shared, empty = dask.delayed(vectorizer), vectorizer.transform([""])[:0, :0]
    shape = np.nan, len(vectorizer.vocabulary_)
    X = da.concatenate([da.from_delayed(dask.delayed(read_block)(path, shared), shape, meta=empty) for path in paths])
    X = X.persist()  # leave this out if the counts exceed the workers' memory and disks

    model = LDACVB0(n_components=10, random_state=0).fit(X)
    for words in top_words(model, 8, vectorizer.get_feature_names_out()):
        print(*words)
    print("mean proportions:", model.transform(X).mean(axis=0).compute().round(2))


if __name__ == "__main__":
    lines = [" ".join(text.split()) + "\n" for text in load_docstrings()[0]]
    with tempfile.TemporaryDirectory() as folder, Client(n_workers=2, dashboard_address=None):
        paths = [Path(folder, f"{number}.txt") for number in range(4)]
        for number, path in enumerate(paths):
            path.write_text("".join(lines[number::4]), "utf-8")
        find_topics(paths)
