"""What scikit-learn expects of any estimator, and what users expect of these three."""

import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_topic_corpus
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LatentDirichletAllocation, LDAGibbs

X, _ = make_topic_corpus()
ESTIMATORS = [LDACVB0(), LDAGibbs(), LatentDirichletAllocation()]
ESTIMATORS += [DPMultinomialClustering(search) for search in ("heuristic", "beam", "astar", "gibbs")]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    results = estimator_checks.check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_checks_outside_default_list(make_estimator, check):
    getattr(estimator_checks, check)(type(make_estimator()).__name__, make_estimator())


def test_raw_text_in_pipeline_and_grid_search(make_estimator, texts):
    pipeline = make_pipeline(CountVectorizer(stop_words="english"), make_estimator())
    search = GridSearchCV(pipeline, {"countvectorizer__binary": [False, True]}, cv=2).fit(texts[:200])
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert len(set(pipeline.fit_predict(texts))) > 3
    assert pipeline.transform(["solve a sparse linear system"]).sum() == pytest.approx(1)


def test_fit_transform_is_fit_then_transform(make_estimator):
    assert_array_equal(make_estimator().fit_transform(X), make_estimator().fit(X).transform(X))


def test_transform_independent_of_batch(make_estimator):
    model, rows = make_estimator().fit(X), X[:40].toarray().astype(float)
    rows[7] *= 0.3
    together = model.transform(rows)
    assert_array_equal(together, np.vstack([model.transform(row[None]) for row in rows]))
    assert_array_equal(together, model.transform(rows[::-1])[::-1])


def test_inference_is_pure_and_thread_safe(make_estimator):
    model = make_estimator().fit(X)
    before, names = pickle.dumps(model), set(vars(model))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: (model.transform(X).tobytes(), model.score(X)), range(16)))
    assert len(set(results)) == 1
    assert (pickle.dumps(model), set(vars(model))) == (before, names)


def test_verbose_logs_one_line_per_iteration(make_estimator, capsys):
    make_estimator().fit(X)
    assert capsys.readouterr() == ("", "")
    n_iterations = make_estimator(verbose=1).fit(X).n_iter_
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1].rstrip(",") for line in lines] == [str(i + 1) for i in range(n_iterations)]


def test_verbose_shows_progress_bar_on_tty(make_estimator, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stdout", terminal)
    make_estimator(verbose=1).fit(X)
    assert "it/s, log " in terminal.getvalue()
    assert "iteration:" not in terminal.getvalue()
