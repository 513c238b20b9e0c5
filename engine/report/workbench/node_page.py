"""The page of any node: its history and forecast, what needs attention, the steps, the stock plan and its parts."""

from typing import Any

from dash import html

from engine.report import figures
from engine.report.page import Tile
from engine.report.planning import listings
from engine.report.planning.amendments import find_lines
from engine.report.planning.chart import SPANS, node_chart
from engine.report.planning.night import Night
from engine.report.planning.node import NodeView
from engine.report.planning.outcomes import judge
from engine.report.words import about, count_of, day, exactly, percent, plain
from engine.report.workbench import parts
from engine.report.workbench.address import Address
from engine.report.workbench.grid import grid, grouping
from engine.report.workbench.pages import heading

MOST_CHANGES = 8


def node_page(night: Night, address: Address) -> list[Any]:
    view, span = NodeView.of(night, address.node), address.options.get("span", "")
    kept = {name: address.options[name] for name in ("span", "by") if name in address.options}
    figure, period = node_chart(view, span)
    spans = parts.choices({name: address.to("forecast", address.node, **kept | {"span": name}) for name in SPANS}, span)
    note = (
        "" if view.row is not None else "This group is not a level of the job, so its forecast is a sum with no range."
    )
    note = (
        "Sales and the forecast are the product's in all stores. The order and the plan are the warehouse's."
        if view.warehouse
        else note
    )
    cards = [
        parts.card(f"History and forecast, by {period}", parts.chart(figure, "tall"), aside=spans, note=note, wide=True)
    ]
    for end, steps in view.explanation.parts().items():
        cards.append(parts.card(f"Why this {end.lower()}", parts.chart(figures.waterfall(steps, end))))
    if night.digest.has_orders:
        cards.append(parts.card("Stock plan", html.Div(html.P("…"), id={"plan": 0}), wide=True))
    cards += (
        [parts.card("Worth knowing", parts.notes(view.explanation.notes), wide=True)] if view.explanation.notes else []
    )
    cards += _changes(view, address)
    if view.line is None:
        open_ids = (name for name in night.result.ids if name not in view.shared)
        by = {plain(name): address.to("forecast", address.node, **kept | {"by": name}) for name in open_ids}
        cards.insert(
            1,
            parts.card(
                "Drill down", *grid(night, address), aside=parts.choices(by, plain(grouping(night, address))), wide=True
            ),
        )

    node = dict(view.line or {} if view.leaves.height == 1 and not view.warehouse else view.node)
    target: dict[str, Any] = {"node": node, "seen": night.log.last_id()}
    labels = {"override": "Override forecast", "correct": "Correct history", "promote": "Try a promotion"}
    buttons = [parts.action(label, name, **target) for name, label in labels.items()]
    tiles, attention = _line(view, view.line) if view.line else _lines(view, address)
    return [
        heading(" · ".join((view.line or node).values()) or "Total", _parents(view, address), buttons),
        *attention,
        parts.tiles([_forecast_tile(view), *tiles]),
        html.Div(cards, className="cards"),
    ]


def stock_plan(night: Night, address: Address) -> Any:
    """Apart from the page, since that of a large group takes longer."""
    if (plan := NodeView.of(night, address.node).plan()) is None:
        return parts.notes(["This run has no plan beyond tonight's order. The job's stock.plan_horizon turns it on."])
    flows = {"Receipts": plan["receipt"], "Sales": plan["lost"] - plan["demand"], "Lost sales": -plan["lost"]}
    flows |= {"Waste": -plan["waste"]} if plan["waste"].sum() else {}
    note = html.P("Expected units, with tonight's order as it was published.", className="note")
    return [note, parts.chart(figures.stock_plan(plan["date"], plan["stock"], flows))]


def _parents(view: NodeView, address: Address) -> list[Any]:
    """A link to the total, and to every larger group that it lies in."""
    others = {name: value for name, value in view.shared.items() if {name: value} != address.node}
    links = [
        parts.link(f"{plain(name)}: {value}", address.to("forecast", {name: value})) for name, value in others.items()
    ]
    total = [parts.link("Total", address.to("forecast"))] if view.node else []
    return [html.Span([html.Span(f"{view.leaves.height:,} series"), *total, *links], className="parents")]


def _forecast_tile(view: NodeView) -> Tile:
    result, worth = view.night.result, about(float(view.figures["_value"].sum()))
    note = f"units, worth {worth}" if view.night.digest.money == "value" else "units"
    return Tile(
        f"Forecast for {count_of(result.horizon, result.timeline.noun)}", about(view.explanation.forecast), note
    )


def _exceptions(view: NodeView) -> list[dict[str, Any]]:
    listing = listings.exceptions(view.night)
    rows = listing.frame.filter(view.night.matching(view.line or {}), status=listings.OPEN).iter_rows(named=True)
    return [row | {field.column: field.text(row) for field in listing.fields if field.derive} for row in rows]


def _line(view: NodeView, keys: dict[str, str]) -> tuple[list[Tile], list[Any]]:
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


def _lines(view: NodeView, address: Address) -> tuple[list[Tile], list[Any]]:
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


def _changes(view: NodeView, address: Address) -> list[Any]:
    """Those that stand, of the node or of a group that it lies in."""
    night = view.night
    lasting = [entry for topic in ("override", "correction", "promotion") for entry in night.log.standing(topic=topic)]
    tonight = night.log.standing(topic="order", origin=night.origin) if view.line else []
    own = [e for e in lasting if e.node.items() <= view.shared.items()] + [e for e in tonight if e.node == view.line]
    own.sort(key=lambda entry: -(entry.id or 0))
    lines = [
        html.Div(
            [
                html.Div([f"{e.name}: {e}", html.Small(judge(night, e))]),
                parts.action("Undo", "undo", rows=[{"_entry": e.id}]),
            ],
            className="heading",
        )
        for e in own[:MOST_CHANGES]
    ]
    every = parts.link(
        "All changes" + (f" ({len(own):,} apply here)" * (len(own) > MOST_CHANGES)),
        address.to("changes"),
        className="link",
    )
    return [parts.card("Planners' changes", parts.notes(lines), aside=every, wide=True)] if own else []
