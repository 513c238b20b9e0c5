"""What shards send to the solve, how it is pooled, and what a method gives back."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, Fold, zero_filled
from hierarchy.membership import Array, Membership, Partial
from hierarchy.sample import LeafSample
from hierarchy.structure import Structure


@dataclass(frozen=True)
class Needs:
    """What a method needs from one shard besides its summed forecasts, grouped by how shards are merged."""

    sums: dict[str, Partial] = field(default_factory=dict)
    """Added into `(aggregates, ...)`."""
    per_leaf: dict[str, Array] = field(default_factory=dict)
    """`(leaves, ...)`, stacked. A few numbers a leaf at most."""
    totals: dict[str, Array] = field(default_factory=dict)
    """Added as they are."""
    sample: LeafSample | None = None


@dataclass(frozen=True)
class Share:
    """One shard's contribution to `solve`. Made by `summarise`."""

    method: str
    membership: Membership
    bottom_up: list[Partial]
    """For each fold."""
    needs: Needs
    counts: Counter[str]


@dataclass(frozen=True)
class Pool:
    """All the shares, merged. See `Needs`."""

    structure: Structure
    membership: Membership
    bottom_up: list[Array]
    """For each fold, `(aggregates, periods)`: the sums of the leaves' base forecasts."""
    sums: dict[str, Array]
    per_leaf: dict[str, Array]
    totals: dict[str, Array]
    sample: LeafSample | None
    counts: Counter[str]

    def own_forecast(self, index: int, fold: Fold) -> Array:
        """The aggregates' base forecasts in a fold. One that is missing agrees with its leaves."""
        return np.where(np.isnan(fold.base), self.bottom_up[index], fold.base)

    def against_bottom_up(self, actual: Array, hindcasts: Iterable[Array]) -> float | None:
        """The error of each window's reconciled aggregates, over bottom-up's, averaged over levels."""
        errors = np.zeros((2, len(actual)))
        for window, pair in enumerate(zip(hindcasts, self.bottom_up[1:], strict=True)):
            errors += [np.linalg.norm(zero_filled(actual[:, window] - sums), axis=1) for sums in pair]
        levels = (errors[:, rows].sum(axis=1) for rows in self.structure.slices.values())
        ratios = [ours / theirs for ours, theirs in levels if theirs > 0]
        return round(float(np.mean(ratios)), 4) if ratios else None


class LeafRule(Protocol):
    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        """One shard's reconciled leaves, `(leaves, periods)`, which may be negative."""


@dataclass(frozen=True)
class FoldResult:
    """A method's answer for one fold."""

    rule: LeafRule
    sums: Array
    """`(aggregates, periods)`: what the rule's leaves add up to."""
    record: dict[str, Any] = field(default_factory=dict)


def pool(method: str, structure: Structure, shares: Iterable[Share], folds: list[Fold]) -> Pool:
    bottom_up = [np.zeros(fold.base.shape) for fold in folds]
    nodes, sample = [], None
    sums: dict[str, Array] = {}
    per_leaf: dict[str, list[Array]] = {}
    totals: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for share in shares:
        _check(share, method, bottom_up)
        nodes.append(share.membership.nodes)
        counts += share.counts
        for partial, dense in zip(share.bottom_up, bottom_up, strict=True):
            partial.add_to(dense)
        for name, partial in share.needs.sums.items():
            if name not in sums:
                sums[name] = np.zeros((len(structure), *partial.values.shape[1:]))
            partial.add_to(sums[name])
        for name, values in share.needs.per_leaf.items():
            per_leaf.setdefault(name, []).append(values)
        for name, values in share.needs.totals.items():
            totals[name] = totals.get(name, 0) + values
        if share.needs.sample is not None:
            sample = sample.merge(share.needs.sample) if sample else share.needs.sample
    if not nodes:
        raise HierarchyError("No shares were given. Give one for each shard.")
    membership = Membership(np.hstack(nodes))
    if empty := len(structure) - len(membership.summing.rows):
        raise HierarchyError(f"{empty:,} aggregates have no leaf in any share. Give one share for each shard.")
    stacked = {name: np.concatenate(pieces) for name, pieces in per_leaf.items()}
    return Pool(structure, membership, bottom_up, sums, stacked, totals, sample, counts)


def _check(share: Share, method: str, bottom_up: list[Array]) -> None:
    if share.method != method:
        raise HierarchyError(f'A share was made for "{share.method}", not "{method}". Use one method throughout.')
    given, wanted = [part.values.shape[1] for part in share.bottom_up], [dense.shape[1] for dense in bottom_up]
    if given != wanted:
        raise HierarchyError(
            f"The periods of the forecast and of each window are {given} for the leaves but {wanted} for the "
            "aggregates. Make them the same."
        )
