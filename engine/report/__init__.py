"""Pages and explanations for planners. They read only finished results."""

from engine.report.backtest import write_backtest
from engine.report.morning import write_report
from engine.report.replay import write_replay

__all__ = ["write_backtest", "write_replay", "write_report"]
