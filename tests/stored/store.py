"""Store fitted estimators in the current format, with their outputs, for later releases to open."""

import pickle
from pathlib import Path

import numpy as np

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, LatentDirichletAllocation, LDAGibbs
from sklearn_dpsearch._base import FORMAT_VERSION

rng = np.random.default_rng(0)
X = rng.poisson(rng.gamma(0.3, 5, (3, 12))[rng.integers(3, size=16)])
models = [
    LDACVB0(3, doc_topic_prior="auto", random_state=0).fit(X),
    LatentDirichletAllocation(3, random_state=0).partial_fit(X),
    LDAGibbs(3, random_state=0).fit(X.astype(np.float32)),
    DPMultinomialClustering().fit(X / 3),
    DPMultinomialClustering("astar", word_prior=np.linspace(0.1, 1, 12)).fit(X),
]
cases = [(model, model.components_, model.transform(X), model.score(X)) for model in models]
with Path(__file__).with_name(f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
    pickle.dump((X, cases), file)
