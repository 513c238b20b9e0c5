"""The frame round every page, the night's summary, and the lists."""

from typing import Any

import polars as pl
from dash import dcc, html

from engine.report.accuracy import accuracy
from engine.report.exceptions import TODAY
from engine.report.morning import alerts_of, forecast_tile, subtitle_of
from engine.report.page import Tile
from engine.report.planning import listings
from engine.report.planning.chart import node_chart
from engine.report.planning.listing import ListQuery
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.words import amount, count_of, day, plain
from engine.report.workbench import parts
from engine.report.workbench.address import Address
from engine.report.workbench.grid import find_listing, grid, pages_of
from engine.report.workbench.nights import Nights
from engine.results import node_name


def menu(night: OpenNight, address: Address) -> list[Any]:
    *lists, log, find = pages_of(night)
    pages = {"": "Today", **{name: plain(name) for name in (*lists, "forecast", log, find)}}
    links = [
        parts.link(label, address.to(name), className="chosen" * (name == address.page))
        for name, label in pages.items()
    ]
    has_report = (night.result.folder / "report.html").exists()
    return [
        html.B("Shelfcast"),
        *links,
        *[html.A("Report", href=f"/report?run={night.name}", target="_blank")] * has_report,
    ]


def news(nights: Nights, address: Address) -> list[Any]:
    """Of nights other than the page's own, and of that one if it is held."""
    held, latest, banners = nights.held(), nights.latest(), []
    if held is not None:
        name, is_shown = held.manifest["run"], held.manifest["run"] == address.run
        text = f"The night of {day(held.timeline.origin)} is held, and has not been published."
        buttons: list[Any] = [] if is_shown else [parts.link("Look at it", Address("", name), className="button")]
        buttons.append(parts.action("Release the night", "release_night", run=name))
        reasons = parts.notes([reason["message"] for reason in held.manifest["held"]])
        banners.append(
            parts.banner(html.Div([html.B(text), reasons]), html.Div(buttons, className="acts"), severity="critical")
        )
    if address.run not in (latest.manifest["run"], held and held.manifest["run"]):
        text = f"This is not the latest run, which has the sales up to {day(latest.timeline.origin)}."
        same = Address(address.page, latest.manifest["run"], address.node, address.options)
        banners.append(parts.banner(html.Div(text), parts.link("Open the latest", same, className="button")))
    return banners


def today(night: OpenNight, address: Address) -> list[Any]:
    result, exceptions = night.result, listings.exceptions(night)
    still_open = exceptions.frame.filter(ListQuery().matches(exceptions))
    urgent = still_open.filter(pl.col("urgency") == TODAY).height
    tiles = [
        Tile("Open exceptions", f"{still_open.height:,}", f"{urgent:,} to look at today"),
        forecast_tile(result, night.digest),
    ]
    if night.digest.has_orders:
        lines = listings.orders(night).frame
        changed = count_of(lines.height - lines["_change"].null_count(), "line")
        note = f"units on {count_of(int((lines['order'] > 0).sum()), 'line')}; {changed} changed"
        tiles.insert(0, Tile("To order", f"{lines['order'].sum():,.0f}", note))

    by_kind = still_open.group_by("kind", "urgency").agg(pl.len(), pl.sum("stake")).sort("kind")
    rows = [
        (parts.link(kind, address.to("exceptions", view=kind), className="link"), urgency, f"{count:,}", amount(stake))
        for kind, urgency, count, stake in by_kind.rows()
    ]
    work = parts.table(["Kind", "Urgency", "Lines", "At stake"], rows) if rows else parts.notes(["Nothing is open."])
    figure, period = node_chart(NodeView(night, {}), "")
    drill = parts.link("Drill down", address.to("forecast"), className="link")
    cards = [
        parts.card("What needs a person", work),
        parts.card(f"All sales, by {period}", parts.chart(figure), aside=drill),
    ]
    cards += (
        [parts.card("Worth knowing", parts.notes(result.manifest["notes"]), wide=True)]
        if result.manifest["notes"]
        else []
    )
    excel: list[Any] = [
        html.A("Download the workbook", href=f"/download/workbook.xlsx?run={night.name}", className="button")
    ]
    excel += [parts.action("Load amendments", "load", run=night.name)] if night.digest.has_orders else []
    return [
        heading(f"Today, {day(result.timeline.future[0])}", subtitle_of(result), excel),
        *(parts.banner(alert.message, severity=alert.severity) for alert in alerts_of(result)),
        parts.tiles([*tiles, *accuracy(result)[0]]),
        html.Div(cards, className="cards"),
    ]


def list_page(night: OpenNight, address: Address) -> list[Any]:
    listing, query = find_listing(night, address)
    note: list[Any] = [f"From the sales up to {day(night.origin)}."]
    if address.node:
        note += [
            f" Only {node_name(address.node)}. ",
            parts.link("Show all", address.to(address.page), className="link"),
        ]
    views = {name: address.to(address.page, address.node, view=name) for name in listing.views}
    return [
        html.Div(
            [heading(listing.title, note, [parts.choices(views, query.view)]), *grid(night, address)], className="list"
        )
    ]


def heading(title: str, note: Any, buttons: list[Any]) -> html.Div:
    return html.Div(
        [html.Div([html.H1(title), html.P(note, className="note")]), html.Div(buttons, className="acts")],
        className="heading",
    )


def trouble(message: str) -> list[Any]:
    return [
        html.H1("This page cannot be shown"),
        html.P(message),
        dcc.Link("Go to the latest night", href="/", className="button"),
    ]
