"""What must hold for every method."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from hierarchy import METHODS, Evidence, HierarchyError, Structure, linear, reconcile, solve, summarise

from .cases import CROSSED, TREE, random_case, random_ids

SCALABLE = [method for method in METHODS if method not in ("mint_cov", "erm")]
UNBIASED = [method for method in SCALABLE if "history" not in method]


def solved(method, case, **options):
    share = summarise(method, case.structure.locate(case.ids), case.leaves)
    return solve(method, case.structure, [share], case.aggregates, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_results_add_up_and_are_not_negative(method, seed):
    case = random_case(seed, horizon=30, aggregate_noise=0.8)
    result = case.reconcile(method)
    assert result.leaves.min() >= 0
    np.testing.assert_allclose(result.aggregates, case.above @ result.leaves)
    assert json.loads(json.dumps(result.reason))["converged"]


@pytest.mark.parametrize("method", [*SCALABLE, "mint_cov"])
def test_reconciling_twice_changes_nothing(method):
    case = random_case(1, horizon=30)
    once = case.stacked(method)
    case.nodes.base[:] = once
    np.testing.assert_allclose(case.stacked(method), once, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_row_order_and_sharding_do_not_matter(method):
    case = random_case(2, horizon=30, aggregate_noise=0.6)
    order = np.random.default_rng(0).permutation(len(case.ids))
    ids = case.ids[order]
    structure = Structure.from_leaves(ids.iter_slices(7), CROSSED)
    shuffled = reconcile(structure, ids, case.leaves.take(order), case.aggregates, method, shard_size=5)
    np.testing.assert_allclose(shuffled.leaves, case.reconcile(method).leaves[order], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("windows", [0, 1, 3])
@pytest.mark.parametrize("method", SCALABLE)
def test_dead_new_and_patchy_series_do_not_break_the_solve(method, windows):
    case = random_case(3, windows=windows)
    dead = np.flatnonzero(case.matrix @ (case.ids["item"] != "i000").to_numpy() == 0)
    new = np.flatnonzero(case.matrix @ (case.ids["item"] != "i001").to_numpy() == 0)
    case.nodes.actual[np.random.default_rng(0).random(case.nodes.actual.shape) < 0.3] = np.nan
    for values in case.nodes.arrays:
        values[dead] = 0
    for values in case.nodes.arrays[1:]:
        values[new] = np.nan
    case.nodes.base[[1, -1], 0] = np.nan
    result = case.stacked(method)
    assert np.isfinite(result).all() and not result[dead].any()
    assert np.isfinite(solved(method, case).hindcast).all()
    assert case.reconcile(method).reason["counts"]["aggregates_without_base"] == 1
    assert result[new].sum() > 0


@pytest.mark.parametrize("method", SCALABLE)
def test_a_hierarchy_that_never_sold_stays_at_zero(method):
    case = random_case(0)
    case.nodes = Evidence(*map(np.zeros_like, case.nodes.arrays))
    assert not case.stacked(method).any()


@pytest.mark.parametrize("method", METHODS)
def test_without_aggregates_the_leaves_are_kept(method):
    case = random_case(0, levels=[])
    np.testing.assert_array_equal(case.reconcile(method).leaves, case.leaves.base)
    assert solved(method, case).hindcast.shape == (0, 3, 6)


@pytest.mark.parametrize("method", UNBIASED)
def test_duplicate_nodes_and_uneven_depth_keep_a_coherent_forecast(method):
    ids = random_ids(np.random.default_rng(0)).with_columns(
        chain=pl.lit("all"), mall=pl.when(pl.col("store") > "s001").then("store")
    )
    case = random_case(0, [[], ["chain"], ["mall"], ["store"], ["store", "item"]], ids=ids)
    assert np.isfinite(case.stacked(method, middle="mall")).all()
    case.nodes.base[:] = case.matrix @ case.leaves.base
    np.testing.assert_allclose(case.stacked(method, middle="mall"), case.nodes.base)


@pytest.mark.parametrize("method", ["auto", "mint_ols", "mint_struct", "mint_var", "mint_shrink"])
def test_a_closed_leaf_stays_at_zero(method):
    case = random_case(0)
    case.nodes.base[-4:, :2] = 0
    assert not case.reconcile(method).leaves[-4:, :2].any()


@pytest.mark.parametrize("seed", range(4))
def test_clipping_at_zero_does_not_inflate_the_total(seed):
    case = random_case(seed, aggregate_noise=0.8)
    free = case.reconcile("mint_ols", nonnegative=False)
    assert free.leaves.min() < 0
    np.testing.assert_allclose(case.reconcile("mint_ols").aggregates[0], free.aggregates[0])


@pytest.mark.parametrize("method", ["top_down", "top_down_history", "middle_out", "middle_out_history"])
def test_a_parent_over_children_that_are_all_zero_is_split_evenly(method):
    ids = pl.DataFrame({"item": ["a", "b", "c", "d"]})
    leaves = Evidence(np.zeros((4, 1)), history_mean=np.zeros(4))
    result = reconcile(Structure.from_leaves(ids, [[]]), ids, leaves, Evidence([[10]]), method)
    np.testing.assert_allclose(result.leaves, 2.5)


def test_middle_out_keeps_its_level_where_levels_cross():
    case = random_case(0)
    rows = case.structure.slices["state/category"]
    np.testing.assert_allclose(case.stacked("middle_out", middle="state/category")[rows], case.nodes.base[rows])


@pytest.mark.parametrize("method", METHODS)
def test_a_windows_own_errors_do_not_reach_its_reconciled_hindcast(method):
    case = random_case(4, TREE)
    before = solved(method, case).hindcast
    case.nodes = Evidence(*case.nodes.arrays)
    case.nodes.actual[:, 0] = case.matrix @ np.random.default_rng(0).poisson(20, case.leaves.base.shape)
    np.testing.assert_allclose(solved(method, case).hindcast[:, 0], before[:, 0], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_reconciled_hindcast_is_the_forecast_that_the_other_windows_give(method):
    case = random_case(5, TREE)
    hindcast, nodes = solved(method, case).hindcast[:, 0], case.nodes
    case.nodes = Evidence(nodes.hindcast[:, 0], nodes.hindcast[:, 1:], nodes.actual[:, 1:], nodes.history_mean)
    expected = case.reconcile(method, nonnegative=False).aggregates.clip(0)
    np.testing.assert_allclose(hindcast, expected, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_every_value_of_the_protocol_survives_pickling(method):
    def sent(value):
        return pickle.loads(pickle.dumps(value))

    case = random_case(0, TREE)
    structure, leaves = sent(case.structure), sent(case.leaves)
    membership = sent(structure.locate(case.ids))
    solution = sent(solve(method, structure, iter([sent(summarise(method, membership, leaves))]), case.aggregates))
    solution = sent(solution.settle([sent(membership.sum(solution.apply(membership, leaves)))]))
    assert solution.settled
    np.testing.assert_allclose(solution.apply(membership, leaves), case.reconcile(method).leaves)


def test_mint_shrink_drops_correlations_that_fail_on_the_other_windows():
    case = random_case(0, windows=2, horizon=12, leaf_noise=0.01, aggregate_noise=0.01)
    above = len(case.above)
    # A shock to all demand comes with an error of the aggregates' models, of opposite sign in each window.
    shock = np.random.default_rng(0).normal(0, 0.3, (2, 12))
    case.nodes.actual[:] = case.nodes.actual * (1 + shock)
    case.nodes.hindcast[:above] *= 1 + 0.2 * shock * [[1], [-1]]
    reason = case.reconcile("mint_shrink").reason
    assert reason["lambda"] == 1 and reason["counts"] == {"mint_correlations_dropped": 1}
    assert reason["hindcast_error_over_bottom_up"] < 1.1 < reason["correlations_dropped_at_error"]
    case.nodes = Evidence(case.nodes.base, residuals=case.nodes.errors)
    assert case.reconcile("mint_shrink").reason["lambda"] < 1


def test_a_solver_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(linear, "MAX_ITERATIONS", 2)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert random_case(0).reconcile("mint_var").reason["converged"] is False


@pytest.mark.parametrize("method", ["erm", "mint_cov"])
def test_dense_methods_refuse_a_large_hierarchy(method):
    ids = pl.DataFrame({"item": range(2_000)})
    with pytest.raises(HierarchyError, match="at most 2,000 nodes"):
        reconcile(Structure.from_leaves(ids, [[]]), ids, Evidence(np.ones((2_000, 1))), Evidence([[1]]), method)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda case: case.reconcile("mint"), "must be one of auto"),
        (lambda case: case.reconcile("middle_out", middle="zone"), 'but is "zone"'),
        (lambda case: case.reconcile("mint_cov"), "needs at least .* past errors"),
        (lambda case: Evidence(np.ones(3)), r"shape \(nodes, horizon\)"),
        (lambda case: Evidence([[1], [np.inf]]), "infinite in row 1"),
        (lambda case: Evidence(case.nodes.base, case.nodes.hindcast), "actual must have"),
        (lambda case: reconcile(case.structure, case.ids, case.leaves, case.nodes), "one row for each"),
        (lambda case: reconcile(case.structure, case.ids, case.leaves, Evidence(case.aggregates.base)), "the same"),
        (lambda case: reconcile(case.structure, case.ids[:3], case.leaves.take(slice(3)), case.aggregates), "no leaf"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(HierarchyError, match=message):
        call(random_case(0))
