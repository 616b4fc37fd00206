"""Atomic updates, cached attributes and introspection."""

import copy
import inspect
import pickle
import sys
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_cluster_corpus, make_topic_corpus
from scipy import sparse
from sklearn.utils import estimator_html_repr

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs, plot, top_words, topic_coherence

X, _ = make_topic_corpus(60, 40, 3, 20)


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_fitted", [False, True])
def test_refused_batch_leaves_no_counts(is_fitted):
    model = LDAGibbs(2, batch_size=1, random_state=0)
    if is_fitted:
        model.fit([[3, 1, 0, 0], [0, 0, 2, 2]])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="tokens"):
        model.partial_fit([[1, 2, 3, 4], [3e9, 1, 0, 0]])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_interrupt_at_any_line_is_atomic(make_estimator, method):
    def run(n_lines):
        """Raise KeyboardInterrupt at that line event of the package. Return the state and the lines left."""
        model = pickle.loads(before)

        def trace(frame, event, argument):
            nonlocal n_lines
            if "sklearn_dpsearch" not in frame.f_code.co_filename:
                return None
            n_lines -= event == "line"
            if n_lines == 0:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            getattr(model, method)(X[30:])
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        return get_state(model), n_lines

    def get_state(model):
        return model.components_.tobytes(), model.score(X), model.partial_fit(X[:5]).components_.tobytes()

    model = make_estimator()
    before = pickle.dumps(model.set_params(**{"batch_size": 10} if "batch_size" in vars(model) else {}).fit(X[:30]))
    after, n_left = run(10**9)
    n_lines = 10**9 - n_left
    lines = {*np.linspace(1, n_lines, 40, dtype=int).tolist(), *range(n_lines - 25, n_lines + 1)}
    states = {run(line)[0] for line in lines}
    assert states - {after} == {get_state(pickle.loads(before))}


def test_one_row_update_does_not_copy_table(make_lda_estimator):
    counts = sparse.random_array((200, 50_000), density=0.01, format="csr", rng=0).sign()
    model = make_lda_estimator(n_components=40, max_iter=1).fit(counts)
    assert measure_peak_bytes(lambda: model.partial_fit(counts[[0]])) < model.components_.nbytes / 5


def test_display_computes_no_lazy_attribute(make_estimator):
    model = make_estimator().fit(X)
    names = set(vars(model))
    assert "n_features_in_" in dir(model)
    assert "n_features_in_" in estimator_html_repr(model)
    assert set(vars(model)) == names


def test_reading_wide_mixture_allocates_no_dense_table():
    counts, _ = make_cluster_corpus(400, 2000, 100, 30, beta=0.005)
    wide = sparse.csr_array((counts.data, counts.indices * 100, counts.indptr), (400, 200_000))
    model, names = DPMultinomialClustering().fit(wide), np.arange(200_000).astype(str).astype(object)

    def read():
        dir(model), estimator_html_repr(model), top_words(model, 5, names), topic_coherence(model, wide)
        plot.plot_topics(model, 5, names, topics=[0]), plot.plot_cluster_tree(model, 2, names)

    assert measure_peak_bytes(read) < 8 * model.n_clusters_ * 200_000 / 4
    assert "components_" not in vars(model)
    plt.close("all")


@pytest.mark.parametrize("name", ["word_prior_", "concentration_"])
def test_assigned_prior_invalidates_caches(name):
    def read(model):
        return model.transform(X), model.score_samples(X), model.components_, model.linkage_

    model = DPMultinomialClustering(word_prior=0.1).fit(X)
    read(model)
    setattr(model, name, 7.0)
    for actual, expected in zip(read(model), read(copy.deepcopy(model)), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("cls", [LDACVB0, LDAGibbs, DPMultinomialClustering])
def test_source_is_found_and_pickles_name_no_private_module(cls):
    assert f"class {cls.__name__}(" in inspect.getsource(cls)
    assert b"sklearn_dpsearch._" not in pickle.dumps(cls().fit(X))


def test_verbose_without_isatty(make_estimator, monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stdout", type("Log", (), {"write": written.append, "flush": lambda self: None})())
    make_estimator(verbose=1).fit(X)
    assert "iteration: 1" in "".join(written)
