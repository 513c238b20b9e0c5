import numpy as np
import polars as pl
import pytest

from hierarchy import Evidence, Structure, reconcile

from .cases import random_case


def error(case, method):
    """The nodes' summed root mean squared errors on each level, leaves included."""
    missed = np.sqrt(np.square(case.stacked(method) - case.truth).mean(axis=1))
    return np.array([missed[rows].sum() for rows in [*case.structure.slices.values(), slice(len(case.above), None)]])


def test_auto_beats_bottom_up_and_top_down_where_every_level_is_noisy():
    cases = [random_case(seed, horizon=12, leaf_noise=0.2, aggregate_noise=0.2) for seed in range(4)]
    auto, *others = (sum(error(case, method) for case in cases) for method in ("auto", "bottom_up", "top_down"))
    assert all((auto / other).mean() < 1 for other in others)


@pytest.mark.parametrize("seed", range(3))
def test_auto_is_weighted_least_squares_and_needs_no_past_errors(seed):
    case = random_case(seed, horizon=1, leaf_noise=0.1, aggregate_noise=0.1)
    base, sizes = case.nodes.base[:, 0], np.array([len(level.nodes) for level in case.structure.levels])
    volume = case.matrix @ base[len(case.above) :]
    weights = np.r_[(sizes**-0.5 / (sizes**-0.5).sum()).repeat(sizes), np.ones(len(case.ids))]
    root = np.sqrt(weights / volume)
    best = np.linalg.lstsq(case.matrix * root[:, None], base * root)[0]
    plain = reconcile(case.structure, case.ids, Evidence(case.leaves.base), Evidence(case.aggregates.base))
    np.testing.assert_allclose(plain.leaves[:, 0], best, rtol=1e-3)
    np.testing.assert_array_equal(plain.leaves, case.reconcile("auto").leaves)


@pytest.mark.parametrize("total", [0.0, 0.3])
def test_leaves_that_sell_again_are_not_held_down_by_a_parent_that_is_still_silent(total):
    ids = pl.DataFrame({"item": ["a", "b"]})
    result = reconcile(Structure.from_leaves(ids, [[]]), ids, Evidence([[4.0], [6.0]]), Evidence([[total]]))
    np.testing.assert_allclose(result.leaves, [[4], [6]])
