"""A finished run's orders, worked out again for another plan of prices and promotions."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.forecasting.distribution.demand import Demand
from engine.forecasting.pricing.curves import Plan
from engine.forecasting.pricing.plans import StoredPlan
from engine.panel.arrays import Flags, Floats
from engine.results import Result
from engine.results.supply_inputs import stored_chain, stored_lines
from engine.runtime.files import as_path, scan_parquet
from engine.runtime.store import Store
from engine.supply.chain import SupplyChain
from engine.supply.part import Partition
from engine.supply.plan.rolling import roll_forward
from engine.supply.rounds import Pieces, count_parts, distribute, replenish, stands_alone

_ABSURD = "far_beyond_past_sales"
"""A store's own order is compared as it stands before this check, which needs the whole history."""


class Reordering:
    """Takes the shards one by one. With limits, a plan, warehouses or suppliers, both plans go through all of them."""

    def __init__(self, result: Result) -> None:
        self._result, self._chain = result, stored_chain(result)
        chain = self._chain
        is_plain = stands_alone(chain) and not chain.supplier and not chain.job.plan_horizon
        self._folder = None if is_plain else tempfile.TemporaryDirectory()
        self._pieces: tuple[list[Pieces], list[Pieces]] = [], []

    def compare(self, shard: str, stored: StoredPlan, plan: Plan, demands: Sequence[Demand], touched: Flags) -> Floats:
        """`(2, series)`: a shard's orders under the run's own plan and the other, as each series would order alone."""
        result, chain, name, order = self._result, self._chain, f"leaves-{shard}", np.zeros((2, len(touched)))
        if self._folder is None:
            orders = scan_parquet(result.folder / "orders" / name).collect()
            order[:] = orders["order"] + orders["held_back"] * orders["reason"].eq_missing(_ABSURD)
            if touched.any():
                lines = stored_lines(result, chain, name, stored.ids, demands[1], plan.get(None), stored.closed)
                order[1, touched] = (lines.order * orders["reason"].ne_missing("stopped_selling").to_numpy())[touched]
            return order
        parts = count_parts(result.manifest["series"], result.manifest["shards"])
        for side, (prices, demand, pieces) in enumerate(zip((stored.plan, plan), demands, self._pieces, strict=True)):
            lines = stored_lines(result, chain, name, stored.ids, demand, prices.get(None), stored.closed)
            pieces.append(distribute(lines, len(pieces), chain, parts, self._store(side)))
        return order

    def through_the_chain(self, totals: pl.DataFrame, series: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The what-if's tables with the final orders, and with totals for warehouses, purchases and the plan."""
        if self._folder is None:
            return totals, series
        sums, orders = [], []
        with self._folder:
            for side, pieces in enumerate(self._pieces):
                found, frames = zip(*replenish(pieces, self._chain, self._store(side), _in_turn, _measure), strict=True)
                sums.append({name: sum(part[name] for part in found) for name in found[0]})
                leaves = pl.concat(frames)
                orders.append(leaves["order"].to_numpy()[find(series, leaves, self._chain.keys)])
        rows = [(name, planned, sums[1][name], sums[1][name] - planned) for name, planned in sums[0].items()]
        columns = {"order:planned": orders[0], "order:what_if": orders[1], "order:change": orders[1] - orders[0]}
        added = pl.DataFrame(rows, totals.schema, orient="row")
        return pl.concat([totals.filter(pl.col("measure") != "order"), added]), series.with_columns(**columns)

    def _store(self, side: int) -> Store:
        assert self._folder is not None
        folder = as_path(self._folder.name) / str(side)
        return Store(folder, folder)


def _in_turn(stage: str, function: Callable[..., Any], items: Sequence[Any], /, *shared: Any) -> Iterator[Any]:
    return (function(item, *shared) for item in items)


def _measure(number: int, part: Partition, chain: SupplyChain) -> tuple[dict[str, float], pl.DataFrame]:
    leaves, order, bought = part.tiers[0], part.gather("order"), part.source < 0
    cost = np.nan_to_num(part.gather("problem.terms.unit_cost")) * bought
    sums = {"order": leaves.order.sum()}
    if chain.sources:
        sums["warehouse_order"] = order[len(leaves) :].sum()
    if chain.supplier:
        sums["purchase_cost"] = order @ cost
    if chain.job.plan_horizon:
        plans = roll_forward(part, chain.job.plan_horizon)
        planned = np.concatenate([plan.order.sum(axis=1, dtype=float) for plan in plans])
        sums |= {"plan_units_bought": planned @ bought, "plan_cost": planned @ cost}
        sums |= {
            "plan_lost": plans[0].lost.sum(dtype=float),
            "plan_waste": sum(plan.waste.sum(dtype=float) for plan in plans),
        }
    return sums, leaves.ids[chain.keys].with_columns(order=leaves.order)
