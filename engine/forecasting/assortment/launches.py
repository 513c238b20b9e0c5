"""Forecasts for series that are too young for the models, which take over as their sales arrive."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from engine.forecasting.assortment.curves import LaunchCurves, fit_curves
from engine.forecasting.assortment.peers import Peers, fit_peers
from engine.forecasting.assortment.predecessors import Predecessors
from engine.forecasting.assortment.windows import binned, window
from engine.forecasting.assortment.youth import Youth, fit_youth
from engine.job.assortment import Launches
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints

_HEIR_VARIANCE = 0.25
"""The squared relative error of taking a predecessor's rate for its successor's."""
_GRID = np.linspace(-8, 8, 201)
_RECORD = pl.Schema({"row": int, "analogue_kind": str, "analogue": str, "analogue_weight": float})


@dataclass(frozen=True)
class Launched:
    mean: Floats
    """`(series, horizon)` float32."""
    level_variance: Floats
    """`(series,)` float32: squared relative error to add to the variance. 0 for a series that is not young."""
    analogues: pl.DataFrame
    """The keys, `analogue_kind` ("peers", "predecessor" or "launch"), `analogue` and `analogue_weight`."""
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Launcher:
    settings: Launches
    youth: Youth
    peers: Peers
    curves: LaunchCurves
    predecessors: Predecessors = field(default_factory=Predecessors)

    def blend(self, panel: Panel, mean: Floats) -> Launched:
        """Mend the models' `mean`, `(series, horizon)`, where a series is young or has none."""
        panel, history = self.youth.from_first_stock(panel), panel.timeline.history
        young = self.youth.young if self.settings.borrow else 1
        blank: Flags = np.asarray(~np.isfinite(mean).all(axis=1))
        rows = np.union1d(
            self.youth.launched(panel, np.flatnonzero(panel.start > history - young)), np.flatnonzero(blank)
        )
        mean, variance = np.asarray(mean, np.float32), np.zeros(len(panel), np.float32)
        ids = panel.ids[list(panel.keys)]
        if not len(rows):
            return Launched(mean, variance, ids.clear().hstack(pl.DataFrame(schema=_RECORD).drop("row")))
        new = panel.take(rows)
        borrowed, new_variance, own, record, counts = self._borrow(new)
        own[blank[rows]] = 0
        mean = mean.copy()
        mean[rows] = own[:, None] * np.where(own[:, None] > 0, mean[rows], 0) + (1 - own[:, None]) * borrowed
        mean[rows] *= np.arange(history, history + mean.shape[1]) >= new.start[:, None]
        if new.closed is not None:
            mean[rows] *= ~new.closed[:, history:]
        variance[rows] = new_variance * (1 - own**2)
        return Launched(mean, variance, ids[rows[record["row"].to_numpy()]].hstack(record.drop("row")), counts)

    def _borrow(self, new: Panel) -> tuple[Floats, Floats, Floats, pl.DataFrame, Counter[str]]:
        """The borrowed mean, its level variance, the weight that the models earned, the analogues and the counts."""
        youth, history = self.youth, new.timeline.history
        sales, exposure = (binned(each, youth.step) for each in window(new, np.arange(len(new)), new.start, youth.span))
        age = history - new.start
        seen = np.clip(age // youth.step, 0, youth.steps)
        overall = sales.sum(axis=1, keepdims=True) / np.maximum(exposure.sum(axis=1, keepdims=True), 1e-6)
        rates = np.where(exposure > 0, sales / np.maximum(exposure, 1e-6), overall)
        nearest = self.curves.resembling(rates, seen, self.settings.analogues)
        shape = self.curves.shapes(nearest)

        prior, variance = self.peers.predict(new.ids, _price(new, np.arange(len(new))))
        links = self.predecessors.inherit(new.ids[list(new.keys)])
        known = links.drop_nulls("rate")
        heirs = known["row"].unique().to_numpy()
        prior[heirs] = np.bincount(known["row"], known["rate"] * known["share"], len(new))[heirs]
        # A successor steps into a settled demand, so it has no build-up.
        variance[heirs], shape[heirs], nearest[heirs] = _HEIR_VARIANCE, 1, -1

        fading = 0.5 ** (np.maximum(seen[:, None] - np.arange(youth.steps), 0) * 3 / youth.steps)
        fading[:, 0] /= 3  # a listing often comes days before the goods do
        level, variance = self._update(
            prior, variance, (sales * fading).sum(axis=1), (exposure * shape * fading).sum(axis=1)
        )
        ahead = np.clip((age[:, None] + np.arange(new.timeline.horizon)) // youth.step, 0, youth.steps - 1)
        borrowed = level[:, None] * np.take_along_axis(shape, ahead, axis=1)
        if new.effects is not None:
            borrowed *= np.nan_to_num(new.effects[:, history:], nan=1.0)
        watched = np.minimum(exposure.sum(axis=1) / youth.young, 1)
        own = np.where(watched > 0, np.maximum(watched, age / youth.young).clip(0, 1), 0) ** 2
        counts = +Counter(
            young_series=int(np.sum(age > 0)),
            predecessors_without_sales=len(links) - len(known),
        )
        return borrowed, variance, own, self._record(new.ids, known, nearest), counts

    def _update(self, prior: Floats, variance: Floats, sold: Floats, exposed: Floats) -> tuple[Floats, Floats]:
        """The level and its variance after the series' sales, by Bayes' rule on a grid of multiples of the prior.

        The prior is log-normal, with heavier tails past three deviations so that a hit or a flop is soon believed.
        Sales are negative binomial, since a short stretch strays from the level that it reveals.
        """
        unit, drift = self.youth.unit, self.curves.drift
        spread, steadiness = np.log1p(variance)[:, None], 4 / drift
        count, expected = sold[:, None] / unit, (prior * exposed)[:, None] / unit
        surprise = np.abs(_GRID + spread / 2) / np.sqrt(spread)
        belief = np.where(surprise < 3, -(surprise**2) / 2, 4.5 - 3 * surprise)
        belief += count * _GRID - (count + steadiness) * np.log1p(expected * np.exp(_GRID) / steadiness)
        belief = np.exp(belief - belief.max(axis=1, keepdims=True))
        first, second = ((belief * np.exp(power * _GRID)).sum(axis=1) / belief.sum(axis=1) for power in (1, 2))
        return prior * first, second / first**2 - 1 + drift

    def _record(self, ids: pl.DataFrame, links: pl.DataFrame, nearest: Ints) -> pl.DataFrame:
        others = np.setdiff1d(np.arange(len(ids)), links["row"].to_numpy())
        rows, places = np.nonzero(nearest >= 0)
        frames = [
            _records(others, "peers", self.peers.describe(ids[others]), 1.0),
            _records(links["row"].to_numpy(), "predecessor", links["name"], links["share"]),
            _records(rows, "launch", self.curves.names.gather(nearest[rows, places]), 1 / max(nearest.shape[1], 1)),
        ]
        return pl.concat(frames).sort("row", maintain_order=True)


def fit_launches(panel: Panel, settings: Launches) -> Launcher:
    youth = fit_youth(panel, settings.young_days)
    panel = youth.from_first_stock(panel)
    launched = youth.launched(panel, np.flatnonzero(panel.start < panel.timeline.history))
    grown = launched[panel.start[launched] <= panel.timeline.history - youth.span]
    names = panel.ids[list(panel.keys)][grown].select(pl.concat_str(pl.all(), separator=" / ")).to_series()
    sales, exposure = window(panel, grown, panel.start[grown], youth.span)
    curves = fit_curves(names, binned(sales, youth.step), binned(exposure, youth.step), youth.unit)
    peers = _fit_recent_rates(panel, youth, launched, curves.common)
    return Launcher(settings, youth, peers, curves)


def _fit_recent_rates(panel: Panel, youth: Youth, launched: Ints, curve: Floats) -> Peers:
    """Young series count too, at the rate that the common launch `curve` says they will settle at."""
    everyone, begin = np.arange(len(panel)), panel.timeline.history - youth.young
    sales, exposure = window(panel, everyone, np.full(len(panel), begin), youth.young)
    ages = (begin - panel.start[launched, None] + np.arange(youth.young)) // youth.step
    exposure[launched] *= np.append(curve, 1)[ages.clip(0, youth.steps)]
    new = np.isin(everyone, launched)
    # An old series that has stopped selling is no guide to a new one.
    rows = np.flatnonzero(sales.any(axis=1) | (new & (panel.start > begin) & exposure.any(axis=1)))
    sold = sales[rows].sum(axis=1, dtype=np.float64) + youth.unit / 2
    rate = sold / np.maximum(exposure[rows].sum(axis=1), 0.5)
    return fit_peers(panel.ids[rows], panel.keys, rate, youth.unit / sold, _price(panel, rows), new[rows])


def _records(rows: Ints, kind: str, names: pl.Series, weight: float | pl.Series) -> pl.DataFrame:
    frame = pl.DataFrame({"row": rows}).with_columns(analogue_kind=pl.lit(kind), analogue=names, analogue_weight=weight)
    return frame.cast(_RECORD)


def _price(panel: Panel, rows: Ints) -> Floats:
    """`(rows,)`: the price at the origin or at the start, whichever is later. NaN where there is none."""
    if panel.price is None:
        return np.full(len(rows), np.nan)
    periods = panel.start[rows].clip(panel.timeline.history - 1, panel.timeline.periods - 1)
    return panel.price[rows, periods].astype(np.float64)
