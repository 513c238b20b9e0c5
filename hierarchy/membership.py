"""Which aggregates a set of leaves belongs to, and sums over them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hierarchy.errors import HierarchyError

Array = NDArray[Any]

BLOCK = 64
"""Columns summed at once, so that the Float64 copy stays small."""
RUN_CELLS = 1000
"""Copying this many numbers takes about as long as a turn of a Python loop."""


@dataclass(frozen=True)
class Partial:
    """One shard's sums for the aggregates that it touches."""

    rows: Array
    """`(touched,)`, ascending: positions among all aggregates."""
    values: Array
    """`(touched, ...)`"""

    def add_to(self, dense: Array) -> Array:
        """Add these sums into `dense`, `(aggregates, ...)`, in place, and return it."""
        edges = np.flatnonzero(np.diff(self.rows, prepend=-2, append=-2) != 1)
        if len(edges) * RUN_CELLS > self.values.size:
            dense[self.rows] += self.values
            return dense
        # Indexing by rows would copy them out and back. Runs of neighbouring rows are added where they lie.
        for begin, end in pairwise(edges.tolist()):
            first = self.rows[begin]
            dense[first : first + end - begin] += self.values[begin:end]
        return dense


@dataclass(frozen=True)
class Summing:
    """The summing matrix of the touched aggregates, factored as `rollup @ cells`.

    Most levels are sums of a finer one, so only the finest levels (their nodes are the cells) ever read the leaves.
    """

    rows: Array
    """`(touched,)`"""
    rollup: sparse.csr_array
    """`(touched, cells)`"""
    cells: sparse.csc_array
    """`(cells, leaves)`"""
    cell_nodes: Array
    """`(cells,)`: the aggregate that each cell is, or -1 for one that holds the leaves that skip a level."""


@dataclass(frozen=True)
class Membership:
    """Made by `Structure.locate`."""

    nodes: Array
    """`(levels, leaves)`: each leaf's aggregate on each level, or -1 where it skips the level."""

    def __len__(self) -> int:
        return self.nodes.shape[1]

    def __getstate__(self) -> dict[str, Array]:
        return {"nodes": self.nodes}  # The matrices are quicker to rebuild than to send.

    def take(self, leaves: Array | slice) -> "Membership":
        return Membership(self.nodes[:, leaves])

    def sum(self, values: Array) -> Partial:
        """Sum `(leaves, ...)` into the touched aggregates, in Float64. NaN counts as 0."""
        if len(values) != len(self):
            raise HierarchyError(f"There are {len(self):,} leaves but {len(values):,} rows of values. Give one each.")
        flat = values.reshape(len(self), prod(values.shape[1:]))
        sums = np.empty((len(self.summing.rows), flat.shape[1]))
        for start in range(0, flat.shape[1], BLOCK):
            block = np.array(flat[:, start : start + BLOCK], dtype=np.float64, order="C")
            np.copyto(block, 0, where=np.isnan(block))
            sums[:, start : start + BLOCK] = self.summing.rollup @ (self.summing.cells @ block)
        return Partial(self.summing.rows, sums.reshape(len(sums), *values.shape[1:]))

    def spread(self, values: Array) -> Array:
        """The transpose of `sum`: `(leaves, periods)`, each leaf's total of its aggregates' `(aggregates, periods)`."""
        return self.summing.cells.T @ (self.summing.rollup.T @ values[self.summing.rows])

    @cached_property
    def summing(self) -> Summing:
        touched = [_distinct(level) for level in self.nodes]
        rows = np.concatenate([np.empty(0, np.int32), *touched])
        finest: list[tuple[Array, int, int]] = []  # Each leaf's cell, the number of cells, and the first one's place.
        links = [np.empty((2, 0), np.int32)]
        cell_nodes = np.empty(0, np.int32)
        for level in np.argsort([-len(nodes) for nodes in touched], kind="stable"):
            nodes = self.nodes[level]
            for cell, count, first in finest:  # noqa: B007
                if (parent := parents(cell, count, nodes)) is not None:
                    break
            else:
                parent = np.append(touched[level], -1)  # The last cell holds the leaves that skip this level.
                first, cell_nodes = len(cell_nodes), np.append(cell_nodes, parent)
                finest.append((_positions(parent, nodes), len(parent), first))
            (kept,) = np.nonzero(parent >= 0)
            links.append(np.stack([np.searchsorted(rows, parent[kept]), first + kept]).astype(np.int32))
        row, column = np.concatenate(links, axis=1)
        rollup = sparse.csr_array((np.ones(len(row)), (row, column)), shape=(len(rows), len(cell_nodes)))
        indices = np.array([cell + first for cell, _, first in finest], np.int32).T.ravel()
        starts = np.arange(len(self) + 1, dtype=np.int32) * len(finest)
        cells = sparse.csc_array((np.ones(len(indices)), indices, starts), (len(cell_nodes), len(self)))
        return Summing(rows, rollup, cells, cell_nodes)


def parents(children: Array, count: int, nodes: Array) -> Array | None:
    """The node that each of `count` children lies in, or None if one straddles two. Both arrays are `(leaves,)`."""
    parent = np.full(count, -1, np.int32)
    parent[children] = nodes
    return parent if np.array_equal(parent[children], nodes) else None


def _distinct(nodes: Array) -> Array:
    return (np.flatnonzero(np.bincount(nodes + 1)[1:])).astype(np.int32)


def _positions(distinct: Array, nodes: Array) -> Array:
    place = np.empty(distinct.max() + 2, np.int32)
    place[distinct] = np.arange(len(distinct))
    return place[nodes]
