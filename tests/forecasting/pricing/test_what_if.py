import datetime as dt
import shutil

import numpy as np
import polars as pl
import pytest

from engine import InputError
from engine.job import load_job
from engine.pipeline.nightly import run
from engine.results.what_if import what_if
from tests.forecasting.pricing.shop import make_shop

HISTORY, HORIZON = 364, 7
FIRST = dt.date(2023, 1, 2) + dt.timedelta(HISTORY)


@pytest.fixture(scope="module")
def shop():
    shop = make_shop(products=16, stores=8, rate=20, history=HISTORY, horizon=40)
    shop.cut[:, HISTORY:], shop.promoted[:, HISTORY:] = 0, False
    shop.promoted[shop.product == 3, HISTORY:] = True
    shop.base[shop.product == 0] *= (1 - shop.cut[shop.product == 4]) ** 1.0
    return shop


def job_of(shop, folder, promotions=None, **sections):
    panel = shop.panel()
    series, periods = panel.price.shape
    sales = np.pad(panel.sales, ((0, 0), (0, periods - HISTORY)), constant_values=np.nan)
    rows = panel.ids[np.repeat(np.arange(series), periods)].with_columns(
        day=pl.Series(np.tile(panel.timeline.dates.to_numpy(), series)),
        sold=pl.Series(sales.ravel()).fill_nan(None),
        price=panel.price.ravel(),
        promo=shop.promoted.ravel() if promotions is None else promotions,
    )
    (folder / "data").mkdir()
    rows.write_parquet(folder / "data" / "sales.parquet")
    data = {"sales": folder / "data" / "sales.parquet", "keys": ["store", "sku"], "date": "day", "target": "sold"}
    data |= {"attributes": ["aisle"], "price": "price", "drivers": ["promo"]}
    return load_job({"data": data, "forecast": {"horizon": HORIZON}, "run": {"shard_size": 50}} | sections)


def stock_of(shop):
    return {
        "service_level": 0.9,
        "unit_cost": 0.5,
        "lead_time": 2,
        "review_period": 7,
        "inventory": shop.ids.select("store", "sku", on_hand=pl.lit(60)),
        "open_orders": shop.ids.select("store", "sku", date=pl.lit(FIRST), quantity=pl.lit(20)),
        "rules": [{"where": {"aisle": "a1"}, "pack_size": 6}],
    }


@pytest.fixture(scope="module")
def finished(shop, tmp_path_factory):
    """Its sales are deleted, so that nothing can read them again."""
    folder = tmp_path_factory.mktemp("run")
    job = job_of(shop, folder, stock=stock_of(shop), pricing={"cross_effects": True})
    result = run(job, folder / "out", report=False)
    shutil.rmtree(folder / "data")
    return result


def cut_of(shop, product, share):
    return pl.DataFrame({"sku": f"p{product:03}", "price": shop.list_price[shop.product == product][0] * (1 - share)})


def ratio(rows, measure):
    return rows[f"{measure}:what_if"].sum() / rows[f"{measure}:planned"].sum()


def test_the_runs_own_plan_changes_nothing_and_gives_the_runs_totals(shop, finished):
    answer = what_if(finished, cut_of(shop, 5, 0))
    total = finished.forecast.filter(pl.col("level") == "total").collect()
    assert answer.series.is_empty()
    assert answer.totals["change"].to_list() == [0, 0, 0, 0]
    assert answer.by_date["units:planned"].to_numpy() == pytest.approx(total["mean"].to_numpy(), rel=1e-5)
    assert answer.totals["planned"][3] == finished.orders.collect()["order"].sum()


def test_a_change_too_small_to_matter_gives_the_runs_orders_again(shop, finished):
    plan = shop.ids.select("store", "sku", price=shop.list_price[:, 0] * 0.999999)
    series = what_if(finished, plan).series
    assert series.height == 128
    assert series["order:what_if"].to_list() == finished.orders.collect().sort("store", "sku")["order"].to_list()


