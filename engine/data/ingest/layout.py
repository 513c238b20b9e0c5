"""What each of a job's tables is joined on, and what it supplies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import polars as pl

from engine import InputError
from engine.data.ingest.calendars import CalendarTable, find_calendars
from engine.data.ingest.promotions import has_spans, known_ahead
from engine.data.ingest.term_names import refuse_misnamed_terms
from engine.data.readers import Kind, Table, open_sales, open_table
from engine.job import Job
from engine.job.data import Data, plain_name
from engine.job.stock import INVENTORY_COLUMNS

Role = Literal["sales", "side", "inventory", "open_orders", "lifecycle"]

LIFECYCLE_COLUMNS = ("listed", "delisted", "closed_from", "closed_to")


@dataclass(frozen=True)
class TableLayout:
    name: str
    role: Role
    on: tuple[str, ...]
    """The text columns that it is joined on."""
    date: str | None = None
    gives: tuple[str, ...] = ()
    """Text that is constant within a series: attributes, and columns that later tables are joined on."""
    values: Mapping[str, Kind] = field(default_factory=dict)
    calendar: CalendarTable | None = None
    """Where its dates come from, if it has only week numbers or the like."""

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of the columns to read."""
        dated: dict[str, Kind] = {self.date: "date"} if self.date else {}
        if self.calendar:
            dated = {self.calendar.column: "id"}
        return {**dict.fromkeys((*self.on, *self.gives), "id"), **dated, **self.values}

    @property
    def text(self) -> list[str]:
        return [*self.on, *self.gives, *(name for name, kind in self.values.items() if kind == "id")]

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.values.items() if kind != "id"]

    def has_all(self, columns: Sequence[str]) -> bool:
        return set(columns) <= set(self.on)


def open_tables(job: Job) -> list[tuple[TableLayout, Table]]:
    """The sales come first, and every table after those that it is joined through."""
    data = job.data
    sales = _named(open_sales(data), data.sales, "data.sales")
    values: dict[str, Kind] = {data.target: "number", **known_ahead(sales, data)}
    opened = [(TableLayout(sales.name, "sales", tuple(data.keys), data.date, values=values), sales)]
    listed = open_listed(data, "tables")
    waiting = [table for table in listed if not has_spans(table, data)]
    calendars = find_calendars(sales, waiting, data)
    waiting.sort(key=lambda table: (table.has(data.date), bool(known_ahead(table, data))))
    while waiting:
        layouts = (_side_layout(table, [other for _, other in opened], calendars, data) for table in waiting)
        place, layout = next(((i, lay) for i, lay in enumerate(layouts) if lay.date or lay.on), (0, None))
        if layout is None:
            raise InputError(
                f"{waiting[0].name} shares no column with the other tables, so it cannot be joined. It has "
                f"{', '.join(waiting[0].columns[:20])}. Name a column as the sales do ({', '.join(data.keys)}, "
                f"{data.date}), or take the table out of data.tables."
            )
        opened.append((layout, waiting.pop(place)))
    opened += _special_tables(job)
    plans = [(TableLayout(table.name, "side", ()), table) for table in listed if has_spans(table, data)]
    _require_columns(opened + plans, data)
    return _with_text_given(opened, data)


def open_listed(data: Data, setting: Literal["tables", "corrections"]) -> list[Table]:
    sources = enumerate(getattr(data, setting))
    return [_named(open_table(source, data), source, f"data.{setting}[{place}]") for place, source in sources]


def _named(table: Table, source: object, setting: str) -> Table:
    """A frame has no file name, so it goes by its setting."""
    return replace(table, name=setting) if isinstance(source, pl.DataFrame) else table


