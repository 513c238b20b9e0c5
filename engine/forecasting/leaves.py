"""The leaves' base forecast: effects, then the ensemble, then what young series borrow."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.assortment import Launcher, fit_launches, treat_stockouts
from engine.forecasting.assortment.stockouts import fit_stockouts
from engine.forecasting.effects import Effects, Parts, fit_effects
from engine.forecasting.ensemble import JUDGED, Ensemble, fit_members, weigh
from engine.forecasting.estimate import Estimate, estimate, whole_units
from engine.forecasting.hindcasts import Views, view
from engine.forecasting.spikes import cap_spikes
from engine.job import Job
from engine.job.assortment import Stockouts
from engine.models.contract import Predictor
from engine.panel import Panel
from engine.panel.arrays import Flags


@dataclass(frozen=True)
class Prepared:
    views: Views
    """Treated for stock-outs and spikes, with their effects set."""
    parts: Parts
    """Of the final view's effects."""
    early: Parts | None
    """Of the hindcasts' effects, over every period."""
    spiked: Flags
    counts: Counter[str]


@dataclass(frozen=True)
class Lens:
    """Turns a panel into what the models see."""

    job: Job
    stockouts: Stockouts
    early: Effects | None
    final: Effects

    def prepare(self, panel: Panel, origins: tuple[int, ...]) -> Prepared:
        panel, spiked = cap_spikes(panel)
        treated, counts = treat_stockouts(panel, self.stockouts)
        counts += Counter(spikes_capped=int(spiked.sum()))
        parts = self.final.parts(treated)
        final = replace(treated, effects=parts.total)
        if self.early is None or not origins:
            return Prepared(Views([], final), parts, None, spiked, counts)
        # A series' own lifts and profile come from before the first hindcast, as the shared ones do.
        early = self.early.parts(_before(panel, origins[0], self.stockouts))
        earlier = [treat_stockouts(view(panel, origin, early.total), self.stockouts)[0] for origin in origins]
        return Prepared(Views(earlier, final), parts, early, spiked, counts)


@dataclass(frozen=True)
class LeafForecast:
    final: Estimate
    hindcasts: list[Estimate]
    analogues: pl.DataFrame
    counts: Counter[str]


@dataclass(frozen=True)
class Forecaster:
    lens: Lens
    ensemble: Ensemble
    launchers: tuple[Launcher, Launcher]
    """For the hindcasts, and for the forecast."""
    mostly_whole: bool

    def forecast(self, panel: Panel, views: Views) -> LeafForecast:
        whole = whole_units(panel, self.mostly_whole)
        hindcasts = [self._at(earlier, whole, hindcast=True).final for earlier in views.earlier]
        return replace(self._at(views.final, whole, hindcast=False), hindcasts=hindcasts)

    def updated(self, sample: Panel, job: Job) -> "Forecaster":
        """The same models, for a later run."""
        early = self.lens.early and self.lens.early.updated(sample, job)
        return replace(self, lens=Lens(job, self.lens.stockouts, early, self.lens.final.updated(sample, job)))

    def _at(self, panel: Panel, whole: Flags, hindcast: bool) -> LeafForecast:
        prediction, given_up = self.ensemble.predict(panel, hindcast)
        made = estimate(panel, prediction, whole)
        launched = self.launchers[not hindcast].blend(panel, made.mean)
        on_sale = panel.on_sale(panel.timeline.history)
        failures = (given_up & (made.rate > 0) & on_sale.any(axis=1)).sum(axis=1)
        counts = Counter(
            {f"fallback_from_{name}": int(count) for name, count in zip(self.ensemble.names, failures, strict=True)}
        )
        mean = np.nan_to_num(launched.mean) * on_sale
        return LeafForecast(
            replace(made, mean=mean, doubt=launched.doubt), [], launched.analogues, counts + launched.counts
        )


@dataclass(frozen=True)
class Fit:
    """All that is learned from the sample at one origin."""

    effects: Effects
    members: list[Predictor]
    launcher: Launcher
    stockouts: Stockouts


def fit_at(origin: int, sample: Panel, job: Job) -> Fit:
    stockouts = fit_stockouts(sample.until(origin, 0), job.stockouts)
    known = _before(cap_spikes(sample)[0], origin, stockouts)
    effects, total = fit_effects(known, job)
    seen = view(known, origin, total).until(origin, sample.timeline.horizon)
    return Fit(effects, fit_members(job.forecast.models, seen), fit_launches(seen, job.launches, job.data), stockouts)


def join_fits(fits: list[Fit], sample: Panel, job: Job, origins: tuple[int, ...]) -> Forecaster:
    """`fits` are from the first hindcast's origin, if there is one, and from the origin."""
    early, final, few = fits[0], fits[-1], sample.take(slice(JUDGED))
    lens = Lens(job, early.stockouts, early.effects if origins else None, final.effects)
    names, members = job.forecast.models, early.members if origins else []
    weights = weigh(names, job.forecast.ensemble, members, lens.prepare(few, origins).views)
    ensemble = Ensemble(names, members, final.members, weights)
    return Forecaster(lens, ensemble, (early.launcher, final.launcher), bool(whole_units(few).mean() > 0.5))


def _before(panel: Panel, origin: int, stockouts: Stockouts) -> Panel:
    """The sales up to an origin, with the prices and drivers of every period."""
    return treat_stockouts(panel.until(origin, panel.timeline.periods - origin), stockouts)[0]
