"""A finished part, as the tables of the run folder."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from engine.panel.arrays import Flags
from engine.supply.chain import SupplyChain
from engine.supply.lines import Lines
from engine.supply.network.sources import SOURCE
from engine.supply.orders import count_reasons, orders_table
from engine.supply.part import Partition
from engine.supply.plan.rolling import roll_forward
from engine.supply.plan.table import plan_table
from engine.supply.purchasing.offers import po_of

PURCHASE_COLUMNS = ("po", "arrival_date", "order", "cases", "cost", "reason")


def part_tables(part: Partition, chain: SupplyChain) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's name and its rows. A part with no warehouse has no rows for theirs."""
    orders = [_orders(part, height, chain) for height in range(len(part.tiers))]
    yield from _named("orders", orders)
    if chain.supplier:
        tiers = zip(part.tiers, orders, part.slices, strict=True)
        yield (
            "purchase_orders",
            pl.concat(_purchases(lines, table, part.source[rows] < 0, chain) for lines, table, rows in tiers),
        )
    if periods := chain.job.plan_horizon:
        plans = zip(roll_forward(part, periods), part.tiers, strict=True)
        yield from _named(
            "plan", [plan_table(plan, lines, _labels(lines, chain), chain.timeline) for plan, lines in plans]
        )


def part_counts(part: Partition) -> Counter[str]:
    warehouses = sum(map(count_reasons, part.tiers[1:]), Counter[str]())
    return (
        part.counts + count_reasons(part.tiers[0]) + Counter({f"warehouse_{name}": n for name, n in warehouses.items()})
    )


def _named(name: str, tiers: list[pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
    yield name, tiers[0]
    if tiers[1:]:
        yield f"warehouse_{name}", pl.concat(tiers[1:])


def _orders(part: Partition, height: int, chain: SupplyChain) -> pl.DataFrame:
    lines = part.tiers[height]
    table = orders_table(lines, chain.keys, chain.timeline)
    if height:
        recorded = part.warehouses[height - 1].recorded
        on_hand = pl.Series(
            "on_hand", np.where(recorded.unknown, np.nan, recorded.on_hand), pl.Float32, nan_to_null=True
        )
        on_order = pl.Series("on_order", recorded.receipts.sum(axis=1), pl.Float32)
        # What a warehouse's shortfall costs falls on the stores.
        table = table.with_columns(on_hand, on_order, expected_cost=pl.lit(None, pl.Float32))
    if chain.supplier:
        added = (lines.order - lines.wanted).clip(0) * ~lines.fixed
        table = table.with_columns(brought_forward=added)
    return table.with_columns(source=lines.ids[SOURCE]) if chain.sources else table


def _labels(lines: Lines, chain: SupplyChain) -> pl.DataFrame:
    labels = lines.ids[list(dict.fromkeys([*chain.keys, *filter(None, [chain.supplier])]))]
    return labels.with_columns(source=lines.ids[SOURCE]) if chain.sources else labels


def _purchases(lines: Lines, orders: pl.DataFrame, bought: Flags, chain: SupplyChain) -> pl.DataFrame:
    rows, terms = np.flatnonzero(bought & (lines.order > 0)), lines.problem.terms
    hashes, place = np.unique(po_of(lines, chain)[rows], return_inverse=True)
    names = pl.Series(
        "po", [f"PO-{chain.timeline.origin:%Y%m%d}-{number >> 16:012X}" for number in hashes.tolist()], pl.String
    )
    ids = lines.ids[list(dict.fromkeys(filter(None, [chain.supplier, *chain.keys, chain.place])))][rows]
    figures = {
        "cases": (lines.order / np.nan_to_num(terms.pack_size, nan=1)).round(6),
        "cost": lines.order * terms.unit_cost,
    }
    numbers = [pl.Series(name, values[rows], nan_to_null=True) for name, values in figures.items()]
    return pl.DataFrame(
        [names.gather(place), *ids, *orders["arrival_date", "order"][rows], *numbers, orders["reason"][rows]]
    )
