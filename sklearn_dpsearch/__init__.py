"""Topic models and clustering of count data, as scikit-learn estimators."""

from ._base import _create_estimator as _create_estimator
from ._lda.estimators import LDACVB0, LatentDirichletAllocation, LDAGibbs
from ._mixture.estimator import DPMultinomialClustering
from .inspection import coherence_scorer, top_words, topic_coherence
from .steering import align_topics, make_seed_prior, merge_topics
from .summary import compute_prevalence, find_representative_documents, summarize_topics
from .vocabulary import extend_vocabulary

__version__ = "0.1.0"
__all__ = [
    "LDACVB0",
    "DPMultinomialClustering",
    "LDAGibbs",
    "LatentDirichletAllocation",
    "align_topics",
    "coherence_scorer",
    "compute_prevalence",
    "extend_vocabulary",
    "find_representative_documents",
    "make_seed_prior",
    "merge_topics",
    "summarize_topics",
    "top_words",
    "topic_coherence",
]
