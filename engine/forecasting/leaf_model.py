"""What is learned of the leaves at one origin, and their base forecast: effects, the ensemble, then launches."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.assortment import Launcher, fit_launches
from engine.forecasting.assortment.predecessors import fit_predecessors
from engine.forecasting.assortment.stockouts import fit_stockouts
from engine.forecasting.base_forecast import BaseForecast, base_forecast, whole_units
from engine.forecasting.cleaning import Cleaner
from engine.forecasting.effects import Effects, fit_effects
from engine.forecasting.ensemble import Members, fit_members
from engine.forecasting.preprocessing import Preprocessed, preprocess
from engine.forecasting.seasonality.anchors import find_feasts
from engine.job import Job
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.calendar import Band


@dataclass(frozen=True)
class LeafModel:
    cleaner: Cleaner
    effects: Effects
    members: Mapping[Band, Members]
    launcher: Launcher
    mostly_whole: bool
    """Most series sell in whole units, so one that has never sold is taken to."""
    own_calendars: bool
    """Some members learn a calendar of their own, and need the effects without the shared one."""

    @property
    def origin(self) -> dt.date:
        return self.effects.fitted.origin

    def with_plans(self, sample: Panel, predecessors: Panel, links: pl.DataFrame) -> "LeafModel":
        """With what a night knows and a shard cannot: the dates of events, rivals' prices and predecessors' rates."""
        feasts = find_feasts(sample, self.effects.holidays, [feast.name for feast in self.cleaner.feasts])
        model = replace(
            self, cleaner=replace(self.cleaner, feasts=feasts), effects=self.effects.with_plans(sample, feasts)
        )
        known = model.preprocess(predecessors).panel if len(predecessors) else predecessors
        rates = fit_predecessors(known, links, self.launcher.youth.young)
        return replace(model, launcher=replace(self.launcher, predecessors=rates))

    def preprocess(self, panel: Panel) -> Preprocessed:
        prepared = preprocess(panel, self.cleaner, self.effects)
        return replace(prepared, panel=_with_sharp_effects(prepared, self.effects)) if self.own_calendars else prepared

    def windows(self, panel: Panel, origins: Sequence[int], band: Band) -> Iterator[Panel]:
        """What the models would have seen at each origin. A series' own lifts and profile are those of the first."""
        first = self.preprocess(panel.at(origins[0])).panel
        yield first.until(origins[0], band.stop)
        for origin in origins[1:]:
            later = replace(panel, effects=first.effects, sharp_effects=first.sharp_effects)
            later = replace(later, promotion_effects=first.promotion_effects)
            yield self.cleaner.clean(later.until(origin, band.stop)).panel

    def predict(self, panel: Panel, band: Band, weights: Floats) -> tuple[BaseForecast, pl.DataFrame, Counter[str]]:
        """Every step to the end of the band, from a preprocessed panel cut there. With the analogues and counts."""
        members, on_sale = self.members[band], panel.on_sale(panel.timeline.history)
        prediction, given_up = members.predict(panel, weights)
        made = base_forecast(panel, prediction, whole_units(panel, self.mostly_whole))
        launched = self.launcher.blend(panel, made.mean)
        failures = (given_up & (made.rate > 0) & on_sale.any(axis=1)).sum(axis=1)
        fallbacks = Counter({f"fallback_from_{name}": int(n) for name, n in zip(members.names, failures, strict=True)})
        forecast = replace(made, mean=np.nan_to_num(launched.mean) * on_sale, level_variance=launched.level_variance)
        return forecast, launched.analogues, fallbacks + launched.counts


def fit_leaves(sample: Panel, job: Job, bands: Sequence[Band]) -> LeafModel:
    """`sample` has prices and drivers as far as the last band reaches."""
    history = sample.timeline.history
    started = sample.start < history
    sample = sample if started.all() or not started.any() else sample.take(started)
    cleaner = Cleaner(fit_stockouts(sample, job.stockouts), find_feasts(sample, job.holidays))
    effects, cleaner, shared = fit_effects(sample, cleaner, job)
    prepared, settings = preprocess(sample, cleaner, effects, shared), job.forecast
    own = any(name == "lag_lightgbm" or settings.parameters.get(name, {}).get("cleared") for name in settings.models)
    known = _with_sharp_effects(prepared, effects) if own else prepared.panel
    members = {band: fit_members(settings.models, settings, known.until(history, band.stop)) for band in bands}
    whole = bool(whole_units(known.take(slice(2000))).mean() > 0.5)
    return LeafModel(cleaner, effects, members, fit_launches(known, job.launches), whole, own)


def _with_sharp_effects(prepared: Preprocessed, effects: Effects) -> Panel:
    panel, promotion = prepared.panel, prepared.factors.pricing.promotion
    fitted = promotion if panel.uplift is None else None
    return replace(panel, sharp_effects=effects.sharp(panel), promotion_effects=fitted)
