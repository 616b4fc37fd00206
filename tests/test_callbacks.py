import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.corpora import make_topic_corpus
from sklearn import config_context
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

X, _ = make_topic_corpus()


class Recorder(FitCallback):
    def __init__(self, stop_after=None):
        self.events, self.scores, self.stop_after = [], [], stop_after

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        self.scores.append(fitted_estimator.score(X))
        return len(self.scores) == self.stop_after

    def teardown(self, estimator, context):
        self.events.append("teardown")


def compute_score(estimator, X, y=None):
    return estimator.score(X)


def test_hooks_run_once_per_iteration_and_change_no_result(make_estimator):
    recorder = Recorder()
    model = make_estimator().set_callbacks(recorder).fit(X)
    iterations = ["begin iteration", "end iteration"] * model.n_iter_
    assert recorder.events == ["setup", "begin fit", *iterations, "end fit", "teardown"]
    assert recorder.scores[0] != recorder.scores[-2] == recorder.scores[-1] == model.score(X)
    assert_array_equal(model.components_, make_estimator().fit(X).components_)


def test_partial_fit_reports_updated_estimator(make_estimator):
    recorder = Recorder()
    model = make_estimator().fit(X[:100]).set_callbacks(recorder).partial_fit(X)
    assert recorder.events[-2:] == ["end partial_fit", "teardown"]
    assert recorder.scores[-1] == model.score(X)


def test_callback_stops_fit(make_estimator):
    model = make_estimator().set_callbacks(Recorder(stop_after=1)).fit(X)
    assert model.n_iter_ == 1
    assert np.isfinite(model.score(X))


def test_failed_fit_tears_down_and_leaves_no_state(make_estimator):
    recorder = Recorder()
    model = make_estimator().set_callbacks(recorder)
    names = set(vars(model))
    with pytest.raises(ValueError, match="Negative"):
        model.fit(-X)
    assert (recorder.events[-1], set(vars(model))) == ("teardown", names)


def test_scoring_monitor_scores_training_and_validation_data(make_estimator):
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_train=compute_score, scoring_val=compute_score)
        model = make_estimator().set_callbacks(monitor).fit(X[:200], X_val=X[200:])
    log = monitor.get_logs()
    for scores, rows in (log.train_scores, X[:200]), (log.val_scores, X[200:]):
        assert len(scores) == model.n_iter_ + 1
        assert model.score(rows) in [row["score"] for row in scores]
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    with pytest.raises(TypeError, match="X_val"):
        make_estimator().fit(X, X_val=X)


def test_progress_bar_in_pipeline(make_estimator, texts, capsys):
    pipeline = make_pipeline(CountVectorizer(), make_estimator()).set_callbacks(ProgressBar()).fit(texts[:50])
    line = next(line for line in capsys.readouterr().out.splitlines() if type(pipeline[-1]).__name__[:6] in line)
    assert "100%" in line
