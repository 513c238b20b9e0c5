"""Each method against hierarchicalforecast."""

import numpy as np
import polars as pl
import pytest
from hierarchicalforecast.methods import ERM, BottomUp, MiddleOut, MinTrace, TopDown

from hierarchy import Evidence

from .cases import CROSSED, TREE, random_case, random_ids

ANY_STRUCTURE = {
    "bottom_up": BottomUp(),
    "mint_ols": MinTrace("ols"),
    "mint_struct": MinTrace("wls_struct"),
    "mint_var": MinTrace("wls_var"),
    "mint_shrink": MinTrace("mint_shrink"),
    "mint_cov": MinTrace("mint_cov"),
    "erm": ERM("closed"),
}
TREES_ONLY = {
    "top_down": TopDown("forecast_proportions"),
    "top_down_history": TopDown("proportion_averages"),
    "middle_out": MiddleOut("state", "forecast_proportions"),
    "middle_out_history": MiddleOut("state", "proportion_averages"),
}


def reference(reconciler, case):
    size = len(case.nodes)
    tags = {name: np.arange(size)[rows] for name, rows in case.structure.slices.items()}
    return reconciler.fit_predict(
        S=case.matrix,
        y_hat=case.nodes.base,
        y_insample=case.nodes.actual.reshape(size, -1),
        y_hat_insample=case.nodes.hindcast.reshape(size, -1),
        tags=tags | {"leaves": np.arange(len(case.above), size)},
    )["mean"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("levels", [TREE, CROSSED], ids=["tree", "crossed"])
@pytest.mark.parametrize("method", ANY_STRUCTURE)
def test_linear_methods_match_hierarchicalforecast(method, levels, seed):
    case = random_case(seed, levels, horizon=40)
    expected = reference(ANY_STRUCTURE[method], case)
    np.testing.assert_allclose(case.stacked(method, nonnegative=False, shard_size=11), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", TREES_ONLY)
def test_proportions_match_hierarchicalforecast(method, seed):
    ids = random_ids(np.random.default_rng(seed), stores=9)
    # hierarchicalforecast's middle-out can zero a middle node that has a single child.
    case = random_case(seed, TREE, ids=ids.filter(pl.col("store").n_unique().over("state") > 1))
    case.nodes.history_mean[:] = case.nodes.actual.mean(axis=(1, 2))
    expected = reference(TREES_ONLY[method], case)
    np.testing.assert_allclose(case.stacked(method, middle="state", shard_size=11), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("method", ["mint_var", "mint_shrink"])
def test_plain_residuals_and_series_that_never_sold_match_hierarchicalforecast(method):
    case = random_case(0)
    for values in (case.nodes.base, case.nodes.hindcast, case.nodes.actual):
        values[-3:] = 0
    expected = reference(ANY_STRUCTURE[method], case)
    case.nodes = Evidence(case.nodes.base, residuals=case.nodes.errors)
    np.testing.assert_allclose(case.stacked(method, nonnegative=False), expected, rtol=1e-6, atol=1e-6)