def test_a_40_percent_cut_moves_units_and_revenue_as_the_truth_does(shop, finished):
    plan = shop.ids.select("store", "sku", price=shop.list_price[:, 0] * 0.6).filter(pl.col("sku") == "p005")
    rows = what_if(finished, plan).series.filter(pl.col("sku") == "p005")
    assert ratio(rows, "units") == pytest.approx(0.6 ** shop.elasticity[shop.product == 5][0], rel=0.15)
    assert ratio(rows, "revenue") == pytest.approx(0.6 * ratio(rows, "units"), rel=1e-5)
    assert (rows["order:what_if"] % 6 == 0).all()


def test_it_agrees_with_a_run_on_the_other_plan(shop, finished, tmp_path):
    other = make_shop(products=16, stores=8, rate=20, history=HISTORY, horizon=40)
    other.base, other.promoted, other.cut = shop.base, shop.promoted, shop.cut.copy()
    other.cut[shop.product == 6, HISTORY:] = 0.3
    other.cut[(shop.product == 4) & (shop.ids["store"] == "s2").to_numpy(), HISTORY:] = 0.3
    rerun = run(job_of(other, tmp_path, stock=stock_of(shop), pricing={"cross_effects": True}), tmp_path, report=False)
    chosen = pl.col("sku") == "p006"
    rows = what_if(finished, cut_of(shop, 6, 0.3)).series.filter(chosen)
    assert rows["units:what_if"].sum() == pytest.approx(rerun.forecast.filter(chosen).collect()["mean"].sum(), rel=0.1)
    assert rows["order:what_if"].sum() == pytest.approx(rerun.orders.filter(chosen).collect()["order"].sum(), rel=0.1)

    def substitute(result):
        rows = result.forecast.filter(pl.col("sku") == "p000", pl.col("store").is_not_null()).collect()
        return rows.group_by("store").agg(pl.sum("mean")).sort("store")["mean"].to_numpy()

    assert substitute(rerun) / substitute(finished) == pytest.approx([1, 1, 0.7, 1, 1, 1, 1, 1], rel=0.1)


def test_a_cut_cannot_spend_more_than_the_budget_and_takes_it_from_other_lines(shop, tmp_path):
    stock = stock_of(shop) | {"limits": [{"budget": 10_000}]}
    forecast = {"horizon": HORIZON, "models": ["base_rate"], "refits": 1}
    limited = run(job_of(shop, tmp_path, stock=stock, forecast=forecast), tmp_path, report=False)
    orders = limited.orders.collect()
    answer = what_if(limited, cut_of(shop, 6, 0.3))
    _, planned, other, _ = answer.totals.filter(measure="order").row(0)
    assert orders["held_back"].sum() > 1000
    assert planned == orders["order"].sum()
    assert 9990 < 0.5 * other <= 10_000
    assert ratio(answer.series, "order") > 1.2


def test_a_cut_in_one_store_takes_sales_from_its_substitute_in_that_store_only(shop, finished):
    series = what_if(finished, cut_of(shop, 4, 0.2).with_columns(store=pl.lit("s2"))).series
    assert series["store"].unique().to_list() == ["s2"]
    assert ratio(series.filter(pl.col("sku") == "p000"), "units") == pytest.approx(0.8, rel=0.07)


def test_a_promotion_can_be_added_for_some_days_and_another_cancelled(shop, finished, tmp_path):
    rows = ["Aisle;From;To;promo", "a2;02/01/2024;03/01/2024;yes", "a3;;;no", "a0;13/01/2020;14/01/2020;yes", "zz;;;1"]
    (tmp_path / "plan.csv").write_text("\n".join(rows).replace("02/01/2024;03/01/2024", "2024-01-02;2024-01-03"))
    answer = what_if(finished.folder, tmp_path / "plan.csv", tmp_path / "answer")
    assert answer.counts == {"rows_outside_the_horizon": 1, "ids_not_in_the_run": 1}
    assert (answer.by_date["units:change"] > answer.by_date["units:change"][0] / 3).arg_true().to_list() == [1, 2]
    cancelled = answer.series.filter(pl.col("aisle") == "a3")
    assert cancelled["sku"].unique().to_list() == ["p003"]
    assert ratio(cancelled, "units") == pytest.approx(1 / shop.lift[shop.product == 3][0], rel=0.05)
    assert pl.read_parquet(tmp_path / "answer" / "series.parquet").equals(answer.series)


