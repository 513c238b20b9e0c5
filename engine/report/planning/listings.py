"""The lists that planners work on: orders, purchase orders and exceptions."""

import re
from typing import Any

import polars as pl

from engine.report.digest import read_lines
from engine.report.exceptions import find_exceptions
from engine.report.planning.amended import amended, amendments_of, with_new_purchases
from engine.report.planning.listing import Field, Listing
from engine.report.planning.night import OpenNight
from engine.report.words import about, amount, count_of, day, exactly, percent, plain

_FIGURES = {
    field.column: field
    for field in (
        Field("po", "Purchase order"),
        Field("order", "Order", exactly),
        Field("last_order", "Last night", exactly),
        Field("cases", "Cases", exactly),
        Field("cost", "Cost", "{:,.2f}".format),
        Field("on_hand", "On hand", exactly),
        Field("on_order", "On order", exactly),
        Field("expected_demand", "Demand to cover", about),
        Field("stockout_chance", "Stock-out chance", percent),
        Field("arrival_date", "Arrives", day),
        Field("reason", "Reason", plain),
        Field("held_back", "Held back", exactly),
        Field("_published", "Published", exactly, "published_order"),
        Field("source", "Source"),
        Field("_change", "Changed", name="change"),
    )
}
_ORDERS, _CHANGED = pl.col("order") > 0, pl.col("_change").is_not_null()
OPEN = "Open"


def id_fields(night: OpenNight, frame: pl.DataFrame, names: list[str]) -> list[Field]:
    aliases = night.digest.aliases
    return [Field(aliases[name], plain(name), name=name) for name in names if aliases[name] in frame.columns]


def _line_fields(night: OpenNight, frame: pl.DataFrame, *first: Field) -> list[Field]:
    """The keys with their names, the figures, and the other attributes. A figure that no line has is left out."""
    keys, ids = night.result.keys, night.result.ids
    known = [name for name in _FIGURES if name in frame.columns]
    figures = [_FIGURES[name] for name in known if name == "_change" or frame[name].null_count() < max(len(frame), 1)]
    attributes = [name for name in ids if name not in keys]
    names = [name for name in attributes if re.search("name|descr", name, re.IGNORECASE)]
    others = id_fields(night, frame, [name for name in attributes if name not in names])
    return [*id_fields(night, frame, keys + names), *first, *figures, *others]


def _line_totals(lines: pl.LazyFrame) -> str:
    names = lines.collect_schema().names()
    sums = {"units": pl.sum("order")} | {name: pl.sum(name) for name in ("cases", "cost") if name in names}
    found = lines.select(count=pl.len(), **sums, **({"pos": pl.n_unique("po")} if "po" in names else {})).collect()
    totals = found.row(0, named=True)
    parts = [count_of(totals["pos"], "purchase order")] if "pos" in totals else []
    parts += [count_of(totals["count"], "line"), f"{totals['units']:,.0f} units"]
    parts += [f"{totals['cases']:,.0f} cases"] if totals.get("cases") else []
    return " · ".join(parts + ([f"cost {totals['cost']:,.0f}"] if totals.get("cost") else []))


def _order_listing(night: OpenNight, title: str, lines: pl.DataFrame) -> Listing:
    views = {
        "To order": _ORDERS | _CHANGED,
        "Held back": pl.col("held_back") > 0,
        "Changed": _CHANGED,
        "All lines": pl.lit(True),
    }
    # By the published order, so that a line keeps its place when it is amended.
    lines = lines.with_columns(_worth=pl.col("_published") * pl.col("price"))
    return Listing(
        title,
        lines,
        _line_fields(night, lines),
        {"_worth": True},
        _line_totals,
        night.digest.keys,
        ["on_hand", "arrival_date", "reason"],
        views,
    )


def orders(night: OpenNight) -> Listing:
    return _order_listing(night, "Orders", night.lines().head(night.digest.leaves.height))


def warehouse_orders(night: OpenNight) -> Listing:
    return _order_listing(night, "Warehouse orders", night.lines().slice(night.digest.leaves.height))


