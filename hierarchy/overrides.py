"""Planners' overrides, applied to reconciled leaves: fix or scale any node, and let the rest adjust around it.

Leaves that fall under the same overrides move together, as one group, so the solve is the size of the overrides.
"""

import itertools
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

MOST_SEARCHES = 10
"""For contradictions, each of which costs a solve. After that, every override that is not met is left out."""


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
class OverriddenNodes:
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
    nodes: OverriddenNodes
    groups: Array
    factor: Array
    """`(groups, horizon)`"""
    even: Array
    """`(groups, horizon)`: what each leaf gets where its whole group was zero."""
    left_out: tuple[str, ...] = ()
    """A sentence for each override that a solve which is not strict went without."""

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
        self.nodes = OverriddenNodes({columns: _table(columns, rows) for columns, rows in values.items()})

    def adjust(self, ids: pl.DataFrame, leaves: Array) -> Array:
        return self.solve([self.summarise(ids, leaves)]).apply(ids, leaves)

    def summarise(self, ids: pl.DataFrame, leaves: Array) -> OverrideShare:
        """`leaves` is one shard's reconciled means, `(leaves, horizon)`."""
        if not (np.isfinite(leaves) & (leaves >= 0)).all():
            raise HierarchyError("Overrides need finite leaves of 0 or more. Reconcile them with nonnegative=True.")
        return _grouped(self.nodes.locate(ids), leaves, np.ones(len(ids)))

    def solve(self, shares: Iterable[OverrideShare], *, strict: bool = True) -> Adjustment:
        """Raises a `HierarchyError` that names the overrides if they match no leaf or contradict each other.

        Unless `strict` is false. Then those that match no leaf are left out, as is the first of each contradiction.
        """
        pieces = [(share.groups, share.sums, share.sizes) for share in shares]
        merged = _grouped(*map(np.concatenate, zip(*pieces, strict=True)))
        before = after = merged.sums
        left_out: dict[int, str] = {}
        if self.overrides:
            sums, targets, owners = self._constraints(merged)
            left_out = {owner: self._unmatched(owner) for owner in owners[np.diff(sums.indptr) == 0].tolist()}
            for searches_left in itertools.count(MOST_SEARCHES, -1):
                if strict and left_out:
                    raise HierarchyError(next(iter(left_out.values())))
                rows = np.flatnonzero(~np.isin(owners, list(left_out)))
                problem = (sums[rows], targets[rows]) if left_out else (sums, targets)
                after = before.ravel()
                after = rake(after, merged.sizes.repeat(before.shape[1]), *problem) if len(rows) else after
                if not (unmet := missed(after, *problem)).any():
                    break
                culprits = contradiction(*problem, int(unmet.argmax())) if searches_left > 0 else rows[:0]
                left_out |= self._blame(owners[rows[culprits]], owners[rows[unmet]], strict)
            after = after.reshape(before.shape)
        even = np.where(before > 0, 0, after / merged.sizes[:, None])
        return Adjustment(self.nodes, merged.groups, ratio(after, before), even, tuple(left_out.values()))

    def _constraints(self, merged: OverrideShare) -> tuple[sparse.csr_array, Array, Array]:
        """A 0/1 matrix over the flattened `(groups, horizon)` sums, each row's target, and the override behind it."""
        horizon = merged.sums.shape[1]
        group, column_set = np.nonzero(merged.groups >= 0)
        shape = (self.targets.max() + 1, len(merged.groups))
        members = sparse.csr_array((np.ones(len(group)), (merged.groups[group, column_set], group)), shape)
        periods = [sorted(set(override.periods)) for override in self.overrides]
        period = np.fromiter(itertools.chain.from_iterable(periods), int)
        owner = np.arange(len(periods)).repeat(list(map(len, periods)))
        for outside in owner[(period < 0) | (period >= horizon)][:1]:
            raise HierarchyError(f"{self.overrides[outside].name}: its periods must lie from 0 to {horizon - 1}.")
        cells = self.targets[owner] * horizon + period
        value, total, factor = np.array([(o.value, o.total, o.factor) for o in self.overrides], float)[owner].T
        targets = np.fmax.reduce([value, total, factor * (members @ merged.sums).ravel()[cells]])
        # A total is one row over all of its periods. The others are a row for each.
        starts = np.flatnonzero(np.isnan(total) | (np.diff(owner, prepend=-1) > 0))
        picks = sparse.csr_array(
            (np.ones(len(cells)), cells, np.append(starts, len(cells))), (len(starts), shape[0] * horizon)
        )
        return picks @ sparse.kron(members, sparse.eye_array(horizon), format="csr"), targets[starts], owner[starts]

    def _unmatched(self, owner: int) -> str:
        ids = ", ".join(f'{column} "{value}"' for column, value in self.overrides[owner].node.items())
        return f"{self.overrides[owner].name}: no series has {ids}. Check the spelling."

    def _blame(self, contradictory: Array, unmet: Array, strict: bool) -> dict[int, str]:
        """The overrides to leave out, each with the reason."""
        owners = list(dict.fromkeys((contradictory if len(contradictory) else unmet).tolist()))
        names = [self.overrides[owner].name for owner in owners]
        listed = "; ".join(names[:20]) + (f"; and {len(names) - 20:,} more" if len(names) > 20 else "")
        trouble = "contradict each other" if len(contradictory) else "could not all be met"
        reason = f"These overrides {trouble}: {listed}. Change or remove one of them."
        if strict:
            raise HierarchyError(reason)
        dropped = [min(owners)] if len(contradictory) else owners
        return {owner: f"{self.overrides[owner].name} cannot hold. {reason}" for owner in dropped}


def _key(override: Override) -> tuple[tuple[str, ...], tuple[str, ...]]:
    columns = tuple(sorted(override.node))
    return columns, tuple(str(override.node[column]) for column in columns)


def _table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> pl.DataFrame:
    return project(pl.DataFrame(rows, schema=list(columns), orient="row") if columns else pl.DataFrame([0]), columns)


def _grouped(located: Array, sums: Array, sizes: Array) -> OverrideShare:
    groups, group = np.unique(located, axis=0, return_inverse=True)
    membership = Membership(group.reshape(1, -1))
    return OverrideShare(groups, membership.sum(sums).values, membership.sum(sizes).values)