def test_a_discount_for_every_store_is_that_price_and_gives_the_margin(shop, finished):
    by_price = what_if(finished, cut_of(shop, 5, 0.2))
    answer = what_if(finished, pl.DataFrame({"sku": ["p005"], "store": [None], "discount": "20%", "campaign": "May"}))
    totals = dict(answer.totals.select("measure", "what_if").rows())
    assert answer.totals["what_if"].to_numpy() == pytest.approx(by_price.totals["what_if"].to_numpy(), rel=1e-5)
    assert totals["margin"] == pytest.approx(totals["revenue"] - 0.5 * totals["units"])
    assert not answer.notes


def test_a_stated_uplift_replaces_the_fitted_effects(shop, finished):
    rows = what_if(finished, cut_of(shop, 5, 0.6).with_columns(promo=1, uplift=0.5)).series.filter(sku="p005")
    assert (ratio(rows, "units"), ratio(rows, "revenue")) == pytest.approx((1.5, 0.6), rel=1e-4)
    assert rows["caveat"].is_null().all()


def test_it_says_when_a_price_or_a_date_is_out_of_its_reach(shop, finished):
    assert what_if(finished, cut_of(shop, 5, 0.6)).counts["price_beyond_history"] == 8
    late = what_if(finished, cut_of(shop, 5, 0.2).with_columns(day=FIRST + dt.timedelta(HORIZON)))
    assert late.counts["beyond_horizon"] == 8 and "longer forecast.horizon" in late.notes[0]


def test_kinds_of_promotion_are_named_by_their_labels(tmp_path):
    shop = make_shop(products=8, stores=4, rate=20, history=HISTORY, horizon=HORIZON)
    kind = np.random.default_rng(3).integers(1, 3, (32, 53)).repeat(7, axis=1) * shop.promoted
    kind[:, HISTORY:], shop.lift[:] = 1, 1
    shop.base *= np.array([1, 1.3, 2.5])[kind]
    labels = pl.Series([None, "leaflet", "stack"]).gather(kind.ravel())
    result = run(job_of(shop, tmp_path, labels), tmp_path / "out", report=False)
    answer = what_if(result, pl.DataFrame({"store": ["s0", "s1", "s2"], "promo": ["stack", None, "leaflet"]}))
    ratios = {store: ratio(rows, "units") for (store,), rows in answer.series.group_by("store")}
    assert ratios == pytest.approx({"s0": 2.5 / 1.3, "s1": 1 / 1.3}, rel=0.07)
    assert answer.totals["measure"].to_list() == ["units", "revenue"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"skew": ["p001"], "price": [1.0]}, '"skew" is not a key'),
        ({"sku": ["p001"]}, "changes nothing.*can change promo, price"),
        ({"sku": ["1"], "price": [1.0]}, 'names no series of this run, such as sku "1"'),
        ({"sku": ["p001", None], "discount": [0.1, 20]}, 'row 2: "discount" must be a share'),
        ({"sku": ["p001", "p002"], "price": [1.0, 0.0]}, 'row 2: "price" must be above 0'),
        ({"sku": ["p001", "p001"], "price": [1.0, 2.0]}, 'row 1: another row gives a different "price"'),
        ({"day": [FIRST - dt.timedelta(1)], "price": [1.0]}, "has no row from 2024-01-01"),
        ({"day": [FIRST, None], "price": [1.0, 1.0]}, 'row 2: "day" is empty'),
        ({"from": [FIRST + dt.timedelta(1)], "to": [FIRST], "price": [1.0]}, '"from" is after "to"'),
    ],
)
def test_a_wrong_plan_is_refused(finished, plan, message):
    with pytest.raises(InputError, match=message):
        what_if(finished, pl.DataFrame(plan))
