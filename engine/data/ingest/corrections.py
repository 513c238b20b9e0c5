"""`data.corrections`: planners' own values for past periods, or periods that they want left out."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.periods import Periods
from engine.data.ingest.planner_tables import PlannerTable, dated_by, of_rows, read_planner_table, refuse_any
from engine.data.readers import Table
from engine.job.data import Data
from engine.panel.arrays import Flags, Floats, Ints

LEFT_OUT = -1.0


def read_corrections(table: Table, data: Data) -> PlannerTable:
    if not table.has("value") or not dated_by(table, data):
        raise InputError(
            f'{table.name}: data.corrections needs "value", and "{data.date}" or "from" and "to". '
            f"It has {', '.join(table.columns[:20])}. Leave a value empty to leave its periods out."
        )
    corrections = read_planner_table(table, data, {"value": "number"})
    problem = '"value" is below 0. Give the units that should count, or leave it empty to leave the period out.'
    refuse_any(table, corrections.values["value"].cast(pl.Float64).to_numpy() < 0, problem)
    return corrections


def corrected_cells(
    tables: Sequence[PlannerTable],
    links: Sequence[tuple[Ints, Ints]],
    start: Ints,
    closed: Flags | None,
    periods: Periods,
) -> Floats | None:
    """`(series, history)`: the planner's value, `LEFT_OUT` or NaN. A series that was not on sale is not corrected."""
    if not tables:
        return None
    history = periods.timeline.history
    cells = np.full((len(start), history), np.nan, np.float32)
    for table, own in zip(tables, links, strict=True):
        values = table.values["value"].cast(pl.Float64).fill_null(LEFT_OUT).to_numpy()
        rows = table.rows_in_force(own, np.ones(len(values), bool), len(start), periods)[:, :history]
        np.copyto(cells, of_rows(values, rows), where=rows >= 0)
    cells[(np.arange(history) < start[:, None]) | (False if closed is None else closed[:, :history])] = np.nan
    return cells


def apply_corrections(cells: Floats, sales: Floats, in_stock: Floats | None) -> Flags:
    """Changes `sales` and `in_stock`, and says where a value was given. A planner's value is the whole demand."""
    confirmed = cells >= 0
    sales[confirmed], sales[cells == LEFT_OUT] = cells[confirmed], np.nan
    if in_stock is not None:
        in_stock[confirmed] = 1
    return confirmed
