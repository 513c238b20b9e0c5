"""What a run keeps of each shard's curves and planned prices and drivers, so that another plan can be tried."""

from collections.abc import Sequence

import polars as pl

from engine.panel import Panel
from engine.pricing.curves import Curves, Plan
from engine.pricing.response import Factors
from engine.pricing.terms import PRICE, Term

CROSS_STRENGTH = "curve:cross_strength"


def plan_table(panel: Panel, factors: Factors) -> pl.DataFrame | None:
    """A row per series: its ids, the columns of `factors.table`, its curve, and its plan after the origin."""
    if factors.curves is None:
        return None
    terms = [*factors.curves.terms, *([] if panel.price is None else [PRICE])]
    arrays = {_column(term.driver): term.source(panel)[:, panel.timeline.history :] for term in terms}
    arrays |= {"curve:coefficients": factors.curves.coefficients, "curve:usual": factors.curves.usual}
    if factors.cross_strength is not None:
        arrays[CROSS_STRENGTH] = factors.cross_strength
    summary = [column for column in factors.table if column.name not in panel.ids.columns]
    return panel.ids.hstack([*summary, *(pl.Series(name, values.copy()) for name, values in arrays.items())])


def stored_plan(table: pl.DataFrame, terms: Sequence[Term]) -> tuple[Curves, Plan]:
    """Undo `plan_table`."""
    curves = Curves(tuple(terms), table["curve:coefficients"].to_numpy(), table["curve:usual"].to_numpy())
    drivers = [term.driver for term in (*terms, PRICE) if _column(term.driver) in table.columns]
    return curves, {driver: table[_column(driver)].to_numpy() for driver in drivers}


def _column(driver: str | None) -> str:
    return "plan:price" if driver is None else f"plan:driver:{driver}"
