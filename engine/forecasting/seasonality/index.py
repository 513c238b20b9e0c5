"""The seasonal index: how season, trend and events move demand, for the chain and then for each group within it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.seasonality import design as terms
from engine.forecasting.seasonality.groups import Grouping, Groups, product_of_rows, scale_rows, sum_rows
from engine.forecasting.seasonality.recurring import WindowSearch
from engine.forecasting.seasonality.ridge import fit_ridge
from engine.forecasting.seasonality.window_shapes import apply_windows
from engine.forecasting.tuning import GROUP_WINDOWS, SEASONALITY
from engine.models.features.history import at_mean_rate, bounded_pull
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.calendar import DAILY, Calendar
from engine.panel.timeline import Timeline

EVENTS = ("event", "event_weekday", "near_event", "easter", "fixed_date")
YEARLY = ("year", "year_detail", "year_spikes")
FINE = ("weekday", "month", "level", "walk")
"""All that is fitted for a grouping of many groups, such as single products, until two years are seen."""


@dataclass(frozen=True)
class Layer:
    grouping: Grouping
    coefficients: Floats
    """`(groups + 1, terms)`. The last row is zero, for groups that the sample lacked."""
    shut: Flags
    """`(groups + 1, 7)`: weekdays on which the group never sells."""
    windows: Floats
    """`(groups + 1, most, Window)`"""


@dataclass(frozen=True)
class SeasonalIndex:
    layers: list[Layer]

    def index(self, ids: pl.DataFrame, design: terms.Design, events_only: bool = False) -> Floats:
        """`(series, periods)` float32: the product of every layer."""
        design = design.only(EVENTS) if events_only else design
        values, rows, factors = design.values.T, [], list[Floats]()
        for layer in self.layers:
            present, places = np.unique(layer.grouping.locate(ids), return_inverse=True)
            rows.append(places + sum(map(len, factors)))
            used = layer.coefficients.any(axis=0) & values.any(axis=1)
            factors.append(_bounded(layer.coefficients[present][:, used] @ values[used]))
            apply_windows(layer.windows[present], design.anchors, factors[-1], events_only)
            if layer.shut[present].any():
                factors[-1] *= ~layer.shut[present][:, design.weekdays]
        return product_of_rows(np.concatenate(factors), np.column_stack(rows))

    def smooth(self, ids: pl.DataFrame, design: terms.Design) -> Floats:
        """The regression's part of it."""
        layers = [replace(layer, shut=layer.shut & False, windows=layer.windows[:, :0]) for layer in self.layers]
        return SeasonalIndex(layers).index(ids, design)


def fit_seasonal_index(
    groups: Sequence[Groups],
    timeline: Timeline,
    design: terms.Design,
    sales: Floats,
    exposure: Floats,
) -> SeasonalIndex:
    """`sales` and `exposure` are `(series, history)`, 0 where unobserved. Each layer fits what the last one left."""
    reach = timeline.calendar.seasonal_years * timeline.year
    past = slice(max(timeline.history - reach, 0), timeline.history)
    sales, pull = np.ascontiguousarray(sales[:, past]), bounded_pull(sales[:, past].sum(axis=1))
    sales = sales if pull.min(initial=1) == 1 else sales * pull[:, None]
    leaves = np.ascontiguousarray(at_mean_rate(sales, exposure[:, past]))
    selling, ages = np.count_nonzero(sales, axis=1), np.arange(sales.shape[1])[::-1]
    lasting = len(design.families)
    design = _with_walk(design.during(past), timeline.calendar.knot_spacing)

    weight = 0.5 ** (ages / (0.6 * reach))
    if selling.sum() > 20 * len(ages):  # With this much trade, a period with next to none is a closure.
        weight *= sales.sum(axis=0) > 0.1 * leaves.sum(axis=0)
    layers: list[Layer] = []
    for grouping, rows in groups:
        chain = not layers
        sold, expected = sum_rows(sales, rows, len(grouping)), sum_rows(leaves, rows, len(grouping))
        shut = _shut(sold, expected, design.weekdays, np.bincount(rows, selling)) & (timeline.calendar is DAILY)
        trading = ~shut[:, design.weekdays]
        weight = weight * (expected * trading).any(axis=0)
        windows = _sharp_seasons(sold, expected * trading, np.bincount(rows), design, timeline.calendar)
        sharp = np.ones(sold.shape, np.float32)
        apply_windows(windows, design.anchors, sharp, False)
        # A group's dead season says nothing about the regression's terms.
        trading, expected = trading & (sharp > 0.05), expected * sharp
        fine = len(grouping) > SEASONALITY.many_groups and timeline.history < 2 * timeline.year
        coefficients = _fit_layer(design.only(FINE) if fine else design, weight, sold, expected * trading, chain)
        if chain:
            weight = weight * _typical(
                _log_ratio(sold, expected, expected * trading > 0)[0] - design.values @ coefficients[0], weight > 0
            )
            coefficients = _fit_layer(design, weight, sold, expected * trading, chain)
        if len(layers) + 1 < len(groups):
            scale_rows(leaves, rows, _bounded(coefficients @ design.values.T) * sharp * ~shut[:, design.weekdays])
        coefficients *= _recurring_share(coefficients, design.families, timeline.history / timeline.year, chain)
        kept = (coefficients[:, :lasting], shut, windows)
        layers.append(Layer(grouping, *(np.concatenate([array, np.zeros_like(array[:1])]) for array in kept)))
    return SeasonalIndex(layers)


