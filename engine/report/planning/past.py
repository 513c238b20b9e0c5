"""A node's whole history, with what explains it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.panel.arrays import Flags, Floats
from engine.report.planning.node import NodeView


@dataclass(frozen=True)
class NodeHistory:
    """Arrays begin at the timeline's first period, and are NaN where nothing is known."""

    sales: Floats
    """`(history,)`"""
    in_stock: Floats
    """`(history,)`: the share of demand that sales could show."""
    promoted: Floats | None = None
    """`(history + horizon,)`: the share of the node's series that are on promotion. Of a sample, for a large node."""
    price: Floats | None = None
    """`(history + horizon,)`, of a single series."""


def recent_past(view: NodeView) -> NodeHistory:
    """The periods that `nodes/` keeps, which have the run's repairs."""
    recent = view.read("nodes", "_history", "_shown")
    sales, shown = _summed(recent["_history"].to_numpy(), recent["_shown"].to_numpy())
    unknown = np.full(view.night.result.timeline.history - len(sales), np.nan)
    return NodeHistory(np.r_[unknown, sales], np.r_[unknown, shown])


def whole_past(view: NodeView) -> NodeHistory:
    """A run that kept no `history/` gives the recent periods alone."""
    from engine.results.history import PROMOTION, read_history

    result, recent = view.night.result, recent_past(view)
    sales, unseen, weight, arrays = np.zeros(len(recent.sales)), np.zeros(len(recent.sales)), 0.0, {}
    for file, places in view.places.items():
        if not (arrays := read_history(result.folder, file, places)):
            return recent
        sold, shown = _summed(arrays["sales"], arrays.get("in_stock"))
        sales, unseen, weight = (
            np.nansum([sales, sold], axis=0),
            unseen + np.nansum(sold) * (1 - shown),
            weight + np.nansum(sold),
        )
    if view.row is not None:
        sales = sold
    if view.row is not None and view.leaves.height > 1:
        file, places = max(view.night.locate(view.leaves["row"].to_numpy()).items(), key=lambda pair: len(pair[1]))
        arrays = read_history(result.folder, file, places)

    older, periods = (
        np.arange(len(sales)) < len(sales) - result.timeline.calendar.kept_history,
        len(sales) + result.horizon,
    )
    flags = [array[:, :periods] > 0 for name, array in arrays.items() if name.startswith(PROMOTION)]
    return NodeHistory(
        np.where(older, sales, recent.sales),
        np.where(older, 1 - unseen / max(weight, 1e-9), recent.in_stock),
        np.any(flags, axis=0).mean(axis=0) if flags else None,
        arrays["price"][0, :periods] if "price" in arrays and view.leaves.height == 1 else None,
    )


def one_offs(view: NodeView, sales: Floats) -> Flags:
    """`(history,)`: where one-offs changed what was learned of the node by a tenth or more."""
    result = view.night.result
    if (table := result.table("one_offs")) is None:
        return np.zeros(len(sales), bool)
    grouped = (
        view.labelled(table)
        .group_by("date", "to")
        .agg(excess=(pl.col("sales") - pl.col("learned").fill_null(0)).abs().sum())
    )
    rows, excess = grouped.collect(), np.zeros(len(sales) + 1)
    first, stop = (
        result.timeline.dates.search_sorted(rows[end]).to_numpy() + past for past, end in enumerate(("date", "to"))
    )
    np.add.at(excess, first, rows["excess"].to_numpy() / (stop - first))
    np.add.at(excess, stop, -rows["excess"].to_numpy() / (stop - first))
    return excess.cumsum()[:-1] > np.maximum(0.1 * sales, 1e-6)


def _summed(sales: Floats, in_stock: Floats | None) -> tuple[Floats, Floats]:
    """Of `(series, periods)` arrays. A series counts in the share in stock by what it has sold."""
    total = np.where(np.isnan(sales).all(axis=0), np.nan, np.nansum(sales, axis=0, dtype=float))
    if in_stock is None:
        return total, np.ones(len(total))
    return total, np.average(np.nan_to_num(in_stock, nan=1), axis=0, weights=np.nansum(sales, axis=1) + 1e-9)
