"""Each night: score earlier forecasts against the sales that have arrived, and say what has gone wrong."""

from engine.evaluation.monitoring.alerts import Alert
from engine.evaluation.monitoring.nightly import monitor
from engine.evaluation.monitoring.recalibration import Widening, recalibrate

__all__ = ["Alert", "Widening", "monitor", "recalibrate"]
