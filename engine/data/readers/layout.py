"""From a file of any format and shape to a long table with the job's columns."""

import difflib
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.arrow_part import ArrowPart
from engine.data.readers.delimited import open_delimited
from engine.data.readers.downloads import at_hand
from engine.data.readers.files import WORKBOOKS, File, LeftOut, list_files, reading
from engine.data.readers.frames import Frame
from engine.data.readers.grid import Grid, RawRows, Reshaped, constant
from engine.data.readers.header import TOTAL
from engine.data.readers.wide import Unpivoted, period_columns
from engine.job.data import Spelling, plain_name
from engine.job.database import DatabaseTable
from engine.job.section import Fetched, Source

Origin = File | ArrowPart | pl.DataFrame


@dataclass(frozen=True)
class FileLayout:
    spelling: Spelling
    known: frozenset[str]
    """Plain names that the header may hold."""
    date: str | None = None
    value: str | None = None
    """What the cells of a wide table hold. Without it, the table is left as it is."""
    series: str | None = None
    """What the headers name, where each column is a series."""
    supplied: dict[str, str | int] = field(default_factory=dict)
    """Constant columns, for a table that lacks them."""

    def open(self, name: str, origin: Origin) -> Grid:
        grid: Grid
        if isinstance(origin, File):
            grid = self._open_file(origin)
        else:
            grid = Frame(origin) if isinstance(origin, pl.DataFrame) else origin
        if len(grid.columns) > limits.MAX_COLUMNS:
            raise InputError(
                f"{name}: has {len(grid.columns):,} columns, and the limit is {limits.MAX_COLUMNS:,}. "
                "Write one row for each series and period."
            )
        grid = _with_constants(grid, dict(origin.partitions) if isinstance(origin, File) else {})
        return _with_constants(self._long(name, grid), dict(self.supplied))

    def _open_file(self, file: File) -> Grid:
        with reading(file.name, "a file"):
            file = replace(file, path=at_hand(file.path, file.size, file.downloads))
        with reading(file.name, "a file"), file.path.open("rb") as stream:
            magic = stream.read(4)
            members = zipfile.ZipFile(stream).namelist() if magic == b"PK\x03\x04" else []
        if magic == b"PAR1" or (magic and file.path.suffix.lower() == ".parquet"):
            from engine.data.readers.parquet import open_parquet

            return open_parquet(file)
        if magic == b"\xd0\xcf\x11\xe0" or {"[Content_Types].xml", "content.xml"}.intersection(members):
            from engine.data.readers.workbook import open_sheet

            return open_sheet(file, file.sheet or self.spelling.sheet, tuple(self.spelling.columns or ()), self.known)
        if magic.startswith(b"<") and re.search(f"{WORKBOOKS}$", file.name, re.I):
            raise InputError(f"{file.name}: is a web page named as a workbook. Open it in Excel, and save it as .xlsx.")
        return open_delimited(file, self.spelling, self.known)

    def _long(self, name: str, grid: Grid) -> Grid:
        if not self.value or not self.date:
            return grid
        if self.series:
            spread = [
                at
                for at, column in enumerate(grid.columns)
                if column and plain_name(column) not in self.known and not TOTAL.fullmatch(column.strip())
            ]
            return Unpivoted(grid, spread, self.series, self.value) if spread else grid
        if not has(grid.columns, self.date) and (periods := period_columns(name, grid.columns, self.spelling)):
            return Unpivoted(grid, periods, self.date, self.value)
        return grid


@dataclass(frozen=True)
class _Extended(Reshaped):
    constants: dict[str, str | int | None]

    @property
    def columns(self) -> list[str]:
        return [*self.grid.columns, *self.constants]

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        width, values = len(self.grid.columns), list(self.constants.values())
        own = [at for at in positions if at < width] or [0]
        for rows in self.grid.rows(own, counts):
            read = dict(zip(own, rows.cells, strict=True))
            height = len(rows.numbers)
            yield RawRows(
                [read[at] if at < width else constant(values[at - width], height) for at in positions], rows.numbers
            )


def _with_constants(grid: Grid, constants: dict[str, str | int | None]) -> Grid:
    lacking = {column: value for column, value in constants.items() if not has(grid.columns, column)}
    return _Extended(grid, lacking) if lacking else grid


def origins(source: Origin | Source, left_out: LeftOut | None = None) -> list[tuple[str, Origin]]:
    """What a source is made of, with the names that messages use."""
    if isinstance(source, pl.DataFrame):
        return [("the frame", source)]
    if isinstance(source, str):
        from engine.data.sources.lakes import open_lake

        lake = open_lake(source)
        parts: Sequence[File | ArrowPart] = lake.parts if lake else list_files(source, left_out)
    elif isinstance(source, DatabaseTable):
        from engine.data.sources.queries import as_part

        parts = [as_part(source)]
    elif isinstance(source, Fetched):
        parts = source.parts
        (left_out if left_out is not None else {}).update(source.left_out)
    else:
        parts = [source]
    return [(part.name, part) for part in parts]


def has(columns: Sequence[str], column: str) -> bool:
    return plain_name(column) in map(plain_name, columns)


def position(table: str, columns: Sequence[str], column: str) -> int:
    """Letter case and stray spaces are forgiven, unless they are what tells two columns apart."""
    found = [at for at, name in enumerate(columns) if name == column]
    found = found or [at for at, name in enumerate(columns) if plain_name(name) == plain_name(column)]
    if len(found) > 1:
        raise InputError(f'{table}: has {len(found)} columns called "{column}". Rename all but one.')
    if not found:
        close = difflib.get_close_matches(column, columns, n=1)
        listed = ", ".join(name[:40] for name in columns[:20]) + (", ..." if len(columns) > 20 else "")
        mend = f'Did you mean "{close[0]}"?' if close else "Name one of these, or set data.columns if it has no header."
        raise InputError(f'{table}: has no column "{column}". Its columns are: {listed}. {mend}')
    return found[0]
