"""Cluster one-line summaries without naming a number of clusters, then group the clusters."""

from scipy.cluster.hierarchy import fcluster
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import DPMultinomialClustering, top_words
from sklearn_dpsearch.datasets import load_docstrings

summaries = [text.split("\n\n")[0] for text in load_docstrings()[0]]
pipeline = make_pipeline(CountVectorizer(stop_words="english", min_df=2), DPMultinomialClustering()).fit(summaries)
model, words = pipeline[-1], top_words(pipeline, 5)

print(f"{model.n_clusters_} clusters; the largest:")
for size, top in zip(model.cluster_sizes_[:10], words, strict=False):
    print(f"{size:5}", *top)

new = ["the inverse Fourier transform", "eigenvalues of a symmetric matrix"]
for text, cluster in zip(new, pipeline.predict(new), strict=True):
    print(f"{text!r} joins", words[cluster])

groups = fcluster(model.linkage_, 4, criterion="maxclust")[model.labels_]
print("documents in four broad groups:", [int((groups == group).sum()) for group in range(1, 5)])
