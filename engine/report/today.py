"""The report's decisions: what to order, and what needs a person."""

from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from engine.report.digest import Digest
from engine.report.exceptions import ExceptionKind, exception_kinds, find_exceptions
from engine.report.page import Card, Chapter, Columns, Notes, PageTable, Row, Tabs, Tile, table_of
from engine.report.words import about, amount, count_of, day, exactly
from engine.results import Result

ORDER_LINES = 100
EXCEPTION_LINES = 40
"""Of each kind."""


@dataclass(frozen=True)
class DecisionsChapter:
    tiles: list[Tile]
    section: Chapter
    named: dict[int, list[str]]
    """The rows of the leaves that the section names, each with the causes of its exceptions."""


def decisions(result: Result, digest: Digest) -> DecisionsChapter:
    parts = [_orders(digest, result.has_inventory)] if digest.has_orders else []
    tiles, cards, named = zip(*parts, _exceptions(digest, exception_kinds(result, digest)), strict=True)
    if notes := result.manifest["notes"]:
        cards += (Card("Worth knowing", Notes(notes), wide=True),)
    return DecisionsChapter(list(tiles), Chapter("Decisions", cards), named[0] | named[-1])


def _orders(digest: Digest, has_inventory: bool) -> tuple[Tile, Card, dict[int, list[str]]]:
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
        return tile, Card("What to order", Notes(["Nothing needs ordering today."])), {}
    listed = f"The {top.height} largest of {lines.height:,} lines" if top.height < lines.height else "Every line"
    note = f"{listed}, by {digest.money}. “shelfcast export” writes them all."
    if not has_inventory:
        note += " The job has no inventory, so nothing is taken to be on hand."
    table = _with_remainder(table_of(top, columns), top, lines, "worth")
    return tile, Card("What to order", table, note), {row: [] for row in top["row"]}


def _exceptions(digest: Digest, kinds: dict[str, ExceptionKind]) -> tuple[Tile, Card, dict[int, list[str]]]:
    found = find_exceptions(digest.leaves, kinds)
    tile = Tile("Need a look", f"{found['place'].n_unique():,}", f"of {digest.leaves.height:,} series")
    if found.is_empty():
        return tile, Card("What needs a person", Notes(["No single series stands out today."])), {}
    tops, causes = {}, defaultdict(list)
    for (name,), rows in found.sort("kind").partition_by("kind", as_dict=True).items():
        large = rows.filter(pl.col("stake") >= rows["stake"].top_k(EXCEPTION_LINES).min())
        top = digest.largest(digest.leaves[large["place"]].hstack(large), EXCEPTION_LINES, "stake")
        details = pl.Series([kinds[name].cause(row) for row in top.iter_rows(named=True)])
        tops[name] = top.select(digest.name, "row", "urgency", "stake", detail=details), rows
        for row, detail in zip(top["row"], details, strict=True):
            causes[row].append(f"{detail}. {kinds[name].action}.")
    every = pl.concat(top for top, _ in tops.values()).sort("urgency", -pl.col("stake"), maintain_order=True)
    panes = ({"All": (every.head(EXCEPTION_LINES), found)} if len(tops) > 1 else {}) | tops
    columns: Columns = {"name": ("Series", str), "stake": ("At stake", amount)}
    tables = {
        f"{name} ({rows.height:,})": _with_remainder(table_of(top, columns), top, rows, "stake")
        for name, (top, rows) in panes.items()
    }
    note = f"The most urgent first, and then by the {digest.money} at stake. “shelfcast serve” lists them all."
    return tile, Card("What needs a person", Tabs(tables), note), causes


def _with_remainder(table: PageTable, listed: pl.DataFrame, every: pl.DataFrame, last_column: str) -> PageTable:
    """A last row stands for those that are not listed."""
    if listed.height == every.height:
        return table
    rest = amount(max(float(every[last_column].sum()) - float(listed[last_column].sum()), 0))
    cells = [f"{every.height - listed.height:,} more, not on this page", *[""] * (len(table.head) - 2), rest]
    return PageTable(table.head, [*table.rows, Row(cells)])
