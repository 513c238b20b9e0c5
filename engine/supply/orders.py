"""The table of orders."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.panel.arrays import Floats, Ints
from engine.panel.timeline import Timeline
from engine.supply.flows import running
from engine.supply.lines import Lines
from engine.supply.reasons import CODES, REASONS

COLUMNS = {
    "order": pl.Float64,
    "held_back": pl.Float64,
    "reason": pl.String,
    "arrival_date": pl.Date,
    "cover_periods": pl.Int32,
    "on_hand": pl.Float32,
    "on_order": pl.Float32,
    "expected_demand": pl.Float32,
    "projected_stock": pl.Float32,
    "safety_stock": pl.Float32,
    "target_level": pl.Float32,
    "stockout_chance": pl.Float32,
    "expected_cost": pl.Float32,
    "stockout_date": pl.Date,
    "expected_shortage": pl.Float32,
    "unit_cost": pl.Float64,
    "pack_size": pl.Float64,
}


def orders_table(lines: Lines, keys: Sequence[str], timeline: Timeline) -> pl.DataFrame:
    """A row per line, in their order: the keys, then `COLUMNS`."""
    figures, schedule, supply = lines.with_fresh_figures().figures, lines.problem.schedule, lines.problem.supply
    first_out, shortage = _shortage(lines, figures.early_shortage, figures.cover_shortage)
    columns = vars(figures) | {
        "held_back": np.maximum(lines.wanted - lines.order, 0),
        "reason": pl.Series([None, *REASONS]).gather(lines.reason),
        "arrival_date": timeline.future.gather(schedule.arrival),
        "cover_periods": schedule.cover,
        "on_hand": np.where(supply.unknown, np.nan, supply.on_hand - supply.inherited),
        "on_order": supply.receipts.sum(axis=1),
        "safety_stock": figures.target_level - figures.expected_demand,
        "stockout_date": timeline.future.gather(pl.Series(first_out).replace(-1, None)),
        "expected_shortage": shortage,
        "unit_cost": lines.problem.terms.unit_cost,
        "pack_size": lines.problem.terms.pack_size,
    }
    numbers = [pl.Series(name, columns[name], nan_to_null=True).cast(kind) for name, kind in COLUMNS.items()]
    return pl.DataFrame([*(lines.ids.get_column(key).cast(pl.String) for key in keys), *numbers])


def count_reasons(lines: Lines) -> Counter[str]:
    held = np.bincount(lines.reason[lines.order < lines.wanted], minlength=len(CODES) + 1)
    counts = Counter({f"orders_held_{name}": int(held[code]) for name, code in CODES.items()})
    return counts + Counter(implausible_stock=int((lines.reason == CODES["implausible_stock"]).sum()))


def _shortage(lines: Lines, early: Floats, in_cover: Floats) -> tuple[Ints, Floats]:
    """Before the next delivery that an order can bring: the first period out of stock or -1, and the units short.

    A series is out of stock once its mean demand has used up the stock on hand and the receipts so far.
    """
    problem, tonight = lines.problem, lines.problem.schedule.may_order
    until = np.where(tonight, problem.schedule.arrival, problem.schedule.end)
    periods = max(until.max(initial=0), 1)
    demand, supply = (running(flow[:, :periods])[:, 1:] for flow in (problem.demand.mean, problem.supply.arrivals()))
    out = (demand > supply + 1e-6) & (np.arange(periods) < until[:, None])
    later = early + in_cover if problem.terms.lost else np.maximum(early, in_cover)
    known = ~problem.supply.unknown
    return np.where(out.any(axis=1) & known, out.argmax(axis=1), -1), np.where(
        known, np.where(tonight, early, later), np.nan
    )
