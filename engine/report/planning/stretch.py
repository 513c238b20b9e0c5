"""The node and the dates that an override, a correction or a promotion is for."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from engine import InputError
from engine.report.planning.log import ConflictError, LogEntry, Topic, subject_of
from engine.report.planning.node import NodeView
from engine.report.words import day


@dataclass(frozen=True)
class Stretch:
    """What is to be changed: a node, from one day to another."""

    view: NodeView
    first: dt.date
    last: dt.date
    seen: int
    """The last entry of the log that the planner could have seen."""

    def periods(self, start: int, stop: int, what: str) -> slice:
        """Those that hold any of its days, which must lie from period `start` up to `stop`."""
        from engine.data.ingest.periods import Periods, date_of, day_number

        periods = Periods(self.view.night.result.timeline, 0)
        first, last = periods.of(np.array([day_number(self.first), day_number(self.last)])).tolist()
        if not start <= first <= last < stop:
            opens, closes = date_of(periods.first_day(start)), date_of(periods.first_day(stop) - 1)
            raise InputError(f"Give a first and then a last day within {what}, {day(opens)} to {day(closes)}.")
        return slice(first, last + 1)

    def future(self) -> tuple[slice, slice]:
        """Its periods on the timeline, and within the forecast."""
        result = self.view.night.result
        history = result.timeline.history
        periods = self.periods(history, history + result.horizon, "the forecast")
        return periods, slice(periods.start - history, periods.stop - history)

    def entry(self, topic: Topic, periods: slice, summary: str, **details: Any) -> tuple[LogEntry, list[str]]:
        """With a note on each earlier decision that it replaces on some dates."""
        night, node = self.view.night, dict(self.view.node)
        dates = night.result.timeline.dates[periods]
        texts, latest = dates.cast(pl.String).to_list(), night.log.latest(topic=topic)
        subject = subject_of(topic, node, texts[0], texts[-1])
        rivals = [e for e in latest.values() if e.node == node and e.details and set(texts) & set(e.details["dates"])]
        if unseen := [entry for entry in rivals if (entry.id or 0) > self.seen]:
            raise ConflictError(unseen)
        span = day(dates[0]) + (f" to {day(dates[-1])}" if len(dates) > 1 else "")
        version = latest[subject].version + 1 if subject in latest else 1
        entry = LogEntry(topic, subject, version, night.origin, node, {"dates": texts, **details}, f"{summary}, {span}")
        return entry, [f"On the dates that they share, it replaces this: {rival}." for rival in rivals]
