"""The pieces that the workbench's pages are made of. Text only ever becomes text nodes."""

import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from dash import ClientsideFunction, dcc, html

from engine.report.figures import Figure
from engine.report.page import Tile
from engine.report.workbench.address import Address


def in_browser(name: str) -> ClientsideFunction:
    """One of the functions of workbench.js."""
    return ClientsideFunction("shelfcast", name)


def link(label: Any, address: Address, **properties: Any) -> dcc.Link:
    return dcc.Link(label, href=str(address), **properties)


def choices(links: Mapping[str, Address], chosen: str) -> html.Div:
    """Of which the first is chosen by default."""
    chosen = chosen if chosen in links else next(iter(links), "")
    return html.Div(
        [link(name, to, className="chosen" * (name == chosen)) for name, to in links.items()], className="choices"
    )


def action(label: str, name: str, **target: Any) -> html.Button:
    """Opens the dialog of `actions.ACTIONS[name]`. With no `target`, it acts on the grid's selected rows."""
    identity = {"action": name, "target": json.dumps(target).encode().hex() if target else ""}
    return html.Button(label, id=identity, className="button" + " on-rows" * (not target))


def card(title: str, *body: Any, aside: Any = None, note: str = "", wide: bool = False) -> html.Article:
    heading = html.Div([html.H3(title), aside], className="heading")
    return html.Article([heading, html.P(note, className="note") if note else None, *body], className="wide" * wide)


def chart(figure: Figure, size: str = "") -> dcc.Graph:
    options: Any = {"displayModeBar": False, "responsive": True}
    return dcc.Graph(figure=figure, config=options, className=f"chart {size}")


def tiles(figures: Sequence[Tile]) -> html.Div:
    cells = [html.Div([html.Span(tile.label), html.Strong(tile.figure), html.Span(tile.note)]) for tile in figures]
    return html.Div(cells, className="tiles")


def banner(*content: Any, severity: str = "warning") -> html.Div:
    marked: Any = {"data-severity": severity}
    return html.Div(list(content), className="alert", role="status", **marked)


def toast(text: str) -> html.P:
    """A new key makes it a new element, which fades in and out afresh."""
    return html.P(text, key=uuid.uuid4().hex)


def notes(lines: Sequence[Any]) -> html.Ul:
    return html.Ul([html.Li(line) for line in lines], className="notes")


def table(head: Sequence[str], rows: Sequence[Sequence[Any]]) -> html.Table:
    body = html.Tbody([html.Tr([html.Td(cell) for cell in row]) for row in rows])
    return html.Table([html.Thead(html.Tr([html.Th(heading) for heading in head])), body])
