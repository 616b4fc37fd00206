import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import mixture as reference
from reference.config import configure
from reference.corpora import make_cluster_corpus, make_edge_case_problem
from sklearn.exceptions import ConvergenceWarning

from sklearn_dpsearch import DPMultinomialClustering
from sklearn_dpsearch._mixture.exact import astar, column_generation


def fit(X, constants=frozendict(), **parameters):
    return configure(DPMultinomialClustering("astar", count_scale=1, **parameters), **constants).fit(X)


@pytest.mark.parametrize("seeds", np.arange(400).reshape(4, -1), ids=lambda seeds: seeds[0])
def test_astar_matches_brute_force_with_admissible_bounds(seeds, monkeypatch):
    bounds, solve_set_partition = [], astar.solve_set_partition
    monkeypatch.setattr(
        astar, "solve_set_partition", lambda bound, *rest: bounds.append(bound) or solve_set_partition(bound, *rest)
    )
    for seed in seeds:
        X, priors = make_edge_case_problem(seed)
        max_clusters = min(len(X), 1 + seed % 3) if seed % 7 < 2 else len(X)
        bounds.clear()
        # A poor start leaves A* something to find.
        model = fit(X, **priors, max_clusters=max_clusters, refine=False, order="given", beam_width=1)
        best = reference.best_scores(X[np.argsort(-X.sum(axis=1), kind="stable")], **priors)
        optimum = best[max_clusters, -1] + reference.constant(len(X), priors["concentration"])
        assert model.is_optimal_
        assert model.n_clusters_ <= max_clusters
        found = [model.log_joint_, model.log_joint_bound_, reference.log_joint(X, model.labels_, **priors)]
        assert_allclose(found, optimum, rtol=0, atol=2e-7)
        masks = np.arange(2 ** len(X), dtype=np.uint64)
        assert bounds
        for bound in bounds:
            for n_free in range(max_clusters + 1):
                assert (bound.compute_heuristic(masks, n_free) >= best[n_free] - 1e-9).all()


def test_astar_is_exact_for_any_duals(monkeypatch):
    monkeypatch.setattr(
        column_generation.RestrictedDualLP, "add_violated_constraints", lambda self, masks, reduced: False
    )
    n_improved = 0
    for seed in range(100):
        X, priors = make_edge_case_problem(seed, 8)
        model = fit(X, {"pricing_margin": 1e3}, **priors, refine=False, order="given", beam_width=1)
        optimum = reference.best_scores(X, **priors)[-1, -1] + reference.constant(len(X), priors["concentration"])
        assert model.log_joint_ == pytest.approx(optimum, abs=2e-7)
        n_improved += model.log_joint_ > model.history_["log_joint"][0] + 1e-3
    assert n_improved >= 10


@pytest.mark.parametrize("seed", range(40))
def test_exact_pricing_is_complete(seed, monkeypatch):
    X, priors = make_edge_case_problem(seed, 14)
    made, build_subset_enumerator = [], astar.build_subset_enumerator
    monkeypatch.setattr(
        astar,
        "build_subset_enumerator",
        lambda *arguments: made.append((build_subset_enumerator(*arguments), arguments[1])) or made[0][0],
    )
    fit(X, **priors)
    subsets, order = made[0]
    scores, masks = reference.subset_scores(X[order], **priors), np.arange(2 ** len(X), dtype=np.uint64)
    prices = scores[2 ** np.arange(len(X))] + np.random.default_rng(seed).normal(1, 1, len(X))
    reduced = (scores - column_generation.unpack_masks(masks, len(X)) @ prices - 0.3)[1:]
    floor = np.quantile(reduced, 0.98) - 1e-6
    found, found_reduced, *_ = subsets.run_exact_pricing(prices, 0.3, floor, 10**9)
    assert sorted(found) == list(masks[1:][reduced > floor])
    assert_allclose(found_reduced, reduced[found - np.uint64(1)], atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("budget", [0, 300, 1500, 10**6])
def test_bound_holds_when_work_or_memory_runs_out(budget):
    n_open = 0
    for seed in range(60):
        X, priors = make_edge_case_problem(seed, 9)
        model = fit(X, {"max_kept_subsets": 4}, **priors, refine=False, max_expansions=budget)
        optimum = reference.best_scores(X, **priors)[-1, -1] + reference.constant(len(X), priors["concentration"])
        assert model.log_joint_ - 2e-7 <= optimum <= model.log_joint_bound_ + 2e-7
        assert model.is_optimal_ == (model.log_joint_ == model.log_joint_bound_)
        n_open += not model.is_optimal_
    assert n_open > 0


def test_counter_example_to_published_bound():
    X, priors = np.array([[0, 4], [0, 4], [1, 3]]), {"concentration": 1.0, "word_prior": 10.0}
    optimum = max(reference.log_joint(X, labels, **priors) for labels in reference.partitions(3))
    assert reference.compute_published_bound(X, **priors) < optimum - 1e-3
    assert fit(X, **priors).log_joint_bound_ == pytest.approx(optimum)


@pytest.mark.parametrize("beta", [0.1, 4.0])
def test_astar_certifies_24_documents(beta):
    assert fit(make_cluster_corpus(24, 40, 3, 40, beta)[0], concentration=2, word_prior=2).is_optimal_


def test_large_input_gets_heuristic_result_bound_and_warning():
    X, _ = make_cluster_corpus(100)
    with pytest.warns(ConvergenceWarning, match=r"within [\d.]+ of the bound"):
        model = fit(X)
    assert not model.is_optimal_
    assert model.log_joint_bound_ > model.log_joint_ == DPMultinomialClustering(max_clusters=None).fit(X).log_joint_
    assert not hasattr(model.set_params(search="beam").fit(X), "is_optimal_")
