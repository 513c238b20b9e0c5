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
from engine.panel.rows import Rows, as_rows, row_of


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
        sales, span = panel.sales.copy(), _span(left_out)
        left_out[span] &= (sales[span] >= 0) & (True if panel.confirmed is None else ~panel.confirmed[span])
        np.copyto(sales[span], np.nan, where=left_out[span])
        return replace(panel, sales=sales), left_out

    def spikes(self, panel: Panel, effects: Floats | None) -> Spikes:
        """None that a planner has confirmed."""
        spikes = find_spikes(panel, place_anchors(self.feasts, panel.timeline), effects)
        return spikes if panel.confirmed is None else spikes.take(~panel.confirmed[spikes.rows, spikes.periods])


def _span(flags: Flags) -> tuple[slice, slice]:
    """The periods from the first flag to the last."""
    periods = np.flatnonzero(flags.any(axis=0))
    return np.s_[:, periods.min(initial=flags.shape[1]) : periods.max(initial=-1) + 1]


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
        span = _span(cleaned.left_out)[1]
        spells = _spells(cleaned.left_out, as_rows(read.sales), int(span.start), int(span.stop))
        frame = pl.DataFrame(spells, ["row", "first", "last", "sales"], orient="row")
        parts.append(frame.with_columns(pl.exclude("sales").cast(pl.Int64), kind=pl.lit("shock")))
    found, dates = pl.concat(parts, how="diagonal_relaxed").sort("row", "first"), read.timeline.dates
    facts = found.select("kind", date=dates.gather(found["first"]), to=dates.gather(found["last"]))
    figures = found.select(pl.col("sales", "learned").cast(pl.Float32).fill_nan(None))
    return pl.concat([read.ids[list(read.keys)][found["row"]], facts, figures], how="horizontal")


@kernel
def _spells(left_out: Flags, sales: Rows, first: int, stop: int) -> Floats:
    """`(spells, 4)`: each one's row, first and last period, and units. A closing day does not end a spell."""
    found = [0.0][:0]
    for row in range(len(left_out)):
        y, flags, period = row_of(sales, row), left_out[row], first
        while period < stop:
            begin, last, units = period, period, 0.0
            while period < stop and (flags[period] or (period > begin and not y[period] >= 0)):
                last, units = (period, units + y[period]) if flags[period] else (last, units)
                period += 1
            if period > begin:
                found.extend((float(row), float(begin), float(last), units))
            period += 1
    return np.array(found).reshape(-1, 4)
