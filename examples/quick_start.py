"""From raw text to topics, clusters and a figure."""

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_dpsearch import LDACVB0, DPMultinomialClustering, top_words, topic_coherence
from sklearn_dpsearch.datasets import load_docstrings
from sklearn_dpsearch.plot import plot_cluster_tree, plot_topics

texts, _ = load_docstrings()  # or any list of strings
words = {"stop_words": "english", "min_df": 3, "max_df": 0.3}

topics = make_pipeline(CountVectorizer(**words), LDACVB0(n_components=10, random_state=0))
proportions = topics.fit_transform(texts)  # one row per text
for top, coherence in zip(top_words(topics, 6), topic_coherence(topics, texts), strict=True):
    print(f"{coherence:5.2f}", *top)
plot_topics(topics).savefig("topics.png")

# Leave out max_clusters to have the number selected.
clusters = make_pipeline(CountVectorizer(**words), DPMultinomialClustering(max_clusters=12))
labels = clusters.fit_predict(texts)
plot_cluster_tree(clusters, relevance=0.6).figure.savefig("clusters.png")
