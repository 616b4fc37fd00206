"""Log likelihood against iteration. Takes a count matrix saved by scipy.sparse.save_npz, or uses docstrings."""

import sys

import matplotlib.pyplot as plt
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_dpsearch import LDACVB0, LDAGibbs
from sklearn_dpsearch.datasets import load_docstrings
from sklearn_dpsearch.plot import plot_history

if len(sys.argv) > 1:
    X = sparse.load_npz(sys.argv[1])
else:
    X = CountVectorizer(stop_words="english", min_df=3).fit_transform(load_docstrings()[0])

shared = {"n_components": 10, "doc_topic_prior": 0.1, "topic_word_prior": 0.1, "max_iter": 25, "random_state": 0}
gibbs, cvb0 = LDAGibbs(init="random", **shared).fit(X), LDACVB0(tol=0, **shared).fit(X)

# The two measure different things, so each has an axis of its own.
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot_history(gibbs, ax=left, label="log p(w, z)").set_title("LDAGibbs")
left.plot(gibbs.history_["iteration"], gibbs.history_["word_log_likelihood"], ".-", label="log p(w | z)")
left.legend()
plot_history(cvb0, ax=right).set_title("LDACVB0")
figure.savefig("convergence.png")
for model in gibbs, cvb0:
    first, *_, last = model.history_["log_likelihood"]
    print(f"{type(model).__name__}: {first:,.0f} to {last:,.0f} in {model.history_['seconds'][-1]:.2f} s")
