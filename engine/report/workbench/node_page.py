"""The page of any node: its history and forecast, what needs attention, the steps, the stock plan and its parts."""

from typing import Any

from dash import html

from engine.report import figures
from engine.report.page import Tile
from engine.report.planning.chart import SPANS, node_chart
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.planning.outcomes import judge
from engine.report.words import about, count_of, plain
from engine.report.workbench import parts
from engine.report.workbench.address import Address
from engine.report.workbench.grid import grid, grouping
from engine.report.workbench.node_orders import of_group, of_line
from engine.report.workbench.pages import heading

MOST_CHANGES = 8


def node_page(night: OpenNight, address: Address) -> list[Any]:
    view = NodeView.of(night, address.node)
    node = view.line if view.line and not view.warehouse else dict(view.node)
    labels = {"override": "Override forecast", "correct": "Correct history", "promote": "Try a promotion"}
    seen = night.log.last_id()
    buttons = [parts.action(label, name, node=node, seen=seen) for name, label in labels.items()]
    tiles, attention = of_line(view, view.line) if view.line else of_group(view, address)

    cards = [_history(view, address)] if view.line else [_history(view, address), _drill_down(view, address)]
    for end, steps in view.explanation.parts().items():
        cards.append(parts.card(f"Why this {end.lower()}", parts.chart(figures.waterfall(steps, end))))
    if night.digest.has_orders:
        cards.append(parts.card("Stock plan", html.Div(html.P("…"), id={"plan": 0}), wide=True))
    if view.explanation.notes:
        cards.append(parts.card("Worth knowing", parts.notes(view.explanation.notes), wide=True))
    return [
        heading(" · ".join((view.line or node).values()) or "Total", _parents(view, address), buttons),
        *attention,
        parts.tiles([_forecast_tile(view), *tiles]),
        html.Div(cards + _changes(view, address), className="cards"),
    ]


def stock_plan(night: OpenNight, address: Address) -> Any:
    """Apart from the page, since that of a large group takes longer."""
    if (plan := NodeView.of(night, address.node).plan()) is None:
        return parts.notes(["This run has no plan beyond tonight's order. The job's stock.plan_horizon turns it on."])
    flows = {"Receipts": plan["receipt"], "Sales": plan["lost"] - plan["demand"], "Lost sales": -plan["lost"]}
    flows |= {"Waste": -plan["waste"]} if plan["waste"].sum() else {}
    note = html.P("Expected units, with tonight's order as it was published.", className="note")
    return [note, parts.chart(figures.stock_plan(plan["date"], plan["stock"], flows))]


def _history(view: NodeView, address: Address) -> Any:
    span, note = address.options.get("span", ""), ""
    if view.warehouse:
        note = "Sales and the forecast are the product's in all stores. The order and the plan are the warehouse's."
    elif view.row is None:
        note = "This group is not a level of the job, so its forecast is a sum with no range."
    figure, period = node_chart(view, span)
    spans = parts.choices({name: _with(address, span=name) for name in SPANS}, span)
    return parts.card(
        f"History and forecast, by {period}", parts.chart(figure, "tall"), aside=spans, note=note, wide=True
    )


def _drill_down(view: NodeView, address: Address) -> Any:
    by = {plain(name): _with(address, by=name) for name in view.night.result.ids if name not in view.shared}
    choices = parts.choices(by, plain(grouping(view.night, address)))
    return parts.card("Drill down", *grid(view.night, address), aside=choices, wide=True)


def _with(address: Address, **options: str) -> Address:
    """The grid's filter and sort are dropped, as they may not fit."""
    kept = {name: address.options[name] for name in ("span", "by") if name in address.options}
    return address.to("forecast", address.node, **kept | options)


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
