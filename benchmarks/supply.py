"""The supply plan, warehouses and purchasing: against a closed loop, against optima, and on real sales.

python -m benchmarks.supply plan
python -m benchmarks.supply optimum
python -m benchmarks.supply replay DATA
"""

import argparse
import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

import engine
from benchmarks.datasets import data_job
from benchmarks.tables import show
from engine.job import Job, load_job
from engine.panel.hashing import stable_hash
from engine.synthetic import Retailer
from tests.supply.network import Shops, assert_balanced, top_up_costs, two_level_costs

WEEKS, SUPPLIERS = 13, 6
WAREHOUSE = {"where": {"store": "dc"}, "lead_time": 7, "order_days": "tue", "holding_rate": 0.25}
CHAINS = {
    "Costs, daily orders": ({"underage_cost": 1, "overage_cost": 0.1, "pack_size": 1}, False, False),
    "Service level, two order days, packs": ({"service_level": 0.95, "order_days": "mon, thu"}, False, False),
    "Suppliers' minimums": ({"unit_price": 3, "holding_rate": 1}, False, True),
    "A warehouse": ({"unit_price": 3, "holding_rate": 1, "rules": [WAREHOUSE]}, True, False),
}
"""The stock settings, and whether there are a warehouse and minimums."""
REPLAYS = {
    "breakfast": ("upc", "store", 58, {"lead_time": 1}, {"lead_time": 2}),
    "m5": ("item_id", "store_id", 200, {"lead_time": 2, "review_period": 7}, {"lead_time": 7}),
}
"""The product and the store, how many products are drawn, and the stores' and the warehouse's terms."""


def plan_against_closed_loop(products: int = 300, stores: int = 6) -> None:
    retailer, days, rows = Retailer(products, stores, 400), 7 * WEEKS, []
    future, random = retailer.plan(range(400, 400 + days + 50)), np.random.default_rng(0)
    mean = np.stack([retailer.trade(store, future).expected for store in range(stores)], axis=1)
    for name, (stock, warehouse, minimums) in CHAINS.items():
        packs, rate = random.choice([1, 4, 6, 12], products), mean[:, :, :28].mean(axis=2)
        on_hand = random.poisson(np.append(4 * rate, 12 * rate.sum(axis=1)[: products * warehouse]))
        columns = (
            {}
            if "pack_size" in stock
            else {"pack_size": np.append(np.repeat(packs, stores), packs[: products * warehouse])}
        )
        terms = [{"vendor": None, "min_value": 2 * 5 * rate.sum() / SUPPLIERS / stores}] if minimums else None
        sources = [{"store": None, "source": "dc"}] if warehouse else None
        shops = Shops(mean, stock | {"lead_time": 2, "unit_cost": 2}, sources, terms, columns, 1.5, SUPPLIERS)
        night, played = shops.night(on_hand, plan_horizon=days), shops.play(on_hand, days)[0].sum(axis=1)
        plan = night.warehouse_plan if warehouse else night.plan
        assert_balanced(night.plan), assert_balanced(plan)
        bought = shops.ids.with_columns(played=played).filter((pl.col("store") == "dc") == warehouse)
        sums = (
            plan.group_by("vendor").agg(pl.sum("order")).join(bought.group_by("vendor").agg(pl.sum("played")), "vendor")
        )
        gaps = (sums["order"] / sums["played"] - 1).to_numpy()
        rows.append(
            (
                name,
                sums["played"].sum(),
                f"{sums['order'].sum() / sums['played'].sum() - 1:+.1%}",
                f"{gaps[np.abs(gaps).argmax()]:+.1%}",
            )
        )
    heads = ["Chain", "Units bought in the closed loop", "The plan, in all", "The plan, for the worst supplier"]
    show(
        f"{WEEKS} weeks of {products * stores:,} series and {SUPPLIERS} suppliers",
        pl.DataFrame(rows, heads, orient="row"),
    )


def against_optima() -> None:
    cases = list(
        product((2, 10), ((1, 0), (3, 1), (6, 2)), ((0.25, 1), (0.5, 1), (0.75, 1), (0.9, 1), (1, 1)), (9, 39))
    )
    gaps = pl.DataFrame({"holding": [case[2][0] for case in cases], "gap": 100 * (two_level_costs(cases) - 1)})
    summary = gaps.group_by(
        pl.col("holding").alias("Warehouse's holding cost over the store's"), maintain_order=True
    ).agg(
        pl.len().alias("Cases"),
        pl.mean("gap").round(1).alias("Mean excess cost, %"),
        pl.max("gap").round(1).alias("Largest, %"),
    )
    show("A warehouse and a store, against Clark and Scarf's optimum", summary)
    with _quiet():
        ours, best = np.hstack([top_up_costs(seed) for seed in range(5)])
    needed = best > 0
    print(
        f"- Meeting {needed.sum()} minimums costs {ours.sum() / best.sum() - 1:.1%} more than HiGHS' bound in all, "
        f"and {np.max(ours[needed] / best[needed]) - 1:.1%} more at worst."
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """HiGHS prints from C, into what becomes the docs."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)


def network_job(folder: Path, name: str) -> Job:
    """One warehouse for all stores, cases of 6, a margin of 30%, and a year's holding at 50% and 25% of the cost."""
    item, store, products, stores, warehouse = REPLAYS[name]
    job = data_job(folder, name)
    tables = [pl.scan_parquet(str(source)) for source in (job.data.sales, *job.data.tables)]
    items = tables[0].select(item).unique().collect()
    chosen = items[np.argsort(stable_hash(items))[:products]].lazy()
    frames = [(t.join(chosen, item, how="semi") if item in t.collect_schema() else t).collect() for t in tables]
    prices = next(frame for frame in frames if "price" in frame.columns).group_by(item).agg(pl.median("price"))
    places = pl.concat([frames[0][store, item].unique(), prices.select(pl.lit("DC").alias(store), item)])
    inventory = places.join(prices, item).select(
        store, item, on_hand=0, unit_price="price", unit_cost=0.7 * pl.col("price")
    )
    rule = {"where": {store: "DC"}, "holding_rate": 0.25} | warehouse
    sections = job.model_dump(exclude_unset=True) | {
        "stock": {"inventory": inventory, "pack_size": 6, "holding_rate": 0.5, "rules": [rule]} | stores,
        "network": {
            "location": store,
            "sources": places.select(store, source=pl.lit("DC")).unique().filter(pl.col(store) != "DC"),
        },
    }
    return load_job(sections, {"data.sales": frames[0], "data.tables": frames[1:], "forecast.horizon": 1})


def replay_with_a_warehouse(folder: Path, rounds: int = 20) -> None:
    for name in REPLAYS:
        played = engine.replay(network_job(folder, name), rounds=rounds)
        rows = played.summary.filter(pl.col("policy").is_in(["shelfcast", "usual_practice", "own_shipments"]))
        columns = ["policy", "cost", "holding_cost", "shortage_cost", "fill_rate", "mean_stock", "saving_share"]
        show(f"{name}: {played.series:,} series and {rounds} weekly rounds", rows[columns])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["plan", "optimum", "replay"])
    parser.add_argument("folder", type=Path, nargs="?")
    given = parser.parse_args()
    {
        "plan": plan_against_closed_loop,
        "optimum": against_optima,
        "replay": lambda: replay_with_a_warehouse(given.folder),
    }[given.part]()
