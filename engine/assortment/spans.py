"""Lengths of time that are given in days, as periods."""

from engine.timeline import Frequency, Timeline

_DAYS: dict[Frequency, float] = {"daily": 1, "weekly": 7, "monthly": 30.4}


def in_periods(days: int, timeline: Timeline, at_least: int = 1) -> int:
    return max(at_least, round(days / _DAYS[timeline.frequency]))
