import tomllib

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from engine import InputError
from engine.synthetic import Retailer, add_day, write_retailer

ROW = ["sku", "store", "date"]


def read(folder, table="sales"):
    return pl.read_parquet(folder / table).sort(ROW)


def test_the_seed_decides_the_retailer(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        write_retailer(tmp_path / name, 20, 2, 60, seed)
    assert_frame_equal(read(tmp_path / "a"), read(tmp_path / "b"))
    assert not read(tmp_path / "a").equals(read(tmp_path / "c"))


def test_both_layouts_hold_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("engine.synthetic.files._CELLS", 30 * 3 * 37)
    write_retailer(tmp_path / "store", 30, 3, 110)
    write_retailer(tmp_path / "day", 30, 3, 110, layout="day")
    assert len(list((tmp_path / "day/sales").iterdir())) == 110
    for table in ("sales", "prices"):
        assert_frame_equal(read(tmp_path / "store", table), read(tmp_path / "day", table))


def test_an_added_day_follows_the_truth_and_leaves_earlier_files_alone(tmp_path):
    write_retailer(tmp_path, 30, 2, 20, layout="day")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*.parquet")}
    added = pl.concat(pl.read_parquet(add_day(tmp_path)) for _ in range(2))
    assert {path: path.stat().st_mtime_ns for path in before} == before
    both = added.join(Retailer(30, 2, 20).truth(), on=ROW)
    assert both.height == added.height > 100
    assert (both["units"] == both["sales"]).all()
    assert (read(tmp_path, "prices")["date"].max() - added["date"].max()).days == 28


def test_a_bare_retailer_has_four_columns_with_text_ids(tmp_path):
    job = tomllib.loads(write_retailer(tmp_path, 20, 2, 30, bare=True).read_text())
    assert read(tmp_path).schema == {"sku": pl.String, "store": pl.String, "date": pl.Date, "units": pl.Int32}
    assert not {"price", "drivers", "in_stock"} & set(job["data"])


def test_products_are_launched_and_delisted_and_some_are_still_to_come(tmp_path):
    write_retailer(tmp_path, 200, 1, 200)
    sales, prices = read(tmp_path), read(tmp_path, "prices")
    spans = sales.group_by("sku").agg(first=pl.min("date"), last=pl.max("date"))
    assert (spans["first"] > sales["date"].min()).sum() > 5
    assert (spans["last"] < sales["date"].max()).sum() > 2
    assert prices["sku"].n_unique() == 200 > spans.height


def test_demand_is_overdispersed_around_its_expectation_and_sales_fall_short_by_the_stock_outs():
    truth = Retailer(300, 2, 365, out_of_stock=0.3).truth(range(365)).filter(pl.col("expected") > 0)
    expected, demand = truth["expected"].to_numpy(), truth["demand"].to_numpy()
    assert demand.sum() / expected.sum(dtype=float) == pytest.approx(1, abs=0.01)
    assert 1.05 < np.mean((demand - expected) ** 2 / expected) < 2
    assert truth["in_stock"].mean() == pytest.approx(0.7, abs=0.01)
    assert truth["sales"].sum() / demand.sum() == pytest.approx(0.7, abs=0.02)
    assert (truth["sales"] <= truth["demand"]).all()


def test_a_regression_on_promoted_weeks_finds_the_stated_elasticities():
    retailer = Retailer(200, 1, 1400)
    plan = retailer.plan(range(1400))
    found, stated = [], []
    for product in np.flatnonzero((plan.promotion.mean(axis=1) > 0.08) & plan.listed.all(axis=1)):
        begins = np.flatnonzero(np.diff(plan.promotion[product].astype(int)) == 1)
        begins = begins[(plan.rate[product, begins] > 0) & (plan.rate[product, begins + 1] > 0)]
        cut, rise = (np.log(each[product, begins + 1] / each[product, begins]) for each in (plan.price, plan.rate))
        found.append(np.polyfit(cut, rise, 1)[0])
        stated.append(retailer.catalogue["elasticity"][int(product)])
    assert np.median(np.abs(np.array(found) - stated)) < 0.15


def test_it_has_the_oddities_of_a_real_shop_in_both_layouts(tmp_path):
    retailer = Retailer(100, 1, 730)
    plan = retailer.plan(range(730))
    trade, dates = retailer.trade(0, plan), pl.Series([retailer.date(day) for day in plan.days])
    assert dates.filter(trade.demand[37] > 0).dt.month().unique().sort().to_list() in ([11, 12], [10, 11, 12])
    assert set(dates.filter(trade.demand[43] > 0).dt.weekday()) == {1} and set(trade.demand[43]) == {0, 6}
    assert dates.filter(trade.demand.sum(axis=0) == 0).dt.month().to_list() == [12, 4, 12, 4]
    assert trade.demand[61].max() > 20 + 10 * trade.expected[61].mean()
    for layout in ("store", "day"):
        write_retailer(tmp_path / layout, 100, 1, 40, layout=layout)
    booked = read(tmp_path / "store")
    assert_frame_equal(booked, read(tmp_path / "day"))
    errors = booked.join(Retailer(100, 1, 40).truth(range(40)), on=ROW).select(pl.col("units") - pl.col("sales"))
    assert sorted(errors.filter(pl.col("units") != 0)["units"]) == [-500, 500]


def test_a_smaller_retailer_replaces_a_larger_but_other_files_are_never_overwritten(tmp_path):
    write_retailer(tmp_path / "ours", 5, 3, 10)
    write_retailer(tmp_path / "ours", 1, 1, 1)
    assert read(tmp_path / "ours").height == 1
    (tmp_path / "job.toml").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        write_retailer(tmp_path, 5, 3, 10)
    assert (tmp_path / "job.toml").read_text() == "mine"
