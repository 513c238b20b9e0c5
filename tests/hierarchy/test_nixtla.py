import numpy as np
import pandas as pd
import polars as pl
import pytest
from hierarchicalforecast.core import HierarchicalReconciliation
from hierarchicalforecast.methods import ERM, BottomUp, MinTrace
from hierarchicalforecast.utils import aggregate

from hierarchy import HierarchyError, reconcile_frame

from .cases import random_ids

SPEC = [["state"], ["category"], ["state", "store"], ["state", "store", "category", "item"]]


def frames(**options):
    rng = np.random.default_rng(0)
    dates = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=24)})
    sales = random_ids(rng).to_pandas().merge(dates, how="cross")
    nodes, summing, tags = aggregate(sales.assign(y=rng.gamma(9, size=len(sales))), SPEC, **options)
    nodes["ETS"] = nodes["y"] * rng.lognormal(0, 0.2, len(nodes))
    future = nodes["ds"] > "2024-01-20"
    return nodes[future].drop(columns="y").reset_index(drop=True), summing, tags, nodes[~future]


@pytest.mark.parametrize(
    ("method", "theirs"), [("bottom_up", BottomUp()), ("mint_shrink", MinTrace("mint_shrink")), ("erm", ERM("closed"))]
)
@pytest.mark.parametrize("sparse_s", [False, True])
def test_shuffled_frames_match_hierarchicalforecast(method, theirs, sparse_s):
    forecasts, summing, tags, past = frames()
    expected = HierarchicalReconciliation([theirs]).reconcile(Y_hat_df=forecasts, S_df=summing, tags=tags, Y_df=past)
    shuffled, summing = forecasts.sample(frac=1, random_state=0), frames(sparse_s=sparse_s)[1]
    result = reconcile_frame(shuffled, summing, tags, past.sample(frac=1, random_state=1), method, nonnegative=False)
    assert result.index.equals(shuffled.index)
    both = result.merge(expected, on=["unique_id", "ds"])
    np.testing.assert_allclose(both[f"ETS/{method}"], both[expected.columns[-1]], rtol=1e-6)


def test_mint_learns_from_a_cross_validation_frame_in_polars():
    forecasts, summing, tags, past = frames()
    leaf = past["unique_id"].isin(summing.columns)
    past = past.assign(cutoff=(past["ds"].dt.day - 1) // 5, ETS=past["y"] * np.where(leaf, 1.01, 1.5))
    result = reconcile_frame(pl.from_pandas(forecasts), pl.from_pandas(summing), tags, pl.from_pandas(past), "mint_var")
    leaves = result.filter(pl.col("unique_id").is_in(list(summing.columns)))
    np.testing.assert_allclose(leaves["ETS/mint_var"], leaves["ETS"], rtol=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame[1:], "lacks periods"),
        (lambda frame: pd.concat([frame, frame[:1]]), "repeated"),
        (lambda frame: frame.replace("r0", "nowhere"), '"nowhere"'),
        (lambda frame: frame.drop(columns="ds"), 'no column "ds"'),
        (lambda frame: frame.rename(columns={"ETS": "Theta"}), "y and Theta"),
    ],
)
def test_bad_frames_are_named(change, message):
    forecasts, summing, tags, past = frames()
    with pytest.raises(HierarchyError, match=message):
        reconcile_frame(change(forecasts), summing, tags, past, "mint_var")
