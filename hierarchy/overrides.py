"""Planners' overrides, applied to reconciled leaves: fix or scale any node, and let the rest adjust around it.

Leaves that fall under the same overrides move together, as one group, so the solve is the size of the overrides.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
import polars as pl
from scipy import sparse

from hierarchy.errors import HierarchyError
from hierarchy.evidence import ratio
from hierarchy.membership import Array, Membership
from hierarchy.raking import contradiction, missed, rake
from hierarchy.structure import find, project


@dataclass(frozen=True)
class Override:
    """Give exactly one of `value`, `total` and `factor`."""

    name: str
    """What messages call it, such as "overrides.csv, row 4"."""
    node: Mapping[str, str]
    """Values of any id columns, whether or not they form a level. `{}` is the total."""
    periods: Sequence[int]
    """0 is the forecast's first period."""
    value: float | None = None
    """The node's demand in each of the periods."""
    total: float | None = None
    """The node's demand over all of the periods."""
    factor: float | None = None
    """Multiplies the node's statistical forecast in each of the periods."""

    def __post_init__(self) -> None:
        given = [number for number in (self.value, self.total, self.factor) if number is not None]
        if len(given) != 1:
            raise HierarchyError(f"{self.name}: give exactly one of value, total and factor.")
        if not isfinite(given[0]) or given[0] < 0:
            raise HierarchyError(f"{self.name}: {given[0]} is not allowed. Give a finite number, 0 or more.")


@dataclass(frozen=True)
class OverrideShare:
    """One shard's groups of overridden leaves."""

    groups: Array
    """`(groups, column sets)`: the overridden node that the group lies in for each set of columns, or -1."""
    sums: Array
    """`(groups, horizon)`"""
    sizes: Array
    """`(groups,)`: how many leaves."""


@dataclass(frozen=True)
class Nodes:
    """The distinct nodes that the overrides name."""

    tables: dict[tuple[str, ...], pl.DataFrame]
    """For each set of columns, as `project` lays them out. Nodes are numbered through the tables in turn."""

    def locate(self, ids: pl.DataFrame) -> Array:
        """`(leaves, column sets)`"""
        located, first = np.full((len(ids), max(len(self.tables), 1)), -1, np.int32), 0
        for place, (columns, table) in enumerate(self.tables.items()):
            found = find(project(ids, columns), table)
            located[:, place] = np.where(found < 0, -1, found + first)
            first += len(table)
        return located


@dataclass(frozen=True)
class Adjustment:
    nodes: Nodes
    groups: Array
    factor: Array
    """`(groups, horizon)`"""
    even: Array
    """`(groups, horizon)`: what each leaf gets where its whole group was zero."""

    def apply(self, ids: pl.DataFrame, leaves: Array) -> Array:
        """One shard's adjusted leaves, `(leaves, horizon)`. The statistical ones are left as they are."""
        group = find(pl.DataFrame(self.nodes.locate(ids), orient="row"), pl.DataFrame(self.groups, orient="row"))
        return leaves * self.factor[group] + self.even[group]


