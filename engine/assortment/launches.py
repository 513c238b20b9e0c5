"""Forecasts for series that are too young for the models, which take over as their sales arrive."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from engine.arrays import Flags, Floats, Ints
from engine.assortment.curves import Curves, fit_curves
from engine.assortment.peers import Peers, fit_peers
from engine.assortment.predecessors import Predecessors, fit_predecessors
from engine.assortment.spans import in_periods
from engine.assortment.windows import binned, window
from engine.job.assortment import Launches
from engine.job.data import Data
from engine.panel import Panel

_HEIR_DOUBT = 0.25
"""The squared relative error of taking a predecessor's rate for its successor's."""
_RECORD = pl.Schema({"row": int, "analogue_kind": str, "analogue": str, "analogue_weight": float})


@dataclass(frozen=True)
class Launched:
    mean: Floats
    """`(series, horizon)` float32."""
    doubt: Floats
    """`(series,)` float32: squared relative error to add to the variance. 0 for a series that is not young."""
    analogues: pl.DataFrame
    """The keys, `analogue_kind` ("peers", "predecessor" or "launch"), `analogue` and `analogue_weight`."""
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Youth:
    """Which series were launched, and how their first periods are counted."""

    step: int
    """Periods in a step of a launch curve."""
    steps: int
    young: int
    """Periods until the models have all the weight."""
    unit: float
    """The size of a small sale. It scales the noise of counts to any unit of measure."""
    starts_with_a_sale: bool
    """Rows exist only where something sold, so a start is a first sale and not a listing."""

    @property
    def span(self) -> int:
        return self.step * self.steps

    def launched(self, panel: Panel, rows: Ints) -> Ints:
        """Those of `rows` that are known to have begun inside the timeline."""
        start, history = panel.start[rows], panel.timeline.history
        late = start >= min(self.step, history)
        rows, start = rows[late], start[late]
        if not self.starts_with_a_sale:
            return rows
        sales, exposure = window(panel, rows, start, self.span)
        # Had it been on sale all along at its present rate, the silence before its first sale would be implausible.
        missed = (sales.sum(axis=1) / self.unit - 1) / np.maximum(exposure.sum(axis=1), 1) * start
        return rows[(sales[:, 0] == 0) | (missed > 8)]


@dataclass(frozen=True)
class Launcher:
    settings: Launches
    youth: Youth
    peers: Peers
    curves: Curves
    predecessors: Predecessors

    def blend(self, panel: Panel, mean: Floats) -> Launched:
        """Mend the models' `mean`, `(series, horizon)`, where a series is young or has none."""
        history = panel.timeline.history
        young = self.youth.young if self.settings.borrow else 1
        blank: Flags = np.asarray(~np.isfinite(mean).all(axis=1))
        rows = np.union1d(
            self.youth.launched(panel, np.flatnonzero(panel.start > history - young)), np.flatnonzero(blank)
        )
        mean, doubt = np.asarray(mean, np.float32), np.zeros(len(panel), np.float32)
        ids = panel.ids[list(panel.keys)]
        if not len(rows):
            return Launched(mean, doubt, ids.clear().hstack(pl.DataFrame(schema=_RECORD).drop("row")))
        new = panel.take(rows)
        borrowed, new_doubt, own, record, counts = self._borrow(new)
        own[blank[rows]] = 0
        mean = mean.copy()
        mean[rows] = own[:, None] * np.where(own[:, None] > 0, mean[rows], 0) + (1 - own[:, None]) * borrowed
        mean[rows] *= np.arange(history, history + mean.shape[1]) >= new.start[:, None]
        if new.closed is not None:
            mean[rows] *= ~new.closed[:, history:]
        doubt[rows] = new_doubt * (1 - own**2)
        return Launched(mean, doubt, ids[rows[record["row"].to_numpy()]].hstack(record.drop("row")), counts)

    def _borrow(self, new: Panel) -> tuple[Floats, Floats, Floats, pl.DataFrame, Counter[str]]:
        """The borrowed mean, its doubt, the weight that the models have earned, the analogues and the counts."""
        youth, history = self.youth, new.timeline.history
        sales, exposure = (binned(each, youth.step) for each in window(new, np.arange(len(new)), new.start, youth.span))
        age = history - new.start
        seen = np.clip(age // youth.step, 0, youth.steps)
        overall = sales.sum(axis=1, keepdims=True) / np.maximum(exposure.sum(axis=1, keepdims=True), 1e-6)
        rates = np.where(exposure > 0, sales / np.maximum(exposure, 1e-6), overall)
        nearest = self.curves.resembling(rates, seen, self.settings.analogues)
        shape = self.curves.shapes(nearest)

        prior, doubt = self.peers.predict(new.ids, _price(new, np.arange(len(new))))
        links = self.predecessors.inherit(new.ids[list(new.keys)])
        known = links.drop_nulls("rate")
        heirs = known["row"].unique().to_numpy()
        prior[heirs] = np.bincount(known["row"], known["rate"] * known["share"], len(new))[heirs]
        # A successor steps into a settled demand, so it has no build-up.
        doubt[heirs], shape[heirs], nearest[heirs] = _HEIR_DOUBT, 1, -1

        fading = 0.5 ** (np.maximum(seen[:, None] - np.arange(youth.steps), 0) * 3 / youth.steps)
        level, doubt = self._update(prior, doubt, (sales * fading).sum(axis=1), (exposure * shape * fading).sum(axis=1))
        ahead = np.clip((age[:, None] + np.arange(new.timeline.horizon)) // youth.step, 0, youth.steps - 1)
        borrowed = level[:, None] * np.take_along_axis(shape, ahead, axis=1)
        if new.effects is not None:
            borrowed *= np.nan_to_num(new.effects[:, history:], nan=1.0)
        watched = np.minimum(exposure.sum(axis=1) / youth.young, 1)
        own = np.where(watched > 0, np.maximum(watched, age / youth.young).clip(0, 1), 0) ** 2
        counts = +Counter(
            new_series=int(np.sum(age <= 0)),
            young_series=int(np.sum(age > 0)),
            predecessors_without_sales=len(links) - len(known),
        )
        return borrowed, doubt, own, self._record(new.ids, known, nearest), counts

    def _update(self, prior: Floats, doubt: Floats, sold: Floats, exposed: Floats) -> tuple[Floats, Floats]:
        """The level and its doubt after the series' own sales: a gamma prior, Poisson sales and a level that drifts."""
        unit, drift = self.youth.unit, self.curves.drift
        worth = 1 / (1 + drift * (sold + prior * exposed) / (4 * unit))
        events = 1 / doubt + worth * sold / unit
        level = events / (1 / (doubt * np.maximum(prior, 1e-9)) + worth * exposed / unit)
        return level, 1 / events + drift * (exposed > 0)

    def _record(self, ids: pl.DataFrame, links: pl.DataFrame, nearest: Ints) -> pl.DataFrame:
        others = np.setdiff1d(np.arange(len(ids)), links["row"].to_numpy())
        rows, places = np.nonzero(nearest >= 0)
        frames = [
            _records(others, "peers", self.peers.describe(ids[others]), 1.0),
            _records(links["row"].to_numpy(), "predecessor", links["name"], links["share"]),
            _records(rows, "launch", self.curves.names.gather(nearest[rows, places]), 1 / max(nearest.shape[1], 1)),
        ]
        return pl.concat(frames).sort("row", maintain_order=True)


def fit_launches(panel: Panel, settings: Launches, data: Data | None = None) -> Launcher:
    """Learn from the sample, which should hold the series that `wanted` names."""
    everyone, history = np.arange(len(panel)), panel.timeline.history
    young, step = in_periods(settings.young_days, panel.timeline, at_least=4), in_periods(7, panel.timeline)
    recent, exposure = window(panel, everyone, np.full(len(panel), history - young), young)
    late = np.flatnonzero((panel.start >= step) & (panel.start < history))
    opens_selling = panel.sales[late, panel.start[late]] > 0
    unit = float(np.quantile(recent[recent > 0], 0.1)) if recent.any() else 1.0
    youth = Youth(step, -(-3 * young // (2 * step)), young, unit, bool(len(late) and opens_selling.mean() > 0.95))

    launched = youth.launched(panel, late)
    grown = launched[panel.start[launched] <= history - youth.span]
    names = panel.ids[list(panel.keys)][grown].select(pl.concat_str(pl.all(), separator=" / ")).to_series()
    sold, exposed = window(panel, grown, panel.start[grown], youth.span)
    curves = fit_curves(names, binned(sold, step), binned(exposed, step), unit)

    ages = (history - young - panel.start[launched, None] + np.arange(young)) // step
    exposure[launched] *= np.append(curves.common, 1)[ages.clip(0, youth.steps)]
    new = np.isin(everyone, launched)
    # An old series that has stopped selling is no guide to a new one.
    rows = np.flatnonzero(recent.any(axis=1) | (new & (panel.start > history - young) & exposure.any(axis=1)))
    sold = recent[rows].sum(axis=1, dtype=np.float64) + unit / 2
    rate = sold / np.maximum(exposure[rows].sum(axis=1), 0.5)
    peers = fit_peers(panel.ids[rows], panel.keys, rate, unit / sold, _price(panel, rows), new[rows])
    return Launcher(settings, youth, peers, curves, fit_predecessors(panel, settings, young, data))


def _records(rows: Ints, kind: str, names: pl.Series, weight: float | pl.Series) -> pl.DataFrame:
    frame = pl.DataFrame({"row": rows}).with_columns(analogue_kind=pl.lit(kind), analogue=names, analogue_weight=weight)
    return frame.cast(_RECORD)


def _price(panel: Panel, rows: Ints) -> Floats:
    """`(rows,)`: the price at the origin or at the start, whichever is later. NaN where there is none."""
    if panel.price is None:
        return np.full(len(rows), np.nan)
    periods = panel.start[rows].clip(panel.timeline.history - 1, panel.timeline.periods - 1)
    return panel.price[rows, periods].astype(np.float64)