def _side_layout(table: Table, earlier: list[Table], calendars: Mapping[str, CalendarTable], data: Data) -> TableLayout:
    values = known_ahead(table, data)
    calendar = next(
        (c for c in calendars.values() if values and table.has(c.column) and not table.has(data.date)), None
    )
    date = data.date if calendar or table.has(data.date) else None
    on = tuple(key for key in data.keys if table.has(key))
    # Lists of products and of stores may both have a `name`, which joins nothing.
    describes_ids = on and not date and not values
    if not describes_ids and len(on) < len(data.keys):
        spelled = {plain_name(column): column for other in reversed(earlier) for column in other.columns if column}
        spelled |= {plain_name(column): column for column in data.attributes if plain_name(column) in spelled}
        claimed = {plain_name(column) for column, role in data.roles if role != "attributes"} | calendars.keys()
        on += tuple(spelled[name] for name in sorted(spelled.keys() - claimed) if table.has(spelled[name]))
    return TableLayout(table.name, "side", on, date, values=values, calendar=calendar)


def _special_tables(job: Job) -> list[tuple[TableLayout, Table]]:
    data, keys, opened = job.data, tuple(job.data.keys), []
    values: dict[str, Kind]
    if data.lifecycle is not None:
        table = _named(open_table(data.lifecycle, data, keyed=True), data.lifecycle, "data.lifecycle")
        on = tuple(key for key in keys if table.has(key))
        values = {column: "date" for column in LIFECYCLE_COLUMNS if table.has(column)}
        if not values:
            raise InputError(f"{table.name}: data.lifecycle needs one of the columns {', '.join(LIFECYCLE_COLUMNS)}.")
        if not on and {"listed", "delisted"} & values.keys():
            raise InputError(f"{table.name} does not say what is listed. Give it one of {', '.join(keys)}.")
        opened.append((TableLayout(table.name, "lifecycle", on, values=values), table))
    if job.stock and job.stock.inventory is not None:
        table = _named(open_table(job.stock.inventory, data, keyed=True), job.stock.inventory, "stock.inventory")
        refuse_misnamed_terms(table, job)
        optional = {name: cast(Kind, kind) for name, kind in INVENTORY_COLUMNS.items() if table.has(name)}
        values = {name: kind for name, kind in {"on_hand": "number", **optional}.items() if name not in keys}
        opened.append((TableLayout(table.name, "inventory", keys, values=values), table))
    if job.stock and job.stock.open_orders is not None:
        table = _named(open_table(job.stock.open_orders, data, keyed=True), job.stock.open_orders, "stock.open_orders")
        date = data.date if table.has(data.date) and not table.has("date") else "date"
        opened.append(
            (TableLayout(table.name, "open_orders", keys, values={date: "date", "quantity": "number"}), table)
        )
    return opened


def _with_text_given(opened: list[tuple[TableLayout, Table]], data: Data) -> list[tuple[TableLayout, Table]]:
    """Leaves out the side tables that the job has no use for."""
    used: list[tuple[TableLayout, Table]] = []
    wanted = dict.fromkeys(data.attributes)
    for layout, table in reversed(opened):
        if layout.role not in ("lifecycle", "open_orders"):
            taken = (*layout.on, *data.keys, *layout.values)
            layout = replace(layout, gives=tuple(name for name in wanted if table.has(name) and name not in taken))
        if layout.gives or layout.values or layout.has_all(data.keys):
            used.insert(0, (layout, table))
            wanted |= dict.fromkeys(layout.on)
    return used


def _require_columns(opened: list[tuple[TableLayout, Table]], data: Data) -> None:
    """The readers name what the sales themselves lack."""
    for column, setting in data.roles:
        roles = ("sales", "side", "inventory") if setting == "attributes" else ("sales", "side")
        tables = [table for layout, table in opened if layout.role in roles]
        if setting not in ("keys", "date", "target") and not any(table.has(column) for table in tables):
            found = "; ".join(f"{table.name} has {', '.join(table.columns[:20])}" for table in tables)
            raise InputError(
                f'data.{setting} names "{column}", which no table has. {found}. '
                "Mend the name, or add its table to data.tables."
            )
