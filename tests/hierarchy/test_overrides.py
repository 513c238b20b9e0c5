import pickle

import numpy as np
import polars as pl
import pytest

from hierarchy import HierarchyError, Override, Overrides

from .cases import random_ids

IDS = pl.DataFrame({"store": ["n", "n", "s", "s"], "item": ["a", "b", "a", "b"]})
LEAVES = np.array([[1.0, 2], [3, 6], [2, 0], [4, 0]])
NORTH, SOUTH, NORTH_A = {"store": "n"}, {"store": "s"}, {"store": "n", "item": "a"}


def adjusted(*overrides, leaves=LEAVES):
    return Overrides(overrides).adjust(IDS, leaves)


def test_no_overrides_change_nothing():
    np.testing.assert_array_equal(adjusted(), LEAVES)


def test_a_fixed_node_scales_its_leaves_in_its_periods_only():
    np.testing.assert_allclose(adjusted(Override("x", NORTH, [0], value=8)), [[2, 2], [6, 6], [2, 0], [4, 0]])


def test_a_total_keeps_the_shape_over_time():
    np.testing.assert_allclose(adjusted(Override("x", NORTH, range(2), total=24))[:2], 2 * LEAVES[:2])


def test_a_factor_leaves_zeros_exactly_zero():
    result = adjusted(Override("x", {}, [1], factor=1.5), Override("y", {"item": "a"}, [1], factor=2))
    np.testing.assert_allclose(result[:, 1], [4, 8, 0, 0])


def test_siblings_adjust_around_a_fixed_leaf():
    result = adjusted(Override("x", {}, [0], value=10), Override("y", NORTH_A, [0], value=5.5))
    np.testing.assert_allclose(result[:, 0], [5.5, 1.5, 1, 2])


def test_a_parent_over_children_that_are_all_zero_is_split_evenly():
    np.testing.assert_allclose(adjusted(Override("x", SOUTH, [1], value=10))[2:, 1], 5)


def test_zero_children_take_what_a_fixed_sibling_leaves_over():
    result = adjusted(Override("x", {}, [1], value=20), Override("y", NORTH, [1], factor=1))
    np.testing.assert_allclose(result[:, 1], [2, 6, 6, 6])


def test_a_child_may_take_all_of_its_parent():
    result = adjusted(Override("x", NORTH, [0], value=7), Override("y", NORTH_A, [0], value=7))
    np.testing.assert_allclose(result[:2, 0], [7, 0], atol=1e-6)


def test_crossed_overrides_match_iterative_proportional_fitting():
    table, stores, items = LEAVES[:, 0].reshape(2, 2).copy(), np.array([9, 3]), np.array([5, 7])
    for _ in range(200):
        table *= (stores / table.sum(axis=1))[:, None]
        table *= items / table.sum(axis=0)
    nodes = [NORTH, SOUTH, {"item": "a"}, {"item": "b"}]
    overrides = [Override("x", node, [0], value=value) for node, value in zip(nodes, [*stores, *items], strict=True)]
    np.testing.assert_allclose(adjusted(*overrides)[:, 0], table.ravel(), rtol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_any_overrides_that_can_hold_are_met_in_any_sharding(seed):
    rng = np.random.default_rng(seed)
    ids = random_ids(rng)
    leaves, possible = rng.lognormal(0, 2, (2, len(ids), 3)) * (rng.random((2, len(ids), 3)) < 0.6)
    overrides, masks = [], []
    for _ in range(25):
        leaf = ids.row(int(rng.integers(len(ids))), named=True)
        node = {column: value for column, value in leaf.items() if rng.random() < 0.4}
        periods = rng.choice(3, rng.integers(1, 3), replace=False)
        masks.append(np.ix_([node.items() <= row.items() for row in ids.rows(named=True)], periods))
        overrides.append(Override("x", node, periods, total=possible[masks[-1]].sum()))
    whole = Overrides(overrides).adjust(ids, leaves)
    assert whole.min() >= 0
    np.testing.assert_allclose([whole[mask].sum() for mask in masks], [o.total for o in overrides], rtol=1e-7)
    plan, shards = Overrides(overrides[::-1]), np.array_split(rng.permutation(len(ids)), 4)
    adjustment = pickle.loads(pickle.dumps(plan.solve(plan.summarise(ids[rows], leaves[rows]) for rows in shards)))
    for rows in shards:
        np.testing.assert_allclose(adjustment.apply(ids[rows], leaves[rows]), whole[rows], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "culprits",
    [
        [Override("A", NORTH, [0], value=5), Override("B", NORTH, [0, 1], value=6)],
        [Override("A", NORTH, [0], value=5), Override("B", NORTH_A, [0], factor=6)],
        [Override("A", NORTH, [0], factor=0), Override("B", NORTH_A, [0], value=1)],
        [Override("A", NORTH, [0, 1], total=3), Override("B", NORTH_A, [0, 1], value=2)],
    ],
)
def test_a_contradiction_names_its_overrides_and_no_others(culprits):
    with pytest.raises(HierarchyError, match=r"contradict each other: A; B\. "):
        adjusted(Override("bystander", {}, [0, 1], value=100), *culprits)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node": {"store": "e"}, "value": 1}, "row 4: no series has"),
        ({"node": {"shop": "n"}, "value": 1}, 'no column "shop"'),
        ({"periods": [2], "value": 1}, "from 0 to 1"),
        ({"value": -1}, "row 4: -1 is not allowed"),
        ({"value": 1, "factor": 2}, "exactly one"),
    ],
)
def test_a_bad_override_is_named(arguments, message):
    with pytest.raises(HierarchyError, match=message):
        adjusted(Override(**{"name": "row 4", "node": {}, "periods": [0]} | arguments))
