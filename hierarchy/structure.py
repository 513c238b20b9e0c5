"""The aggregates of a hierarchy, built from the leaves' id columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from hierarchy.errors import HierarchyError
from hierarchy.levels import level_name
from hierarchy.membership import Array, Membership

Levels = Sequence[Sequence[str]]


@dataclass(frozen=True)
class AggregateLevel:
    columns: tuple[str, ...]
    nodes: pl.DataFrame
    """One sorted row per node, laid out as `project` does."""

    @property
    def name(self) -> str:
        return level_name(self.columns)


@dataclass(frozen=True)
class Structure:
    """Aggregates in canonical order: level by level as given, and sorted by their ids within a level.

    Levels may cross. A leaf with a null in one of a level's columns skips that level, which gives uneven depth.
    """

    levels: tuple[AggregateLevel, ...]

    @staticmethod
    def from_leaves(frames: Iterable[pl.DataFrame] | pl.DataFrame, levels: Levels) -> "Structure":
        """Each frame has one shard's leaves, or what `distinct_nodes` left of them. `[]` is the total's level."""
        _check_levels(levels)
        found: list[list[pl.DataFrame]] = [[] for _ in levels]
        for frame in [frames] if isinstance(frames, pl.DataFrame) else frames:
            for columns, pieces in zip(levels, found, strict=True):
                pieces.append(project(frame, columns).drop_nulls().unique())
                if sum(map(len, pieces)) > 3 * len(pieces[0]):  # Merging only as the pile grows keeps the work linear.
                    pieces[:] = [pl.concat(pieces).unique()]
        if not all(found):
            raise HierarchyError("No frames of leaves were given. Give at least one.")
        tables = (pl.concat(pieces).unique().sort(pl.all()) for pieces in found)
        return Structure(
            tuple(AggregateLevel(tuple(columns), table) for columns, table in zip(levels, tables, strict=True))
        )

    def __len__(self) -> int:
        return sum(len(level.nodes) for level in self.levels)

    @property
    def slices(self) -> dict[str, slice]:
        """The rows of each level, by its name."""
        bounds = pairwise(accumulate((len(level.nodes) for level in self.levels), initial=0))
        return {level.name: slice(*bound) for level, bound in zip(self.levels, bounds, strict=True)}

    @cached_property
    def nodes(self) -> pl.DataFrame:
        """A row per aggregate: `level`, and each column that a level names as text, null where summed over."""
        if any("level" in level.columns for level in self.levels):
            raise HierarchyError('A level names a column called "level", which the result needs. Rename the column.')
        frames = [pl.DataFrame(schema={"level": pl.String})]
        for level in self.levels:
            names = pl.repeat(level.name, len(level.nodes), dtype=pl.String, eager=True)
            frames.append(pl.DataFrame({"level": names, **dict(zip(level.columns, level.nodes, strict=False))}))
        return pl.concat(frames, how="diagonal")

    def locate(self, ids: pl.DataFrame) -> Membership:
        """Find the aggregates of the leaves in `ids`, in its row order."""
        nodes = np.empty((len(self.levels), len(ids)), np.int32)
        for found, level, rows in zip(nodes, self.levels, self.slices.values(), strict=True):
            wanted = project(ids, level.columns)
            place = find(wanted, level.nodes)
            if (place < 0).any() and len(strangers := wanted.filter(place < 0).drop_nulls()):
                raise HierarchyError(
                    f"The level {level.name} has no node {strangers.row(0)}. Build the structure from all the leaves."
                )
            found[:] = np.where(place < 0, -1, place + rows.start)
        return Membership(nodes)


def distinct_nodes(ids: pl.DataFrame, levels: Levels) -> pl.DataFrame:
    """Just enough of the leaves to touch all of their aggregates: a small stand-in for `Structure.from_leaves`."""
    needed = np.zeros(len(ids), bool)
    for columns in levels:
        needed |= project(ids, columns).to_struct().is_first_distinct().to_numpy()
    return ids.filter(needed)


def project(ids: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """The columns as text, named by position, since Polars reads some names as patterns. The total gets a constant."""
    if missing := [column for column in columns if column not in ids.columns]:
        raise HierarchyError(f'The leaves have no column "{missing[0]}". They have: {", ".join(ids.columns)}.')
    texts = {str(place): ids.get_column(column).cast(pl.String) for place, column in enumerate(columns)}
    return pl.DataFrame(texts or {"0": np.zeros(len(ids), np.int8)})


def find(wanted: pl.DataFrame, known: pl.DataFrame) -> Array:
    """The position of each wanted row among the distinct `known` rows, or -1. Both come from `project`."""
    joined = wanted.join(known.with_row_index("row"), on=known.columns, how="left", maintain_order="left")
    return joined["row"].cast(pl.Int32).fill_null(-1).to_numpy()


def _check_levels(levels: Levels) -> None:
    seen = set()
    for columns in levels:
        if isinstance(columns, str):
            raise HierarchyError(f'A level is a list of columns, but "{columns}" is text. Write ["{columns}"].')
        if (name := level_name(columns)) in seen:
            raise HierarchyError(f'Two levels would both be called "{name}". Drop one, or rename a column.')
        seen.add(name)
