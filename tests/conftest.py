from importlib import import_module

import matplotlib
import pytest

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LDAGibbs
from sklearn_dpsearch._lda import kernels
from sklearn_dpsearch.datasets import load_docstrings

matplotlib.use("agg")

FACTORIES = {
    "cvb0": lambda **arguments: LDACVB0(**{"n_components": 5, "max_iter": 15, "random_state": 0, **arguments}),
    "gibbs": lambda **arguments: LDAGibbs(**{"n_components": 5, "max_iter": 15, "random_state": 0, **arguments}),
    "mixture": DPMultinomialClustering,
}


@pytest.fixture(params=FACTORIES)
def make_estimator(request):
    """Builds each of the three estimators in turn, seeded and quick."""
    return FACTORIES[request.param]


@pytest.fixture(params=["cvb0", "gibbs"])
def make_lda_estimator(request):
    return FACTORIES[request.param]


@pytest.fixture(params=kernels.AVAILABLE)
def kernel_backend(request, monkeypatch):
    """The kernels for each instruction set that this machine has, made the active ones."""
    monkeypatch.setattr(kernels, "backend", import_module(f"{kernels.__name__}.{request.param}"))
    return kernels.backend


@pytest.fixture(scope="session")
def texts():
    return load_docstrings()[0][::4]
