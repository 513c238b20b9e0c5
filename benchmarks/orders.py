"""CPU time of ordering.

    python -m benchmarks.orders --series 1000000

The timed series have a 7-day lead time, stock on hand and open orders. Their rates are log-normal, as in a large shop.
"""

import argparse
import datetime as dt
import time
from typing import Any

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.job import load_job
from engine.panel import Panel
from engine.panel.timeline import Timeline
from engine.supply.chain import SupplyChain
from engine.supply.horizon import periods_needed
from engine.supply.night import draft_lines
from engine.supply.orders import orders_table

SHARD, HISTORY, LEAD_TIME = 20_000, 365, 7
COSTS = {"underage_cost": 1, "overage_cost": 0.02}
CASES: dict[str, tuple[float, bool, dict[str, Any]]] = {
    "Costs, daily review": (0.5, True, COSTS),
    "Service level, daily review": (0.5, True, {"service_level": 0.95}),
    "Costs, weekly review, packs of 6": (0.5, True, COSTS | {"review_period": 7, "pack_size": 6}),
    "Costs, daily review, fast movers": (50, True, COSTS),
    "Costs, daily review, fractional units": (0.5, False, COSTS),
}
"""The median daily rate, whether units are whole, and the stock settings."""


def time_shard(series: int, seed: int, median: float, whole: bool, stock: dict[str, Any]) -> float:
    data = {"sales": "unused", "keys": ["item"], "date": "date", "target": "units"}
    job = load_job({"data": data, "forecast": {"horizon": 1}, "stock": stock | {"lead_time": LEAD_TIME}})
    random, horizon, review = np.random.default_rng(seed), periods_needed(job), stock.get("review_period", 1)
    rate = median * np.exp(random.normal(0, 1.3, (series, 1)))
    mean = (rate * (1 + 0.2 * np.sin(np.arange(horizon) * 2 * np.pi / 7))).astype(np.float32)
    demand = Demand(mean, 1.3 * mean + 0.1 * mean**2, np.full(series, 0.1), np.full(series, whole))
    ids = pl.DataFrame({"item": pl.int_range(series, eager=True).cast(pl.String)})
    sales = np.tile(random.poisson(rate, (series, 5)).astype(np.float32), HISTORY // 5)
    panel = Panel(Timeline("daily", dt.date(2024, 1, 1), HISTORY, horizon), ("item",), ids, sales, np.zeros(series))
    inventory = ids.with_columns(on_hand=random.poisson(rate + 2 * np.sqrt(rate))[:, 0])
    due = [
        ids.with_columns(period=day, quantity=random.poisson(review * rate)[:, 0])
        for day in range(0, LEAD_TIME, review)
    ]
    open_orders = pl.concat(due).filter(pl.col("quantity") > 0)
    start = time.process_time()
    lines, _ = draft_lines(
        SupplyChain(job, panel.timeline, horizon, None, pl.DataFrame()), panel, demand, inventory, open_orders
    )
    orders_table(lines, panel.keys, panel.timeline)
    return time.process_time() - start


def print_times(series: int) -> None:
    print(f"| Orders for {series:,} series | CPU s | µs a series |\n|---|---|---|")
    for name, case in CASES.items():
        time_shard(100, 0, *case)  # Loads the kernels.
        seconds = sum(time_shard(min(SHARD, series - done), done, *case) for done in range(0, series, SHARD))
        print(f"| {name} | {seconds:.1f} | {seconds / series * 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=1_000_000)
    print_times(parser.parse_args().series)
