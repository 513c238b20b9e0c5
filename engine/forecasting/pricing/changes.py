"""Another plan of prices and promotions, read from the user's table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.ids import find
from engine.data.ingest.periods import Periods
from engine.data.readers import Kind, Table, open_table
from engine.forecasting.pricing.curves import Plan
from engine.forecasting.pricing.terms import PRICE, Term
from engine.job.data import Data, plain_name
from engine.job.section import Source
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.timeline import Timeline

_OTHER_LABEL = 1e7
"""The code of a label that has no lift of its own."""
_IGNORED = ("note", "reason", "comment")


@dataclass(frozen=True)
class Changes:
    name: str
    targets: pl.DataFrame
    """The distinct ids that the table names, in any of the keys and attributes. With no such column, it means all."""
    values: Plan
    """Each `(targets, horizon)`, NaN where the run's plan stands."""
    counts: Counter[str]

    def target_of(self, ids: pl.DataFrame) -> Ints:
        """`(series,)`: each series' row of `targets`, or -1."""
        return find(ids, self.targets, self.targets.columns)

    def applied(self, plan: Plan, target: Ints) -> tuple[Plan, Flags]:
        """The new plan, and the series for which it differs."""
        new, differs = dict(plan), np.zeros(len(target), bool)
        for driver, values in self.values.items():
            given = (target >= 0)[:, None] & ~np.isnan(values[target])
            new[driver] = np.where(given, values[target], plan[driver])
            differs |= (given & (new[driver] != plan[driver])).any(axis=1)
        return new, differs


def read_changes(source: Source, data: Data, terms: Sequence[Term], timeline: Timeline) -> Changes:
    """A row sets the price or drivers of the series that it names: on a date, `from` and `to`, or throughout."""
    table = open_table(source, data)
    ids = [column for column in (*data.keys, *data.attributes) if table.has(column)]
    dates = [column for column in dict.fromkeys((data.date, "date", "from", "to")) if table.has(column)]
    levers = _levers(table, data, terms, [*ids, *dates])
    kinds: dict[str, Kind] = dict.fromkeys(ids, "id")
    kinds |= dict.fromkeys(dates, "date")
    kinds |= {column: _kind(term) for column, term in levers.items()}
    rows = table.read(kinds)
    names = pl.DataFrame([rows[column].cast(pl.String) for column in ids])
    for column in ids:
        _refuse_any(table, rows[column].is_null().to_numpy(), f'"{column}" is empty. Fill it, or leave the column out.')

    first, last = _periods(table, rows, dates, timeline)
    length = np.maximum(last - first + 1, 0)
    if not length.any():
        raise InputError(
            f"{table.name} has no row from {timeline.future[0]} to {timeline.future[-1]}, the run's future."
        )
    counts = +Counter(rows_outside_the_horizon=int((length == 0).sum()))
    changes = Changes(table.name, names.filter(length > 0).unique(maintain_order=True) if ids else names, {}, counts)
    row = np.repeat(np.arange(rows.height), length)
    period = first[row] + np.arange(len(row)) - np.repeat(np.cumsum(length) - length, length)
    cells = (changes.target_of(rows.with_columns(names))[row], period)

    values = {}
    for column, term in levers.items():
        given = _numbers(table, rows[column], term, terms)[row]
        values[term.driver] = grid = np.full((max(changes.targets.height, 1), timeline.horizon), np.nan, np.float32)
        np.fmax.at(grid, cells, given)
        clash = np.bincount(row, given < grid[cells]) > 0
        _refuse_any(table, clash, f'another row gives a different "{column}" for the same period. Keep one of them.')
    return Changes(table.name, changes.targets, values, counts)


def _levers(table: Table, data: Data, terms: Sequence[Term], others: list[str]) -> dict[str, Term]:
    """The columns that the table changes, each with a term of it."""
    known = {term.driver: term for term in terms if term.driver} | ({data.price: PRICE} if data.price else {})
    allowed = {plain_name(column) for column in (*known, *others, *_IGNORED, data.target, data.in_stock or "")}
    can = f"A plan for this run can change {', '.join(known)}."
    # A misspelt id column would widen a change from one product to all.
    if strangers := [column for column in table.columns if plain_name(column) not in allowed]:
        raise InputError(f'{table.name}: "{strangers[0]}" is not a key, an attribute, a date or a fitted effect. {can}')
    if not (levers := {column: term for column, term in known.items() if table.has(column)}):
        raise InputError(f"{table.name} changes nothing. {can}")
    return levers


def _kind(term: Term) -> Kind:
    return "flag" if term.kind == "flag" else "id" if term.is_switch else "number"


def _periods(table: Table, rows: pl.DataFrame, dates: list[str], timeline: Timeline) -> tuple[Ints, Ints]:
    """Each row's first and last period after the origin. An empty `from` or `to` is open."""
    days = {column: rows[column].to_physical().cast(pl.Float64).to_numpy() for column in dates}
    unknown = np.full(rows.height, np.nan)
    single = next((column for column in dates if column not in ("from", "to")), None)
    day = unknown if single is None else days[single]
    first, last = (np.where(np.isnan(days.get(end, unknown)), day, days.get(end, unknown)) for end in ("from", "to"))
    if single is not None:
        _refuse_any(table, np.isnan(first) & np.isnan(last), f'"{single}" is empty. Fill it, or leave the column out.')
    _refuse_any(table, first > last, '"from" is after "to". Swap them.')

    def period(day: Floats, otherwise: int) -> Ints:
        found = Periods(timeline, 0).of(np.nan_to_num(day).astype(np.int64)) - timeline.history
        return np.where(np.isnan(day), otherwise, found)

    return np.maximum(period(first, 0), 0), np.minimum(period(last, timeline.horizon), timeline.horizon - 1)


def _numbers(table: Table, cells: pl.Series, term: Term, terms: Sequence[Term]) -> Floats:
    """As a panel holds them. An empty flag or label means none, as it does in the job's own tables."""
    if _kind(term) == "id":
        labels = {t.label: t.code for t in terms if t.driver == term.driver and t.kind == "label"}
        coded = cells.cast(pl.String).replace_strict(labels, default=_OTHER_LABEL, return_dtype=pl.Float32)
        return np.where(cells.is_null().to_numpy(), np.float32(0), coded.to_numpy())
    values = cells.cast(pl.Float32).to_numpy()
    if term.kind == "price":
        _refuse_any(table, values <= 0, f'"{cells.name}" must be above 0. Leave it empty to keep the planned price.')
    return np.nan_to_num(values) if term.is_switch else values


def _refuse_any(table: Table, wrong: Flags, problem: str) -> None:
    if wrong.any():
        where = table.parts[0].describe_row(int(wrong.argmax())) if len(table.parts) == 1 else table.name
        raise InputError(f"{where}: {problem}")
