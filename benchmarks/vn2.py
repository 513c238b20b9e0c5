"""Six weekly orders for each series under the rules of the VN2 inventory competition, beside its benchmark rule.

    python -m benchmarks.vn2 DATA [--set SECTION.KEY=VALUE]

An order is on the shelf at the start of the third week, and demand that cannot be met is lost. Costs count from the
week in which the first order arrives.
"""

import argparse
import datetime as dt
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.datasets import VN2_FIRST_ORDERS, data_job
from benchmarks.tables import show
from engine.job import Job, load_job
from engine.job.load import parse_setting
from engine.pipeline.nightly import run

WEEK = dt.timedelta(7)
ROUNDS, LEAD_TIME = 6, 2
HOLDING_COST, SHORTAGE_COST = 0.2, 1.0
OPENING_WEEKS, RULE_WEEKS, RULE_COVER = 8, 13, 4

Policy = Callable[[Job, pl.DataFrame, pl.DataFrame, dt.date], pl.DataFrame]
"""From the sales so far, and `on_hand` and what is `due_1` and `due_2` weeks from today, to the keys and `order`."""


def shelfcast(job: Job, sales: pl.DataFrame, stock: pl.DataFrame, today: dt.date) -> pl.DataFrame:
    keys = job.data.keys
    due = pl.concat(stock.select(*keys, date=pl.lit(today + n * WEEK), quantity=f"due_{n}") for n in (1, 2))
    tables = {"stock.inventory": stock[[*keys, "on_hand"]], "stock.open_orders": due.filter(pl.col("quantity") > 0)}
    with tempfile.TemporaryDirectory() as out:
        orders = run(load_job(job, tables | {"data.sales": sales}), out, today, report=False).orders.collect()
    return orders[[*keys, "order"]].cast(stock[keys].schema)


def benchmark_rule(job: Job, sales: pl.DataFrame, stock: pl.DataFrame, today: dt.date) -> pl.DataFrame:
    """Order up to four weeks of a 13-week moving average, with one index by week of the year for all series."""
    keys, shown = job.data.keys, sales.filter("in_stock").with_columns(week=pl.col("date").dt.week())
    season = shown.group_by("week", "date").agg(pl.mean("units")).group_by("week").agg(index=pl.mean("units"))
    coming = pl.DataFrame({"week": [(today + n * WEEK).isocalendar().week for n in range(1, RULE_COVER + 1)]})
    cover = coming.join(season, "week")["index"].sum()
    recent = shown.filter(pl.col("date") > today - RULE_WEEKS * WEEK).join(season, "week")
    targets = recent.group_by(keys).agg(target=cover * (pl.col("units") / pl.col("index")).mean())
    short = pl.col("target").fill_null(0) - pl.sum_horizontal("on_hand", "due_1", "due_2")
    return stock.join(targets, keys, how="left").select(*keys, order=short.clip(0).round())


def cost(policy: Policy, job: Job, sales: pl.DataFrame, first: dt.date, rounds: int = ROUNDS) -> float:
    """Each series opens with two weeks of its recent mean on hand, and one more due in the second week."""
    keys, usual, total = job.data.keys, pl.mean("units"), 0.0
    recent = sales.filter(pl.col("date").is_between(first - OPENING_WEEKS * WEEK, first, "right"))
    stock = recent.group_by(keys).agg(on_hand=(2 * usual).round(), due_1=0.0, due_2=usual.round()).sort(keys)
    for week in range(rounds + LEAD_TIME):
        today, orders = first + week * WEEK, stock.select(*keys, order=0.0)
        if week < rounds:
            orders = policy(job, sales.filter(pl.col("date") <= today), stock, today)
        if orders.height != stock.height or not (orders["order"] == orders["order"].abs().round()).all():
            raise SystemExit(f"On {today}, not every series has one order of whole units.")
        ledger = stock.join(orders, keys).join(sales.filter(date=today + WEEK), keys, how="left").sort(keys)
        left = ledger["on_hand"] + ledger["due_1"] - ledger["units"].fill_null(0)
        stock = ledger.select(*keys, on_hand=left.clip(0), due_1="due_2", due_2=pl.col("order").cast(pl.Float64))
        if week >= LEAD_TIME:
            total += HOLDING_COST * left.clip(0).sum() + SHORTAGE_COST * (-left).clip(0).sum()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    given = parser.parse_args()
    job = load_job(data_job(given.data, "vn2"), dict(map(parse_setting, given.set)))
    sales, rows = pl.read_parquet(str(job.data.sales)), []
    for name, policy in {" ".join(["Shelfcast", *given.set]): shelfcast, "Benchmark rule": benchmark_rule}.items():
        costs = {f"From {first}": cost(policy, job, sales, first) for first in VN2_FIRST_ORDERS}
        rows.append({"Policy": name, **costs, "Sum": sum(costs.values())})
    show("Holding and shortage cost", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
