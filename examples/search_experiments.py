"""Search against sampling: the two experiments of Daumé, "Fast search for Dirichlet process mixture models"."""

import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import gammaln
from sklearn.exceptions import ConvergenceWarning

from sklearn_dpsearch import DPMultinomialClustering

# Documents, words, clusters, mean length and beam width.
EXPERIMENTS = {"small": (10, 40, 3, 40, 5), "large": (1000, 400, 20, 1000, 100)}
RUNS = {
    "astar": {"search": "astar"},
    "heuristic": {"search": "heuristic"},
    "beam": {"search": "beam"},
    "gibbs from one cluster": {"search": "gibbs", "init": "one"},
    "gibbs from singletons": {"search": "gibbs", "init": "singletons"},
}

# A* cannot certify the large problem, and returns the heuristic's partition.
warnings.simplefilter("ignore", ConvergenceWarning)
figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, (name, (n_documents, n_words, n_clusters, length, width)) in zip(axes, EXPERIMENTS.items(), strict=True):
    rng = np.random.default_rng(0)
    clusters = rng.dirichlet([4] * n_words, n_clusters)
    X = rng.multinomial(rng.poisson(length, n_documents), rng.choice(clusters, n_documents))
    # His figures are probabilities of count vectors, not of token sequences.
    coefficients = gammaln(1 + X.sum(axis=1)).sum() - gammaln(1 + X).sum()
    print(f"{name}: {n_documents} documents from {n_clusters} clusters")
    for (label, options), marker in zip(RUNS.items(), "*o^..", strict=True):
        model = DPMultinomialClustering(concentration=2, word_prior=2, refine=False, beam_width=width, **options)
        started = time.perf_counter()
        model.fit(X)
        seconds, cost = time.perf_counter() - started, -coefficients - model.log_joint_
        print(f"  {label:24}{cost:12,.1f}{model.n_clusters_:5} clusters{seconds:8.3f} s")
        if model.search == "gibbs":
            best_so_far = np.maximum.accumulate(model.history_["log_joint"])
            ax.plot(model.history_["seconds"], -coefficients - best_so_far, marker=marker, label=label)
        else:
            ax.plot(seconds, cost, marker, markersize=10, label=label)
    ax.set(xscale="log", xlabel="seconds", ylabel="negative log probability", title=f"{n_documents} documents")
    ax.tick_params(which="minor", labelbottom=False)
axes[1].legend()
figure.savefig("search_experiments.png")
