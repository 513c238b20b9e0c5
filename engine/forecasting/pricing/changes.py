"""Another plan of prices and promotions, read from the user's table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import InputError
from engine.data.ingest.periods import Periods
from engine.data.ingest.planner_tables import PlannerTable
from engine.data.ingest.promotions import ShardPlan, read_plan
from engine.data.readers import Kind, open_table
from engine.forecasting.pricing.curves import REGULAR_PRICE, UPLIFT, Plan
from engine.forecasting.pricing.plans import StoredPlan
from engine.forecasting.pricing.terms import Term
from engine.job.data import Data
from engine.job.section import Source
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.timeline import Timeline

_OTHER_LABEL = 1e7
"""The code of a label that has no lift of its own."""


@dataclass(frozen=True)
class Applied:
    """Changes laid over one shard's plan."""

    plan: Plan
    changed: dict[str | None, Flags]
    """`(series, horizon)` for the price (None), the uplift and each driver that the changes set, fitted or not."""
    rows: Ints
    """Those of the table that name a series here."""


@dataclass(frozen=True)
class PlanChanges:
    table: PlannerTable
    data: Data
    periods: Periods

    @property
    def in_horizon(self) -> Flags:
        """`(rows,)`"""
        (first, last), timeline = self.table.spans(self.periods), self.periods.timeline
        return (last >= timeline.history) & (first < timeline.periods)

    def applied(self, stored: StoredPlan) -> Applied:
        own, timeline = ShardPlan(self.table, stored.ids, self.data, self.periods), self.periods.timeline
        future, given = np.s_[:, timeline.history : timeline.periods], dict[str | None, Floats]()
        plan = dict(stored.plan)
        if None in plan:
            price, discount = (values[future] for values in own.prices())
            plan[REGULAR_PRICE] = regular = _regular_price(stored)
            given[None] = np.where(np.isnan(price), regular * (1 - discount), price)
        for name in (name for name in self.data.drivers if name in self.table.values.columns):
            terms = [term for term in stored.curves.terms if term.driver == name]
            labels = {term.label: float(term.code) for term in terms if term.kind == "label"}
            is_text, is_switch = not self.table.values[name].dtype.is_numeric(), all(term.is_switch for term in terms)
            given[name] = own.driver(name, labels if is_text else None, is_switch, _OTHER_LABEL)[future]
        if (uplift := own.uplift()) is not None:
            given[UPLIFT] = uplift[future]
        changed = {}
        for lever, values in given.items():
            old = plan.get(lever, np.full_like(values, np.nan if lever == UPLIFT else 0))
            changed[lever] = ~np.isnan(values) & (values != old)
            plan[lever] = np.where(changed[lever], values, old)
        return Applied(plan, changed, own.links[1])


def read_changes(source: Source, data: Data, terms: Sequence[Term], timeline: Timeline) -> PlanChanges:
    """A row sets the price or drivers of the series that it names: on a date, `from` and `to`, or throughout."""
    table = open_table(source, data)
    plan = read_plan(table, data, {term.driver: _kind(term) for term in terms if term.driver})
    if not set(plan.values.columns) - {data.in_stock}:
        levers = [*data.drivers, *([data.price, "discount"] if data.price else []), "uplift"]
        raise InputError(f"{table.name} changes nothing. A plan for this run can change {', '.join(levers)}.")
    changes = PlanChanges(plan, data, Periods(timeline, 0))
    if not changes.in_horizon.any():
        raise InputError(
            f"{table.name} has no row from {timeline.future[0]} to {timeline.future[-1]}, the run's future. "
            "To try a later plan, run the job with a longer forecast.horizon."
        )
    return changes


def _kind(term: Term) -> Kind:
    return "flag" if term.kind == "flag" else "id" if term.is_switch else "number"


def _regular_price(stored: StoredPlan) -> Floats:
    """Without a plan that says so, a cut in the run's prices is a promotion if they also hold the higher price."""
    if REGULAR_PRICE in stored.plan:
        return stored.plan[REGULAR_PRICE]
    price = stored.plan[None]
    highest = np.fmax.reduce(price, axis=1, keepdims=True)
    has_usual = bool(stored.curves.terms) and stored.curves.terms[0].kind == "price"
    return np.fmax(price, np.fmin(highest, stored.curves.usual[:, :1]) if has_usual else price)
