"""Faults of whole levels, found in the score history. Errors on one date move together, so dates are the unit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from engine.evaluation.monitoring.alerts import Alert, Kind, raised
from engine.evaluation.monitoring.tuning import TUNING
from engine.evaluation.monitoring.watch import Watch
from engine.job.monitor import Monitor
from engine.panel.arrays import Floats


@dataclass(frozen=True)
class Drift:
    size: float
    statistic: float
    """Student's t, positive on the side that is tested."""
    freedom: int
    words: str


Test = Callable[[pl.DataFrame, int], Drift | None]
"""Takes a level's sums by date, with `back` counting periods from tonight's origin, and the span."""


def find_drifts(scores: pl.DataFrame, watch: Watch, settings: Monitor) -> Iterator[Alert]:
    """At most one alert of each kind, for the level where it is plainest."""
    dates = watch.dates.reverse().to_frame().with_row_index("back")
    # The freshest forecast of each date, so that the mix of steps does not change as the history grows.
    freshest = scores.join(dates, on="date").sort("origin").unique(["level", "date"], keep="last").sort("date")
    tests: list[tuple[Kind, Test, float]] = [
        ("error", _error_growth, settings.error_growth),
        ("coverage", _coverage_gap, settings.coverage_gap),
        ("overrides", _harm_of_overrides, settings.error_growth),
    ]
    levels = {level: freshest.filter(pl.col("level") == level) for level in watch.levels}
    for kind, test, least in tests:
        found = [
            (drift.statistic, level, drift)
            for level, sums in levels.items()
            if (drift := test(sums, watch.span))
            and abs(drift.size) >= least
            and special.stdtr(drift.freedom, -drift.statistic) < settings.false_alarm_rate / (2 * len(levels))
        ]
        if found:
            _, level, drift = max(found, key=lambda entry: entry[0])
            also = f" It also shows at {', '.join(other for _, other, _ in found if other != level)}."
            words = drift.words.format(periods=watch.timeline.noun + "s")
            message = f"At the level {level}, {words}.{also * (len(found) > 1)}"
            yield raised(kind, level, {}, message, drift.size, least, watch.timeline.origin)


def _error_growth(sums: pl.DataFrame, span: int) -> Drift | None:
    sums = sums.filter(pl.col("actual") > 0)
    recent, earlier = sums.filter(pl.col("back") < span // 2), sums.filter(pl.col("back") >= span // 2)
    if min(recent.height, earlier.height) < TUNING.least_dates:
        return None
    now, then = (float(part["absolute_error"].sum()) / float(part["actual"].sum()) for part in (recent, earlier))
    # The root makes a single node's absolute errors nearly normal.
    new, old = (np.sqrt((part["absolute_error"] / part["actual"]).to_numpy()) for part in (recent, earlier))
    error = np.sqrt(new.var(ddof=1) / len(new) + old.var(ddof=1) / len(old)) + 1e-12
    words = f"error has grown from {then:.1%} of sales to {now:.1%} in the last {span // 2} {{periods}}"
    return Drift(now / max(then, 1e-3) - 1, (new.mean() - old.mean()) / error, min(len(new), len(old)) - 1, words)


def _coverage_gap(sums: pl.DataFrame, span: int) -> Drift | None:
    sums = sums.filter(pl.col("back") < span)
    if sums.height < max(span // 2, TUNING.least_dates):
        return None
    coverage, statistic = coverage_evidence(sums)
    words = f"the 80% intervals held {coverage:.0%} of outcomes in the last {span} {{periods}}"
    return Drift(coverage - 0.8, statistic, sums.height - 1, words)


def coverage_evidence(dates: pl.DataFrame) -> tuple[float, float]:
    """The 80% intervals' mean coverage over some dates' sums, and the size of its t statistic against 0.8."""
    count = dates["count"].to_numpy()
    shares = dates["inside_80"].to_numpy() / count
    return float(shares.mean()), abs(_student(shares - 0.8, least_variance=np.mean(0.8 * 0.2 / count)))


def _harm_of_overrides(sums: pl.DataFrame, span: int) -> Drift | None:
    sums = sums.filter(pl.col("back") < span, pl.col("overridden") > 0)
    if sums.height < TUNING.least_dates:
        return None
    overridden, statistical = sums["overridden_error"].to_numpy(), sums["statistical_error"].to_numpy()
    size = overridden.sum() / max(statistical.sum(), 1e-3 * overridden.sum(), 1e-30) - 1
    words = (
        f"overrides made the error {size:.0%} larger than the statistical forecast's, over {sums.height} {{periods}}"
    )
    return Drift(size, _student(overridden - statistical), sums.height - 1, words)


def _student(values: Floats, least_variance: float = 1e-24) -> float:
    return float(values.mean() / np.sqrt(max(values.var(ddof=1), least_variance) / len(values)))
