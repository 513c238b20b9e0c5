"""Plans of prices and promotions as planners write them. One file serves a run and a what-if."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.periods import Periods
from engine.data.ingest.planner_tables import PlannerTable, dated_by, of_rows, read_planner_table, refuse_any
from engine.data.readers import Kind, Table
from engine.job.data import Data, plain_name
from engine.panel.arrays import Flags, Floats, Ints

DISCOUNT, UPLIFT = "discount", "uplift"
MOST_UPLIFT = 9
"""A larger one is a percentage without its sign."""


def has_spans(table: Table, data: Data) -> bool:
    """It has `from` or `to`, and sets something. A list of products may have such columns too."""
    own = {plain_name(column) for column, _ in data.roles}
    spans = any(table.has(end) for end in ("from", "to") if plain_name(end) not in own)
    return spans and bool(_shares(table, data) or known_ahead(table, data))


def is_plan(table: Table, data: Data) -> bool:
    """A side table by single dates is one only for a discount or an uplift. A price beside them has counted them."""
    by_date = bool(dated_by(table, data) and _shares(table, data)) and not (data.price and table.has(data.price))
    return has_spans(table, data) or (by_date and bool(data.price or table.has(UPLIFT)))


def read_plan(table: Table, data: Data, kinds: Mapping[str, Kind]) -> PlannerTable:
    """`kinds` are those that other tables have settled for the drivers."""
    columns = {column: kinds.get(column, kind) for column, kind in known_ahead(table, data).items()}
    plan = read_planner_table(table, data, columns | dict.fromkeys(_shares(table, data), "number"))
    limits = {
        DISCOUNT: (lambda x: (x < 0) | (x >= 1), "must be a share of the regular price, such as 0.2 or 20%."),
        UPLIFT: (lambda x: (x <= -1) | (x > MOST_UPLIFT), "must be a share of regular demand, such as 0.5 or 50%."),
    }
    checked = {name: limits[name] for name in _shares(table, data)}
    if data.price in columns:
        checked[str(data.price)] = (lambda x: x <= 0, "must be above 0. Leave it empty to keep the planned price.")
    for name, (is_wrong, problem) in checked.items():
        refuse_any(table, is_wrong(plan.values[name].cast(pl.Float64).to_numpy()), f'"{name}" {problem}')
    if DISCOUNT in checked and not data.price and UPLIFT not in checked and not columns:
        raise InputError(f'{table.name} has a discount, but the job has no data.price. Name it, or add an "uplift".')
    return plan


@dataclass(frozen=True)
class ShardPlan:
    """What a plan says of some series. Arrays are `(series, extended periods)`, NaN where it says nothing."""

    plan: PlannerTable
    ids: pl.DataFrame
    data: Data
    periods: Periods

    @cached_property
    def links(self) -> tuple[Ints, Ints]:
        return self.plan.links(self.ids)

    def cells(self, values: Floats) -> Floats:
        """From a value for each row."""
        return of_rows(values, self._rows(~np.isnan(values)))

    def driver(self, name: str, categories: Mapping[str, float] | None, is_switch: bool, other: float = 0) -> Floats:
        """An empty flag or label means none. `other` is the code of a label that `categories` lacks."""
        column = self.plan.values[name]
        if categories is not None:
            coded = column.cast(pl.String).replace_strict(dict(categories), default=other, return_dtype=pl.Float32)
            column = coded.set(column.is_null(), None)
        values = column.cast(pl.Float32).to_numpy()
        return self.cells(np.nan_to_num(values) if is_switch else values)

    def uplift(self) -> Floats | None:
        return self.cells(self._share(UPLIFT)) if self._has_share(UPLIFT) else None

    def prices(self) -> tuple[Floats, Floats]:
        """The price and the discount. A cell has one of them at most, and a row with both has its price."""
        price, discount = self._column(str(self.data.price)), self._share(DISCOUNT)
        rows = self._rows(~np.isnan(price) | ~np.isnan(discount))
        return of_rows(price, rows), of_rows(np.where(np.isnan(price), discount, np.nan), rows)

    def promoted(self) -> Flags:
        """Where a row gives a discount, or ends and sets anything. A price with no end is the regular one."""
        offered = self._share(DISCOUNT) > 0
        for column in (column for column in self.plan.values if column.name != self.data.in_stock):
            is_set = (column != 0).fill_null(False) if column.dtype.is_numeric() else column.is_not_null()
            offered |= is_set.to_numpy() & ~self.plan.is_open
        return self._rows(offered) >= 0

    def _rows(self, given: Flags) -> Ints:
        return self.plan.rows_in_force(self.links, given, self.ids.height, self.periods)

    def _has_share(self, name: str) -> bool:
        return name in self.plan.values.columns and name not in self.data.drivers

    def _share(self, name: str) -> Floats:
        return self._column(name if self._has_share(name) else "")

    def _column(self, name: str) -> Floats:
        if name not in self.plan.values.columns:
            return np.full(len(self.plan.first), np.nan)
        return self.plan.values[name].cast(pl.Float64).to_numpy()


def known_ahead(table: Table, data: Data) -> dict[str, Kind]:
    kinds: dict[str | None, Kind] = {data.price: "number", data.in_stock: "flag", **dict.fromkeys(data.drivers, "any")}
    return {column: kind for column, kind in kinds.items() if column and table.has(column)}


def _shares(table: Table, data: Data) -> list[str]:
    """A column that the job names keeps the role that it has there."""
    own = {plain_name(column) for column, _ in data.roles}
    return [name for name in (DISCOUNT, UPLIFT) if table.has(name) and name not in own]
