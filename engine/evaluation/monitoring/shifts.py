"""Nodes whose sales have parted from their forecasts: suddenly (a break), or for long (a bias)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from engine.evaluation.monitoring.alerts import Alert, Kind, raised
from engine.evaluation.monitoring.issued import Issued
from engine.evaluation.monitoring.tuning import TUNING
from engine.evaluation.monitoring.watch import Watch
from engine.job.monitor import Monitor
from engine.metrics.coverage import rank_bounds
from engine.panel.arrays import Flags, Floats, Ints
from engine.results import node_name


@dataclass(frozen=True)
class Gap:
    """Sales against forecast from the period `first` on. Arrays are `(nodes,)`."""

    first: int
    actual: Floats
    forecast: Floats
    chance: Floats
    """Of a gap so wide, either way, were the forecast right."""
    steady: Flags
    """It is not the work of a few periods."""


def find_shifts(issued: Sequence[Issued], watch: Watch, settings: Monitor) -> list[Alert]:
    breaks = list(_gaps_since_each_origin(issued, watch, settings.break_size))
    bias = list(_gap_of_freshest(issued, watch, settings.bias_size))
    return [
        *_alerts("break", breaks, watch, settings.break_size, settings.false_alarm_rate),
        *_alerts("bias", bias, watch, settings.bias_size, settings.false_alarm_rate),
    ]


def _gaps_since_each_origin(issued: Sequence[Issued], watch: Watch, least: float) -> Iterator[Gap]:
    """Later forecasts follow a break and so hide it. Each period is held to the oldest since the origin that has it."""
    periods = watch.actual.shape[1]
    mean = sd = np.full_like(watch.actual, np.nan)
    for forecast in reversed(issued):
        if periods - forecast.first > watch.span // 2 and forecast is not issued[-1]:
            break
        own = np.isfinite(forecast.mean)
        mean, sd = np.where(own, forecast.mean, mean), np.where(own, forecast.sd, sd)
        if periods - forecast.first < TUNING.least_periods:
            continue
        seen, actual, expected, spread = _since(forecast.first, watch, mean, sd)
        demand = watch.demand(expected, spread).totals(np.zeros(1, int))
        total = actual.sum(axis=1)
        lower, upper = rank_bounds(demand, total[:, None])
        # Without the one period that does most for it, the gap must still be wide.
        towards = np.sign(total - demand.mean[:, 0])[:, None] * (actual - expected)
        rest = towards.sum(axis=1) - towards.max(axis=1)
        usual = demand.mean[:, 0] * (1 - 1 / np.maximum(seen.sum(axis=1), 1))
        steady = (seen.sum(axis=1) >= TUNING.least_periods) & (rest >= least * usual)
        yield Gap(max(forecast.first, 0), total, demand.mean[:, 0], 2 * np.minimum(upper, 1 - lower)[:, 0], steady)


def _gap_of_freshest(issued: Sequence[Issued], watch: Watch, least: float) -> Iterator[Gap]:
    """A t-test of each period's last forecast, whose errors are nearly independent unless it is biased."""
    mean = sd = np.full_like(watch.actual, np.nan)
    for forecast in issued:
        own = np.isfinite(forecast.mean)
        mean, sd = np.where(own, forecast.mean, mean), np.where(own, forecast.sd, sd)
    first = watch.actual.shape[1] - watch.span
    if first < 0:
        return
    seen, actual, expected, spread = _since(first, watch, mean, sd)
    errors, count = actual - expected, np.maximum(seen.sum(axis=1), 2)
    total = errors.sum(axis=1)
    # A run of zeros has no scatter, so the published spread is the floor.
    scatter = np.maximum(((errors**2).sum(axis=1) - total**2 / count) * count / (count - 1), (spread**2).sum(axis=1))
    chance = 2 * special.stdtr(count - 1, -np.abs(total) / np.sqrt(scatter + 1e-30))
    halves = [np.add.reduceat(values, [0, watch.span // 2], axis=1) for values in (errors, expected)]
    steady = (np.sign(total)[:, None] * halves[0] >= least * halves[1]).all(axis=1) & (count >= 0.75 * watch.span)
    yield Gap(first, actual.sum(axis=1), expected.sum(axis=1), chance, steady)


def _since(first: int, watch: Watch, mean: Floats, sd: Floats) -> tuple[Flags, Floats, Floats, Floats]:
    """Which periods have both an outcome and a forecast, and then the outcomes, means and sds, 0 elsewhere."""
    actual, mean, sd = (array[:, max(first, 0) :].astype(float) for array in (watch.actual, mean, sd))
    seen = np.isfinite(actual + mean)
    return seen, np.where(seen, actual, 0), np.where(seen, mean, 0), np.where(seen, sd, 0)


def _alerts(kind: Kind, gaps: list[Gap], watch: Watch, least: float, rate: float) -> Iterator[Alert]:
    """Bonferroni's bound shares the rate among the levels, then among each one's nodes and tests."""
    if not gaps:
        return
    level = watch.nodes.select(pl.col("level").rank("dense") - 1).to_series().to_numpy()
    allowed = rate / (len(watch.levels) * np.bincount(level)[level] * min(len(gaps), TUNING.fresh_tests))
    strength = np.zeros((len(gaps), len(level)))
    for gap, row in zip(gaps, strength, strict=True):
        width = np.abs(gap.actual - gap.forecast)
        floor = TUNING.least_share * np.bincount(level, gap.forecast)[level]
        raises = (width >= least * gap.forecast) & (width > floor) & gap.steady & (_among_peers(gap, level) < allowed)
        row[:] = raises * width**2 / (gap.forecast + gap.actual + 1e-30)
    for node in np.argsort(-strength.max(axis=0))[: TUNING.most_candidates]:
        if strength[:, node].any():
            yield _alert(kind, gaps[strength[:, node].argmax()], int(node), watch, least)


def _among_peers(gap: Gap, level: Ints) -> Floats:
    """Efron's empirical null: where a level's gaps are wider than its forecasts allow, a node must stand out."""
    distance = -special.ndtri(np.clip(gap.chance / 2, 1e-16, 0.5))
    for place in np.flatnonzero(np.bincount(level, gap.forecast > 0) >= TUNING.peers):
        peers = distance[(level == place) & (gap.forecast > 0)]
        distance[level == place] /= max(np.quantile(peers, 0.95) / special.ndtri(0.975), 1)
    return 2 * special.ndtr(-distance)


def _alert(kind: Kind, gap: Gap, row: int, watch: Watch, least: float) -> Alert:
    labels = watch.nodes.row(row, named=True)
    node = {column: labels[column] for column in watch.levels[labels["level"]]}
    actual, forecast = gap.actual[row], gap.forecast[row]
    size = min(actual / max(forecast, 1e-30) - 1, 9)
    how_far = "ten times or more" if size == 9 else f"{abs(size):.0%} {'above' if size > 0 else 'below'}"
    who = node_name(node) if node else "all series together"
    against = "the forecast made before then" if kind == "break" else f"each {watch.timeline.noun}'s forecast"
    message = (
        f"Since {watch.dates[gap.first]}, sales of {who} have been {how_far} {against}: "
        f"{actual:,.0f} against {forecast:,.0f}."
    )
    return raised(kind, labels["level"], node, message, size, least, watch.timeline.origin)
