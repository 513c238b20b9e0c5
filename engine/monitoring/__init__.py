"""Each night: score earlier forecasts against the sales that have arrived, and say what has gone wrong."""

from engine.monitoring.alerts import Alert
from engine.monitoring.nightly import monitor

__all__ = ["Alert", "monitor"]
