"""A bounded look at a table whose columns have no roles yet."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from engine.data.readers.cells import as_text, days_written, written
from engine.data.readers.dates import is_date
from engine.data.readers.files import reading
from engine.data.readers.grid import Cells, coded
from engine.data.readers.guess.vocabulary import Meaning, meanings
from engine.data.readers.layout import has, position
from engine.data.readers.numbers import are_flags, parse_numbers
from engine.data.readers.table import Part, Table
from engine.job.data import Spelling

SAMPLE_CELLS = 8_000_000
SAMPLE_PARTS = 32

Content = Literal["date", "whole", "number", "flag", "text", "other"]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    content: Content
    values: pl.Series
    """Categorical; dates are without their time of day."""

    @property
    def meaning(self) -> Meaning | None:
        return next(iter(meanings(self.name)), None)

    @cached_property
    def numbers(self) -> pl.Series:
        """Roughly: each cell is read with whichever decimal mark fits it."""
        distinct = coded(self.values.cast(pl.String))
        return distinct.spread(_numbers(distinct.values))

    @property
    def is_numeric(self) -> bool:
        return self.content in ("whole", "number")


@dataclass(frozen=True)
class TableSample:
    columns: list[Column]
    rows: int
    whole: bool
    """Every row of the table is in it."""


def take_sample(table: Table, names: list[str], spelling: Spelling) -> TableSample:
    """The first rows of parts spread over the table, since a column may be constant within each file."""
    parts = table.parts[:: -(-len(table.parts) // SAMPLE_PARTS)]
    most = SAMPLE_CELLS // len(parts) // max(len(names), 8)
    frames = [_first_rows(part, names, most, spelling) for part in parts]
    frame = pl.concat(frames)
    whole = len(parts) == len(table.parts) and all(each.height < most for each in frames)
    columns = [Column(name, _content(values, spelling), values) for name, values in zip(names, frame, strict=True)]
    return TableSample(columns, frame.height, whole)


def distinct_rows(columns: list[Column]) -> int:
    return pl.DataFrame([column.values.to_physical() for column in set(columns)]).n_unique() if columns else 1


def quoted(names: str | list[str]) -> str:
    listed = [names] if isinstance(names, str) else names
    return ", ".join(f'"{name}"' for name in listed[:20]) + (", ..." if len(listed) > 20 else "")


def choices(columns: list[Column]) -> str:
    return quoted([column.name for column in columns]) or "its other columns"


def _first_rows(part: Part, names: list[str], most: int, spelling: Spelling) -> pl.DataFrame:
    grid = part.conventions.layout.open(part.name, part.origin)
    present = [at for at, name in enumerate(names) if has(grid.columns, name)]
    frame = pl.DataFrame(schema={str(at): pl.Categorical for at in range(len(names))})
    for rows in grid.rows([position(part.name, grid.columns, names[at]) for at in present], Counter()):
        with reading(part.name, "a table"):
            batch = pl.DataFrame(
                [_text(cells, spelling).alias(str(at)) for at, cells in zip(present, rows.cells, strict=True)]
            )
        frame = pl.concat([frame, batch], how="diagonal")
        if frame.height >= most:
            break
    return frame.head(most)


def _text(cells: Cells, spelling: Spelling) -> pl.Series:
    if isinstance(cells, pl.Series) and (
        cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Binary, pl.Null)
    ):
        return pl.repeat(None, cells.len(), dtype=pl.Categorical, eager=True)
    distinct = coded(cells.dt.date() if isinstance(cells, pl.Series) and cells.dtype == pl.Datetime else cells)
    days = days_written(distinct.values, spelling)
    return distinct.spread(days.fill_null(as_text(distinct.values)).cast(pl.Categorical))


def _numbers(text: pl.Series) -> pl.Series:
    return parse_numbers(text, ".").fill_null(parse_numbers(text, ","))


def _content(values: pl.Series, spelling: Spelling) -> Content:
    """What nearly all cells are. The odd one out is for the reader to name."""
    text = written(values.gather_every(max(1, values.len() // 500)), spelling).drop_nulls()
    if text.is_empty():
        text = written(values.unique(), spelling).drop_nulls().sort().head(500)
    enough = 0.8 * text.len()
    if text.is_empty() or text.str.contains(r"^\d\d?:\d\d").sum() >= enough:
        return "other"
    if sum(map(is_date, text)) >= enough:
        return "date"
    numbers = _numbers(text)
    if numbers.count() >= enough:
        return "whole" if (numbers % 1 == 0).all() else "number"
    return "flag" if are_flags(text) else "text"
