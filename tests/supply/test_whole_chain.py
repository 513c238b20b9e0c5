"""A generated chain with two warehouses and suppliers, through every verb."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import engine
from engine.evaluation import replay_policies
from engine.evaluation.replay_rules import RuleTuning
from engine.report.replay import costs_that_add_up
from engine.synthetic import add_network, write_retailer
from tests.supply.network import assert_balanced

CHEAP = {"forecast.models": ["smoothed"], "hierarchy.levels": [], "stock.plan_horizon": 14}
TABLES = ("orders", "warehouse_orders", "purchase_orders", "plan", "warehouse_plan")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return add_network(write_retailer(tmp_path_factory.mktemp("chain"), 18, 4, 150).parent, 2, 6)


@pytest.fixture(scope="module")
def night(job, tmp_path_factory):
    return engine.run(job, tmp_path_factory.mktemp("out"), settings=CHEAP)


def table(result, name):
    return result.table(name).collect().sort(pl.selectors.by_name("sku", "store", "date", require_all=False))


def test_warehouses_are_no_series_and_the_tables_agree(night):
    assert not night.forecast.filter(pl.col("store").str.starts_with("DC")).collect().height
    assert night.manifest["series"] == 72 and "series_only_in_inventory" not in night.manifest["counts"]
    assert not [note for note in night.manifest["notes"] if "stock" in note or "inventory" in note]
    orders, warehouses, bought = (table(night, name) for name in TABLES[:3])
    assert set(warehouses["store"]) == {"DC1", "DC2"} and orders["source"].has_nulls()
    assert (
        bought["order"].sum()
        == warehouses["order"].sum() + orders.filter(pl.col("source").is_null())["order"].sum()
        > 0
    )
    for name in TABLES[3:]:
        assert_balanced(table(night, name))
    planned = (
        table(night, "warehouse_plan")["cost"].sum()
        + table(night, "plan").filter(pl.col("source").is_null())["cost"].sum()
    )
    assert night.purchases()["cost"].sum() == pytest.approx(planned, rel=1e-5)


def test_sharding_changes_nothing(job, night, tmp_path):
    sharded = engine.run(job, tmp_path, settings=CHEAP | {"run.shard_size": 30})
    assert sharded.manifest["shards"] > 2
    for name in TABLES:
        assert_frame_equal(table(sharded, name), table(night, name), abs_tol=1e-2)


def test_a_warehouses_order_is_explained(night):
    line = table(night, "warehouse_orders").sort("order").row(-1, named=True)
    explanation = engine.explain(night, {"sku": line["sku"], "store": line["store"]})
    assert explanation.order == line["order"] == pytest.approx(explanation.order_steps["units"].sum())
    assert all(words in str(explanation) for words in ("2 series", "purchase order PO-", "Over the plan's 14 days"))


@pytest.mark.parametrize("name", [*TABLES[1:], "purchases"])
def test_each_table_is_exported(night, name, tmp_path):
    engine.export(night, tmp_path / "table.csv", table=name)
    exported = pl.read_csv(tmp_path / "table.csv", infer_schema_length=None)
    assert exported["order"].sum() == pytest.approx(night.supply_table(name).collect()["order"].sum(), rel=1e-5)


def test_a_what_if_reaches_the_warehouses_and_the_plan(job, night):
    prices = pl.read_parquet(job.parent / "prices").filter(pl.col("date") > night.timeline.origin)
    answer = engine.what_if(night, prices.select("sku", "store", "date", pl.col("price") * 0.8))
    totals = {row["measure"]: row for row in answer.totals.to_dicts()}
    assert totals["purchase_cost"]["planned"] == pytest.approx(table(night, "purchase_orders")["cost"].sum())
    assert totals["plan_cost"]["planned"] == pytest.approx(night.purchases()["cost"].sum(), rel=1e-3)
    assert (
        totals["plan_units_bought"]["change"] > 0 and answer.series["order:planned"].sum() == totals["order"]["planned"]
    )


def test_a_warehouse_that_sells_is_refused(job):
    sources = pl.read_parquet(job.parent / "sources.parquet")
    selling = pl.DataFrame({"store": sources["store"][:1], "source": sources["store"][1:2]})
    with pytest.raises(engine.InputError, match="has sales for it"):
        engine.check(job, settings={"network.sources": selling})


def test_a_store_or_a_supplier_that_no_series_has_is_named(job):
    sources, terms = (pl.read_parquet(job.parent / f"{name}.parquet") for name in ("sources", "supplier_terms"))
    mistyped = terms.with_columns(pl.col("supplier").replace("Supplier 002", "Suplier 2"))
    assert 'such as "Suplier 2"' in "".join(engine.check(job, settings={"purchasing.terms": mistyped}).notes)
    with pytest.raises(engine.InputError, match='names 4 of "store" that no series has'):
        engine.check(job, settings={"network.sources": sources.with_columns(pl.col("store").str.to_uppercase())})


def test_the_replay_plays_the_network_with_its_limits(monkeypatch):
    monkeypatch.setattr(replay_policies, "TUNING", RuleTuning(covers=(1, 2), factors=(1,), warehouse_factors=(1,)))
    dates = [dt.date(2024, 1, 1) + dt.timedelta(7 * week) for week in range(30)]
    sales = (
        pl.DataFrame({"store": ["a", "b"]})
        .join(pl.DataFrame({"date": dates}), how="cross")
        .with_columns(sku=pl.lit("tea"), units=10)
    )
    job = {
        "data": {"sales": sales, "keys": ["sku", "store"], "date": "date", "target": "units"},
        "forecast": {"horizon": 1, "models": ["naive"]},
        "stock": {"underage_cost": 5, "overage_cost": 1, "limits": [{"where": {"store": "b"}, "capacity": 6}]},
        "network": {"location": "store", "sources": pl.DataFrame({"store": ["a", "b"], "source": "dc"})},
        "purchasing": {"supplier": "sku", "terms": pl.DataFrame({"sku": ["tea"], "order_cost": [2]})},
    }
    actual = sales.filter(store="a").select("sku", "store", "date", quantity=10)
    played = engine.replay(job, rounds=3, actual_orders=actual)
    summary = {row["policy"]: row for row in costs_that_add_up(played.summary).to_dicts()}
    assert list(summary)[-3:] == ["current", "usual_practice", "own_shipments"]
    # Store b starts with 10, and then gets 6 a week at most. Nothing was ever ordered for it.
    assert summary["shelfcast"]["lost_units"] >= 2 and summary["current"]["lost_units"] == 20
    assert 0 < summary["shelfcast"]["ordering_cost"] <= 6 and "Over 3 weeks" in played.headline
    assert (
        summary["usual_practice"]["cost"] == played.by_tuning.filter(pl.col("policy") != "own_shipments")["cost"].min()
    )


def test_a_replayed_warehouse_starts_with_enough_to_reach_its_first_order_day(monkeypatch):
    monkeypatch.setattr(replay_policies, "TUNING", RuleTuning(covers=(1,), factors=(1,), warehouse_factors=(1,)))
    dates = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 3, 31), eager=True)
    sales = pl.DataFrame({"sku": "tea", "store": "a", "date": dates, "units": 10})
    job = {
        "data": {"sales": sales, "keys": ["sku", "store"], "date": "date", "target": "units"},
        "forecast": {"horizon": 1, "models": ["naive"]},
        "stock": {"service_level": 0.95, "rules": [{"where": {"store": "dc"}, "order_days": "mon"}]},
        "network": {"location": "store", "sources": pl.DataFrame({"store": ["a"], "source": "dc"})},
    }
    played = engine.replay(job, as_of="2024-03-05", rounds=4)  # A Tuesday.
    assert played.summary.filter(policy="shelfcast")["lost_units"].item() == 0
