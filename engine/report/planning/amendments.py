"""Amend, hold or release tonight's lines, and mark exceptions done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from engine import InputError
from engine.report.planning.amended import REASONS
from engine.report.planning.cautions import cautions
from engine.report.planning.log import LogEntry, subject_of
from engine.report.planning.night import OpenNight
from engine.report.planning.proposal import Proposal
from engine.report.words import about, count_of, exactly
from engine.runtime.fingerprint import digest

LARGEST_ORDER = 1e9


@dataclass(frozen=True)
class Amendment:
    line: Mapping[str, str]
    """Its keys."""
    seen: int
    """The version of the line that the planner saw."""
    action: str
    """One of `amended.REASONS`."""
    order: float | None = None
    """For "amend"."""
    why: str = ""


def find_lines(night: OpenNight, lines: Sequence[Mapping[str, str]]) -> list[dict[str, Any]]:
    """Their rows of `night.lines()`. `_engine_held` is what the run held back."""
    keys, table = night.digest.keys, night.lines().with_columns(_engine_held=night.published["held_back"])
    wanted = pl.DataFrame(
        [[line[key] for key in night.result.keys] for line in lines], dict.fromkeys(keys, pl.Categorical), orient="row"
    )
    near = table.filter(pl.col(key).is_in(wanted[key].implode()) for key in keys)
    found = wanted.join(near, on=keys, how="left", maintain_order="left")
    if (strangers := found.filter(pl.col("_version").is_null())).height:
        raise InputError(
            f"This night has no line {' · '.join(map(str, strangers.select(keys).row(0)))}. Check its ids."
        )
    return found.to_dicts()


def amend(night: OpenNight, amendments: Sequence[Amendment]) -> Proposal:
    rows = find_lines(night, [amendment.line for amendment in amendments])
    pairs = [(row, _quantity(amendment, row)) for amendment, row in zip(amendments, rows, strict=True)]
    purchases = _purchases(night, [row for row, order in pairs if order])
    entries = [
        _entry(night, amendment, row, order, purchases.get(tuple(row[key] for key in night.digest.keys)))
        for amendment, (row, order) in zip(amendments, pairs, strict=True)
    ]
    return Proposal(entries, _effects(night, pairs), cautions(night, pairs))


def mark_done(night: OpenNight, exceptions: Sequence[tuple[Mapping[str, str], str, int]]) -> Proposal:
    """Each has its line's keys, its kind and the version that the planner saw."""
    entries = []
    for line, kind, seen in exceptions:
        node = {**line, "_kind": kind}
        entries.append(LogEntry("exception", subject_of("exception", node), seen + 1, night.origin, node, {}, "Done"))
    days = max(night.kinds[kind].quiet_days for _, kind, _ in exceptions)
    note = (
        f"It stays off the open list for {count_of(days, 'more day')}." if days else "It is checked again next night."
    )
    return Proposal(entries, notes=[note])


def _quantity(amendment: Amendment, row: dict[str, Any]) -> float:
    order = {"amend": amendment.order, "hold": 0.0, "release": row["_published"] + row["_engine_held"]}[
        amendment.action
    ]
    if order is None or not 0 <= order <= LARGEST_ORDER:
        name = " · ".join(amendment.line.values())
        raise InputError(f"The order for {name} must be a number from 0 to {LARGEST_ORDER:,.0f}.")
    return float(order)


def _entry(
    night: OpenNight, amendment: Amendment, row: dict[str, Any], order: float, purchase: dict | None
) -> LogEntry:
    """It keeps what is needed to judge it later, since the run will have been pruned by then."""
    kept = {name: row[name] for name in ("pack_size", "unit_cost", "projected_stock", "cover_periods")}
    details = {"reason": REASONS[amendment.action], "order": order, "published": row["_published"], **kept}
    details |= {"arrival": str(row["arrival_date"]), "is_leaf": row["row"] is not None, "purchase": purchase}
    verb = {"amend": "Amended", "hold": "Held", "release": "Released"}[amendment.action]
    summary = f"{verb}: {exactly(row['order'])} to {exactly(order)}"
    node = {key: amendment.line[key] for key in night.result.keys}
    subject = subject_of("order", node, night.origin)
    return LogEntry("order", subject, amendment.seen + 1, night.origin, node, details, summary, why=amendment.why)


def _purchases(night: OpenNight, rows: list[dict[str, Any]]) -> dict[tuple, dict[str, Any]]:
    """By keys: each line's labels among the purchase orders, in case the run or a rerun does not buy it."""
    result, aliases = night.result, night.digest.aliases
    bought, table = [row for row in rows if row.get("source") is None], result.table("purchase_orders")
    if table is None or not bought:
        return {}
    supplier, place = result.manifest["settings"]["purchasing"]["supplier"], result.manifest.get("place")
    by = list(dict.fromkeys(filter(None, (supplier, place))))
    near = table.filter(pl.col(supplier).is_in([row[aliases[supplier]] for row in bought]))
    known = {label[1:]: label[0] for label in near.select("po", *by, "arrival_date").unique().collect().rows()}
    purchases = {}
    for row in bought:
        label = (*(row[aliases[name]] for name in by), row["arrival_date"])
        po = known.get(label, f"PO-{night.origin:%Y%m%d}-{digest(repr(label))[:12].upper()}")
        ids = {name: row[aliases[name]] for name in (*by, *result.keys)}
        purchases[tuple(row[key] for key in night.digest.keys)] = {"po": po, **ids, "arrival_date": str(label[-1])}
    return purchases


def _effects(night: OpenNight, pairs: list[tuple[dict[str, Any], float]]) -> list[tuple[str, str, str]]:
    def summed(name: str, per_unit: Any) -> list[tuple[str, str, str]]:
        weights = [per_unit(row) for row, _ in pairs]
        now = sum(row["order"] * (weight or 0) for (row, _), weight in zip(pairs, weights, strict=True))
        after = sum(order * (weight or 0) for (_, order), weight in zip(pairs, weights, strict=True))
        return [(name, exactly(now), exactly(after))] if any(weights) else []

    effects = summed("Order", lambda row: 1) + summed("Cases", lambda row: row["pack_size"] and 1 / row["pack_size"])
    effects += summed("Cost", lambda row: row["unit_cost"])
    if len(pairs) == 1:
        row, order = pairs[0]
        now, after = (max(row["projected_stock"] + units, 0) for units in (row["order"], order))
        effects.append((f"Stock on arrival (the target is {about(row['target_level'])})", about(now), about(after)))
        if rate := row["expected_demand"] / row["cover_periods"]:
            effects.append(
                (f"{night.result.timeline.noun.capitalize()}s that it lasts", about(now / rate), about(after / rate))
            )
    return effects
