import numpy as np
from scipy import sparse


def make_topic_corpus(n_documents=300, n_words=120, n_topics=5, length=40, alpha=0.2, eta=0.05, seed=0):
    """Returns the counts and the true topics."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_words, eta), n_topics)
    proportions = rng.dirichlet(np.full(n_topics, alpha), n_documents)
    counts = rng.multinomial(1 + rng.poisson(length - 1, n_documents), proportions @ topics)
    return sparse.csr_array(counts), topics


def make_cluster_corpus(n_documents=200, n_words=120, n_clusters=5, length=20, beta=0.1, seed=0):
    """Returns the counts and the true labels."""
    rng = np.random.default_rng(seed)
    clusters = rng.dirichlet(np.full(n_words, beta), n_clusters)
    labels = rng.integers(n_clusters, size=n_documents)
    return sparse.csr_array(rng.multinomial(1 + rng.poisson(length - 1, n_documents), clusters[labels])), labels


def make_edge_case_problem(seed, most_documents=10):
    """Dense counts, perhaps fractional or with empty and repeated rows, and the priors to fit them with."""
    rng = np.random.default_rng(seed)
    n, n_words = rng.integers(1, most_documents + 1), rng.integers(1, 9)
    X = rng.poisson(rng.gamma(0.6, rng.choice([0.5, 2, 8]), (3, n_words))[rng.integers(3, size=n)]).astype(float)
    if seed % 3 == 0:
        X *= rng.uniform(0.05, 1.5, X.shape)
    if seed % 4 == 0:
        X[rng.integers(n)] = 0
    if seed % 5 == 0:
        X[rng.integers(n, size=3)] = X[0]
    word_prior = 10 ** rng.uniform(-2, 1.3, n_words if seed % 2 else None)
    return X, {"concentration": 10 ** rng.uniform(-1.5, 1.5), "word_prior": word_prior}


def make_abundance_corpus(n_samples=90, n_groups=3, seed=0):
    """Returns overdispersed counts, each row from its own distribution near its group's, and the true labels."""
    rng = np.random.default_rng(seed)
    groups, labels = rng.dirichlet(np.full(250, 0.25), n_groups), rng.integers(n_groups, size=n_samples)
    return np.array([rng.multinomial(15_000, rng.dirichlet(60 * groups[k] + 1e-3)) for k in labels]), labels


def make_dense_corpus(n_samples=400, n_groups=6, n_features=1500, seed=0):
    """Returns counts with weakly separated groups that share one skewed profile, and the true labels."""
    rng = np.random.default_rng(seed)
    effects = np.where(rng.random((n_groups, n_features)) < 0.12, rng.lognormal(0, 1, (n_groups, n_features)), 1)
    rates = rng.lognormal(0, 1.1, n_features) * effects
    labels = rng.integers(n_groups, size=n_samples)
    return sparse.csr_array(rng.poisson(1000 * (rates / rates.sum(axis=1, keepdims=True))[labels])), labels


def make_headline_corpus(n_documents, n_clusters, n_words=4000, seed=0):
    """Returns short rows, each with 6 draws from its cluster's 8 words and 4 from a Zipf law, and the true labels."""
    rng = np.random.default_rng(seed)
    labels, keywords = rng.integers(n_clusters, size=n_documents), rng.integers(n_words, size=(n_clusters, 8))
    background = (n_words ** rng.random((n_documents, 4))).astype(int) - 1
    columns = np.hstack([keywords[labels[:, None], rng.integers(8, size=(n_documents, 6))], background]).ravel()
    entries = np.ones(len(columns)), (np.arange(len(columns)) // 10, columns)
    return sparse.csr_array(entries, (n_documents, n_words)), labels


def make_messages(n_messages):
    """Returns short English texts. Text i is about subject i % 3."""
    subjects = [
        "café coffee espresso milk sugar cup",
        "card payment refund bank fee account",
        "train ticket station delay seat platform",
    ]
    rng = np.random.default_rng(0)
    return [f"The {' '.join(rng.choice(subjects[i % 3].split(), 5))}, my friend" for i in range(n_messages)]
