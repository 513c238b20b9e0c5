"""What to order, and what needs a person."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from engine.report.digest import Digest
from engine.report.page import Card, Chapter, Columns, Notes, PageTable, Tabs, Tile, table_of
from engine.report.words import EXCEPTIONS, REASONS, about, amount, count_of, day, exactly
from engine.results import Result

ORDER_LINES = 100
EXCEPTION_LINES = 40
"""Of each kind."""
LIKELY = 0.5
LOST_SHARE = 0.1
"""Lost demand is an exception from this share of the forecast's rate."""


@dataclass(frozen=True)
class DecisionsChapter:
    tiles: list[Tile]
    section: Chapter
    rows: list[int]
    """Of the leaves that the section names."""


@dataclass(frozen=True)
class Kind:
    """Of exception."""

    name: str
    applies: pl.Expr
    units: pl.Expr
    """At stake."""
    describe: Callable[[dict[str, Any]], str]


def decisions(result: Result, digest: Digest) -> DecisionsChapter:
    parts = [_orders(digest, result.has_inventory)] if digest.has_orders else []
    tiles, cards, rows = zip(*parts, _exceptions(digest, _kinds(result, digest)), strict=True)
    if notes := result.manifest["notes"]:
        cards += (Card("Worth knowing", Notes(notes), wide=True),)
    return DecisionsChapter(list(tiles), Chapter("Decisions", cards), pl.concat(rows).to_list())


def _orders(digest: Digest, has_inventory: bool) -> tuple[Tile, Card, pl.Series]:
    lines = digest.leaves.filter(pl.col("order") > 0).with_columns(worth=pl.col("order") * pl.col("price"))
    top = digest.largest(lines, ORDER_LINES, "worth").with_columns(digest.name)
    top = top.with_columns(detail=pl.Series([f"Arrives {day(date)}" for date in top["arrival_date"]], dtype=pl.String))
    stock: Columns = {"on_hand": ("On hand", exactly), "on_order": ("On order", exactly)}
    columns: Columns = {"name": ("Series", str), **stock, "order": ("Order", exactly)}
    note = f"units on {count_of(lines.height, 'line')}"
    if digest.money == "value":
        columns = {**columns, "worth": ("Sales value", amount)}
        note += f", to sell for {about(float(lines['worth'].sum()))}"
    tile = Tile("To order", f"{lines['order'].sum():,.0f}", note)
    if lines.is_empty():
        return tile, Card("What to order", Notes(["Nothing needs ordering today."])), top["row"]
    listed = f"The {top.height} largest of {lines.height:,} lines" if top.height < lines.height else "Every line"
    note = f"{listed}, by {digest.money}. “shelfcast export” writes them all."
    if not has_inventory:
        note += " The job has no inventory, so nothing is taken to be on hand."
    return tile, Card("What to order", table_of(top, columns), note), top["row"]


def _kinds(result: Result, digest: Digest) -> list[Kind]:
    timeline, rate, lost = result.timeline, pl.col("_total") / result.horizon, pl.col("_lost_demand")
    recent = min(timeline.calendar.kept_history, timeline.history)
    span = count_of(recent, timeline.noun)
    kinds = [
        Kind(
            "Lost demand",
            (lost >= 1) & (lost / recent >= LOST_SHARE * rate),
            lost,
            lambda row: f"Stock-outs cost about {row['units']:,.0f} units in the last {span}",
        ),
        *(
            Kind(
                flag.capitalize(),
                pl.col("_exception") == flag,
                pl.col("_total"),
                lambda row: EXCEPTIONS[row["_exception"]],
            )
            for flag in EXCEPTIONS
        ),
    ]
    if not digest.has_orders:
        return kinds
    wait = pl.lit(timeline.future).search_sorted(pl.col("arrival_date"))
    short = rate * wait - pl.col("on_hand") - pl.col("on_order")
    return [
        Kind(
            "Held back",
            pl.col("held_back") > 0,
            pl.col("held_back"),
            lambda row: (
                f"An order of {exactly(row['units'])} is held back: {REASONS.get(row['reason'], row['reason'])}"
            ),
        ),
        Kind(
            "Runs out early",
            # The rate is the horizon's average, so the gap must be wider than chance.
            (short >= (rate * wait).sqrt().clip(1)) & result.has_inventory,
            short,
            lambda row: f"About {row['units']:,.0f} short before an order can arrive on {day(row['arrival_date'])}",
        ),
        Kind(
            "Likely stock-out",
            pl.col("stockout_chance") > LIKELY,
            pl.col("stockout_chance") * pl.col("expected_demand"),
            lambda row: f"{row['stockout_chance']:.0%} likely to sell out, with an order of {exactly(row['order'])}",
        ),
        *kinds,
    ]


def _exceptions(digest: Digest, kinds: list[Kind]) -> tuple[Tile, Card, pl.Series]:
    tops, rows = {}, [digest.leaves["row"].clear()]
    for kind in kinds:
        found = digest.leaves.filter(kind.applies)
        if found.height:
            found = found.with_columns(units=kind.units, stake=(kind.units * pl.col("price")).cast(pl.Float64))
            top = digest.largest(found, EXCEPTION_LINES, "stake")
            details = pl.Series([kind.describe(row) for row in top.iter_rows(named=True)])
            tops[f"{kind.name} ({found.height:,})"] = top.select(digest.name, "row", "stake", detail=details)
            rows.append(found["row"])
    tile = Tile("Need a look", f"{pl.concat(rows).n_unique():,}", f"of {digest.leaves.height:,} series")
    if not tops:
        return tile, Card("What needs a person", Notes(["No single series stands out today."])), rows[0]
    every = pl.concat(tops.values()).sort("stake", descending=True, maintain_order=True)
    panes = ({"All": every.head(EXCEPTION_LINES)} if len(tops) > 1 else {}) | tops
    columns: Columns = {"name": ("Series", str), "stake": ("At stake", amount)}
    tables: dict[str, PageTable] = {name: table_of(top, columns) for name, top in panes.items()}
    note = f"The largest of each kind, by the {digest.money} at stake."
    return tile, Card("What needs a person", Tabs(tables), note), every["row"]
