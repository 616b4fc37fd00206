"""Gensim's coherence of each topic, from and to JSON. It runs apart because gensim builds only up to Python 3.13."""

import json
import sys

from gensim.corpora import Dictionary
from gensim.models import CoherenceModel

topics, texts, measure = json.load(sys.stdin)
coherence_model = CoherenceModel(
    topics=topics, texts=texts, dictionary=Dictionary(texts), coherence=measure, window_size=10**6, processes=1
)
json.dump(coherence_model.get_coherence_per_topic(), sys.stdout)
