import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from engine import InputError
from engine.data.ingest import split
from engine.evaluation.replay import replay
from engine.evaluation.replay_ledger import Lot, StockLedger
from engine.job import load_job
from engine.pipeline import nightly as pipeline

WEEKS, SERIES = 40, 30
DATES = [dt.date(2023, 1, 2) + dt.timedelta(7 * week) for week in range(WEEKS)]
ITEMS = [f"{item:02}" for item in range(SERIES)]
UNITS = np.random.default_rng(7).poisson(np.linspace(1, 30, SERIES)[:, None], (SERIES, WEEKS))
SALES = pl.DataFrame({"item": np.repeat(ITEMS, WEEKS), "date": DATES * SERIES, "units": UNITS.ravel()})
COSTS = {"underage_cost": 5, "overage_cost": 1, "lead_time": 1}


def job_of(sales=SALES, **stock):
    data = {"sales": sales, "keys": ["item"], "date": "date", "target": "units"}
    return load_job({"data": data, "forecast": {"horizon": 1}, "stock": stock, "run": {"reuse_models_days": 0}})


@pytest.fixture(scope="module")
def played():
    return replay(pipeline.run, job_of(**COSTS), rounds=3)


def test_the_replay_costs_what_the_nightly_job_would_have_cost(played, tmp_path):
    first = WEEKS - 4
    assert played.origins == DATES[first - 1 : first + 2]
    on_hand, due, cost = np.round(2 * UNITS[:, first - 13 : first].mean(axis=1)), np.zeros(SERIES), 0
    for week in range(first, WEEKS):
        order = 0
        if week < first + 3:
            inventory = pl.DataFrame({"item": ITEMS, "on_hand": on_hand})
            open_orders = pl.DataFrame({"item": ITEMS, "date": DATES[week], "quantity": due})
            job = job_of(
                SALES.filter(pl.col("date") < DATES[week]), inventory=inventory, open_orders=open_orders, **COSTS
            )
            order = pipeline.run(job, tmp_path, report=False).orders.sort("item").collect()["order"].to_numpy()
        balance = on_hand + due - UNITS[:, week]
        on_hand, due = np.maximum(balance, 0), order
        cost += (week > first) * np.maximum(balance, -5 * balance).sum()
    assert played.summary.row(0, named=True)["cost"] == cost


def test_the_frames_agree_with_each_other(played):
    summary, sweep = played.summary, played.by_quantile
    assert summary["policy"].to_list() == ["shelfcast", "periods_of_cover", "safety_stock", "mean"]
    assert (summary["demand"] == UNITS[:, -3:].sum()).all() and played.in_money
    assert (summary["saving"] == summary["cost"] - summary["cost"][0]).all()
    assert (summary["shortage_cost"] == 5 * summary["lost_units"]).all()
    assert played.by_period.group_by("policy", maintain_order=True).agg(pl.sum("cost"))["cost"].equals(summary["cost"])
    assert sweep["holding_cost"].is_sorted() and sweep["fill_rate"].is_sorted()
    assert summary["cost"][0] < sweep["cost"][[0, -1]].min()


def test_sharding_and_a_late_launch_change_nothing_for_the_others():
    sales = SALES.filter((pl.col("item") != "29") | (pl.col("date") >= DATES[-3]))
    job = job_of(sales, service_level=0.9, lead_time=1, lead_time_sd=1, review_period=2, shelf_life=3)
    whole, sharded = (
        replay(pipeline.run, load_job(job, {"run.shard_size": size}), rounds=2, quantiles=[]) for size in (100, 8)
    )
    assert_frame_equal(whole.summary, sharded.summary)
    assert not whole.in_money and whole.origins == [DATES[-6], DATES[-4]]


def test_the_input_is_read_once_though_its_drivers_end_with_the_sales(monkeypatch, tmp_path):
    reads, spill = [], split.spill_parts
    monkeypatch.setattr(split, "spill_parts", lambda *args: reads.append(1) or spill(*args))
    job = load_job(job_of(SALES.with_columns(promo=pl.col("units") > 9), **COSTS), {"data.drivers": ["promo"]})
    replay(pipeline.run, job, rounds=2, quantiles=[], folder=tmp_path)
    assert len(reads) == 1
    assert not list(tmp_path.rglob("scratch"))


def test_too_late_a_start_is_refused():
    with pytest.raises(InputError, match="room for 1 of the 2 rounds"):
        replay(pipeline.run, job_of(**COSTS), DATES[-3], rounds=2)


def lot(quantity, arrival, last=np.inf):
    return Lot(*(np.array([value]) for value in (quantity, arrival, arrival, last)))


def test_the_oldest_stock_sells_first_and_the_rest_of_it_expires():
    ledger = StockLedger(lot(10.0, 0, last=1), backorders=False)
    ledger.place(lot(5.0, 1, last=3))
    outcomes = [ledger.sell(np.array([demand])) for demand in (3, 4, 1, 6)]
    assert [(o.stock[0], o.wasted[0], o.unmet[0]) for o in outcomes] == [(7, 0, 0), (5, 3, 0), (4, 0, 0), (0, 0, 2)]


def test_backorders_wait_for_the_next_arrival():
    ledger = StockLedger(lot(1.0, 0), backorders=True)
    ledger.place(lot(9.0, 2))
    outcomes = [ledger.sell(np.array([3])) for _ in range(3)]
    assert [(o.stock[0], o.unmet[0], o.waiting[0]) for o in outcomes] == [(0, 2, 2), (0, 3, 5), (1, 0, 0)]
