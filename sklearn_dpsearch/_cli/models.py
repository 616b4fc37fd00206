"""Fitting, loading and updating the command's pipelines."""

import sys
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline, make_pipeline

from .. import LDACVB0, DPMultinomialClustering, LDAGibbs, extend_vocabulary
from .._utils.files import read_text
from ..text import detect_stop_words, load_stop_words, tokenize_words

# With fewer documents, rare and common words are the only evidence.
MIN_DOCUMENTS_TO_FILTER = 100
DEFAULT_N_TOPICS = 10


def select_stop_words(options: Namespace, texts: list[str]) -> frozenset[str]:
    if options.stop_words is None:
        return detect_stop_words(texts)
    if options.stop_words.lower() == "none":
        return frozenset()
    if len(options.stop_words) == 2 and not Path(options.stop_words).is_file():
        return load_stop_words(options.stop_words.lower())
    return frozenset(tokenize_words(read_text(Path(options.stop_words), options.encoding)))


def get_kinds(options: Namespace) -> list[str]:
    return {"both": ["clusters", "topics"], "clusters": ["clusters"]}.get(options.method, ["topics"])


def get_runtime_params(options: Namespace) -> dict[str, Any]:
    return {"n_jobs": options.jobs, "verbose": int(sys.stderr.isatty())}


def fit_pipeline(kind: str, options: Namespace, texts: list[str], stop_words: frozenset[str]) -> Pipeline:
    estimator: Any
    if kind == "clusters":
        # Function words help to cluster short texts, so they are only hidden from the word lists.
        estimator, stop_words = DPMultinomialClustering(max_clusters=options.topics or "auto"), frozenset()
    else:
        estimator = (LDAGibbs if options.method == "gibbs" else LDACVB0)(options.topics or DEFAULT_N_TOPICS)
    estimator.set_params(random_state=0, **get_runtime_params(options))
    vectorizer = CountVectorizer(
        analyzer=partial(tokenize_words, stop_words=stop_words), min_df=1 + (len(texts) >= MIN_DOCUMENTS_TO_FILTER)
    )
    return make_pipeline(vectorizer, estimator).fit(texts)


def load_pipelines(options: Namespace) -> tuple[dict[str, Pipeline], frozenset[str]]:
    path = options.model / "model.joblib" if options.model.is_dir() else options.model
    try:
        pipelines = joblib.load(path)
        stop_words = frozenset(pipelines.pop("stop_words"))
    except Exception as error:  # unpickling may raise any exception
        raise ValueError(f"{path} is not a model that --output wrote: {error!r}.") from error
    for pipeline in pipelines.values():
        pipeline[-1].set_params(**get_runtime_params(options))
    return pipelines, stop_words


def update_pipeline(pipeline: Pipeline, texts: list[str]) -> Pipeline:
    pipeline = extend_vocabulary(pipeline, texts)
    pipeline[-1].partial_fit(pipeline[0].transform(texts))
    return pipeline
