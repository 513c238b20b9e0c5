"""What a planner should know before saving amendments. None of it stops them."""

import math
from collections import Counter
from typing import Any

import polars as pl

from engine.report.planning.night import OpenNight
from engine.report.words import day, exactly

Change = tuple[dict[str, Any], float]
"""A row of `OpenNight.lines`, and its new order."""

UNUSUAL = 10
"""An order of this many times the target level is probably mistyped."""
MINIMUMS = {"min_units": ("order", "{} units"), "min_value": ("cost", "a value of {}")}
"""A supplier's term, with the column that it bounds and its amount in words."""


def cautions(night: OpenNight, changes: list[Change]) -> list[str]:
    settings = night.result.manifest["settings"]
    notes = [*_of_lines(changes, bool(settings["stock"]["limits"])), *_of_suppliers(night, changes)]
    if {"orders", "warehouse_orders", "purchase_orders"} & set((settings.get("output") or {}).get("tables", ())):
        notes.append("The database of output.url keeps the published orders. Only exports carry amendments.")
    return notes


def _of_lines(changes: list[Change], has_limits: bool) -> list[str]:
    def broken(row: dict[str, Any], order: float) -> bool:
        return bool(row["pack_size"]) and abs(math.remainder(order, row["pack_size"])) > 1e-6

    raised = [row for row, order in changes if order > row["_published"]]
    counts = {
        "not a whole number of cases": sum(broken(*change) for change in changes),
        f"over {UNUSUAL} times the target": sum(
            order > UNUSUAL * max(row["target_level"], row["pack_size"] or 1) for row, order in changes
        ),
        "raised, and the warehouse may not have the stock": sum(bool(row.get("source")) for row in raised),
        "raised, and may go over a budget or a capacity": len(raised) * has_limits,
    }
    return [
        f"{'The order is' if len(changes) == 1 else f'Of these orders, {count:,} would be'} {trouble}."
        for trouble, count in counts.items()
        if count
    ]


def _of_suppliers(night: OpenNight, changes: list[Change]) -> list[str]:
    """Purchase orders that would miss a minimum, with all earlier amendments, or may no longer fit their truck."""
    result, bought = night.result, [(row, order) for row, order in changes if row.get("source") is None]
    if not bought or (table := result.table("supply_inputs/supplier_terms")) is None:
        return []
    terms = {next(iter(row.values())): row for row in table.collect().to_dicts()}
    names = (result.manifest["settings"]["purchasing"]["supplier"], result.manifest.get("place"))
    by = [*(night.digest.aliases[name] for name in dict.fromkeys(names) if name), "arrival_date"]

    added: dict[tuple, Counter[str]] = {}
    for row, order in bought:
        units, sums = order - row["order"], added.setdefault(tuple(row[name] for name in by), Counter())
        sums.update(order=units, cost=units * (row["unit_cost"] or 0))
    near = [pl.col(name).is_in({label[place] for label in added}) for place, name in enumerate(by)]
    lines = night.lines().filter(*near, pl.col("source").is_null() if night.location else True)

    notes = []
    for now in lines.group_by(by).agg(pl.sum("order", "cost")).sort(by).to_dicts():
        label = tuple(now[name] for name in by)
        if label not in added or now["order"] + added[label]["order"] < 1e-6:
            continue
        own = terms.get(label[0], terms.get(None, {}))
        purchase = f"The purchase order of {' for '.join(label[:-1])}, due on {day(label[-1])},"
        for term, (column, words) in MINIMUMS.items():
            if (after := now[column] + added[label][column]) < (own.get(term) or 0) * (1 - 1e-9):
                amounts = [words.format(exactly(amount)) for amount in (after, own[term])]
                notes.append(f"{purchase} would have {amounts[0]}, under the supplier's minimum of {amounts[1]}.")
        if own.get("max_volume") and added[label]["order"] > 0:
            notes.append(f"{purchase} would be larger, and may no longer fit the supplier's truck.")
    return notes
