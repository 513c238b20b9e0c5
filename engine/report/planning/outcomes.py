"""The list of changes, and whether each helped, judged by the sales that have come in since."""

import json
from typing import Any

import numpy as np
import polars as pl

from engine import InputError
from engine.panel.arrays import Floats
from engine.report.planning.listing import Field, Listing
from engine.report.planning.log import LogEntry
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.planning.past import recent_past, whole_past
from engine.report.words import about, count_of, day, plain

STANDS, UNDONE, REPLACED = "Stands", "Undone", "Replaced"
UNKNOWN = "The sales do not tell yet"
LEAST_SHOWN = 0.2
"""Sales say too little of demand where less than this share of it could show."""


def changes(night: OpenNight) -> Listing:
    entries, frame = night.current("changes", lambda: _log_table(night))

    def outcome(row: dict[str, Any]) -> str:
        if row["state"] != STANDS:
            return ""
        return night.fixed(f"outcome {row['_entry']}", lambda: judge(night, entries[row["_entry"]]))

    fields = [
        Field("when", "When"),
        Field("who", "Who"),
        Field("subject", "Series or group"),
        Field("change", "Change"),
        Field("why", "Why"),
        Field("outcome", "Did it help?", derive=outcome),
        Field("state", "State"),
        Field("topic", "Kind", plain, "kind"),
        Field("origin", "Night", day),
    ]
    views = {"All": pl.lit(True), "Standing": pl.col("state") == STANDS, "This night": pl.col("origin") == night.origin}

    def totals(rows: pl.LazyFrame) -> str:
        count, people = rows.select(pl.len(), pl.n_unique("who")).collect().row(0)
        return f"{count_of(count, 'change')} by {count_of(people, 'planner')}"

    return Listing("Changes", frame, fields, {"_entry": True}, totals, ["subject"], ["change", "who", "outcome"], views)


def _log_table(night: OpenNight) -> tuple[dict[int | None, LogEntry], pl.DataFrame]:
    entries = night.log.entries()
    latest = {entry.subject: entry for entry in entries}

    def state(entry: LogEntry) -> str:
        last = latest[entry.subject]
        return UNDONE if last.details is None else STANDS if last is entry else REPLACED

    rows = [
        (e.id, e.when, e.who, e.name, e.summary, e.why, state(e), e.topic, json.dumps(e.node), e.origin)
        for e in entries
    ]
    texts = dict.fromkeys(["when", "who", "subject", "change", "why", "state", "topic", "_node"], pl.String)
    return {e.id: e for e in entries}, pl.DataFrame(
        rows, {"_entry": pl.Int64, **texts, "origin": pl.Date}, orient="row"
    )


def judge(night: OpenNight, entry: LogEntry) -> str:
    """In words. Only a change that can be set beside what the run would have done is judged."""
    details = entry.details or {}
    try:
        if entry.topic == "order" and details["is_leaf"]:
            return _judge_order(night, entry, details)
        return _judge_forecast(night, entry, details) if "after" in details else ""
    except InputError:
        return "No longer in the run"


def _judge_forecast(night: OpenNight, entry: LogEntry, details: dict[str, Any]) -> str:
    """Forecast value added: the absolute error with the change, against that without it."""
    actual = _demand(night, entry, details["dates"][0], len(details["dates"]))
    if not (known := np.isfinite(actual)).any():
        return UNKNOWN
    theirs, ours = (np.abs(np.array(details[name]) - actual)[known].sum() for name in ("after", "without"))
    periods = count_of(int(known.sum()), night.result.timeline.noun)
    return f"{_verdict(ours - theirs)}: off by {about(theirs)} units with it and {about(ours)} without, over {periods}"


def _judge_order(night: OpenNight, entry: LogEntry, details: dict[str, Any]) -> str:
    """By the units short in the time that the order had to cover, and then by those left over."""
    actual = _demand(night, entry, details["arrival"], details["cover_periods"])
    if not np.isfinite(actual).all():
        return UNKNOWN
    theirs, ours = (details["projected_stock"] + details[name] - actual.sum() for name in ("order", "published"))
    gain = round(min(theirs, 0) - min(ours, 0), 2) or ours - theirs
    words = [f"{about(abs(left))} {'short' if left < 0 else 'left'}" for left in (theirs, ours)]
    return f"{_verdict(gain)}: {words[0]} with it, {words[1]} without"


def _demand(night: OpenNight, entry: LogEntry, first: str, periods: int) -> Floats:
    """`(periods,)`: sales, scaled up for the time out of stock. NaN where they are not known yet."""
    timeline = night.result.timeline
    start = int(timeline.dates.cast(pl.String).search_sorted(first))
    if start >= timeline.history:
        return np.full(periods, np.nan)
    is_recent = start >= timeline.history - timeline.calendar.kept_history
    past = (recent_past if is_recent else whole_past)(NodeView(night, entry.node))
    demand = past.sales / np.where(past.in_stock >= LEAST_SHOWN, past.in_stock, np.nan)
    return np.r_[demand, np.full(periods, np.nan)][start : start + periods]


def _verdict(gain: float) -> str:
    return "No difference" if abs(gain) < 0.005 else "Helped" if gain > 0 else "Hurt"
