"""A listing's fields as the grid's columns, and a row as its cells."""

from typing import Any

import polars as pl

from engine.report.planning.listing import SEARCH, Field, Listing

_SENTENCES = {
    "cause": 380,
    "action": 280,
    "change": 300,
    "outcome": 320,
    "why": 200,
    "status": 130,
    "_change": 300,
    "within": 360,
}
"""The widths of the columns whose text wraps or is long."""


def columns(listing: Listing, *, is_narrow: bool) -> list[dict[str, Any]]:
    """A phone has one column that sums up the row, and then the others."""
    link = _name_fields(listing)[0]
    found = [_column(listing, field) for field in listing.fields]
    if is_narrow:
        others = sorted(found, key=lambda column: column["field"] != "order")
        found = [
            {"field": "_name", "headerName": "", "cellRenderer": "Glance", "sortable": False, "width": 232},
            *others,
        ]
    else:
        found[listing.fields.index(link)] |= {"cellRenderer": "NodeLink", "pinned": link is listing.fields[0]}
    return [*found, {"field": SEARCH, "hide": True, "filter": "agTextColumnFilter"}]


def cells(listing: Listing, row: dict[str, Any]) -> dict[str, str]:
    texts = {field.column: field.text(row) for field in listing.fields}
    # A bare figure would not say what it is.
    figures = {f.column: f"{f.heading} " for f in listing.fields if not isinstance(row.get(f.column, ""), str)}
    glance = [figures.get(column, "") + texts[column] for column in listing.glance if texts.get(column)]
    return texts | {
        "_name": " · ".join(texts[field.column] for field in _name_fields(listing)),
        "_glance": " · ".join(glance),
    }


def _name_fields(listing: Listing) -> list[Field]:
    """Those that name a row's node."""
    return [field for column in listing.named_by for field in listing.fields if field.column == column]


def _column(listing: Listing, field: Field) -> dict[str, Any]:
    column: dict[str, Any] = {"field": field.column, "headerName": field.heading, "tooltipField": field.column}
    column |= {
        "cellDataType": False,
        "cellClass": "sentence" * (field.column in _SENTENCES and field.column != "_change"),
    }
    if field.derive:
        return column | {"sortable": False, "width": _SENTENCES[field.column]}
    values = listing.frame[field.column]
    if values.dtype.is_numeric():
        width = min(max(len(field.heading), 5), 9) * 7 + 52
        return column | {
            "filter": "agNumberColumnFilter",
            "type": "rightAligned",
            "cellClass": "figure",
            "width": width,
        }
    if values.dtype == pl.Date:
        return column | {"filter": "agDateColumnFilter", "width": 116}
    longest = max([len(field.heading) + 3, *map(len, values.head(2000).drop_nulls().cast(pl.String))])
    return column | {"filter": "agTextColumnFilter", "width": _SENTENCES.get(field.column, min(longest * 7 + 32, 240))}
