"""From sales to demand: how much of each period's demand the shelf could meet, and how much was lost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from engine.forecasting.assortment.zero_runs import detect_stockouts
from engine.job.assortment import Stockouts
from engine.panel import Driver, Panel
from engine.panel.arrays import Floats, kernel
from engine.panel.rows import Rows, as_rows, row_of

FLAG = "out of stock"
"""The driver that the method "flag" adds: the share of demand that was missed. It is 0 in the future."""


class FittedStockouts(Stockouts):
    lateness: float = 0.5
    """How late in a period shelves typically empty: 0 at any time, and 1 as `_early` has it."""


def fit_stockouts(sample: Panel, settings: Stockouts) -> FittedStockouts:
    """One series has too few part periods to show how much demand they meet, so the sample's pool them."""
    return pooled_stockouts([lateness_evidence(sample)], settings)


def lateness_evidence(sample: Panel) -> tuple[float, float]:
    """Weighted sums of what part periods sold beyond their share of time, and of what `_early` allows."""
    if sample.in_stock is None:
        return 0.0, 0.0
    excess, room, noise, _, _ = _part_periods(as_rows(sample.sales), as_rows(sample.in_stock))
    weight = room / (room**2 / 4 + noise + 1e-12)  # Series differ by about a half, so no large one decides.
    return float(weight @ excess), float(weight @ room)


def pooled_stockouts(evidence: Iterable[tuple[float, float]], settings: Stockouts) -> FittedStockouts:
    excess, room = np.sum(list(evidence), axis=0)
    lateness = (excess + 2) / (room + 4)
    return FittedStockouts.model_validate(dict(settings) | {"lateness": float(np.clip(lateness, 0, 1))})


def treat_stockouts(panel: Panel, settings: Stockouts) -> tuple[Panel, Counter[str]]:
    """`in_stock` becomes the share of demand that sales could show.

    The method "flag" also makes a driver of it. "impute" adds the lost demand to sales, and leaves no `in_stock`.
    """
    if settings.method == "ignore" or (panel.in_stock is None and not settings.detect):
        return replace(panel, in_stock=None), Counter()
    if panel.in_stock is None:
        share, counts = detect_stockouts(panel, settings.delisted_after_days)
    else:
        share, counts = _reported_share(panel, panel.in_stock, settings)
    masked = replace(panel, in_stock=share)
    if settings.method == "impute":
        return replace(panel, in_stock=None, sales=panel.sales + lost_demand(masked)), counts
    if settings.method == "flag":
        missed = Driver("number", np.pad(1 - share, ((0, 0), (0, panel.timeline.horizon))))
        return replace(masked, drivers={**panel.drivers, FLAG: missed}), counts
    return masked, counts


def lost_demand(panel: Panel, recorded: Floats | None = None, first: int = 0) -> Floats:
    """`(series, history - first)` float32: the demand that stock-outs turned away, for a treated panel.

    Imputed sales no longer show where they fell short, so under that method pass the `recorded` sales too.
    """
    history, share = panel.timeline.history, panel.in_stock
    if share is None:
        sales = panel.sales[:, first:]
        return np.zeros(sales.shape, np.float32) if recorded is None else np.nan_to_num(sales - recorded[:, first:])
    effects = np.ones((1, history)) if panel.effects is None else panel.effects[:, :history]
    decay = 0.5 ** (1 / panel.timeline.calendar.periods(14, at_least=3))
    return _lost(as_rows(panel.sales), as_rows(share), as_rows(effects), decay, first)


def _reported_share(panel: Panel, in_stock: Floats, settings: Stockouts) -> tuple[Floats, Counter[str]]:
    excess, room, noise, empty, partly = _part_periods(as_rows(panel.sales), as_rows(in_stock))
    counts = +Counter(periods_out_of_stock=int(empty.sum()), periods_partly_in_stock=int(partly.sum()))
    if not partly.any() or settings.part_periods == "proportional":
        return in_stock, counts
    prior = 4 * noise + 1e-12  # A standard deviation of one half.
    typical = settings.lateness if isinstance(settings, FittedStockouts) else 0.5
    lateness = np.clip((excess * room + typical * prior) / (room**2 + prior), 0, 1)
    return _share_of_demand(as_rows(in_stock), lateness.astype(np.float32)), counts