def _sharp_seasons(sold: Floats, expected: Floats, members: Ints, design: terms.Design, calendar: Calendar) -> Floats:
    """Each group's windows. They are found first, since the regression's waves would smear them."""
    if calendar is DAILY and sold.shape[1] > calendar.year:
        # A day on which a whole group is unobserved was a closure or a lost feed. Only a closure recurs.
        padded = np.pad(expected, ((0, 0), (7, 7)), mode="reflect")
        lone = (expected == 0) & ((members > 2)[:, None] & expected.any(axis=0) | (len(members) == 1))
        slots = design.weekdays[:, None] == np.arange(7)
        weekday = (sold @ slots + 1e-9) / (expected @ slots + 1e-9)
        expected = np.where(lone, np.maximum(padded[:, :-14], padded[:, 14:]), expected) * weekday[:, design.weekdays]
    # The more groups are searched, the more evidence each needs. A group's series can still find windows of their own.
    evidence = GROUP_WINDOWS.evidence + SEASONALITY.evidence_per_log_group * float(np.log(len(sold)))
    search = WindowSearch.of(design.anchors, calendar, sold.shape[1], GROUP_WINDOWS._replace(evidence=evidence))
    return search.find(sold, expected)


def _with_walk(design: terms.Design, spacing: int) -> terms.Design:
    """Add a level and its random walk. They are fitted so that breaks are not taken for season, and then dropped."""
    ages = np.arange(len(design.values))[::-1, None]
    ramps = np.clip((ages - np.arange(0, len(ages), spacing)) / spacing, 0, 1)
    families = np.array([*design.families, "level", *["walk"] * ramps.shape[1]])
    return replace(design, values=np.column_stack([design.values, np.ones(len(ages)), ramps]), families=families)


def _fit_layer(design: terms.Design, weight: Floats, sold: Floats, expected: Floats, chain: bool) -> Floats:
    """`(groups, terms)`"""
    used = (weight @ design.values**2 > 1e-9) & (chain | (design.families != "fixed_date"))
    seen = (expected > 0) & (weight > 0)
    live = seen.sum(axis=1) >= 3
    coefficients = np.zeros((len(sold), len(used)))
    if live.any():
        names, family = np.unique(design.families[used], return_inverse=True)
        prior = (
            np.array([SEASONALITY.prior_sd[name] * (1 if chain else SEASONALITY.group_share) for name in names]) ** 2
        )
        targets, share = _log_ratio(sold[live], expected[live], seen[live]), seen[live] @ weight / weight.sum()
        coefficients[np.ix_(live, used)] = fit_ridge(design.values[:, used], family, prior, weight, targets, share)
    return coefficients


def _typical(errors: Floats, seen: Flags) -> Floats:
    """`(periods,)`: Student's t weights, so that a storm or a strike is not learned as part of the calendar."""
    if not seen.any():
        return np.ones_like(errors)
    gaps = np.abs(errors - np.median(errors[seen]))
    freedom = SEASONALITY.student_freedom
    return np.minimum((freedom + 1) / (freedom + (gaps / (1.48 * np.median(gaps[seen]) + 1e-3)) ** 2), 1)


def _log_ratio(sold: Floats, expected: Floats, seen: Flags) -> Floats:
    """The centred log of sold over expected, bent towards a line for noisy groups so that zeros do not dominate."""
    count = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    ratio = np.divide(sold, expected, out=np.ones_like(sold), where=seen)
    bend = np.clip((np.diff(ratio, axis=1) ** 2).sum(axis=1, keepdims=True) / count, 0.01, 2)
    target = (1 + bend) * np.log((ratio + bend) / (1 + bend))
    return (target - target.sum(axis=1, keepdims=True) / count) * seen


def _recurring_share(coefficients: Floats, families: Flags, years: float, chain: bool) -> Floats:
    """Until the year has been seen twice, season cannot be told from a passing swing, except that season is larger."""
    share = np.ones_like(coefficients)
    share[:, families == "drift"] = min(years, 1) ** 2  # Nor can growth be told from season, within the first year.
    for name in set(YEARLY) & set(families):
        power = coefficients[:, families == name] ** 2
        power = power if name == "year_spikes" else power.mean(axis=1, keepdims=True)
        passing = ((0.15 if chain else 2) * SEASONALITY.prior_sd[name]) ** 2
        share[:, families == name] = 1 - np.clip(2.2 - years, 0, 1) * passing / (power + passing)
    return share


def _shut(sold: Floats, expected: Floats, weekdays: Ints, selling: Floats) -> Flags:
    """`(groups, 7)`: no sale on a weekday in half a year of steady trade, where a dozen or more were to be expected."""
    recent = slice(-182, None)
    slots = (weekdays[recent, None] == np.arange(7)).astype(float)
    sales_expected = (expected[:, recent] @ slots) * (selling / np.maximum(expected.sum(axis=1), 1e-9))[:, None]
    steady = ((sold[:, recent] > 0) @ slots).max(axis=1, keepdims=True) >= max(0.8 * slots.sum(axis=0).max(), 2)
    return (sold[:, recent] @ slots == 0) & (sales_expected >= 12) & steady


def _bounded(log_index: Floats) -> Floats:
    return np.exp(np.clip(log_index, -4, 4, dtype=np.float32))
