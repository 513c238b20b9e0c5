"""What a run keeps of each shard's curves and planned prices and drivers, so that another plan can be tried."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.pricing.curves import REGULAR_PRICE, UPLIFT, Curves, Plan, plan_of
from engine.forecasting.pricing.response import Factors
from engine.forecasting.pricing.terms import Term
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats


@dataclass(frozen=True)
class StoredPlan:
    """One shard. Arrays over time begin after the origin."""

    ids: pl.DataFrame
    curves: Curves
    plan: Plan
    closed: Flags | None = None
    cross_strength: Floats | None = None
    price_range: Floats | None = None
    """`(series, 2)`: the lowest and highest past price."""
    elasticity_error: Floats | None = None


def plan_table(panel: Panel, factors: Factors) -> pl.DataFrame | None:
    """A row per series: its ids, the columns of `factors.table`, its curve, and its plan after the origin."""
    if factors.curves is None and panel.price is None:
        return None
    curves = factors.curves if factors.curves and factors.curves.terms else None
    past, future = slice(panel.timeline.history), slice(panel.timeline.history, None)
    arrays = {
        **{_column(name): values[:, future] for name, values in plan_of(panel, curves.terms if curves else ()).items()},
        "curve:price_range": None if panel.price is None else _range(panel.price[:, past]),
        "plan:closed": None if panel.closed is None else panel.closed[:, future],
        "curve:coefficients": curves.coefficients if curves else None,
        "curve:usual": curves.usual if curves else None,
        "curve:cross_strength": factors.cross_strength,
    }
    summary = [column for column in factors.table if column.name not in panel.ids.columns]
    kept = [pl.Series(name, values.copy()) for name, values in arrays.items() if values is not None]
    return panel.ids.hstack([*summary, *kept])


def stored_plan(table: pl.DataFrame, ids: Sequence[str], terms: Sequence[Term]) -> StoredPlan:
    """Undo `plan_table`."""
    arrays = {name: table[name].to_numpy() for name in table.columns if name.startswith(("plan:", "curve:"))}
    none = np.empty((table.height, 0), np.float32)
    curves = Curves(tuple(terms), arrays.get("curve:coefficients", none), arrays.get("curve:usual", none))
    levers = (*(term.driver for term in terms), None, UPLIFT, REGULAR_PRICE)
    plan = {name: arrays[_column(name)] for name in levers if _column(name) in arrays}
    error = table["elasticity_error"].to_numpy() if "elasticity_error" in table.columns else None
    others = (arrays.get(name) for name in ("plan:closed", "curve:cross_strength", "curve:price_range"))
    closed, strength, price_range = others
    return StoredPlan(
        pl.DataFrame([table[column] for column in ids]), curves, plan, closed, strength, price_range, error
    )


def _range(values: Floats) -> Floats:
    ends = np.column_stack([values.min(axis=1), values.max(axis=1)])
    late = np.flatnonzero(np.isnan(ends[:, 0]))  # Passing over NaN is several times slower.
    ends[late] = np.column_stack([np.fmin.reduce(values[late], axis=1), np.fmax.reduce(values[late], axis=1)])
    return ends


def _column(driver: str | None) -> str:
    return "plan:price" if driver is None else f"plan:driver:{driver}"