@kernel
def _early(share: np.float32) -> np.float32:
    """The share of demand met in a share of the time, where shelves empty late and on busy days."""
    missed = (np.float32(1) - share) * (np.float32(1) - share)
    return np.float32(1) - missed * missed


@kernel
def _share_of_demand(in_stock: Rows, lateness: Floats) -> Floats:
    shares = np.empty(in_stock.shape, np.float32)
    for row in range(len(shares)):
        time = row_of(in_stock, row)
        for period in range(len(time)):
            shares[row, period] = time[period] + lateness[row] * (_early(time[period]) - time[period])
    return shares


@kernel
def _part_periods(sales: Rows, in_stock: Rows) -> Floats:
    """`(5, series)`: what part periods sold beyond their share of time, what `_early` allows, and the noise in it.

    Then the periods that were out of stock, and partly in stock.
    """
    sums, history = np.empty((5, sales.shape[0])), sales.shape[1]
    for row in range(sales.shape[0]):
        sold, share = row_of(sales, row), row_of(in_stock, row)
        excess = room = noise = 0.0
        empty = partly = np.float32(0)
        for period in range(history):
            seen = sold[period] >= 0
            empty += np.float32(seen & (share[period] == 0))
            partly += np.float32(seen & (share[period] > 0) & (share[period] < 1))
        for period in range(history if partly else 0):
            if not (share[period] * (np.float32(1) - share[period]) > 0 and sold[period] >= 0):
                continue
            count = total = squares = 0.0
            for near in range(max(0, period - 7), min(history, period + 8)):
                units = sold[np.uint64(near)]
                whole = (share[np.uint64(near)] == 1) & (units >= 0)
                units = float(units) if whole else 0.0
                count, total, squares = count + whole, total + units, squares + units**2
            if count > 1:
                rate = total / count
                excess += sold[period] - rate * share[period]
                room += rate * (_early(share[period]) - share[period])
                noise += max(squares - count * rate**2, 0) / (count - 1) * share[period]
        sums[:, row] = excess, room, noise, np.float64(empty), np.float64(partly)
    return sums


@kernel
def _lost(sales: Rows, shares: Rows, effects: Rows, decay: float, first: int) -> Floats:
    """Rate x effects x the share missed. The rate is sales over exposure, weighted by nearness on both sides."""
    series, history = sales.shape
    lost, sold_before, exposed_before = (
        np.zeros((series, history - first), np.float32),
        np.empty(history),
        np.empty(history),
    )
    for row in range(series):
        y, share, effect = row_of(sales, row), row_of(shares, row), row_of(effects, row)
        short = False
        for period in range(first, history):
            short |= share[np.uint64(period)] < 1
        if not short:
            continue
        begin, weight, sold, exposed = first, 1.0, 0.0, 0.0
        while begin and weight > 1e-3:  # Earlier periods would count for next to nothing.
            begin -= 1
            weight *= decay if y[begin] >= 0 and share[begin] > 0 else 1
        for period in range(begin, history):
            if y[period] >= 0 and share[period] > 0:
                sold = decay * sold + y[period]
                exposed = decay * exposed + share[period] * effect[period]
            sold_before[period], exposed_before[period] = sold, exposed
        sold = exposed = 0.0
        for period in range(history - 1, first - 1, -1):
            if y[period] >= 0 and share[period] < 1:
                rate = (sold + sold_before[period]) / max(exposed + exposed_before[period], 1.0)
                lost[row, period - first] = rate * effect[period] * (1 - share[period])
            if y[period] >= 0 and share[period] > 0:
                sold = decay * (sold + y[period])
                exposed = decay * (exposed + share[period] * effect[period])
    return lost
