"""A node's chart: its history with stock-outs, promotions and one-offs, last year, and the forecast."""

import numpy as np
import polars as pl

from engine.forecasting.distribution import quantiles
from engine.panel.arrays import Flags, Floats
from engine.report import figures
from engine.report.planning.node import NodeView
from engine.report.planning.past import one_offs, whole_past

SPANS = {"Recent": 0, "Two years": 2, "All": 100}
"""Years of history. The longer ones are drawn by the week."""
LEAST_SHARE = 0.02
"""Of a node that is shaded as out of stock or on promotion."""


def node_chart(view: NodeView, span: str) -> tuple[figures.Figure, str]:
    """With the name of the period that each point stands for."""
    result, past = view.night.result, whole_past(view)
    timeline, calendar, years = result.timeline, result.timeline.calendar, SPANS.get(span, 0)
    known = timeline.history - int(np.isfinite(past.sales).argmax())
    block = calendar.week if years and min(known, result.horizon) >= calendar.week else 1
    # Whole blocks, counted from the origin in both directions.
    before, ahead = min(years * calendar.year or calendar.kept_history, known) // block, result.horizon // block
    first, stop = timeline.history - before * block, timeline.history + ahead * block

    def blocks(values: Floats) -> Floats:
        padded = np.r_[values, np.full(max(stop - len(values), 0), np.nan)][first:stop].reshape(-1, block)
        seen = np.isfinite(padded).sum(axis=1)
        return np.where(seen > 0, np.nansum(padded, axis=1) / np.maximum(seen, 1), np.nan)

    def shaded(share: Floats) -> Floats:
        return np.where(blocks(share) >= LEAST_SHARE, blocks(share), np.nan)

    dates, sales = timeline.dates[first:stop].gather_every(block), blocks(past.sales)[:before] * block
    curves = [sales, view.summed("mean")[: ahead * block].reshape(-1, block).sum(axis=1)]
    if view.demand is not None:
        curves += list(
            quantiles(view.demand.first(ahead * block).totals(np.arange(ahead) * block), figures.BANDS)[:, 0]
        )
    last_year = blocks(np.r_[np.full(calendar.year, np.nan), past.sales]) * block
    price = blocks(np.empty(0) if past.price is None else past.price)
    shares = {"Out of stock": shaded(np.where(np.isnan(past.sales), np.nan, 1 - past.in_stock))}
    shares |= {} if past.promoted is None else {"On promotion": shaded(past.promoted)}
    marks = {"One-off": one_offs(view, past.sales), "Corrected": _corrected(view)}
    marked = {name: blocks(flags)[:before] > 0 for name, flags in marks.items()}
    figure = figures.marked_fan(
        dates[:before],
        dates[before:],
        curves,
        last_year=last_year if np.isfinite(last_year).any() else None,
        price=price if np.unique(price[np.isfinite(price)].round(4)).size > 1 else None,
        shares={name: share for name, share in shares.items() if np.isfinite(share).any()},
        points={name: (dates[:before].filter(at), np.nan_to_num(sales[at])) for name, at in marked.items() if at.any()},
    )
    return figure, "week" if block > 1 else timeline.noun


def _corrected(view: NodeView) -> Flags:
    """`(history,)`"""
    standing, timeline = view.night.log.standing(topic="correction"), view.night.result.timeline
    own = [entry.details for entry in standing if entry.details and entry.node.items() <= view.shared.items()]
    dates = timeline.dates.head(timeline.history).cast(pl.String)
    return dates.is_in([date for details in own for date in details["dates"]]).to_numpy()
