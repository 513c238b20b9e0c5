"""A listing on the screen. The grid asks for a block of rows at a time, so its size does not matter."""

import json
from dataclasses import replace
from typing import Any

from dash import dcc, html
from dash_ag_grid import AgGrid

from engine import InputError
from engine.report.planning import listings
from engine.report.planning.groups import every_id, groups
from engine.report.planning.listing import SEARCH, Listing, ListQuery
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.planning.outcomes import changes
from engine.report.workbench import parts
from engine.report.workbench.address import Address
from engine.report.workbench.columns import cells, columns

LISTS = {**listings.TABLES, "exceptions": listings.exceptions, "changes": changes, "find": every_id}
_ON_LINES = {"amend": "Amend", "hold": "Hold", "release": "Release"}


def find_listing(night: OpenNight, address: Address) -> tuple[Listing, ListQuery]:
    query = ListQuery(address.options.get("view", ""), address.model("filter", dict), address.model("sort", list))
    if address.page == "forecast":
        return groups(night, address.node, grouping(night, address)), query
    if address.page not in pages_of(night):
        raise InputError("This night has no such page.")
    if strangers := set(address.node) - set(night.result.ids):
        raise InputError(f'This night has no column "{min(strangers)}".')
    within = None if address.page in ("changes", "find") else night.matching(address.node)
    return LISTS[address.page](night), replace(query, within=within)


def pages_of(night: OpenNight) -> list[str]:
    return [name for name in LISTS if name not in listings.TABLES or (night.result.folder / name).exists()]


def grouping(night: OpenNight, address: Address) -> str:
    """The id that a node's leaves are summed by. By default, the first that a level of the job splits them by."""
    shared = NodeView(night, address.node).shared
    open_ids = [name for name in night.result.ids if name not in shared] or night.result.keys
    by_size = sorted(night.result.levels.values(), key=lambda level: level["nodes"])
    offered = (address.options.get("by"), *(column for level in by_size for column in level["columns"]), *open_ids)
    return next(name for name in offered if name in open_ids)


def grid(night: OpenNight, address: Address) -> list[Any]:
    """With its search box, its buttons and its totals."""
    listing, query = find_listing(night, address)
    buttons = [parts.action(label, name) for name, label in _ON_LINES.items() if "_version" in listing.frame]
    buttons += [parts.action("Mark done", "done")] if "_marked" in listing.frame else []
    buttons += [parts.action("Undo", "undo")] if "_entry" in listing.frame else []
    downloads = [
        html.A(label, href=f"/download/{address.page}.{kind}?{address.query}", className="button")
        for kind, label in (("csv", "CSV"), ("xlsx", "Excel"))
    ]
    words = query.filters.get(SEARCH, {}).get("filter", "")
    search = dcc.Input(words, type="search", id={"search": 0}, placeholder="Search by id or name", debounce=0.3)
    selection = {"mode": "multiRow", "headerCheckbox": False, "enableClickSelection": True}
    options = {
        "initialState": {
            "filter": {"filterModel": query.filters},
            "sort": {"sortModel": query.sort},
            "partialColumnState": True,
        },
        "theme": {"function": "shelfcastTheme(themeQuartz)"},
        "cacheBlockSize": 100,
        "maxBlocksInCache": 30,
        "maxConcurrentDatasourceRequests": 1,  # The component keeps track of only one.
        "rowHeight": 70 if address.is_narrow else 48 if any(field.derive for field in listing.fields) else 34,
        "tooltipShowDelay": 500,
        "tooltipShowMode": "whenTruncated",
        "selectionColumnDef": {"pinned": "left", "width": 40},
        "defaultColDef": {"wrapHeaderText": True, "autoHeaderHeight": True, "filterParams": {"debounceMs": 300}},
    } | ({"rowSelection": selection} if buttons else {})
    table = AgGrid(
        id={"grid": 0},
        rowModelType="infinite",
        columnDefs=columns(listing, is_narrow=address.is_narrow),
        dashGridOptions=options,
        getRowId="params.data._id",
        getRowStyle={
            "styleConditions": [{"condition": "params.data && params.data._change", "style": {"background": "#fdf6e7"}}]
        },
        className="grid",
        style={"height": None},
    )
    toolbar = html.Div(
        [search, html.Div(buttons, className="acts"), html.Div(downloads, className="downloads")], className="toolbar"
    )
    return [toolbar, table, html.P("…", id={"grid": 0, "part": "totals"}, className="totals")]


def block(night: OpenNight, address: Address, request: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The rows that the grid asks for, and the totals of all that match."""
    listing, query = find_listing(night, address)
    query = replace(query, filters=request.get("filterModel") or {}, sort=request.get("sortModel") or [])
    matches, first = query.matches(listing), max(int(request["startRow"]), 0)
    found = query.rows(listing, matches, first, min(max(int(request["endRow"]) - first, 0), 1000))
    rows = [cells(listing, row) | _hidden(night, address, row) for row in found.iter_rows(named=True)]
    totals = listing.totals(listing.frame.lazy().filter(matches)) if matches.any() else _why_empty(listing, query)
    return {"rowData": rows, "rowCount": matches.sum()}, totals


def _why_empty(listing: Listing, query: ListQuery) -> str:
    """What is looked for may well be in another view."""
    for view in listing.views if query.filters else ():
        if count := replace(query, view=view).matches(listing).sum():
            return f"Nothing matches in this view, but “{view}” has {count:,}."
    elsewhere = " “Find” has every product, store and group." * (SEARCH in query.filters and listing.title != "Find")
    return f"Nothing in this list matches.{elsewhere}" if query.filters else "This list is empty."


def _hidden(night: OpenNight, address: Address, row: dict[str, Any]) -> dict[str, Any]:
    """What a row links to, and what an action needs to know of it."""
    aliases = night.digest.aliases
    if "_entry" in row:
        node = {name: value for name, value in json.loads(row["_node"]).items() if name in aliases}
        return {"_id": str(row["_entry"]), "_entry": row["_entry"], "_link": str(address.to("forecast", node))}
    if address.page == "find":
        return {
            "_id": repr((row["kind"], row["name"])),
            "_link": str(address.to("forecast", {row["kind"]: row["name"]})),
        }
    if address.page == "forecast":
        name = next(name for name, alias in aliases.items() if alias == next(iter(row)))
        return {
            "_id": row[aliases[name]],
            "_link": str(address.to("forecast", {**address.node, name: row[aliases[name]]})),
        }
    line = {key: row[aliases[key]] for key in night.result.keys}
    seen: dict[str, Any] = {name: row[name] for name in ("_version", "_marked") if name in row}
    identity = repr((line, row.get("kind")))
    return {
        "_id": identity,
        "_line": line,
        "_order": row.get("order"),
        "_link": str(address.to("forecast", line)),
        **seen,
    }
