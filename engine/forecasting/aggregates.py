"""The aggregates' own base forecasts. Their effects are their leaves', so they know of promotions and launches too."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.forecasting.ensemble import Ensemble
from engine.forecasting.estimate import Estimate, estimate, whole_units
from engine.forecasting.hindcasts import Views, view
from engine.forecasting.leaves import LeafForecast, Prepared
from engine.forecasting.seasonality.profile import apply_profile
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, kernel
from hierarchy import Membership, Partial

PROFILE_VARIANCE = 0.03**2
"""How far an aggregate's weekdays or months may differ from what its leaves' effects say."""


@dataclass(frozen=True)
class Sums:
    """Of the leaves under each of some aggregates."""

    sales: Floats
    """`(nodes, history)`"""
    unseen: Floats
    """`(nodes, history)`: the part of `due` that was out of stock or unobserved."""
    due: Floats
    """`(nodes, periods)`: each leaf's long-run rate times its effects, while it is on sale."""
    early_due: Floats
    """`(nodes, periods)`: the same as it stood before the first hindcast."""

    def shown(self, periods: int) -> Floats:
        """`(nodes, periods)`: the share of demand that sales could show, in the last periods of history."""
        due = self.due[:, : self.sales.shape[1]]
        return np.clip(1 - self.unseen[:, -periods:] / np.maximum(due[:, -periods:], 1e-20), 0, 1)


def leaf_sums(prepared: Prepared, forecast: LeafForecast, membership: Membership) -> dict[str, Partial]:
    """One shard's part of `Sums`, by field."""
    views, summing = prepared.views, membership.summing
    on_sale, cells = views.final.on_sale(), summing.cells.indices.reshape(len(membership), -1)

    def summed(panel: Panel, effects: Floats, mean: Floats) -> list[Floats]:
        sums = _sum_cells(*sales_and_exposure(panel), effects, on_sale, mean, cells, summing.cells.shape[0])
        return [(summing.rollup @ values).astype(np.float32) for values in sums]

    sums = dict(
        zip(("sales", "unseen", "due"), summed(views.final, prepared.parts.total, forecast.final.mean), strict=True)
    )
    if prepared.early is not None:
        sums["early_due"] = summed(views.earlier[0], prepared.early.total, forecast.hindcasts[0].mean)[2]
    return {name: Partial(summing.rows, values) for name, values in sums.items()}


@kernel
def _sum_cells(
    sales: Floats, exposure: Floats, effects: Floats, on_sale: Flags, mean: Floats, cells: Ints, count: int
) -> tuple[Floats, Floats, Floats]:
    """Sales, unseen and due, added into each leaf's `cells`. A leaf with no history has the rate of its forecast."""
    history, periods = sales.shape[1], effects.shape[1]
    sold, unseen, due = np.zeros((count, history)), np.zeros((count, history)), np.zeros((count, periods))
    for row in range(len(sales)):
        listed = effects[row] * on_sale[row]
        exposed, ahead = exposure[row].sum(), listed[history : history + mean.shape[1]].sum()
        rate = sales[row].sum() / exposed if exposed > 0 else mean[row].sum() / max(ahead, np.float32(1e-9))
        for cell in cells[row]:
            for period in range(history):
                sold[cell, period] += sales[row, period]
                unseen[cell, period] += rate * (listed[period] - exposure[row, period])
            for period in range(periods):
                due[cell, period] += rate * listed[period]
    return sold, unseen, due


def aggregate_views(nodes: pl.DataFrame, sums: Sums, like: Panel, origins: tuple[int, ...]) -> Views:
    """`like` is any panel of the run: it gives the timeline and the event lists."""
    timeline = like.timeline
    due = sums.due[:, : timeline.history]
    share = sums.shown(timeline.history)
    start = np.where((due > 0).any(axis=1), (due > 0).argmax(axis=1), 0).astype(np.int32)
    started = np.arange(timeline.history) >= start[:, None]
    sales = np.where(started & (share > 1e-4), sums.sales, np.float32("nan"))
    drivers = {name: like.drivers[name] for name in like.event_lists}
    panel = Panel(timeline, tuple(nodes.columns), nodes.fill_null(""), sales, start, share, drivers=drivers)
    final = replace(panel, effects=_effects(panel, sums.due))
    if not origins:
        return Views([], final)
    early = _effects(panel.until(origins[0], timeline.periods - origins[0]), sums.early_due)
    return Views([view(panel, origin, early) for origin in origins], final)


def _effects(panel: Panel, due: Floats) -> Floats:
    past = due[:, : panel.timeline.history]
    usual = past.sum(axis=1, keepdims=True) / np.maximum(np.count_nonzero(past, axis=1, keepdims=True), 1)
    effects = np.ascontiguousarray(np.divide(due, usual, out=np.ones_like(due), where=usual > 0, casting="unsafe"))
    apply_profile(replace(panel, effects=effects), PROFILE_VARIANCE, effects)
    return effects


def forecast_aggregates(ensemble: Ensemble, views: Views) -> list[Estimate]:
    """From each hindcast's origin, then the origin. A node with no history gets NaN, and follows its leaves."""
    whole = whole_units(views.final)
    panels = [*views.earlier, views.final]
    return [estimate(panel, ensemble.predict(panel, panel is not views.final)[0], whole) for panel in panels]
