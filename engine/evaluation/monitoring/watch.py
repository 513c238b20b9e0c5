"""The nodes that are watched, a bounded and stable sample, with their recent demand."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.evaluation.monitoring.tuning import TUNING
from engine.forecasting.distribution.demand import Demand
from engine.metrics.outcomes import outcomes
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.hashing import stable_hash
from engine.panel.timeline import Timeline
from engine.results import Result
from engine.runtime.files import files_under, scan_parquet


@dataclass(frozen=True)
class Watch:
    """Arrays have a row per node."""

    timeline: Timeline
    nodes: pl.DataFrame
    """`level`, the ids, and `_node`, a hash that stands for the node from run to run."""
    levels: dict[str, list[str]]
    """Each level's columns, from the total down."""
    actual: Floats
    """`(nodes, periods)`: the last periods of history. NaN where demand is not known."""
    correlation: Floats
    whole: Flags

    @property
    def dates(self) -> pl.Series:
        """Of the periods of `actual`."""
        return self.timeline.dates[self.timeline.history - self.actual.shape[1] : self.timeline.history]

    @property
    def span(self) -> int:
        return self.timeline.calendar.usual_window

    def demand(self, mean: Floats, sd: Floats) -> Demand:
        return Demand(np.nan_to_num(mean), np.nan_to_num(sd) ** 2, self.correlation, self.whole)


def steps_kept(run: Result) -> int:
    """A run keeps too little history to find the origin of a longer step."""
    return min(run.horizon, run.timeline.calendar.kept_history)


def watch(run: Result) -> Watch:
    columns = ["_history", "_shown", "_correlation", "_whole"]
    nodes = pl.concat(
        labels.hstack(scan_parquet(run.folder / "nodes" / name).select(columns).collect())
        for name, labels in node_files(run)
    )
    levels = {name: level["columns"] for name, level in run.levels.items()}
    sizes = np.array([level["nodes"] for level in run.levels.values()])
    steps = steps_kept(run)
    most = _most_per_level(sizes, TUNING.cells // (steps * max(steps, run.timeline.calendar.usual_window)))
    nodes = nodes.filter(pl.col("_node").rank("ordinal").over("level") <= most).sort("_node")
    sales, shown = nodes["_history"].to_numpy(), nodes["_shown"].to_numpy()
    actual = outcomes(sales, shown, (nodes["level"] == run.leaf_level).to_numpy())
    labels = nodes[["level", *run.ids, "_node"]]
    return Watch(run.timeline, labels, levels, actual, nodes["_correlation"].to_numpy(), nodes["_whole"].to_numpy())


def node_files(run: Result) -> Iterator[tuple[str, pl.DataFrame]]:
    """The names and labels of the aggregates' file and the first shards, which hold the same hashes every night."""
    leaves = 0
    for name in files_under(run.folder / "nodes"):
        if name.endswith(".parquet") and leaves < TUNING.leaves_read:
            labels = scan_parquet(run.folder / "nodes" / name).select(pl.selectors.by_name("level", *run.ids)).collect()
            leaves += int((labels["level"] == run.leaf_level).sum())
            yield name, labels.with_columns(_node=_hashes(labels, run))


def _hashes(labels: pl.DataFrame, run: Result) -> Ints:
    """By the level's own columns, so that a node stays itself when the job gains an attribute."""
    hashes = np.zeros(labels.height, np.uint64)
    for name, level in run.levels.items():
        rows = labels["level"] == name
        if rows.any():
            hashes[rows.to_numpy()] = stable_hash(labels[["level", *level["columns"]]].filter(rows))
    return hashes


def _most_per_level(sizes: Ints, budget: int) -> int:
    """Small levels are watched whole, and the large ones share what is left."""
    sizes = np.sort(sizes)
    shares = (budget - (np.cumsum(sizes) - sizes)) // np.arange(len(sizes), 0, -1)
    return int(max(shares[shares < sizes][0], 1) if (shares < sizes).any() else sizes[-1])
