"""Listings as files: a night's workbook for Excel, and whatever a planner has on the screen."""

from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import polars as pl

from engine import InputError
from engine.report.planning import listings
from engine.report.planning.listing import Listing, ListQuery
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.words import count_of

MOST_ROWS = 1_048_575
"""Excel's limit, less the header."""
STAMP, NOTE = "_exported", "your_reason"
"""The first holds the night, the version and the order that a line had. Planners give their reasons in the second."""


def write_workbook(night: OpenNight, file: IO[bytes], node: Mapping[str, str], *, everything: bool = False) -> None:
    view, within = NodeView(night, node), night.matching(node)
    _refuse_too_many(view.leaves.height)

    def sheet(listing: Listing, wanted: ListQuery, figures: list[str]) -> pl.DataFrame:
        return with_stamps(night, listing, wanted.rows(listing, wanted.matches(listing)), figures)

    sheets, by_keys = {}, [{"colId": key, "sort": "asc"} for key in night.digest.keys]
    for name, make in listings.TABLES.items():
        if night.result.table(name) is not None:
            listing, ordered = make(night), within & ((pl.col("order") > 0) | everything)
            figures = [] if name == "purchase_orders" else [*night.figures, "cases", "cost", "last_order"]
            sheets[listing.title] = sheet(
                listing,
                ListQuery("All lines", sort=[] if name == "purchase_orders" else by_keys, within=ordered),
                figures,
            )
    sheets["Exceptions"] = sheet(listings.exceptions(night), ListQuery("All", within=within), [])
    write_sheets(sheets | {"Forecast": _forecast(view)}, file)


def as_table(night: OpenNight, listing: Listing, rows: pl.DataFrame, figures: list[str]) -> pl.DataFrame:
    """Under the names that the run's files use. `figures` come after the keys, shown in the listing or not."""
    aliases = night.digest.aliases
    columns = {key: rows[aliases[key]] for key in night.result.keys if figures} | {name: rows[name] for name in figures}
    for field in listing.fields:
        name = field.name or field.column
        if field.derive:
            columns[name] = pl.Series(list(map(field.derive, rows.iter_rows(named=True))), dtype=pl.String)
        elif name not in columns or columns[name].name != field.column:
            # An attribute may have the name of a figure.
            is_taken = (
                field.column in aliases.values() and name not in night.result.keys and name in (*columns, "order")
            )
            columns[f"{name} (attribute)" if is_taken else name] = rows[field.column]
    return pl.DataFrame(columns).cast({pl.Categorical: pl.String, pl.Enum: pl.String})


def with_stamps(night: OpenNight, listing: Listing, rows: pl.DataFrame, figures: list[str]) -> pl.DataFrame:
    """With the columns by which amendments that are typed into a sheet can be loaded back."""
    _refuse_too_many(rows.height)
    table = as_table(night, listing, rows, figures)
    if "_version" not in rows.columns:
        return table
    stamp = pl.format("{} {} {}", pl.lit(night.origin), "_version", pl.col("order").round(6))
    return table.hstack(rows.select(**{NOTE: pl.lit(None, pl.String), STAMP: stamp}))


def write_sheets(sheets: Mapping[str, pl.DataFrame], file: IO[bytes]) -> None:
    """Text is always written as text, so no id can become a formula, a link or a number."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}) as book:
        heading = book.add_format({"bold": True, "bg_color": "#eaf1f8", "bottom": 1})
        dated, typed = book.add_format({"num_format": "yyyy-mm-dd"}), book.add_format({"bg_color": "#fdf6e7"})
        for title, table in sheets.items():
            sheet, writers = book.add_worksheet(title), list[tuple[Any, Any]]()
            for place, column in enumerate(table):
                is_text, is_date = column.dtype == pl.String, column.dtype == pl.Date
                style = dated if is_date else typed if STAMP in table and column.name in ("order", NOTE) else None
                writers.append(
                    (sheet.write_string if is_text else sheet.write_datetime if is_date else sheet.write_number, style)
                )
                longest = max([len(column.name) + 3, 11, *(map(len, column.head(200).drop_nulls()) if is_text else ())])
                sheet.set_column(place, place, min(longest + 1, 60), style, {"hidden": column.name == STAMP})
                sheet.write_string(0, place, column.name, heading)
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, table.height, table.width - 1)
            rounded = table.with_columns(pl.selectors.float().cast(pl.Float64).round(6))
            for number, row in enumerate(rounded.iter_rows(), start=1):
                for place, value in enumerate(row):
                    if value is not None:
                        writers[place][0](number, place, value, writers[place][1])


def _forecast(view: NodeView) -> pl.DataFrame:
    """A row per leaf, and a column for each week from Monday, or for each period if those are longer."""
    night, result = view.night, view.night.result
    files = night.locate(view.leaves["row"].to_numpy()).items()
    future = result.timeline.future[: result.horizon]
    starts = future.dt.truncate("1w").is_first_distinct().arg_true().to_numpy()
    means = (night.rows_of("forecast", file, places, ["mean"]).to_numpy() for file, places in files)
    weeks = np.vstack(
        [np.add.reduceat(mean.reshape(-1, result.horizon), starts, axis=1, dtype=float) for mean in means]
    )
    names = [
        str(future[int(start)]) + (f" ({count_of(days, 'day')})" if days < result.timeline.calendar.week else "")
        for start, days in zip(starts, np.diff(starts, append=result.horizon).tolist(), strict=True)
    ]
    ids = view.leaves.select(**{name: pl.col(alias).cast(pl.String) for name, alias in night.digest.aliases.items()})
    return ids.hstack(pl.DataFrame(weeks.round(2), names, orient="row")).sort(result.keys)


def _refuse_too_many(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows, and this has {rows:,}. Take a part, such as a store, or CSV."
        )
