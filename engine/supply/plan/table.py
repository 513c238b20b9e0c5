"""The plan's figures and its table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.panel.arrays import Floats
from engine.panel.timeline import Timeline
from engine.supply.lines import Lines

COLUMNS = ("date", "demand", "order", "receipt", "lost", "waste", "stock", "cases", "cost")


@dataclass(frozen=True)
class SupplyPlan:
    """Expected units. Every array is `(series, 1 + periods)`, and begins with the origin."""

    demand: Floats
    order: Floats
    receipt: Floats
    lost: Floats
    waste: Floats
    stock: Floats


def plan_table(plan: SupplyPlan, lines: Lines, labels: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """`labels` has a row for each line."""
    series, periods = plan.order.shape
    terms, order = lines.problem.terms, plan.order
    packs, prices = np.nan_to_num(terms.pack_size, nan=1), terms.unit_cost
    figures = vars(plan) | {
        "cases": order / packs.astype(order.dtype)[:, None],
        "cost": order * prices.astype(order.dtype)[:, None],
    }
    dates = pl.Series("date", np.tile(timeline.dates.slice(timeline.history - 1, periods).to_numpy(), series))
    numbers = [pl.Series(name, values.ravel(), nan_to_null=name == "cost") for name, values in figures.items()]
    return labels[np.repeat(np.arange(series, dtype=np.uint32), periods)].hstack([dates, *numbers])
