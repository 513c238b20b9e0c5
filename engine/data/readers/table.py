"""A table is a list of parts, each of which can be read on its own, on any machine, in bounded memory."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

import polars as pl
import pyarrow as pa

from engine import InputError
from engine.data.readers.cells import DTYPES, BadCell, Kind, convert
from engine.data.readers.conventions import Conventions
from engine.data.readers.files import LeftOut, reading
from engine.data.readers.frames import content_hash
from engine.data.readers.grid import Cells, CodedCells, RawRows
from engine.data.readers.layout import FileLayout, Origin, has, origins, position
from engine.data.readers.wide import period_columns
from engine.job.data import ONLY_KEY, Data, Spelling, plain_name
from engine.job.section import Source

ONLY_SERIES = "all"
FIXED_NAMES = frozenset(
    map(plain_name, ("date", "on_hand", "quantity", "listed", "delisted", "closed_from", "closed_to", "from", "to"))
)
SALES_ONLY = {"separator", "sheet", "columns", "count_rows", "series_in_columns"}


@dataclass(frozen=True)
class Part:
    """One file or frame, or a slice of one."""

    name: str
    origin: Origin
    conventions: Conventions
    whole: "Part | None" = None
    """What it is a slice of."""

    @cached_property
    def fingerprint(self) -> str:
        return content_hash(self.origin) if isinstance(self.origin, pl.DataFrame) else self.origin.fingerprint

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.origin.estimated_size()) if isinstance(self.origin, pl.DataFrame) else self.origin.size

    @property
    def columns(self) -> list[str]:
        return self.conventions.layout.open(self.name, self.origin).columns

    def batches(self, kinds: Mapping[str, Kind], counts: Counter[str] | None = None) -> Iterator[pl.DataFrame]:
        """Columns are spelled as in `kinds`. Rows that hold no data (empty ones, totals) are added to `counts`."""
        for batch in self.cells(kinds, counts):
            yield pl.DataFrame([as_column(cells).alias(name) for name, cells in batch.items()])

    def cells(self, kinds: Mapping[str, Kind], counts: Counter[str] | None = None) -> Iterator[dict[str, Cells]]:
        """The same, with ids as codes into their words, which is how files store them."""
        grid = self.conventions.layout.open(self.name, self.origin)
        positions = [position(self.name, grid.columns, column) for column in kinds]
        settled = self.conventions.settle(kinds)
        for rows in grid.rows(positions, Counter() if counts is None else counts):
            columns = zip(settled.items(), rows.cells, strict=True)
            yield {name: self.convert(rows, cells, name, kind) for (name, kind), cells in columns}

    def describe_row(self, index: int) -> str:
        """`index` counts from 0 through all the batches. Reads up to that row again."""
        for rows in self.conventions.layout.open(self.name, self.origin).rows([0], Counter()):
            if index < len(rows.numbers):
                return f"{self.name}, row {rows.numbers[index]}"
            index -= len(rows.numbers)
        return self.name

    def convert(self, rows: RawRows, cells: Cells, column: str, kind: Kind) -> Cells:
        try:
            return convert(cells, kind, column, self.conventions)
        except BadCell as bad:
            raise InputError(f'{self.name}, row {rows.numbers[bad.index]}: "{column}" {bad.problem}') from None
        except (pl.exceptions.PolarsError, pa.ArrowException):
            with reading(f'{self.name}, column "{column}"', "text, numbers or dates"):
                raise


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    """Those of its first part."""
    parts: list[Part]
    left_out: LeftOut = field(default_factory=dict)

    def has(self, column: str) -> bool:
        return has(self.columns, column)

    def settle(self, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
        """Decides each "any". That takes a pass over a text file, which parts sent to other machines then skip."""
        return self.parts[0].conventions.settle(kinds)

    def read(self, kinds: Mapping[str, Kind], counts: Counter[str] | None = None) -> pl.DataFrame:
        if batches := [batch for part in self.parts for batch in part.batches(kinds, counts)]:
            return pl.concat(batches, how="vertical_relaxed")
        return pl.DataFrame(schema={column: DTYPES[kind] for column, kind in self.settle(kinds).items()})


def open_sales(data: Data) -> Table:
    """The sales as a long table with the job's keys, date and target, however the files lay them out."""
    layout = replace(_layout(data, set(), keyed=True), date=data.date, value=data.target)
    if data.series_in_columns:
        layout = replace(layout, series=data.keys[-1])
    if data.count_rows:
        layout = replace(layout, supplied={**layout.supplied, data.target: 1})
    return open_laid_out(data.sales, layout)


def open_table(source: Source, data: Data, *, keyed: bool = False) -> Table:
    """Any table but the sales. `keyed` is for those that need the keys, which a job of one series may not have."""
    layout = _layout(data, SALES_ONLY, keyed)
    table = open_laid_out(source, layout)
    if table.has(data.date) or len(period_columns(table.name, table.columns, data)) < 2:
        return table
    return open_laid_out(source, replace(layout, date=data.date, value=_wide_value(table.name, data)))


def open_laid_out(source: Source, layout: FileLayout) -> Table:
    left_out: LeftOut = {}
    found = origins(source, left_out)
    name = PurePath(source).name if isinstance(source, str) else getattr(source, "name", found[0][0])
    conventions = Conventions(source if len(found) > 1 else found[0][1], name, layout)
    return Table(name, layout.open(*found[0]).columns, [Part(*each, conventions) for each in found], left_out)


def spelling_of(data: Data, without: Collection[str] = ()) -> Spelling:
    """Parts travel with these settings alone, since `data` may hold whole frames."""
    return Spelling(**{name: getattr(data, name) for name in Spelling.model_fields if name not in without})


def _layout(data: Data, without: set[str], keyed: bool) -> FileLayout:
    spelling = spelling_of(data, without)
    known = frozenset(plain_name(column) for column, _ in data.roles) | (FIXED_NAMES if without else set())
    return FileLayout(spelling, known, supplied={ONLY_KEY: ONLY_SERIES} if keyed and data.keys == [ONLY_KEY] else {})


def as_column(cells: Cells) -> pl.Series:
    if isinstance(cells, CodedCells):
        return cells.spread(cells.values.cast(pl.Categorical))
    return cells.cast(pl.Int32) if cells.dtype == pl.UInt8 else cells


def _wide_value(table: str, data: Data) -> str:
    """Nothing in a table with a column for each period says what its cells are, so its name must."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    columns = [column for column, role in data.roles if role in ("price", "drivers", "in_stock")]
    if named := [column for column in columns if letters(column) in letters(table)]:
        return max(named, key=len)
    raise InputError(
        f"{table}: has a column for each period, so its name must say what the cells hold. "
        f"Name the file or sheet after the job's price, in_stock or a driver ({', '.join(columns) or 'it has none'})."
    )
