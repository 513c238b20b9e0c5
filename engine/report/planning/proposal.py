"""A change that a planner has asked for and not yet saved."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.report.figures import Figure
from engine.report.planning.log import LogEntry


@dataclass(frozen=True)
class Proposal:
    entries: Sequence[LogEntry]
    effects: Sequence[tuple[str, str, str]] = ()
    """Each measure's name, its figure now, and its figure after the change."""
    notes: Sequence[str] = ()
    figure: Figure | None = None
