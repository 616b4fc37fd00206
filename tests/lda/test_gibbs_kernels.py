import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import lda as reference
from reference.corpora import make_topic_corpus
from scipy import stats

from sklearn_dpsearch import LDAGibbs
from sklearn_dpsearch._lda.config import LDAConfig
from sklearn_dpsearch._lda.priors import LDAPriors
from sklearn_dpsearch._lda.solvers.gibbs import GibbsSolver, select_sampler
from sklearn_dpsearch._native.threads import ThreadPool
from sklearn_dpsearch._utils.arrays import allocate_aligned_zeros, get_padded_length

SMALL = np.array([[2, 1, 0], [0, 1, 2]]), np.array([0.2, 0.4, 0.9]), 0.3
# The fewest tokens that fill a batch of 16, and two more that tie documents and words together.
WIDE = np.eye(16, dtype=int), np.array([0.5, 0.9]), 0.2
WIDE[0][0, 1] = WIDE[0][15, 14] = 1


@pytest.fixture(params=["DenseGibbsSampler", "SparseGibbsSampler"])
def sampler_type(request, kernel_backend):
    return getattr(kernel_backend, request.param)


def expand_tokens(counts):
    docs, words = np.nonzero(counts)
    return np.repeat(docs, counts[docs, words]), np.repeat(words, counts[docs, words])


def make_sampler(sampler_type, counts, alpha, eta, n_blocks=1, n_workers=1, seed_counts=None):
    words = expand_tokens(counts)[1].astype(np.int32)
    topics = np.random.default_rng(0).integers(len(alpha), size=len(words), dtype=np.int32)
    starts = np.append(0, counts.sum(axis=1).cumsum())
    sampler = sampler_type(
        starts, words, topics, counts.sum(axis=0), LDAPriors(alpha, eta, seed_counts=seed_counts), n_blocks, n_workers
    )
    sampler.run_worker()
    return sampler


def sweep(sampler, seed, mean=None):
    sampler.prepare_sweep(seed, mean)
    sampler.run_worker()


def draw_samples(sampler, n_samples, thinning):
    samples = []
    for i in range(n_samples * thinning):
        sweep(sampler, i)
        if i % thinning == 0:
            samples.append(sampler.get_assignments()[2])
    return np.array(samples)


def compute_chi_square_pvalue(samples, docs, words, alpha, eta, cell_of):
    """The p-value of the samples' cells against the enumerated posterior, with rare cells pooled."""
    states, probabilities = reference.posterior(docs, words, alpha, eta)
    expected = len(samples) * np.bincount(cell_of(states), probabilities)
    observed = np.bincount(cell_of(samples), minlength=len(expected))
    cells = np.where(expected < 5, expected.argmax(), np.arange(len(expected)))
    expected, observed = np.bincount(cells, expected), np.bincount(cells, observed)
    return stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue


def first_topic_and_ties(states):
    """The first token's topic, and which tokens share a topic with the one before."""
    return states[:, 0] + 3 * (np.diff(states) == 0) @ 2 ** np.arange(states.shape[1] - 1)


def test_samples_match_enumerated_posterior(sampler_type):
    sampler = make_sampler(sampler_type, *SMALL)
    assert (
        compute_chi_square_pvalue(
            draw_samples(sampler, 12_000, 5), *sampler.get_assignments()[:2], *SMALL[1:], first_topic_and_ties
        )
        > 1e-3
    )


def test_samples_match_posterior_under_seed_prior(kernel_backend):
    seed_counts = np.array([[2.5, 0], [0, 0.7], [0, 0]], np.float32)
    sampler = make_sampler(kernel_backend.DenseGibbsSampler, *SMALL, seed_counts=seed_counts)
    arguments = draw_samples(sampler, 12_000, 5), *sampler.get_assignments()[:2], SMALL[1]
    eta = SMALL[2] + np.pad(seed_counts, [(0, 0), (0, 1)])
    assert compute_chi_square_pvalue(*arguments, eta, first_topic_and_ties) > 1e-3
    assert compute_chi_square_pvalue(*arguments, SMALL[2], first_topic_and_ties) < 1e-3


@pytest.mark.parametrize("removes_own", [True, False])
def test_posterior_check_rejects_biased_sampler(removes_own):
    docs, words = expand_tokens(SMALL[0])
    rng, topics, samples = np.random.default_rng(0), np.zeros(len(docs), dtype=int), []
    for _ in range(25_000):
        for i, conditional in reference.conditionals(docs, words, topics, *SMALL[1:], removes_own):
            topics[i] = conditional.cumsum().searchsorted(rng.random())
        samples.append(topics.copy())
    assert (
        compute_chi_square_pvalue(np.array(samples[::5]), docs, words, *SMALL[1:], first_topic_and_ties) > 1e-3
    ) == removes_own


def test_full_batches_match_enumerated_posterior(sampler_type):
    sampler = make_sampler(sampler_type, *WIDE)
    docs, words, _, *batch_sizes = sampler.get_assignments()
    assert all(sizes.max() == 16 for sizes in batch_sizes)
    tied = np.flatnonzero((docs <= 1) | (docs >= 14))

    def total_and_tied_tokens(states):
        return states.sum(axis=1) * 2 ** len(tied) + states[:, tied] @ 2 ** np.arange(len(tied))

    assert (
        compute_chi_square_pvalue(draw_samples(sampler, 12_000, 8), docs, words, *WIDE[1:], total_and_tied_tokens)
        > 1e-3
    )


def make_corpus(n_documents=250, length=40):
    counts = make_topic_corpus(n_documents, 400, 8, length, eta=0.2)[0].toarray()
    return counts[:, counts.any(axis=0)]


