"""A series' own weekday or month profile, on top of its group's, as far as its history justifies."""

import numpy as np

from engine.forecasting.seasonality.groups import scale_rows
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Floats, kernel


def fit_profile_variance(panel: Panel) -> float:
    """How far series truly depart from their groups: the covariance of profiles from alternate weeks or years."""
    if not panel.timeline.calendar.profile_half_life:
        return 0.0
    season = panel.timeline.season
    sold, expected, noise = _by_slot(panel, 2 * season)
    gaps = (sold - expected) / np.maximum(expected + noise, 1e-9)
    weight = np.minimum(expected[:, :season], expected[:, season:]) / np.maximum(noise, 1e-9)
    weight = np.minimum(weight, 50) ** 2
    covariance = (weight * gaps[:, :season] * gaps[:, season:]).sum() / max(weight.sum(), 1e-9)
    return float(np.clip(covariance, 0, 1))


def apply_profile(panel: Panel, variance: float, *indices: Floats) -> None:
    """Multiply each of `indices`, `(series, periods)`, in place by what `panel.effects` leaves unexplained."""
    if variance <= 0 or not panel.timeline.calendar.profile_half_life:
        return
    timeline = panel.timeline
    sold, expected, noise = _by_slot(panel, timeline.season)
    prior = noise / variance + 1e-9
    profile = ((sold + prior) / (expected + prior)).astype(np.float32)
    profile = np.ascontiguousarray(profile[:, np.arange(timeline.periods) % timeline.season])
    for index in indices:
        scale_rows(index, np.arange(len(panel)), profile)


def _by_slot(panel: Panel, slots: int) -> tuple[Floats, Floats, Floats]:
    """Sold and expected units, `(series, slots)`, and each series' variance over its mean, `(series, 1)`."""
    ages = np.arange(panel.timeline.history)[::-1]
    weight = (0.5 ** (ages / (panel.timeline.calendar.profile_half_life or np.inf))).astype(np.float32)
    sold, exposed, noise = _sum_slots(*sales_and_exposure(panel), weight, slots)
    rate = sold.sum(axis=1) / np.maximum(exposed.sum(axis=1), 1e-9)
    return sold, exposed * rate[:, None], noise[:, None]


@kernel
def _sum_slots(sales: Floats, exposure: Floats, weight: Floats, slots: int) -> tuple[Floats, Floats, Floats]:
    count, periods = sales.shape
    sold, exposed, noise = np.zeros((count, slots)), np.zeros((count, slots)), np.zeros(count)
    tiny = np.float32(1e-12)
    for row in range(count):
        y, e = sales[row], exposure[row]
        for slot in range(slots):
            units = time = np.float32(0)
            for period in range(slot, periods, slots):
                units, time = units + weight[period] * y[period], time + weight[period] * e[period]
            sold[row, slot], exposed[row, slot] = units, time
        # Successive differences measure the noise whatever the level does.
        squares = total = np.float32(0)
        for period in range(periods - 1):
            both = e[period] * e[period + 1]
            gap = y[period + 1] * e[period] - y[period] * e[period + 1]
            squares += weight[period] * gap * gap / (both + tiny)
            total += weight[period] * (y[period] + y[period + 1]) * (both > 0)
        noise[row] = squares / (total + tiny) if total > 0 else sold[row].sum()
    return sold, exposed, noise
