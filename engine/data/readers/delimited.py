"""CSV, TSV and their kin, a block at a time."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.files import File, reading
from engine.data.readers.grid import RawRows
from engine.data.readers.header import data_rows, filled, find_header, known_names
from engine.data.readers.period_header import column_names
from engine.data.readers.text import encoding_of, line_blocks
from engine.job.data import Spelling

SEPARATORS = "\t;|,"
"""In a tie the comma loses, since it also turns up inside names and numbers."""


@dataclass(frozen=True)
class Delimited:
    file: File
    encoding: str | None
    separator: str
    columns: list[str]
    lines_above: int
    """Lines before the first row of data."""
    typed = False

    @property
    def usual_mark(self) -> str | None:
        return "." if self.separator == "," else None

    @property
    def _span(self) -> tuple[int, int]:
        return self.file.span or (0, self.file.size)

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        with reading(self.file.name, "CSV"):
            if not (self.encoding or self._span[0]) and not (chosen := encoding_of(self.file)).startswith("utf"):
                counts[f"code_pages_chosen as {chosen}"] += 1
            yield from data_rows(self._frames(), self.columns, positions, counts, self._span[1] == self.file.size)

    def _frames(self) -> Iterator[tuple[pl.DataFrame, range | np.ndarray]]:
        skip, first = 0 if self._span[0] else self.lines_above, self.lines_above + 1
        for block in line_blocks(self.file, self.encoding):
            if skip:
                *skipped, block = block.split(b"\n", skip)
                skip -= len(skipped)
            if block and not skip:
                frame = self._parse(block, first)
                yield frame, range(first, first + frame.height)
                first += frame.height

    def _parse(self, block: bytes, first: int) -> pl.DataFrame:
        """Every column is parsed, asked for or not: only so does a row with a cell too many show."""
        schema = {str(at): pl.String for at in range(len(self.columns))}
        if not block.startswith((b"\n", b"\r")) and not (b'"' in block and f'{self.separator} "'.encode() in block):
            try:
                frame = pl.read_csv(block, has_header=False, separator=self.separator, schema=schema)
                # Between two stray quotes, Polars takes several rows for one.
                if b'"' not in block or frame.height >= block.count(b"\n", 0, -1) + 1:
                    return frame
            except pl.exceptions.PolarsError:
                pass
        return pl.DataFrame(list(self._ragged(block, first)), schema=schema, orient="row")

    def _ragged(self, block: bytes, first: int) -> Iterator[list[str | None]]:
        """What Polars refuses and spreadsheets accept: inch marks, padded quotes, separators at the ends of lines."""
        width = len(self.columns)
        reader = _reader(block.decode(), self.separator)
        lines = 0
        for number, row in enumerate(reader, first):
            runs_on = reader.line_num > lines + 1 and any(cell.count(self.separator) >= width - 1 for cell in row)
            lines = reader.line_num
            if runs_on:
                raise InputError(
                    f"{self.file.name}, row {number}: a quote is opened and not closed. Close or remove it."
                )
            if filled(row[width:]):
                raise InputError(
                    f"{self.file.name}, row {number}: has {len(row)} cells, but the table has {width} columns. "
                    f'Put quotes round any value that holds "{self.separator}".'
                )
            yield [cell or None for cell in row[:width]] + [None] * (width - len(row))


def open_delimited(file: File, spelling: Spelling, known: Collection[str]) -> Delimited:
    with reading(file.name, "CSV"):
        top = next(line_blocks(replace(file, span=None), spelling.encoding), b"").decode()
        if "\0" in top:
            raise InputError(
                f"{file.name}: holds NUL bytes, so it is damaged or not a table. "
                "If it is packed, end its name in .gz or the like. If it is UTF-16, set data.encoding = utf-16-le."
            )
        # Those that the text lacks all leave its lines whole, so the first stands for the rest.
        lacking = [separator for separator in SEPARATORS if separator not in top]
        separators = spelling.separator or [separator for separator in SEPARATORS if separator not in lacking[1:]]
        heads = {separator: _head(top, separator) for separator in separators}
    separator = max(heads, key=lambda separator: _fit(heads[separator][0], known))
    head, line_ends = heads[separator]
    if not any(map(filled, head)):
        raise InputError(f"{file.name}: the file is empty. Export it again.")
    if spelling.columns:
        if (width := max(map(len, head))) < len(spelling.columns):
            raise InputError(f"{file.name}: has {width} columns, but data.columns names {len(spelling.columns)}.")
        return Delimited(file, spelling.encoding, separator, spelling.columns, 0)
    columns, at = column_names(head, find_header(head, known))
    return Delimited(file, spelling.encoding, separator, columns, line_ends[at])


def _reader(text: str, separator: str) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline="\n"), delimiter=separator, skipinitialspace=True)


def _head(top: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = _reader(top[: 2**20], separator)
    rows, line_ends = [], []
    try:
        for row in islice(reader, limits.HEAD_ROWS):
            rows.append(row)
            line_ends.append(reader.line_num)
    except csv.Error:
        pass  # the wrong separator, or damage that reading the rows will name
    return rows, line_ends


def _fit(head: list[list[str]], known: Collection[str]) -> tuple[int, int]:
    """The right separator lays bare the job's column names, and cuts the most rows to one width."""
    widths = Counter(len(row) for row in head if len(row) > 1)
    return max((known_names(row, known) for row in head), default=0), max(widths.values(), default=0)
