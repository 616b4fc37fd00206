import numpy as np
import pytest
from reference import mixture as reference
from reference.config import configure
from reference.corpora import make_cluster_corpus, make_edge_case_problem
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from sklearn_dpsearch import DPMultinomialClustering
from sklearn_dpsearch._mixture.config import MixtureConfig
from sklearn_dpsearch._mixture.problem import ClusteringProblem, MixturePriors
from sklearn_dpsearch._mixture.refinement.reassign import ReassignmentJob
from sklearn_dpsearch._mixture.search.gibbs import GibbsSweepJob
from sklearn_dpsearch._native.threads import ThreadPool
from sklearn_dpsearch._utils.validation import check_count_matrix

SEARCHES = ["heuristic", "beam", "astar", "gibbs"]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit_without_refinement(search, X, **parameters):
    return DPMultinomialClustering(search, refine=False, order="given", count_scale=1, **parameters).fit(X)


@pytest.mark.parametrize("width", [1, 3, 20])
@pytest.mark.parametrize(
    ("search", "reference_search"), [("beam", reference.beam_search), ("heuristic", reference.best_first_search)]
)
def test_search_matches_reference(search, reference_search, width):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        # Fractional counts leave no ties for the two to break differently.
        X = rng.gamma(0.4, 4, (8, 5)) * (rng.random((8, 5)) < 0.7)
        priors = {"concentration": rng.uniform(0.3, 4), "word_prior": rng.uniform(0.1, 2)}
        assert reference.canonical(
            fit_without_refinement(search, X, beam_width=width, **priors).labels_
        ) == reference_search(X, width, **priors)


@pytest.mark.parametrize("search", ["heuristic", "beam"])
def test_width_changes_result(search):
    X, _ = make_cluster_corpus(12, 40, 3, 40, beta=4.0, seed=1)
    narrow, wide = (
        fit_without_refinement(search, X, beam_width=width, concentration=2, word_prior=2) for width in (1, 50)
    )
    assert wide.log_joint_ > narrow.log_joint_ + 0.1


@pytest.mark.parametrize("scale", [1, 0.3])
def test_gibbs_matches_enumerated_posterior(scale):
    # The last document is unlikely to join the others, which tests the draws from the envelope.
    X = scale * np.array([[3, 1, 0], [2, 0, 1], [0, 2, 1], [0, 0, 0], [0, 0, 6.0]])
    states = reference.partitions(5)
    posterior = softmax([reference.log_joint(X, labels, 1.5, 0.4) for labels in states])
    rng, labels = np.random.default_rng(0), np.zeros(5, dtype=np.int32)
    problem = ClusteringProblem.from_counts(
        check_count_matrix(X, "test"), MixturePriors(0.4, 1.5, 3), rng, ThreadPool(), MixtureConfig()
    )
    clusters, seen = problem.build_state(labels), dict.fromkeys(states, 0)
    for seed in range(60_000):
        GibbsSweepJob(clusters, problem.docs, labels, np.tile(np.arange(5), 3), seed).run_worker()
        seen[reference.canonical(labels.tolist())] += 1
    assert stats.chisquare(list(seen.values()), 60_000 * posterior).pvalue > 1e-3
    assert clusters.compute_log_joint() == pytest.approx(reference.log_joint(X, labels, 1.5, 0.4))


@pytest.mark.parametrize("init", ["one", "singletons"])
def test_gibbs_keeps_its_best_sample(init):
    model = fit_without_refinement("gibbs", make_cluster_corpus(60, length=5)[0], init=init, max_iter=25)
    assert model.n_iter_ == 25
    assert model.log_joint_ == pytest.approx(model.history_["log_joint"].max())


@pytest.mark.parametrize("search", SEARCHES)
def test_log_joint_is_that_of_labels(search):
    for seed in range(40):
        X, priors = make_edge_case_problem(seed, 18)
        model = DPMultinomialClustering(
            search,
            **(priors if seed % 3 else {"concentration": "auto"}),
            refine=bool(seed % 2),
            order=["given", "random", "least_likely"][seed // 2 % 3],
            max_clusters=[None, 2][seed // 8 % 2],
        ).fit(X)
        expected = reference.log_joint(X * model.count_scale_, model.labels_, model.concentration_, model.word_prior_)
        assert model.log_joint_ == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("max_clusters", [None, 3])
@pytest.mark.parametrize("min_nnz_for_stale_moves", [0, MixtureConfig.min_nnz_for_stale_moves])
def test_refinement_ends_where_no_move_or_merge_gains(max_clusters, min_nnz_for_stale_moves):
    for seed in range(8):
        X, _ = make_cluster_corpus(30, 20, 4, 6, seed=seed)
        model = DPMultinomialClustering(word_prior=0.2, max_clusters=max_clusters)
        configure(model, min_nnz_for_stale_moves=min_nnz_for_stale_moves).fit(X)
        labels, n = model.labels_, model.n_clusters_
        moves = [
            np.where(np.arange(30) == d, k, labels) for d in range(30) for k in range(min(n + 1, max_clusters or 99))
        ]
        merges = [np.where(labels == j, k, labels) for j in range(n) for k in range(j)]
        assert max(reference.log_joint(X, other, 1, 0.2) for other in moves + merges) <= model.log_joint_ + 1e-7
        assert model.log_joint_ >= model.set_params(refine=False).fit(X).log_joint_ - 1e-7


@pytest.mark.parametrize("revalidate_moves", [True, False])
@pytest.mark.parametrize("max_clusters", [1000, 2000])
def test_postings_match_labels_after_parallel_moves(revalidate_moves, max_clusters):
    """Hot moves among tiny clusters empty them, open them and use their slots again."""
    X, results = check_count_matrix(make_cluster_corpus(2000, 60, 4, 6)[0], "test"), set()
    for n_jobs in 1, 3:
        with ThreadPool(n_jobs) as pool:
            problem = ClusteringProblem.from_counts(X, MixturePriors(0.4, 300, 60), None, pool, MixtureConfig())
            labels, score_margins = np.arange(2000, dtype=np.int32) // 2, np.zeros(2000)
            clusters = problem.build_state(labels)
            for seed in range(3):
                settings = 20, np.inf, max_clusters, revalidate_moves, seed, problem.word_range_bounds, pool.n_threads
                pool.run(ReassignmentJob(clusters, problem.docs, labels, np.arange(2000), score_margins, *settings))
        assert 100 < len(set(labels)) == clusters.n_clusters <= max_clusters
        assert (clusters.to_csr().toarray() == np.eye(clusters.n_slots)[labels].T @ problem.X).all()
        assert clusters.compute_log_joint() == pytest.approx(reference.log_joint(X.toarray(), labels, 300, 0.4))
        results.add(labels.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("search", SEARCHES)
def test_planted_clusters_are_found(search):
    X, truth = make_cluster_corpus(300, n_clusters=6)
    model = DPMultinomialClustering(search).fit(X)
    assert adjusted_rand_score(truth, model.labels_) == 1
    assert list(model.cluster_sizes_) == list(np.bincount(model.labels_)) == sorted(np.bincount(truth), reverse=True)


def test_priors_are_learned_in_one_way_for_every_search():
    X, _ = make_cluster_corpus(400, 300, 20, 40, beta=0.5)
    models = [
        DPMultinomialClustering(search, concentration="auto", order="random", max_clusters=None).fit(X)
        for search in SEARCHES
    ]
    assert len({(model.word_prior_, model.concentration_) for model in models}) == 1
    assert models[0].word_prior_ == pytest.approx(0.5, rel=0.2)
    assert 2 < models[0].concentration_ < 8
