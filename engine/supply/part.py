"""The unit of work after the forecast: some products in all their stores and warehouses, or else a shard."""

from collections import Counter
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np
from scipy import sparse

from engine.panel.arrays import Floats, Ints
from engine.supply.lines import Lines, OrderChanges
from engine.supply.plan.levels import ReorderLevels
from engine.supply.position import InventoryPosition
from engine.supply.succession import Inheritance


@dataclass(frozen=True)
class Warehouses:
    """What one tier of warehouses has beside its lines, whose supply is net of what their customers are owed."""

    recorded: InventoryPosition
    buffer: Floats
    """`(warehouses,)`: how far it can fall behind before its stores lose sales."""


@dataclass(frozen=True)
class Partition:
    """Nodes are counted through the tiers. The leaves come first, and each warehouse after all that it supplies."""

    tiers: list[Lines]
    source: Ints
    """`(nodes,)`: the node that supplies each, or -1."""
    warehouses: list[Warehouses] = field(default_factory=list)
    """For each tier but the leaves."""
    levels: list[ReorderLevels] = field(default_factory=list)
    """For each tier that has been planned."""
    inheritance: Inheritance | None = None
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def slices(self) -> list[slice]:
        ends = np.cumsum([0, *map(len, self.tiers)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def gather(self, name: str, height: int | None = None) -> Floats:
        """One of the lines' arrays, such as "figures.deviation", for all nodes or for those below a tier."""
        return np.concatenate(list(map(attrgetter(name), self.tiers[:height])))

    def customer_of(self, height: int) -> Ints:
        """For each node of the lower tiers, the row in this tier of its source, or -1 if that is in another."""
        own = self.slices[height]
        source = self.source[: own.start]
        return np.where((source >= own.start) & (source < own.stop), source - own.start, -1)

    def total(self, values: Floats, height: int) -> Floats:
        """For each warehouse of a tier, the sum over its customers. `values` has a row for each node below it."""
        source = self.customer_of(height)
        rows = np.flatnonzero(source >= 0)
        members = sparse.csr_array((np.ones(len(rows)), (source[rows], rows)), (len(self.tiers[height]), len(source)))
        return members @ values[: len(source)]

    def with_tier(self, height: int, lines: Lines) -> "Partition":
        return replace(self, tiers=[*self.tiers[:height], lines, *self.tiers[height + 1 :]])

    def changed(self, changes: OrderChanges) -> "Partition":
        return replace(self, tiers=[lines.changed(changes) for lines in self.tiers])
