"""The `[monitor]` section: how much evidence an alert needs."""

from pydantic import Field

from engine.job.section import Section, Source


class Monitor(Section):
    false_alarm_rate: float = Field(default=0.01, gt=0, lt=1)
    """The chance that one run raises a new false alert of a given kind, over all its nodes and levels."""
    break_size: float = Field(default=0.15, ge=0)
    """The least gap between sales and an earlier forecast, as a share of the forecast."""
    bias_size: float = Field(default=0.1, ge=0)
    """The least bias that raises an alert, as a share of the forecast."""
    error_growth: float = Field(default=0.25, ge=0)
    """The least growth in error, and the least harm by overrides, that raises an alert."""
    coverage_gap: float = Field(default=0.1, ge=0, le=1)
    """The least distance between the 80% interval's coverage and 0.8."""
    recalibrate: bool = True
    """Widen or narrow a level's intervals once earlier nights' have kept missing their coverage."""
    current: Source | None = None
    """The current system's forecasts, to score beside ours: the keys, `origin`, `date` and `value`."""
