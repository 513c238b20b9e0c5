"""Orders, purchase orders or a plan as a CSV file for an ERP system."""

from pathlib import Path
from typing import IO

import polars as pl
from upath import UPath

from engine.runtime.files import as_path, writing

_FORMULA = r"^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])"
"""Counting leading apostrophes in keeps the marking reversible: take one off wherever this still matches."""
_NUMBER = r"^[+\-][0-9]+(\.[0-9]+)?$"


def write_csv(orders: pl.LazyFrame, path: str | Path | UPath, *, everything: bool = False, exact: bool = False) -> int:
    """Writes the lines that order something, or `everything`, sorted by keys. Returns how many lines have a marked id.

    Ids are written as they came. Only one that a spreadsheet would run as a formula, such as =1+1, is
    marked with a leading apostrophe. With `exact` none is, for a file that only a machine will read.
    """
    lines = orders if everything else orders.filter(pl.col("order") > 0)
    marked = 0 if exact else lines.select(pl.any_horizontal(map(_runs, _texts(lines))).sum()).collect().item()
    with writing(as_path(path)) as file:
        write_rows(lines.sort(*_labels(orders), nulls_last=True), file, exact=exact)
    return marked


def write_rows(rows: pl.LazyFrame, file: IO[bytes], *, exact: bool = False) -> None:
    """Any table, in its own order."""
    names = headings = rows.collect_schema().names()
    figures = pl.selectors.float().cast(pl.Float64).round(6).cast(pl.Decimal(38, 6), strict=False)
    cells = [figures.cast(pl.String).str.replace(r"\.?0+$", "")]
    if not exact:
        cells += map(_as_text, _texts(rows))
        headings = pl.DataFrame({"name": names}).select(_as_text(pl.nth(0))).to_series().to_list()
    rows.with_columns(cells).rename(dict(zip(names, headings, strict=True))).sink_csv(file, line_terminator="\r\n")


def _texts(rows: pl.LazyFrame) -> list[pl.Expr]:
    return [pl.nth(place) for place, kind in enumerate(rows.collect_schema().dtypes()) if kind == pl.String]


def _labels(orders: pl.LazyFrame) -> list[pl.Expr]:
    """Every table begins with the text and the date that name its rows."""
    kinds = orders.collect_schema().dtypes()
    return [pl.nth(place) for place in range(next(place for place, kind in enumerate(kinds) if kind.is_numeric()))]


def _runs(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def _as_text(text: pl.Expr) -> pl.Expr:
    return pl.when(~_runs(text)).then(text).otherwise("'" + text)
