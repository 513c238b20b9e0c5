"""A node's whole history, with what explains it."""

from concurrent.futures import ThreadPoolExecutor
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
    if not all((result.folder / "history" / file).exists() for file in view.places):
        return recent
    with ThreadPoolExecutor(2) as threads:  # Each holds a whole shard's array for a moment.
        shards = list(threads.map(lambda file: read_history(result.folder, file, view.places[file]), view.places))
    sums = [_summed(arrays["sales"], arrays.get("in_stock")) for arrays in shards]
    sales, in_stock = _summed(*map(np.array, zip(*sums, strict=True)))

    sample = shards[0]
    if view.row is not None and view.leaves.height > 1:  # Only the leaves' files have promotions.
        files = view.night.locate(view.leaves["row"].to_numpy())
        sample = read_history(result.folder, *max(files.items(), key=lambda pair: len(pair[1])))
    periods = len(sales) + result.horizon
    flags = [array[:, :periods] > 0 for name, array in sample.items() if name.startswith(PROMOTION)]
    older = np.arange(len(sales)) < len(sales) - result.timeline.calendar.kept_history
    return NodeHistory(
        np.where(older, sales, recent.sales),
        np.where(older, in_stock, recent.in_stock),
        np.any(flags, axis=0).mean(axis=0) if flags else None,
        sample["price"][0, :periods] if "price" in sample and view.leaves.height == 1 else None,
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