class Overrides:
    """`summarise` each shard, `solve` once, and `apply` the adjustment to each shard; or `adjust` in one call."""

    def __init__(self, overrides: Iterable[Override]) -> None:
        self.overrides = [override for override in overrides if len(override.periods)]
        named = [_key(override) for override in self.overrides]
        numbers = {node: number for number, node in enumerate(sorted(set(named)))}
        self.targets = np.array([numbers[node] for node in named], int)
        values: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for columns, node in numbers:
            values.setdefault(columns, []).append(node)
        self.nodes = Nodes({columns: _table(columns, rows) for columns, rows in values.items()})

    def adjust(self, ids: pl.DataFrame, leaves: Array) -> Array:
        return self.solve([self.summarise(ids, leaves)]).apply(ids, leaves)

    def summarise(self, ids: pl.DataFrame, leaves: Array) -> OverrideShare:
        """`leaves` is one shard's reconciled means, `(leaves, horizon)`."""
        if not (np.isfinite(leaves) & (leaves >= 0)).all():
            raise HierarchyError("Overrides need finite leaves of 0 or more. Reconcile them with nonnegative=True.")
        return _grouped(self.nodes.locate(ids), leaves, np.ones(len(ids)))

    def solve(self, shares: Iterable[OverrideShare]) -> Adjustment:
        """Raises a `HierarchyError` that names the overrides if they match no leaf or contradict each other."""
        pieces = [(share.groups, share.sums, share.sizes) for share in shares]
        merged = _grouped(*map(np.concatenate, zip(*pieces, strict=True)))
        before = after = merged.sums
        if self.overrides:
            sums, targets, owners = self._constraints(merged)
            after = rake(before.ravel(), merged.sizes.repeat(before.shape[1]), sums, targets)
            if (unmet := missed(after, sums, targets)).any():
                self._refuse(owners[contradiction(sums, targets, int(unmet.argmax()))], owners[unmet])
            after = after.reshape(before.shape)
        even = np.where(before > 0, 0, after / merged.sizes[:, None])
        return Adjustment(self.nodes, merged.groups, ratio(after, before), even)

    def _constraints(self, merged: OverrideShare) -> tuple[sparse.csr_array, Array, Array]:
        """A 0/1 matrix over the flattened `(groups, horizon)` sums, each row's target, and the override behind it."""
        horizon = merged.sums.shape[1]
        group, column_set = np.nonzero(merged.groups >= 0)
        shape = (self.targets.max() + 1, len(merged.groups))
        members = sparse.csr_array((np.ones(len(group)), (merged.groups[group, column_set], group)), shape)
        statistical = members @ merged.sums
        cells, lengths, targets = [], [], []
        for override, node in zip(self.overrides, self.targets, strict=True):
            periods = np.unique(override.periods)
            if periods[0] < 0 or periods[-1] >= horizon:
                raise HierarchyError(f"{override.name}: its periods must lie from 0 to {horizon - 1}.")
            if members.indptr[node] == members.indptr[node + 1]:
                ids = ", ".join(f'{column} "{value}"' for column, value in override.node.items())
                raise HierarchyError(f"{override.name}: no series has {ids}. Check the spelling.")
            cells.append(node * horizon + periods)
            targets.append(_targets(override, statistical[node, periods]))
            lengths.append(np.full(len(targets[-1]), len(periods) // len(targets[-1])))
        starts = np.r_[0, np.concatenate(lengths).cumsum()]
        picks = sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(cells), starts), (len(starts) - 1, statistical.size)
        )
        sums = picks @ sparse.kron(members, sparse.eye_array(horizon), format="csr")
        return sums, np.concatenate(targets), np.arange(len(targets)).repeat(list(map(len, targets)))

    def _refuse(self, contradictory: Array, unmet: Array) -> None:
        names = [self.overrides[owner].name for owner in dict.fromkeys(contradictory if len(contradictory) else unmet)]
        listed = "; ".join(names[:20]) + (f"; and {len(names) - 20:,} more" if len(names) > 20 else "")
        trouble = "contradict each other" if len(contradictory) else "could not be met, as the solve did not converge"
        raise HierarchyError(f"These overrides {trouble}: {listed}. Change or remove one of them.")


def _key(override: Override) -> tuple[tuple[str, ...], tuple[str, ...]]:
    columns = tuple(sorted(override.node))
    return columns, tuple(str(override.node[column]) for column in columns)


def _table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> pl.DataFrame:
    return project(pl.DataFrame(rows, schema=list(columns), orient="row") if columns else pl.DataFrame([0]), columns)


def _targets(override: Override, statistical: Array) -> Array:
    if override.factor is not None:
        return override.factor * statistical
    return (
        np.full(len(statistical), override.value, float)
        if override.total is None
        else np.array([override.total], float)
    )


def _grouped(located: Array, sums: Array, sizes: Array) -> OverrideShare:
    groups, group = np.unique(located, axis=0, return_inverse=True)
    membership = Membership(group.reshape(1, -1))
    return OverrideShare(groups, membership.sum(sums).values, membership.sum(sizes).values)
