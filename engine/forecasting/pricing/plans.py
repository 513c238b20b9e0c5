"""What a run keeps of each shard's curves and planned prices and drivers, so that another plan can be tried."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from engine.forecasting.pricing.curves import Curves, Plan
from engine.forecasting.pricing.response import Factors
from engine.forecasting.pricing.terms import PRICE, Term
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats


@dataclass(frozen=True)
class StoredPlan:
    """One shard. Arrays over time begin after the origin."""

    ids: pl.DataFrame
    curves: Curves
    plan: Plan
    closed: Flags | None
    cross_strength: Floats | None


def plan_table(panel: Panel, factors: Factors) -> pl.DataFrame | None:
    """A row per series: its ids, the columns of `factors.table`, its curve, and its plan after the origin."""
    if factors.curves is None:
        return None
    terms = [*factors.curves.terms, *([] if panel.price is None else [PRICE])]
    future = slice(panel.timeline.history, None)
    arrays = {
        **{_column(term.driver): term.source(panel)[:, future] for term in terms},
        "plan:closed": None if panel.closed is None else panel.closed[:, future],
        "curve:coefficients": factors.curves.coefficients,
        "curve:usual": factors.curves.usual,
        "curve:cross_strength": factors.cross_strength,
    }
    summary = [column for column in factors.table if column.name not in panel.ids.columns]
    kept = [pl.Series(name, values.copy()) for name, values in arrays.items() if values is not None]
    return panel.ids.hstack([*summary, *kept])


def stored_plan(table: pl.DataFrame, ids: Sequence[str], terms: Sequence[Term]) -> StoredPlan:
    """Undo `plan_table`."""
    arrays = {name: table[name].to_numpy() for name in table.columns if name.startswith(("plan:", "curve:"))}
    curves = Curves(tuple(terms), arrays["curve:coefficients"], arrays["curve:usual"])
    plan = {term.driver: arrays[_column(term.driver)] for term in (*terms, PRICE) if _column(term.driver) in arrays}
    names = pl.DataFrame([table[column] for column in ids])
    return StoredPlan(names, curves, plan, arrays.get("plan:closed"), arrays.get("curve:cross_strength"))


def _column(driver: str | None) -> str:
    return "plan:price" if driver is None else f"plan:driver:{driver}"
