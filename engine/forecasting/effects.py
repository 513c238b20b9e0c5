"""Everything known in advance that moves demand, as factors: season and events, price, promotions."""

from dataclasses import dataclass, replace

import numpy as np

from engine.forecasting.assortment.stockouts import FLAG
from engine.forecasting.pricing import Factors, Response, fit_response
from engine.forecasting.seasonality.design import Design, calendar_design
from engine.forecasting.seasonality.events import commonest_events, event_dates
from engine.forecasting.seasonality.index import EVENTS, SeasonalIndex, fit_seasonal_index
from engine.forecasting.seasonality.profile import apply_profile, fit_profile_variance
from engine.forecasting.tuning import SAMPLING, SEASONALITY
from engine.job import Job
from engine.job.forecast import Holidays
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.timeline import Timeline


@dataclass(frozen=True)
class EffectFactors:
    calendar: Floats
    """`(series, periods)`: season, trend and events."""
    pricing: Factors
    total: Floats
    """`(series, periods)`: the value of `Panel.effects`."""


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
    profile_variance: float

    def factors(self, panel: Panel) -> EffectFactors:
        design = self.design.during(np.s_[: panel.timeline.periods])
        calendar = self.calendar.index(panel.ids, design)
        season = calendar if self.backdrop is self.calendar else self.backdrop.index(panel.ids, design)
        factors = self.response.factors(panel, season)
        total = _times(calendar, factors)
        indices = [calendar] if total is calendar else [calendar, total]
        apply_profile(replace(panel, effects=total), self.profile_variance, *indices)
        return EffectFactors(calendar, factors, total)

    def event_index(self, panel: Panel) -> Floats:
        """`(series, horizon)`: the part of the future calendar index that comes from events."""
        future = np.s_[panel.timeline.history : panel.timeline.periods]
        return self.calendar.index(panel.ids, self.design.during(future).only(EVENTS))

    def with_plans(self, sample: Panel) -> "Effects":
        """The same fit, with the dates, events and rivals' prices that a night has."""
        design = calendar_design(sample.timeline, self.fitted, event_dates(sample, self.holidays), self.events)
        return replace(self, design=design, response=self.response.updated(sample))


def fit_effects(sample: Panel, job: Job) -> tuple[Effects, Floats]:
    """With the sample's own `Panel.effects`. Season and promotions are fitted in turn, so that each gets its due."""
    timeline, ids, past = sample.timeline, sample.ids, np.s_[:, : sample.timeline.history]
    dates = event_dates(sample, job.holidays)
    events = commonest_events(dates, timeline.origin)
    design = calendar_design(timeline, timeline, dates, events)
    sales, exposure = sales_and_exposure(sample)
    drivers = [name for name in sample.drivers if name not in (*sample.event_lists, FLAG)]
    planned = bool(drivers) or sample.price is not None or sample.uplift is not None

    calendar = backdrop = fit_seasonal_index(
        ids, timeline, design, sales, exposure, 1 if planned else SEASONALITY.most_groups
    )
    season, response, factors = calendar.index(ids, design), Response(), Factors()
    if planned:
        response = fit_response(sample, season[past], drivers, job.pricing, job.data)
        factors = response.factors(sample, season)
        plan = _times(np.ones_like(season), factors)[past]
        calendar = fit_seasonal_index(ids, timeline, design, sales, exposure * plan)
        season = calendar.index(ids, design)
        if (sales * np.abs(plan - 1)).sum() > 0.1 * sales.sum():
            response = fit_response(sample, season[past], drivers, job.pricing, job.data)
            factors, backdrop = response.factors(sample, season), calendar
    total = _times(season, factors)
    explained = replace(sample, effects=total)
    variance = fit_profile_variance(explained.take(slice(SAMPLING.profile_series)))
    apply_profile(explained, variance, total)
    return Effects(timeline, job.holidays, events, design, calendar, response, backdrop, variance), total


def _times(index: Floats, factors: Factors) -> Floats:
    for factor in (factors.price, factors.promotion):
        index = index if factor is None else index * factor
    return index
