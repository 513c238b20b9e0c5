"""A node that the run published, or any other set of leaves that share some ids."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from engine.results import Result


@dataclass(frozen=True)
class Selection:
    leaves: pl.LazyFrame
    """Rows of `Result.nodes`."""
    series: int
    published: pl.LazyFrame | None
    """The one row of `Result.nodes` that stands for those leaves, if there is one."""

    @property
    def rows(self) -> pl.LazyFrame:
        """The fewest rows that add up to the selection."""
        return self.leaves if self.published is None else self.published


def select(result: Result, node: Mapping[str, str]) -> Selection:
    leaves = result.leaves(node)
    series = leaves.select(pl.len()).collect().item()
    for name, level in result.levels.items():
        if set(level["columns"]) == set(node):
            matches = (pl.selectors.by_name(column).as_expr() == str(value) for column, value in node.items())
            return Selection(leaves, series, result.nodes.filter(pl.col("level") == name, *matches))
    return Selection(leaves, series, leaves if series == 1 else None)
