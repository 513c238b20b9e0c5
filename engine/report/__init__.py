"""Pages and explanations for planners. They read only finished results."""

from engine.report.morning import write_report
from engine.report.replay import write_replay

__all__ = ["write_replay", "write_report"]
