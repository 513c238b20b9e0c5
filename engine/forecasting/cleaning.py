"""From sales as they were read to demand: one-offs bounded or left out, and stock-outs treated."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from engine.forecasting.assortment import treat_stockouts
from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.seasonality.anchors import place_anchors
from engine.forecasting.seasonality.events import Feast
from engine.forecasting.seasonality.shocks import Shock, shocked
from engine.forecasting.spikes import Spikes, find_spikes
from engine.forecasting.tuning import SPIKES
from engine.job.assortment import Stockouts
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, kernel


@dataclass(frozen=True)
class Cleaned:
    panel: Panel
    spikes: Spikes
    left_out: Flags | None
    """`(series, history)`: the periods of shocks."""
    counts: Counter[str]


@dataclass(frozen=True)
class Cleaner:
    """Cut the history first: cleaning a period looks at later ones."""

    stockouts: Stockouts
    feasts: list[Feast]
    shocks: list[Shock] = field(default_factory=list)

    def clean(self, panel: Panel) -> Cleaned:
        """Bound the spikes that `panel.effects` can show, leave out shocks, and treat stock-outs."""
        spikes = self.spikes(panel, panel.effects)
        panel, left_out = self.without_shocks(bound(panel, spikes))
        panel, counts = treat_stockouts(panel, self.stockouts)
        return Cleaned(panel, spikes, left_out, counts)

    def without_shocks(self, panel: Panel) -> tuple[Panel, Flags | None]:
        left_out = shocked(self.shocks, panel)
        if left_out is None:
            return panel, None
        left_out &= (panel.sales >= 0) & (True if panel.confirmed is None else ~panel.confirmed)
        return replace(panel, sales=np.where(left_out, np.float32("nan"), panel.sales)), left_out

    def spikes(self, panel: Panel, effects: Floats | None) -> Spikes:
        """None that a planner has confirmed."""
        spikes = find_spikes(panel, place_anchors(self.feasts, panel.timeline), effects)
        return spikes if panel.confirmed is None else spikes.take(~panel.confirmed[spikes.rows, spikes.periods])


def bound(panel: Panel, spikes: Spikes) -> Panel:
    if not len(spikes.rows):
        return panel
    sales = panel.sales.copy()
    whole = sales[spikes.rows, spikes.periods] % 1 == 0
    sales[spikes.rows, spikes.periods] = np.where(whole, np.ceil(spikes.learned), spikes.learned)
    return replace(panel, sales=sales)


def widened(forecast: BaseForecast, cleaned: Cleaned) -> BaseForecast:
    """A spike in the last week may yet prove to be a new level."""
    timeline, spikes, variance = cleaned.panel.timeline, cleaned.spikes, forecast.level_variance.copy()
    variance[spikes.rows[spikes.periods >= timeline.history - timeline.calendar.week]] += SPIKES.level_variance
    return replace(forecast, level_variance=variance)


def one_offs(read: Panel, cleaned: Cleaned) -> pl.DataFrame:
    """The keys, `kind`, `date`, `to`, the `sales` as read, and what was `learned`, which is null if nothing."""
    rows, first = np.unique([cleaned.spikes.rows, cleaned.spikes.periods], axis=1)
    cells = {"row": rows, "first": first, "last": first, "sales": read.sales[rows, first]}
    parts = [pl.DataFrame(cells | {"learned": cleaned.panel.sales[rows, first]}).with_columns(kind=pl.lit("spike"))]
    if cleaned.left_out is not None:
        spells = np.array(_spells(cleaned.left_out, np.ascontiguousarray(read.sales))).reshape(-1, 4)
        frame = pl.DataFrame(spells, ["row", "first", "last", "sales"], orient="row")
        parts.append(frame.with_columns(pl.exclude("sales").cast(pl.Int64), kind=pl.lit("shock")))
    found, dates = pl.concat(parts, how="diagonal_relaxed").sort("row", "first"), read.timeline.dates
    facts = found.select("kind", date=dates.gather(found["first"]), to=dates.gather(found["last"]))
    figures = found.select(pl.col("sales", "learned").cast(pl.Float32).fill_nan(None))
    return pl.concat([read.ids[list(read.keys)][found["row"]], facts, figures], how="horizontal")


@kernel
def _spells(left_out: Flags, sales: Floats) -> list[float]:
    """Each one's row, first and last period, and units, in turn. A closing day does not end a spell."""
    found = [0.0][:0]
    for row in range(len(sales)):
        within = False
        for period in range(sales.shape[1]):
            if left_out[row, period]:
                if not within:
                    found.extend([float(row), float(period), 0.0, 0.0])
                found[-2], found[-1], within = period, found[-1] + sales[row, period], True
            elif within and sales[row, period] >= 0:
                within = False
    return found
