"""From cells to the kind of column that was asked for."""

from typing import Literal, Protocol

import numpy as np
import polars as pl

from engine.data.readers import limits
from engine.data.readers.dates import (
    TIME,
    depends_on_order,
    is_excel_day,
    is_unix_day,
    looks_yearless,
    parse_by_format,
    parse_date,
    week_format,
)
from engine.data.readers.grid import Cells, CodedCells, coded, is_text, spelled_out
from engine.data.readers.instants import ZoneNeeded, days_of_stamps, days_of_text
from engine.data.readers.numbers import POINT, has_marks, parse_flags, parse_numbers
from engine.job.data import Spelling

Kind = Literal["id", "date", "number", "flag", "any", "measure"]
"""A column of kind "any" is settled as "id" or as "measure": a number, with true and false as 1 and 0."""

EMPTY = ["", "NA", "NaN", "nan", "NaT", "NULL", "null", "None", "<NA>", r"\N"]
EMPTY += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"]
"""How programs write a missing value. An id is never one of these: a store may be called NA."""

DTYPES: dict[Kind, pl.DataType] = {
    "id": pl.Categorical(),
    "date": pl.Date(),
    "number": pl.Float64(),
    "flag": pl.Float32(),
    "measure": pl.Float64(),
}
LAST_DAY = 2_932_896  # 9999-12-31, in days since 1970
FIRST_DAY = -719_162  # 0001-01-01


class Judge(Protocol):
    """Answers what one batch of a column cannot."""

    @property
    def spelling(self) -> Spelling: ...

    def day_first(self, column: str) -> bool: ...

    def decimal_mark(self, column: str) -> str: ...


class BadCell(Exception):
    """The first cell of a batch that is not of its kind. The caller knows the file and the row's number."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def convert(cells: Cells, kind: Kind, column: str, judge: Judge) -> Cells:
    """`kind` is not "any". Ids stay coded."""
    dtype = cells.values.dtype if isinstance(cells, CodedCells) else cells.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration, pl.Time):
        raise BadCell(0, f"holds values of type {dtype}. Store it as text, numbers or dates.")
    if dtype == pl.Null:
        return spelled_out(cells).cast(DTYPES[kind])
    if kind == "id":
        return _ids(coded(cells))
    if kind == "date":
        try:
            return _dates(cells, column, judge)
        except ZoneNeeded:
            raise BadCell(
                0,
                "holds times in UTC, which may fall on another day where the shops are. "
                'Set data.time_zone to their zone, such as "Europe/Berlin", or to "UTC".',
            ) from None
    if isinstance(cells, pl.Series) and dtype == pl.Boolean:
        return cells.cast(pl.UInt8)
    numbers = _numbers(cells, kind, column, judge)
    if kind == "flag":
        _check_range(numbers, cells, 0, 1, "true or false, or a share from 0 to 1.")
        return numbers.cast(pl.Float32)
    if numbers.dtype not in (pl.Int8, pl.Int16, pl.Int32):
        _check_range(
            numbers, cells, -limits.MAX_NUMBER, limits.MAX_NUMBER, "a number of at most 15 digits. Correct it."
        )
    return numbers


def as_text(values: pl.Series) -> pl.Series:
    """Trimmed, and whole numbers without `.0`."""
    if values.dtype.is_float() or values.dtype.is_decimal():
        text = values.fill_nan(None).cast(pl.String) if values.dtype.is_float() else values.cast(pl.String)
        return text.str.replace(r"\.0+$", "")
    if values.dtype == pl.Datetime:
        return values.cast(pl.String).str.replace(r" 00:00:00\.0+$", "")
    text = values.cast(pl.String).str.replace_all("\xa0", " ", literal=True)
    return text.str.strip_chars(" \t\r\n\u200b\u202f\u3000\ufeff")


def written(values: pl.Series, spelling: Spelling) -> pl.Series:
    """As text, and null where it stands for no value."""
    text = as_text(values)
    return text.set(text.is_in([*EMPTY, *spelling.empty_values]).fill_null(False), None)


def days_written(values: pl.Series, spelling: Spelling) -> pl.Series:
    """Without the time of day, which leaves few distinct values. What `date_format` reads is put in ISO's order."""
    text = written(values, spelling).str.replace(POINT, ".", literal=True)
    if pattern := spelling.date_format:
        days = [value and str(parse_by_format(value, pattern) or value) for value in text]
        text = pl.Series(days, dtype=pl.String)
    return text.str.replace(TIME, "")


def _ids(distinct: CodedCells) -> CodedCells:
    if distinct.values.dtype == pl.String and _are_tidy(distinct.values):
        return distinct
    text = as_text(distinct.values).str.replace(POINT, ".", literal=True).replace("", None)
    if (rounded := text.str.contains(r"^\d[.,]\d+E\+\d\d$")).any():
        _refuse(distinct.spread(rounded), distinct, "a whole id: a spreadsheet has rounded it. Export it as text.")
    return CodedCells(text, distinct.codes)


