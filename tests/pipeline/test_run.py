import datetime as dt
import pkgutil
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import engine
from engine.results import STEPS
from tests.panels import MONDAY, job_of, long_table


def in_order(result):
    return result.forecast.sort(pl.selectors.string(), "date").collect()


def assert_coherent(result):
    forecast = result.forecast.collect()
    leaves = forecast.filter(level="/".join(result.keys)).select(*result.keys, "date", "mean")
    leaves = leaves.join(result.leaves({}).select(result.ids).collect(), on=result.keys)
    for columns in result.aggregate_levels:
        summed = leaves.group_by(*columns, "date").agg(pl.sum("mean"))
        published = forecast.filter(level="/".join(columns) or "total").select(*columns, "date", "mean")
        assert_frame_equal(summed, published, check_row_order=False, rel_tol=1e-4, abs_tol=1e-5)


def test_every_node_has_the_horizon_and_adds_up(finished):
    assert_coherent(finished)
    nodes = sum(level["nodes"] for level in finished.manifest["levels"].values())
    assert finished.forecast.group_by("date").len().collect()["len"].to_list() == [nodes] * 28
    assert finished.orders.collect().height == finished.manifest["series"]


def test_quantiles_are_whole_and_never_cross(finished):
    found = finished.forecast.select("^q.*$").collect().to_numpy()
    assert (np.diff(found, axis=1, prepend=0) >= 0).all()
    assert (found == found.round()).all()


def test_the_steps_of_every_node_add_up_to_its_forecast(finished):
    nodes = finished.nodes.collect()
    np.testing.assert_allclose(nodes[[f"_{step}" for step in STEPS]].sum_horizontal(), nodes["_total"], 1e-4, 1e-3)
    np.testing.assert_allclose(finished.demand(nodes).mean.sum(axis=1), nodes["_total"], 1e-4, 1e-4)


@pytest.mark.parametrize("method", ["bottom_up", "mint_shrink", "top_down", "erm"])
def test_other_methods_are_coherent_too(retailer, tmp_path, method):
    assert_coherent(engine.run(retailer, tmp_path, settings={"hierarchy.method": method}))


def test_the_shards_do_not_change_the_result(retailer, finished, tmp_path):
    sharded = engine.run(retailer, tmp_path, settings={"run.shard_size": 3})
    assert sharded.manifest["shards"] > 28
    assert_frame_equal(in_order(sharded).select("mean", "sd"), in_order(finished).select("mean", "sd"), rel_tol=1e-3)


def test_neither_row_order_nor_later_sales_change_the_result(tmp_path):
    units = np.random.default_rng(0).poisson(4, (30, 140))
    later = long_table(np.where(np.arange(140) >= 120, 500, units)).sample(fraction=1, shuffle=True, seed=1)
    one = engine.run(job_of(long_table(units[:, :120]), default_models=True), tmp_path / "one")
    other = engine.run(job_of(later, default_models=True), tmp_path / "other", as_of=MONDAY + dt.timedelta(119))
    assert_frame_equal(in_order(one), in_order(other))


def test_weekly_totals_have_quantiles_of_their_own(finished):
    node = finished.nodes.filter(level="total").collect()
    weeks, days = finished.totals(node), finished.forecast.filter(level="total").collect()
    assert weeks["periods"].sum() == 28
    assert weeks["mean"].sum() == pytest.approx(days["mean"].sum(), rel=1e-5)
    assert weeks["mean"].sum() < weeks["q0.9"].sum() < days["q0.9"].sum()


def test_sample_paths_agree_with_the_published_quantiles(finished):
    store = finished.nodes.filter(level="store").collect()["store"][0]
    paths = engine.paths(finished, {"store": store}, draws=400)
    published = finished.forecast.filter(store=store).sort("sku", "date").collect()
    leaves, total = published.filter(level="sku/store"), published.filter(level="store")
    found = np.quantile(paths.draws, 0.9, axis=2, method="inverted_cdf")
    assert (found.ravel() == leaves["q0.9"].to_numpy()).mean() > 0.95
    np.testing.assert_allclose(np.quantile(paths.draws.sum(axis=0), 0.9, axis=1), total["q0.9"], rtol=0.1)


def test_overrides_move_the_rest_and_keep_the_statistical_forecast(retailer, finished, tmp_path):
    store, first = finished.nodes.filter(level="store").collect()["store"][0], finished.timeline.future[0]
    overrides = pl.DataFrame({"store": [store], "from": [first], "to": [first + dt.timedelta(6)], "value": [500]})
    result = engine.run(retailer, tmp_path, settings={"hierarchy.overrides": overrides})
    assert_coherent(result)
    fixed = in_order(result).filter(level="store", store=store)
    np.testing.assert_allclose(fixed["mean"][:7], 500, rtol=1e-5)
    assert (fixed["q0.9"][:7] > 500).all()
    np.testing.assert_allclose(in_order(result)["statistical"], in_order(finished)["mean"], rtol=1e-5)
    assert result.orders.collect()["order"].sum() > finished.orders.collect()["order"].sum()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"value": [5, 6]}, "row 1.*row 2"),
        ({"shop": ["a"], "value": [5]}, '"shop" is not a key'),
        ({"sku": ["nothing"], "factor": [2]}, "nothing"),
        ({"from": [MONDAY], "total": [9]}, "a total must lie within"),
    ],
)
def test_a_wrong_override_is_named(columns, message):
    job = job_of(long_table(np.full((2, 30), 3)), hierarchy__overrides=pl.DataFrame(columns))
    with pytest.raises(engine.InputError, match=message):
        engine.check(job)


def test_a_budget_holds_across_shards(retailer, finished, tmp_path):
    wanted = finished.orders.collect()["order"].sum()
    settings = {"stock.limits": [{"capacity": wanted // 2}], "run.shard_size": 40}
    assert (
        0.4 * wanted < engine.run(retailer, tmp_path, settings=settings).orders.collect()["order"].sum() <= wanted / 2
    )


def test_no_verb_is_hidden_by_a_module_of_its_name():
    assert not set(engine.__all__) & {module.name for module in pkgutil.iter_modules(engine.__path__)}


@pytest.mark.parametrize("key", ["total", "*", "_total", "statistical"])
def test_a_key_that_would_collide_with_the_output_is_refused(key):
    with pytest.raises(engine.InputError, match=re.escape(key)):
        job_of(pl.DataFrame(), data__keys=[key])


def test_a_slow_model_is_announced_before_it_starts(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("engine.models.registry.seconds_per_series", lambda *_: 3600)
    engine.run(job_of(long_table(np.full((3, 30), 3)), forecast__models=["naive"]), tmp_path)
    assert "hours of CPU time" in caplog.text
