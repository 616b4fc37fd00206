"""scikit-learn's own tests of its class, loaded from the installed package and run against ours."""

import inspect
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest

from sklearn_dpsearch import LDACVB0, LDAGibbs

PRIVATE = {"test_lda_preplexity_mismatch", "test_dirichlet_expectation"}
SPEC = find_spec("sklearn.decomposition.tests.test_online_lda")
suite = module_from_spec(SPEC)
SPEC.loader.exec_module(suite)
TESTS = {name: test for name, test in vars(suite).items() if name.startswith("test_") and name not in PRIVATE}
globals().update(TESTS)


@pytest.fixture(autouse=True, params=[LDACVB0, LDAGibbs])
def replacement(request, monkeypatch):
    subclass = type("LatentDirichletAllocation", (request.param,), {})
    monkeypatch.setattr(suite, "LatentDirichletAllocation", subclass)
    return subclass


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture
def global_random_seed():
    return 42


def get_first_arguments(test):
    arguments = {"global_random_seed": 0, "global_dtype": np.float64}
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names, values = mark.args[0].replace(" ", "").split(","), next(iter(mark.args[1]))
            arguments.update(zip(names, values if len(names) > 1 else [values], strict=True))
    return {name: arguments[name] for name in inspect.signature(test).parameters}


@pytest.mark.parametrize("name", [name for name, test in TESTS.items() if "random_state=" in inspect.getsource(test)])
def test_seeded_tests_hold_for_most_other_seeds(name, replacement, monkeypatch):
    fit_seed, n_passed = replacement._create_fit_context, 0
    for seed in range(100, 120):

        def begin_with_another_seed(self, pool, seed=seed):
            self.random_state = seed
            return fit_seed(self, pool)

        monkeypatch.setattr(replacement, "_create_fit_context", begin_with_another_seed)
        try:
            TESTS[name](**get_first_arguments(TESTS[name]))
            n_passed += 1
        except AssertionError:
            pass
    assert n_passed >= 15
