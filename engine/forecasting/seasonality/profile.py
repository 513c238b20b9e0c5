"""A series' own weekday or month profile, on top of its group's, as far as its history justifies."""

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel
from engine.panel.calendar import DAILY
from engine.panel.timeline import Timeline

CYCLES_AT_ONCE = 16
"""Laid end to end, so that a loop over their slots fills whole vectors."""


def fit_profile_variance(timeline: Timeline, sales: Floats, exposure: Floats) -> float:
    """How far series truly depart from their groups: the covariance of profiles from alternate weeks or years."""
    if not timeline.calendar.profile_half_life:
        return 0.0
    season = timeline.season
    sold, expected, noise = _by_slot(timeline, sales, exposure, 2 * season)
    gaps = (sold - expected) / np.maximum(expected + noise, 1e-9)
    weight = np.minimum(expected[:, :season], expected[:, season:]) / np.maximum(noise, 1e-9)
    weight = np.minimum(weight, 50) ** 2
    covariance = (weight * gaps[:, :season] * gaps[:, season:]).sum() / max(weight.sum(), 1e-9)
    return float(np.clip(covariance, 0, 1))


def apply_profile(timeline: Timeline, sales: Floats, exposure: Floats, variance: float, *indices: Floats) -> None:
    """Multiply each of `indices`, `(series, periods)`, in place by what `exposure` leaves unexplained."""
    if variance <= 0 or not timeline.calendar.profile_half_life:
        return
    sold, expected, noise = _by_slot(timeline, sales, exposure, timeline.season)
    prior = noise / variance + 1e-9
    profile = ((sold + prior) / (expected + prior)).astype(np.float32)
    for index in indices:
        _scale_slots(index, profile)


def order_cycles(timeline: Timeline) -> Ints:
    """`(cycles, periods)`: each period's slot in each cycle on which standing orders commonly come."""
    cycles = [np.arange(timeline.periods) % length for length in timeline.calendar.order_cycles]
    if timeline.calendar is DAILY:
        cycles += [
            timeline.dates.dt.day().to_numpy() - 1,
            (timeline.dates.dt.month_end() - timeline.dates).dt.total_days().to_numpy(),
        ]
    return np.array(cycles, np.uint8)


def apply_standing_orders(timeline: Timeline, cycles: Ints, sales: Floats, exposure: Floats, *indices: Floats) -> None:
    """The same, unshrunk, where the day of the week, fortnight or month explains most of a series' recent sales.

    `exposure` is multiplied too.
    """
    span = timeline.calendar.periods(182, at_least=24)
    for row, cycle, profile in zip(*_standing_orders(sales, exposure, cycles, span), strict=True):
        for index in (exposure, *indices):
            index[row] *= profile[cycles[cycle, : index.shape[1]]]


def _by_slot(timeline: Timeline, sales: Floats, exposure: Floats, slots: int) -> tuple[Floats, Floats, Floats]:
    """Sold and expected units, `(series, slots)`, and each series' variance over its mean, `(series, 1)`."""
    ages = np.arange(timeline.history, dtype=np.float32)[::-1]
    weight = np.exp2(-ages / (timeline.calendar.profile_half_life or np.inf))
    sold, exposed, noise = _sum_slots(sales, exposure, weight, slots)
    rate = sold.sum(axis=1) / np.maximum(exposed.sum(axis=1), 1e-9)
    return sold, exposed * rate[:, None], noise[:, None]


@kernel
def _scale_slots(index: Floats, profiles: Floats) -> None:
    slots, cells = profiles.shape[1], index.reshape(-1)
    repeated = np.empty(slots * CYCLES_AT_ONCE, np.float32)
    for row in range(len(index)):
        for slot in range(slots):
            for cycle in range(CYCLES_AT_ONCE):
                repeated[np.uint64(cycle * slots + slot)] = profiles[row, slot]
        for first in range(0, index.shape[1], len(repeated)):
            for place in range(min(len(repeated), index.shape[1] - first)):
                cells[np.uint64(row * index.shape[1] + first + place)] *= repeated[place]


@kernel
def _standing_orders(sales: Floats, exposure: Floats, slots: Ints, span: int) -> tuple[Ints, Ints, Floats]:
    """The rows that have one, their cycles and profiles, by a one-way analysis of variance over the last `span`."""
    chosen, profiles = np.full(len(sales), -1), np.ones((len(sales), 31), np.float32)
    first, sold, exposed = max(sales.shape[1] - span, 0), np.zeros(31, np.float32), np.zeros(31, np.float32)
    for row in range(len(sales)):
        y, e = sales[row, first:], exposure[row, first:]
        total = time = squares = count = selling = raw = np.float32(0)
        for t in range(len(y)):
            total, time, squares = total + y[t], time + e[t], squares + y[t] * y[t] / (e[t] + np.float32(1e-9))
            count, selling, raw = count + np.float32(e[t] > 0), selling + np.float32(y[t] > 0), raw + y[t] * y[t]
        spread, best, prior = squares - total * total / time, 0.5, 0.0
        # Only sales that vary as much as their mean can be lumps.
        for cycle in range(len(slots) if selling > 3 and raw * count > 1.7 * total * total and spread > 0 else 0):
            sold[:], exposed[:], slot = 0, 0, slots[cycle, first:]
            for t in range(len(y)):
                at = slot[t]
                sold[at] += y[t]
                exposed[at] += e[t]
            between, used = -total * total / time, 0
            for k in range(31):
                between, used = between + sold[k] ** 2 / (exposed[k] + np.float32(1e-9)), used + (exposed[k] > 0)
            within = max(float(spread - between), 1e-6 * float(spread)) / max(float(count - used), 1.0)
            explained = 1 - within / (spread / count)
            if count >= 3.5 * used and explained > best and between > within * (3 * used + 30):
                chosen[row], best, prior = cycle, 0.2 + 0.8 * float(explained), float(within / between * time)
                profiles[row] = (sold * time / total + prior) / (exposed + prior)
    rows = np.flatnonzero(chosen >= 0)
    return rows, chosen[rows], profiles[rows]


@kernel
def _sum_slots(sales: Floats, exposure: Floats, weight: Floats, slots: int) -> tuple[Floats, Floats, Floats]:
    count, periods = sales.shape
    sold, exposed, noise = np.zeros((count, slots)), np.zeros((count, slots)), np.zeros(count)
    tiny, width = np.float32(1e-12), slots * CYCLES_AT_ONCE
    units, time = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(count):
        y, e = sales[row], exposure[row]
        units[:], time[:] = 0, 0
        for first in range(0, periods, width):
            for place in range(min(width, periods - first)):
                at = np.uint64(first + place)
                units[place] += weight[at] * y[at]
                time[place] += weight[at] * e[at]
        for slot in range(slots):
            slot_units = slot_time = np.float32(0)
            for cycle in range(CYCLES_AT_ONCE):
                at = np.uint64(cycle * slots + slot)
                slot_units, slot_time = slot_units + units[at], slot_time + time[at]
            sold[row, slot], exposed[row, slot] = slot_units, slot_time
        # Successive differences measure the noise whatever the level does.
        squares = total = np.float32(0)
        for period in range(periods - 1):
            both = e[period] * e[period + 1]
            gap = y[period + 1] * e[period] - y[period] * e[period + 1]
            squares += weight[period] * gap * gap / (both + tiny)
            total += weight[period] * (y[period] + y[period + 1]) * np.float32(both > 0)
        noise[row] = squares / (total + tiny) if total > 0 else sold[row].sum()
    return sold, exposed, noise
