"""Monitoring's tuned constants. What a job can set is in `engine.job.monitor`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MonitorTuning:
    critical: float = 2
    """An alert is critical at this many times the least size that raises one."""
    most_alerts: int = 20
    most_candidates: int = 200
    """A planner reads no more alerts than the first. They are chosen from this many shifts of each kind."""
    explained: float = 0.5
    """A gap needs no alert of its own once stronger ones account for most of it."""
    wide: float = 0.05
    """Shifts under this share of the forecast account for a level's error and coverage too."""
    least_share: float = 0.002
    """Of the forecast of all the level's watched nodes. A smaller gap is not worth anyone's morning."""
    least_periods: int = 3
    least_dates: int = 5
    """For a node's break and a level's drift. With fewer, one odd period would decide."""
    fresh_tests: int = 3
    """A night's windows overlap each other and last night's, so they count as about this many tests."""
    peers: int = 30
    """A level needs this many nodes before their spread can stand for the null distribution."""
    rescored: int = 3
    """The latest periods are scored again, since their sales may have come late or been corrected."""
    recalibration_gap: float = 0.05
    recalibration_evidence: float = 4
    """Intervals change once their coverage is that far from 80%, by this t. It is high, since errors come in runs."""
    widening_step: float = 1.5
    widening_limits: tuple[float, float] = (0.5, 3.0)
    """Of the variance, at one change and in all. A larger fault needs a person, and has an alert."""
    cells: int = 2_500_000
    leaves_read: int = 20_000
    """Forecasts carried from night to night, and leaves read for them. They bound the cost at any size of job."""


TUNING = MonitorTuning()