def purchase_orders(night: OpenNight) -> Listing:
    def make() -> pl.DataFrame:
        result, digest = night.result, night.digest
        names = ["po", "arrival_date", "order", "cases", "cost", "reason"]
        table = night.fixed("purchase_orders", lambda: read_lines(result, "purchase_orders", names))
        assert table is not None
        lines = with_new_purchases(table.lazy(), night.log, result, digest.keys)
        lines = amended(lines, amendments_of(night.log, result, digest.keys))
        described = night.published.lazy().select(*digest.aliases.values(), "row", "last_order")
        return lines.join(described, on=digest.keys, how="left", maintain_order="left").collect().rechunk()

    lines = night.current("purchase_orders", make)
    views = {"To order": _ORDERS | _CHANGED, "Changed": _CHANGED}
    fields = _line_fields(night, lines)
    supplier = night.result.manifest["settings"]["purchasing"]["supplier"]
    fields.sort(key=lambda field: (field.column != "po", field.name != supplier))
    by_supplier = {night.digest.aliases[supplier]: False, "po": False}
    return Listing(
        "Purchase orders", lines, fields, by_supplier, _line_totals, night.digest.keys, ["po", "arrival_date"], views
    )


def exceptions(night: OpenNight) -> Listing:
    frame = night.current("exceptions", lambda: _with_status(night))
    published, kinds, is_open = night.published, night.kinds, pl.col("status") == OPEN

    def cause(row: dict[str, Any]) -> str:
        return kinds[row["kind"]].cause(published.row(row["place"], named=True) | {"units": row["units"]})

    fields = _line_fields(
        night,
        frame,
        Field("urgency", "Urgency"),
        Field("kind", "Kind"),
        Field("cause", "Cause", derive=cause),
        Field("action", "Suggested action", derive=lambda row: kinds[row["kind"]].action),
        Field("stake", "At stake", amount, "at_stake"),
        Field("status", "Status"),
    )

    def totals(rows: pl.LazyFrame) -> str:
        count, stake = rows.select(pl.len(), pl.sum("stake")).collect().row(0)
        return f"{count_of(count, 'exception')} · {about(stake)} in {night.digest.money} at stake"

    found = set(frame["kind"].unique())
    views = {OPEN: is_open, **{kind: is_open & (pl.col("kind") == kind) for kind in kinds if kind in found}}
    views |= {"Done": ~is_open, "All": pl.lit(True)}
    return Listing(
        "Exceptions", frame, fields, {"urgency": False, "stake": True}, totals, night.digest.keys, ["cause"], views
    )


def _with_status(night: OpenNight) -> pl.DataFrame:
    """`_marked` is the version of the exception's own subject. Amending a line settles the exceptions of its order."""
    found, keys = night.fixed("exceptions", lambda: find_exceptions(night.published, night.kinds)), night.digest.keys
    shown = pl.selectors.by_name(
        *night.digest.aliases.values(), "row", "order", "_version", "_change", require_all=False
    )
    frame = night.lines().select(shown)[found["place"]].hstack(found)
    marks = []
    for entry in night.log.latest(topic="exception").values():
        *ids, name = (entry.node.get(key) for key in (*night.result.keys, "_kind"))
        if name in night.kinds:
            holds = (
                entry.details is not None and 0 <= (night.origin - entry.origin).days <= night.kinds[name].quiet_days
            )
            marks.append((*ids, name, entry.version, str(entry) if holds else None))
    schema = {key: frame.schema[key] for key in (*keys, "kind")} | {"_marked": pl.Int32, "status": pl.Categorical}
    frame = frame.join(pl.DataFrame(marks, schema, orient="row"), on=[*keys, "kind"], how="left", maintain_order="left")
    of_order = pl.col("kind").is_in([name for name, kind in night.kinds.items() if not kind.quiet_days])
    settled = pl.when(of_order & _CHANGED).then(pl.lit("Line changed")) if "_change" in frame.columns else None
    return frame.with_columns(
        pl.col("_marked").fill_null(0), status=pl.coalesce("status", settled, pl.lit(OPEN))
    ).rechunk()


TABLES = {"orders": orders, "warehouse_orders": warehouse_orders, "purchase_orders": purchase_orders}
"""The listings that stand for a table of the run."""
