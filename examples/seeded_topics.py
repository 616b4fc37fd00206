"""From raw text to seeded, stable topics, a summary table and a figure of prevalence by group."""

from sklearn.feature_extraction.text import CountVectorizer

from sklearn_dpsearch import LDACVB0, find_representative_documents, make_seed_prior, summarize_topics
from sklearn_dpsearch.datasets import load_docstrings
from sklearn_dpsearch.plot import plot_prevalence

texts, modules = load_docstrings()
vectorizer = CountVectorizer(stop_words="english", min_df=3, max_df=0.3)
X, words = vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()

seeds = {"Signals": ["filter", "frequency"], "Statistics": ["distribution", "probability"], "Learning": ["estimator"]}
prior = make_seed_prior(X, seeds.values(), words)
model = LDACVB0(8, seed_prior=prior, n_init=8, random_state=0).fit(X)

summary, rows = summarize_topics(model, X, words), find_representative_documents(model, X, 1)
print("topic  prevalence  stability  top words")
for topic, prevalence, stability in zip(summary["topic"], summary["prevalence"], model.topic_stability_, strict=True):
    print(f"{topic:5}  {prevalence:10.1%}  {stability:9.2f} ", *summary["top_words"][topic][:6])
    print(*(f"{'':30}> {texts[row].splitlines()[0][:70]}" for row in rows[topic]))

packages = [module.partition(".")[0] for module in modules]
plot_prevalence(model, X, packages, words, titles=dict(enumerate(seeds))).savefig("prevalence.png")
