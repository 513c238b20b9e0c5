"""Classical decomposition with gaps: the starting states of exponential smoothing."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel


@dataclass(frozen=True)
class Decomposition:
    """Each series is measured in units of its own mean."""

    values: Floats
    """`(series, history)`, NaN where unobserved."""
    running_mean: Floats
    """`(series, history)`: of the observations up to each period."""
    scale: Floats
    """`(series,)`: the mean. NaN for a series that was never observed."""
    first: Ints
    """`(series,)`: the first observed period."""
    count: Floats
    """`(series,)`: observations."""
    positive: Floats
    """`(series,)`: the share of observations above zero."""
    slope: Floats
    """`(series,)`: of the least-squares line through the seasonally adjusted series."""
    additive: Floats
    """`(season, series)`, about 0. Period `t` has row `t % season`."""
    multiplicative: Floats
    """`(season, series)`, about 1."""
    trust: Floats
    """`(series,)`, 0 to 1: the share of the raw seasonal pattern that stands out from noise, and was kept."""


def decompose(history: Floats, season: int) -> Decomposition:
    values, running_mean, summary, (additive, multiplicative) = _decompose(
        np.require(history, np.float32, ["C", "W"]), season
    )
    scale, first, count, positive, slope, trust = summary
    start = first.astype(np.int32)
    return Decomposition(values, running_mean, scale, start, count, positive, slope, additive, multiplicative, trust)


@kernel
def _decompose(history: Floats, season: int) -> tuple[Floats, Floats, Floats, Floats]:
    series, periods = history.shape
    values, running_mean = np.empty((series, periods), np.float32), np.empty((series, periods), np.float32)
    summary, cycles = np.zeros((6, series), np.float32), np.zeros((2, season, series), np.float32)
    totals, counts = np.zeros(periods + 1), np.zeros(periods + 1)
    for row in range(series):
        total, count, positive, first = 0.0, 0.0, 0.0, 0
        for t in range(periods):
            value = history[row, t]
            total += 0.0 if np.isnan(value) else value
            count += 0.0 if np.isnan(value) else 1.0
            positive += value > 0
            first += count == 0
            totals[t + 1], counts[t + 1] = total, count
        unit = count / total if total > 0 else 1.0
        for t in range(periods):
            # Without the tiny offset, a level that decays through zeros becomes subnormal, which is slow on many CPUs.
            values[row, t] = history[row, t] * unit + 1e-9
            running_mean[row, t] = totals[t + 1] * unit / counts[t + 1]
        trust = _season(values[row], totals, counts, unit, first, cycles[:, :, row])
        slope = _slope(values[row], cycles[0, :, row], first)
        summary[:, row] = total / count, float(first), count, positive / count, slope, trust
    return values, running_mean, summary, cycles


@kernel
def _season(values: Floats, totals: Floats, counts: Floats, unit: float, first: int, cycles: Floats) -> float:
    """Fill `cycles` (additive and multiplicative, by phase) from the gaps to a centred moving average.

    The pattern is shrunk by 1 - 1/F, with F from the analysis of variance of those gaps, and that factor is returned.
    """
    periods, season = len(values), cycles.shape[1]
    for phase in range(season):
        cycles[0, phase], cycles[1, phase] = 0.0, 1.0
    if season == 1 or periods - first < 2 * season:
        return 0.0
    near, far = (season - 1) // 2, season // 2  # An even window gives half a weight to each of its ends.
    gaps, levels, seen, squares = np.zeros(season), np.zeros(season), np.zeros(season), 0.0
    phase = first % season
    for t in range(first, periods):
        if not np.isnan(values[t]):
            centre = min(max(t, first + far), periods - 1 - far)  # Near the ends, the nearest whole window.
            total = totals[centre + far + 1] - totals[centre - far] + totals[centre + near + 1] - totals[centre - near]
            count = counts[centre + far + 1] - counts[centre - far] + counts[centre + near + 1] - counts[centre - near]
            level = total * unit / count
            gaps[phase] += values[t] - level
            levels[phase] += level
            seen[phase] += 1
            squares += (values[t] - level) ** 2
        phase = phase + 1 if phase + 1 < season else 0
    between, phases, spare = 0.0, 0, 0.0
    for phase in range(season):
        if seen[phase]:
            between, phases, spare = between + gaps[phase] ** 2 / seen[phase], phases + 1, spare + seen[phase] - 1
    if phases < 2 or spare < phases / 2 or between < 1e-9:
        return 0.0
    trust = min(max(1 - (squares - between) / spare / (between / (phases - 1)), 0.0), 1.0)
    for phase in range(season):
        cycles[0, phase] = trust * gaps[phase] / max(seen[phase], 1.0)
        cycles[1, phase] = 1 + trust * gaps[phase] / max(levels[phase], 1e-6)
    return trust


@kernel
def _slope(values: Floats, cycle: Floats, first: int) -> float:
    count = sum_t = sum_tt = sum_y = sum_ty = 0.0
    phase = first % len(cycle)
    for t in range(first, len(values)):
        if not np.isnan(values[t]):
            y = values[t] - cycle[phase]
            count, sum_t, sum_tt, sum_y, sum_ty = count + 1, sum_t + t, sum_tt + t * t, sum_y + y, sum_ty + t * y
        phase = phase + 1 if phase + 1 < len(cycle) else 0
    return (count * sum_ty - sum_t * sum_y) / (count * sum_tt - sum_t**2) if count > 2 else 0.0
