"""Each night: score earlier forecasts against the sales that have arrived, and say what has gone wrong."""

from engine.evaluation.monitoring.alerts import Alert
from engine.evaluation.monitoring.nightly import monitor

__all__ = ["Alert", "monitor"]
