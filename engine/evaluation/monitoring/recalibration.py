"""Recalibration: a level whose published intervals have kept missing their coverage gets wider or narrower ones."""

import datetime as dt
import logging
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from engine.evaluation.monitoring.drifts import coverage_evidence
from engine.evaluation.monitoring.scores import SCORES, basis_of
from engine.evaluation.monitoring.tuning import TUNING
from engine.panel.timeline import Timeline
from engine.results import Result
from engine.runtime.files import scan_parquet


@dataclass(frozen=True)
class Widening:
    factor: float = 1.0
    """Times the variance that the hindcasts gave."""
    since: str = str(dt.date.min)
    """The origin of the first night with this factor. Only forecasts from then on can judge it."""


def recalibrate(published: Result, tonight: Timeline) -> dict[str, Widening]:
    """By level, from the same job's latest night. Running that night again gives what it had."""
    before = {name: Widening(**level.get("widening", {})) for name, level in published.levels.items()}
    if published.timeline.origin >= tonight.origin or not (published.folder / SCORES).exists():
        return before
    oldest = tonight.dates[max(tonight.history - tonight.calendar.kept_history, 0)]
    try:
        scores = scan_parquet(published.folder / SCORES).filter(pl.col("date") >= oldest, basis=basis_of(published))
        levels = scores.collect().partition_by("level", as_dict=True)
    except (OSError, pl.exceptions.PolarsError) as error:
        logging.getLogger("shelfcast").warning(f"Earlier nights' scores cannot adjust the intervals: {error}")
        return before
    return {name: revised(old, levels[name,], tonight) if (name,) in levels else old for name, old in before.items()}


def revised(widening: Widening, scores: pl.DataFrame, tonight: Timeline) -> Widening:
    """`scores` are one level's. Nothing changes until the gap is both large and beyond chance."""
    judged = scores.filter(pl.col("origin") >= dt.date.fromisoformat(widening.since))
    dates = judged.group_by("date").agg(pl.sum("count", "inside_80"))
    if dates.height < tonight.calendar.usual_window:
        return widening
    coverage, statistic = coverage_evidence(dates)
    if abs(coverage - 0.8) < TUNING.recalibration_gap or statistic < TUNING.recalibration_evidence:
        return widening
    # Normal errors would need the square of this ratio. The cause may have passed, so only half of that is made good.
    ratio = special.ndtri(0.9) / special.ndtri(0.5 + np.clip(coverage, 0.01, 0.99) / 2)
    step = np.clip(ratio, 1 / TUNING.widening_step, TUNING.widening_step)
    return Widening(float(np.clip(widening.factor * step, *TUNING.widening_limits)), str(tonight.origin))
