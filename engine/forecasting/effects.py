"""Everything known in advance that moves demand, as factors: season and events, price, promotions."""

from dataclasses import dataclass, replace

import numpy as np

from engine.forecasting.assortment.stockouts import FLAG
from engine.forecasting.cleaning import Cleaner, bound
from engine.forecasting.pricing import Factors, Response, fit_response
from engine.forecasting.seasonality.anchors import place_anchors
from engine.forecasting.seasonality.design import Design, calendar_design
from engine.forecasting.seasonality.events import Feast, commonest_events, event_dates
from engine.forecasting.seasonality.groups import groups_of
from engine.forecasting.seasonality.index import SeasonalIndex, fit_seasonal_index
from engine.forecasting.seasonality.level_shifts import GroupShifts, find_group_shifts, find_shifts, rescale_past
from engine.forecasting.seasonality.profile import (
    apply_profile,
    apply_standing_orders,
    fit_profile_variance,
    order_cycles,
)
from engine.forecasting.seasonality.recurring import WindowSearch
from engine.forecasting.seasonality.shocks import find_shocks
from engine.forecasting.seasonality.window_shapes import apply_windows
from engine.forecasting.tuning import OWN_WINDOWS, SAMPLING, SEASONALITY
from engine.job import Job
from engine.job.forecast import Holidays
from engine.models.features.history import observed_rows, sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Floats, batches
from engine.panel.timeline import Timeline


@dataclass(frozen=True)
class EffectFactors:
    calendar: Floats
    """`(series, periods)`: season, trend and events."""
    pricing: Factors
    total: Floats
    """`(series, periods)`: the value of `Panel.effects`."""
    windows: Floats | None = None
    """Each series' own, from `WindowSearch`."""


@dataclass(frozen=True)
class Effects:
    fitted: Timeline
    holidays: Holidays
    events: tuple[str, ...]
    """Those with terms of their own."""
    design: Design
    """Over every period of the run."""
    calendar: SeasonalIndex
    response: Response
    backdrop: SeasonalIndex
    """The calendar that the response was fitted against. Against a later one, series' lifts would shrink twice."""
    shifts: list[GroupShifts]
    profile_variance: float = 0

    def shared(self, panel: Panel) -> EffectFactors:
        """The calendar of each series' groups, and its response to prices and promotions."""
        design = self.design.during(np.s_[: panel.timeline.periods])
        calendar = self.calendar.index(panel.ids, design)
        season = calendar if self.backdrop is self.calendar else self.backdrop.index(panel.ids, design)
        factors = self.response.factors(panel, season)
        for shifts in self.shifts:
            shifts.apply(panel.ids, panel.timeline, calendar)
        return EffectFactors(calendar, factors, _times(calendar, factors))

    def with_own_season(self, panel: Panel, shared: EffectFactors) -> EffectFactors:
        """With what each series shows by itself, in the sample or not. Changes the arrays of `shared`."""
        timeline, anchors = panel.timeline, self.design.anchors
        whole = [shared.calendar] if shared.total is shared.calendar else [shared.calendar, shared.total]
        search = WindowSearch.of(anchors, timeline.calendar, timeline.history, OWN_WINDOWS)
        cycles, windows, expecting = order_cycles(timeline), [], replace(panel, effects=shared.total)
        for rows in batches(len(panel), timeline.periods, 300_000):
            indices, (sales, exposure) = [index[rows] for index in whole], observed_rows(expecting, rows)
            apply_standing_orders(timeline, cycles, sales, exposure, *indices)
            windows.append(search.find(sales, exposure))
            for index in (exposure, *indices):
                apply_windows(windows[-1], anchors, index, False)
            apply_profile(timeline, sales, exposure, self.profile_variance, *indices)
            starts, factors = find_shifts(timeline, sales, exposure)
            for index in indices:
                rescale_past(starts, factors, index)
        return replace(shared, windows=np.concatenate(windows))

    def sharp(self, panel: Panel) -> Floats:
        """`Panel.sharp_effects`, of a panel that has its effects."""
        return panel.effects / self.calendar.smooth(panel.ids, self.design.during(np.s_[: panel.timeline.periods]))

    def event_index(self, panel: Panel, factors: EffectFactors) -> Floats:
        """`(series, horizon)`: the part of the future calendar index that comes from events."""
        future = self.design.during(np.s_[panel.timeline.history : panel.timeline.periods])
        index = self.calendar.index(panel.ids, future, events_only=True)
        if factors.windows is not None:
            apply_windows(factors.windows, future.anchors, index, True)
        return index

    def with_plans(self, sample: Panel, feasts: list[Feast]) -> "Effects":
        """The same fit, with the dates, events and rivals' prices that a night has."""
        dates, anchors = event_dates(sample, self.holidays), place_anchors(feasts, sample.timeline)
        design = calendar_design(sample.timeline, self.fitted, dates, self.events, anchors)
        return replace(self, design=design, response=self.response.updated(sample))


