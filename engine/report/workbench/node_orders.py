"""The orders and the open exceptions at the top of a node's page."""

from typing import Any

from dash import html

from engine.report.page import Tile
from engine.report.planning import listings
from engine.report.planning.amendments import find_lines
from engine.report.planning.node import NodeView
from engine.report.words import count_of, day, exactly, percent
from engine.report.workbench import parts
from engine.report.workbench.address import Address


def _exceptions(view: NodeView) -> list[dict[str, Any]]:
    listing = listings.exceptions(view.night)
    rows = listing.frame.filter(view.night.matching(view.line or {}), status=listings.OPEN).iter_rows(named=True)
    return [row | {field.column: field.text(row) for field in listing.fields if field.derive} for row in rows]


def of_line(view: NodeView, keys: dict[str, str]) -> tuple[list[Tile], list[Any]]:
    """A leaf's order, and its open exceptions with their causes."""
    banners = [
        parts.banner(
            html.Div([html.B(f"{row['kind']}. "), f"{row['cause']}. {row['action']}."]),
            parts.action("Mark done", "done", rows=[{"_line": keys, "kind": row["kind"], "_marked": row["_marked"]}]),
        )
        for row in _exceptions(view)
    ]
    if not view.night.digest.has_orders:
        return [], banners
    line = find_lines(view.night, [keys])[0]
    rows = [{"_line": keys, "_version": line["_version"], "_order": line["order"]}]
    names = ["amend", *["hold"] * (line["order"] > 0), *["release"] * (line["held_back"] > 0)]
    buttons = html.Span([parts.action(name.capitalize(), name, rows=rows) for name in names], className="acts")
    note: Any = [
        f"published as {exactly(line['_published'])}" if line["_change"] else f"arrives {day(line['arrival_date'])}",
        buttons,
    ]
    cover = count_of(line["cover_periods"], view.night.result.timeline.noun)
    return [
        Tile("Order", exactly(line["order"]), note),
        Tile("On hand", exactly(line["on_hand"]), f"and {exactly(line['on_order'])} on order"),
        Tile("Stock-out chance", percent(line["stockout_chance"]), f"in the {cover} that the order covers"),
    ], banners


def of_group(view: NodeView, address: Address) -> tuple[list[Tile], list[Any]]:
    """A group's orders and exceptions, as links to their lists."""
    night, within = view.night, view.night.matching(view.node)

    def listed(page: str) -> Any:
        return parts.link("See the list", address.to(page, view.node), className="link")

    count = listings.exceptions(night).frame.lazy().filter(within, status=listings.OPEN).select("kind").collect().height
    tiles = [Tile("Open exceptions", f"{count:,}", listed("exceptions"))]
    if night.digest.has_orders:
        order = listings.orders(night).frame.lazy().filter(within).select("order").sum().collect().item()
        tiles.insert(0, Tile("To order", f"{order:,.0f}", listed("orders")))
    return tiles, []
