import copy
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.corpora import make_topic_corpus
from sklearn.base import clone

from sklearn_dpsearch._base import FORMAT_VERSION

X, _ = make_topic_corpus()


def copy_with_joblib(model, directory, **options):
    joblib.dump(model, directory / "model")
    return joblib.load(directory / "model", **options)


COPIES = {
    "pickle": lambda model, directory: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, directory: copy.deepcopy(model),
    "clone": lambda model, directory: clone(model).fit(X[:200]),
    "joblib": copy_with_joblib,
    "mapped": lambda model, directory: copy_with_joblib(model, directory, mmap_mode="r"),
    "mapped for writing": lambda model, directory: copy_with_joblib(model, directory, mmap_mode="r+"),
}


@pytest.mark.parametrize("way", COPIES)
def test_copy_continues_partial_fit(make_estimator, way, tmp_path):
    model = make_estimator().fit(X[:200])
    restored = COPIES[way](model, tmp_path)
    assert_array_equal(restored.transform(X), model.transform(X))
    assert_array_equal(restored.partial_fit(X[200:]).components_, model.partial_fit(X[200:]).components_)


def test_state_has_builtin_types_and_no_corpus(make_estimator):
    def is_plain(value):
        if isinstance(value, dict | tuple):
            return all(map(is_plain, value.values() if isinstance(value, dict) else value))
        return type(value).__module__.split(".")[0] in ("builtins", "numpy")

    large, _ = make_topic_corpus(3000, length=100)
    model = make_estimator().fit(large)
    model.transform(large)
    assert is_plain(model.__getstate__())
    assert len(pickle.dumps(model)) < 2 * large.nnz


def test_later_format_is_refused(make_estimator):
    with pytest.raises(ValueError, match="later release"):
        make_estimator().__setstate__({"_format_version": 99})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["1", "1_weights", *map(str, range(2, FORMAT_VERSION + 1))])
def test_stored_pickles_load(name):
    counts, cases = pickle.loads((Path(__file__).parent / "stored" / f"format_{name}.pkl").read_bytes())
    assert len(cases) >= 5
    for model, components, transformed, score in cases:
        assert_array_equal(model.components_, components)
        assert_allclose(model.transform(counts), transformed, atol=1e-4)
        assert model.score(counts) == pytest.approx(score, rel=1e-3)
        assert model.get_params().keys() <= vars(model).keys()
        assert vars(clone(model).partial_fit(counts)).keys() <= vars(model).keys()
        assert np.isfinite(model.partial_fit(counts).score(counts))