@pytest.mark.parametrize(
    ("n_topics", "eta", "length"), [(5, 0.1, 40), (17, 0.05, 40), (100, 0.01, 40), (100, 0.7, 40), (300, 0.1, 6)]
)
def test_every_draw_follows_its_conditional(sampler_type, n_topics, eta, length):
    """Replay real sweeps. A draw's rank among the topics, by probability, must be uniform."""
    alpha, rng = np.linspace(0.02, 0.4, n_topics), np.random.default_rng(0)
    sampler = make_sampler(sampler_type, make_corpus(10_000 // length, length), alpha, eta)
    ranks, residual_sum, variance = [], 0, 0
    for seed in range(12):
        docs, words, topics = sampler.get_assignments()[:3]
        sweep(sampler, seed)
        if seed % 4 == 3:
            drawn = sampler.get_assignments()[2]
            for i, p in reference.conditionals(docs, words, topics, alpha, eta):
                ranks.append(p[p < p[drawn[i]]].sum() + rng.random() * p[p == p[drawn[i]]].sum())
                residual_sum += (drawn[i] == topics[i]) - p[topics[i]]
                variance += p[topics[i]] * (1 - p[topics[i]])
                topics[i] = drawn[i]
    assert stats.kstest(ranks, "uniform").pvalue > 1e-3
    assert abs(residual_sum) < 3.5 * variance**0.5


def test_batch_shares_no_document_and_no_word(kernel_backend):
    docs, words, _, sizes = make_sampler(
        kernel_backend.DenseGibbsSampler, make_corpus(), np.ones(3), 0.1, n_blocks=2
    ).get_assignments()
    assert sizes.sum() == len(docs)
    assert np.median(sizes[sizes > 0]) == 16
    for first in np.flatnonzero(sizes):
        batch = slice(first, first + sizes[first])
        assert len(set(docs[batch])) == len(set(words[batch])) == sizes[first]


@pytest.mark.parametrize("n_blocks", [1, 4])
def test_tables_and_mean_agree_with_tokens(sampler_type, n_blocks):
    counts, alpha = make_corpus(), np.full(17, 0.1)
    sampler = make_sampler(sampler_type, counts, alpha, 0.05, n_blocks)
    mean, hard = allocate_aligned_zeros((counts.shape[1], get_padded_length(17)), np.float64), 0
    for seed in range(200):
        sweep(sampler, seed, mean)
        hard += sampler.get_word_topic_counts()
    docs, words, topics = sampler.get_assignments()[:3]
    assert sorted(zip(docs, words, strict=True)) == sorted(zip(*expand_tokens(counts), strict=True))
    assert_array_equal(sampler.get_word_topic_counts(), reference.tables(docs, words, topics, 17)[1])
    assert_array_equal(sampler.get_topic_totals(), np.bincount(topics, minlength=17))
    assert_allclose(mean.sum(axis=1), 200 * counts.sum(axis=0), rtol=1e-4)
    assert np.abs(mean[:, :17] - hard).sum() < 0.04 * hard.sum()


def test_sweep_independent_of_thread_count(sampler_type):
    counts, results = make_corpus(1500, 50), set()
    for n_workers in 1, 2, 3, 11:
        sampler = make_sampler(sampler_type, counts, np.full(8, 0.2), 0.2, 8, n_workers)
        mean = allocate_aligned_zeros((counts.shape[1], get_padded_length(8)), np.float64)
        with ThreadPool(n_workers) as pool:
            for seed in range(20):
                sampler.prepare_sweep(seed, mean if seed % 2 else None)
                pool.run(sampler)
        results.add((sampler.get_assignments()[2].tobytes(), mean.tobytes(), sampler.get_likelihood_terms()))
    assert len(results) == 1


@pytest.mark.parametrize("n_topics", [4, 200])
def test_history_is_log_likelihood_of_sample(kernel_backend, monkeypatch, n_topics):
    solvers = []
    step = GibbsSolver.run_iteration
    monkeypatch.setattr(GibbsSolver, "run_iteration", lambda self: solvers.append(self) or step(self))
    model = LDAGibbs(n_topics, doc_topic_prior=0.3, topic_word_prior=0.05, max_iter=30, random_state=0).fit(
        make_corpus()
    )
    expected = reference.log_likelihoods(*solvers[0].sampler.get_assignments()[:3], np.full(n_topics, 0.3), 0.05)
    assert_allclose([model.history_[name][-1] for name in ("log_likelihood", "word_log_likelihood")], expected, 1e-6)


def test_stale_totals_preserve_likelihood(sampler_type):
    counts, alpha = make_corpus(1500, 50), np.full(8, 0.2)

    def settled_log_likelihood(n_blocks):
        sampler, values = make_sampler(sampler_type, counts, alpha, 0.2, n_blocks), []
        for seed in range(400):
            sweep(sampler, seed)
            if seed >= 300 and seed % 5 == 0:
                values.append(reference.log_likelihoods(*sampler.get_assignments()[:3], alpha, 0.2)[0])
        return np.mean(values)

    assert settled_log_likelihood(8) == pytest.approx(settled_log_likelihood(1), rel=2e-3)


def test_select_sampler():
    lengths, sizes = np.full(20_000, 100), np.full(20_000, 100)
    assert select_sampler(lengths[:50], sizes[:50], 20, LDAConfig()) == (False, 1)
    assert select_sampler(lengths, sizes, 20, LDAConfig()) == (False, 8)
    assert select_sampler(lengths, sizes, 500, LDAConfig()) == (True, 8)
    assert select_sampler(np.array([2**25]), np.array([2**25]), 20, LDAConfig())[0]
