"""Excel and OpenDocument workbooks."""

import io
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal

import fastexcel
import polars as pl

from engine import InputError
from engine.data.readers import limits
from engine.data.readers.files import File, reading
from engine.data.readers.grid import RawRows
from engine.data.readers.header import data_rows, filled, find_header, known_names
from engine.data.readers.numbers import POINT
from engine.data.readers.period_header import column_names
from engine.job.data import plain_name

# It warns of every column that is empty.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Sheet:
    columns: list[str]
    body: pl.DataFrame
    first_row: int
    typed = False
    usual_mark = "."

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        numbers = range(self.first_row, self.first_row + self.body.height)
        return data_rows([(self.body, numbers)] if numbers else [], self.columns, positions, counts)


@lru_cache(maxsize=2)  # a workbook can only be parsed whole, and is opened once for its header and again for its rows
def open_sheet(file: File, sheet: str | None, columns: tuple[str, ...], known: frozenset[str]) -> Sheet:
    """`columns` name those of a sheet with no header."""
    with reading(file.name, "a workbook"):
        _refuse_if_huge(file.name, file.size)
        content = file.path.read_bytes()
        if content.startswith(b"PK"):
            _check_unpacked(file.name, zipfile.ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        name, head = _choose(file.name, book, sheet, known)
        header, last = (list(columns), -1) if columns else column_names(head, find_header(head, known))
        above = last + 1
        body = _body(book, name, above)
    if body.height and body.width != len(header):
        raise InputError(f"{file.name}: has {body.width} columns, but data.columns names {len(header)}. Name them all.")
    return Sheet(header, body, above + 1)


def _choose(
    file: str, book: fastexcel.ExcelReader, sheet: str | None, known: Collection[str]
) -> tuple[str, list[list[str]]]:
    """The named sheet, or else the only one that holds a table with the job's columns. With its first rows."""
    names = [name for name in book.sheet_names if sheet is None or plain_name(name) == plain_name(sheet)]
    if not names:
        raise InputError(f'{file}: has no sheet "{sheet}". Its sheets are: {", ".join(book.sheet_names)}.')
    heads = {name: head for name in names if any(map(filled, head := _head(book, name)))}
    if not heads:
        raise InputError(f"{file}: the sheet is empty. Export it again.")
    fits = {name: max((filled(row) > 1, known_names(row, known)) for row in head) for name, head in heads.items()}
    best = [name for name in heads if fits[name] == max(fits.values())]
    if len(best) > 1:
        raise InputError(
            f"{file}: several sheets could be the table ({', '.join(best)}). "
            f'Name one after the path, as in "{file}#{best[0]}", or set data.sheet for the sales.'
        )
    return best[0], heads[best[0]]


def _head(book: fastexcel.ExcelReader, name: str) -> list[list[str]]:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=limits.HEAD_ROWS, dtypes="string")
    return [[cell or "" for cell in row] for row in sheet.to_polars().rows()]


def _body(book: fastexcel.ExcelReader, name: str, above: int) -> pl.DataFrame:
    """Columns of numbers or dates keep their type, so that no decimal mark or order of day and month is in doubt."""

    def loaded(dtypes: Literal["string", "boolean"] | None) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=above, schema_sample_rows=None, dtypes=dtypes)
        return sheet.to_polars()

    columns = loaded(None).get_columns()
    if any(column.has_nulls() for column in columns):
        # Among numbers, the library takes words such as NA for empty cells. But NA may be a store.
        pairs = zip(columns, loaded("string"), strict=True)
        columns = [words if words.count() > typed.count() else typed for typed, words in pairs]
    if any(column.dtype == pl.String and column.str.contains(r"^-?\d+\.\d+$").any() for column in columns):
        # Read as true or false, only the cells that hold numbers have a value.
        for at, typed in enumerate(loaded("boolean")):
            if columns[at].dtype == pl.String:
                columns[at] = (
                    columns[at].str.replace(".", POINT, literal=True).zip_with(typed.is_not_null(), columns[at])
                )
    return pl.DataFrame(columns)


def _refuse_if_huge(file: str, size: int) -> None:
    if size > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{file}: unpacks to {size >> 20:,} MiB, and the limit for a workbook is "
            f"{limits.MAX_WORKBOOK_BYTES >> 20:,} MiB. Save it as CSV or Parquet."
        )


def _check_unpacked(file: str, archive: zipfile.ZipFile) -> None:
    """A sheet is held as a full rectangle, so one stray cell in its far corner would take all the memory there is."""
    _refuse_if_huge(file, sum(member.file_size for member in archive.infolist()))
    for member in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            with archive.open(member) as stream:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            columns = reduce(lambda total, letter: total * 26 + letter - 64, corner[1], 0) if corner else 0
            if corner and columns * int(corner[2]) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"{file}: a sheet reaches cell {(corner[1] + corner[2]).decode()}, and the limit is "
                    f"{limits.MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save the sheet as CSV."
                )
