"""Coherent sample paths of a finished run, for the leaves under any node."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine import InputError
from engine.forecasting.distribution import inverse
from engine.panel.arrays import Floats
from engine.results import Result
from hierarchy import Structure, coherent_paths

MOST_VALUES = 50_000_000


@dataclass(frozen=True)
class Paths:
    leaves: pl.DataFrame
    """The keys and attributes of each leaf."""
    dates: pl.Series
    """The forecast's periods."""
    draws: Floats
    """`(leaves, dates, draws)`. The sum over any set of leaves is a path of their total."""

    def frame(self) -> pl.DataFrame:
        """A row per leaf, `date` and `_draw`, with `_demand`."""
        leaf, date, draw = np.indices(self.draws.shape).reshape(3, -1)
        return self.leaves[leaf].with_columns(date=self.dates.gather(date), _draw=draw, _demand=self.draws.ravel())


def sample_paths(result: Result, node: Mapping[str, str], draws: int, seed: int) -> Paths:
    """Each leaf keeps its published distribution, and each aggregate under the node comes close to its own."""
    leaves = result.leaves(node)
    count = leaves.select(pl.len()).collect().item()
    if draws < 2 or count * result.horizon * draws > MOST_VALUES:
        raise InputError(
            f"Paths need at least 2 draws, and at most {MOST_VALUES:,} values at once. Got {draws:,} draws of "
            f"{count:,} leaves and {result.horizon} periods. Choose a smaller node or fewer draws."
        )
    rows = leaves.drop("_history").collect().sort(map(pl.selectors.by_name, result.keys))
    ids, demand = rows[result.ids], result.demand(rows)
    evenly = np.broadcast_to((np.arange(draws) + 0.5) / draws, (*demand.mean.shape, draws))
    structure = Structure.from_leaves(ids, result.aggregate_levels)
    membership, variances = structure.locate(ids), np.full((len(structure), result.horizon), np.nan)
    if len(structure):
        aggregates = result.nodes.filter(pl.col("level").is_in(list(structure.slices))).drop("_history").collect()
        published = structure.nodes.join(
            aggregates, on=structure.nodes.columns, nulls_equal=True, maintain_order="left"
        )
        # An aggregate with leaves outside the node has no target here.
        within = np.isclose(membership.sum(rows["_total"].to_numpy()).values, published["_total"], rtol=1e-4)
        variances[within] = result.demand(published.filter(within)).variance
    paths = coherent_paths(membership, inverse(demand, evenly), variances, demand.correlation, seed)
    return Paths(ids, result.timeline.future[: result.horizon], paths)