def _are_tidy(ids: pl.Series) -> bool:
    """Whether they are plain ASCII with no space at an end, and no plus sign of a rounded number."""
    _, offsets, data = ids.to_arrow().buffers()
    edges, letters = np.frombuffer(offsets, np.int64, len(ids) + 1), np.frombuffer(data or b"", np.uint8)
    if not np.diff(edges).all() or ((letters < ord(" ")) | (letters > ord("~")) | (letters == ord("+"))).any():
        return False
    return not ((letters[edges[:-1]] == ord(" ")) | (letters[edges[1:] - 1] == ord(" "))).any()


def _dates(cells: Cells, column: str, judge: Judge) -> pl.Series:
    if isinstance(cells, pl.Series) and cells.dtype.is_temporal():
        dates = cells if cells.dtype == pl.Date else days_of_stamps(cells, judge.spelling.time_zone)
        days = dates.cast(pl.Int32)
        _check_range(days, days, FIRST_DAY, LAST_DAY, "a day between the years 1 and 9999. Correct it.")
        return dates
    distinct = coded(cells)
    if (
        not (judge.spelling.date_format or judge.spelling.empty_values)
        and (iso := _iso_dates(distinct.values)) is not None
    ):
        return distinct.spread(iso)
    days = days_written(distinct.values, judge.spelling)
    texts = days.drop_nulls().unique().to_list()
    if looks_yearless(texts):
        _refuse(distinct.spread(days.is_not_null()), distinct, "a date with a year. Add it, or set data.date_format.")
    if not judge.spelling.date_format and (pattern := week_format(column, texts)):
        mend = f'If these are ISO weeks, set data.date_format = "{pattern}".'
        _refuse(distinct.spread(days.is_not_null()), distinct, f"a day. {mend}")
    if any(map(is_unix_day, texts)) and any(map(is_excel_day, texts)):
        _refuse(distinct.spread(days < "25"), distinct, "a day number like the others. Write dates as 2024-01-31.")
    ordered = any(map(depends_on_order, texts))
    day_first = ordered and judge.day_first(column)
    dates = days.replace_strict(texts, [parse_date(text, day_first) for text in texts], return_dtype=pl.Date)
    order = f" with the {'day' if day_first else 'month'} first" if ordered else ""
    _check_read(distinct, days, dates, f"a date{order}. Correct it, or set data.date_format.")
    return distinct.spread(days_of_text(as_text(distinct.values), dates.cast(pl.Date), judge.spelling.time_zone))


def _iso_dates(text: pl.Series) -> pl.Series | None:
    """The quick way, for a batch that a program wrote."""
    if text.dtype != pl.String or not text.str.contains(r"^[12]\d{3}-\d\d-\d\d$").all():
        return None
    dates = text.str.to_date("%Y-%m-%d", strict=False)
    return dates if dates.null_count() == text.null_count() else None


def _numbers(cells: Cells, kind: Kind, column: str, judge: Judge) -> pl.Series:
    if isinstance(cells, pl.Series) and not cells.dtype.is_temporal() and cells.dtype != pl.Binary:
        if cells.dtype.is_integer():
            return cells
        if cells.dtype.is_float():
            return cells.fill_nan(None)
        if not is_text(cells):
            return cells.cast(pl.Float64)
        if cells.dtype == pl.String and (plain := _plain_numbers(cells, column, judge)) is not None:
            return plain
    distinct = coded(cells)
    text = written(distinct.values, judge.spelling)
    mark = judge.decimal_mark(column) if has_marks(text) else None
    numbers = parse_numbers(text, mark or ".")
    if kind != "number":
        numbers = numbers.fill_null(parse_flags(text))
    wanted = "true or false, or a share" if kind == "flag" else "a number"
    wanted += f' with "{mark}" as its decimal mark' if mark and has_marks(text.filter(numbers.is_null())) else ""
    mend = "Leave the cell empty if the value is unknown, or list the word in data.empty_values."
    _check_read(distinct, text, numbers, f"{wanted}. {mend}")
    return distinct.spread(numbers)


def _plain_numbers(text: pl.Series, column: str, judge: Judge) -> pl.Series | None:
    """The quick way, for a batch that a program wrote."""
    if judge.spelling.empty_values:
        return None
    for dtype in (pl.Int32, pl.Float64):
        if text[:100].cast(dtype, strict=False).null_count() == text[:100].null_count():
            numbers = text.cast(dtype, strict=False)
            if numbers.null_count() > text.null_count():
                continue
            if dtype == pl.Int32:
                return numbers
            return numbers.fill_nan(None) if judge.decimal_mark(column) == "." else None
    return None


def _check_read(distinct: CodedCells, text: pl.Series, read: pl.Series, wanted: str) -> None:
    if read.null_count() > text.null_count():
        _refuse(distinct.spread(read.is_null() & text.is_not_null()), distinct, wanted)


def _check_range(numbers: pl.Series, cells: Cells, low: float, high: float, wanted: str) -> None:
    if numbers.count() and not low <= numbers.min() <= numbers.max() <= high:  # type: ignore[operator]
        _refuse(~numbers.cast(pl.Float64).is_between(low, high), cells, wanted)


def _refuse(bad: pl.Series, cells: Cells, wanted: str) -> None:
    """A dictionary may hold values that no row uses, so there may be nothing to refuse."""
    if (indices := bad.arg_true()).len():
        value = spelled_out(cells).slice(indices[0], 1).cast(pl.String)[0]
        raise BadCell(indices[0], f'is "{value[:60]}", not {wanted}')