def fit_effects(sample: Panel, cleaner: Cleaner, job: Job) -> tuple[Effects, Cleaner, EffectFactors]:
    """With a cleaner that knows the sample's shocks, and the sample's shared factors.

    The chain's calendar comes first, then prices and promotions. What neither explains may be a one-off, and the
    groups' calendars are fitted without those.
    """
    sample, timeline, past = cleaner.clean(sample).panel, sample.timeline, np.s_[:, : sample.timeline.history]
    ids, dates = sample.ids, event_dates(sample, job.holidays)
    events, anchors = commonest_events(dates, timeline.last_day), place_anchors(cleaner.feasts, timeline)
    design = calendar_design(timeline, timeline, dates, events, anchors)
    drivers = [name for name in sample.drivers if name not in (*sample.event_lists, FLAG)]
    groups = groups_of(ids, SEASONALITY.most_groups)

    backdrop = fit_seasonal_index(groups[:1], timeline, design, *sales_and_exposure(sample))
    season, response, factors, plan = backdrop.index(ids, design), Response(), Factors(), None
    if drivers or sample.price is not None or sample.uplift is not None:
        response = fit_response(sample, season[past], drivers, job.pricing, job.data)
        factors = response.factors(sample, season)
        plan = _times(np.broadcast_to(np.float32(1), season.shape), factors)

    spikes = cleaner.spikes(sample, season if plan is None else season * plan)
    sample = bound(sample, spikes.take(np.bincount(spikes.periods)[spikes.periods] < SEASONALITY.crowd))
    cleaner = replace(cleaner, shocks=find_shocks(replace(sample, effects=plan), groups, anchors))
    sample = cleaner.without_shocks(sample)[0]

    sales, exposure = sales_and_exposure(replace(sample, effects=plan))
    calendar = fit_seasonal_index(groups, timeline, design, sales, exposure)
    season = calendar.index(ids, design)
    if plan is None:
        backdrop = calendar
    elif _units_moved(sales, plan[past]) > 0.1 * sales.sum():
        response = fit_response(sample, season[past], drivers, job.pricing, job.data)
        factors, backdrop = response.factors(sample, season), calendar
    shifts = find_group_shifts(groups, timeline, sales, exposure, season)
    for of_grouping in shifts:
        of_grouping.apply(ids, timeline, season)
    effects = Effects(timeline, job.holidays, events, design, calendar, response, backdrop, shifts)
    shared = EffectFactors(season, factors, _times(season, factors))
    return replace(effects, profile_variance=_profile_variance(effects, sample, shared)), cleaner, shared


def _units_moved(sales: Floats, plan: Floats) -> float:
    return sum(float(np.vdot(sales[rows], np.abs(plan[rows] - 1))) for rows in batches(*sales.shape))


def _profile_variance(effects: Effects, sample: Panel, shared: EffectFactors) -> float:
    few, total = sample.take(slice(SAMPLING.profile_series)), shared.total[: SAMPLING.profile_series].copy()
    effects.with_own_season(few, EffectFactors(total, Factors(), total))
    return fit_profile_variance(few.timeline, *sales_and_exposure(replace(few, effects=total)))


def _times(index: Floats, factors: Factors) -> Floats:
    total = index
    for factor in (factors.price, factors.promotion):
        total = total if factor is None else np.multiply(total, factor, out=None if total is index else total)
    return total
