"""Bottom-up, top-down and middle-out: one level's forecasts are kept, and split or summed into the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, ratio, zero_filled
from hierarchy.linear import Gram
from hierarchy.membership import Array, Membership, parents
from hierarchy.shares import FoldResult, Needs, Pool

WEIGHTLESS = 1e-8
"""Children whose weights add up to no more than this share evenly."""


class BottomUp:
    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        return Needs()

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        return (FoldResult(self, sums) for sums in pool.bottom_up)

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        return zero_filled(evidence.base)


@dataclass(frozen=True)
class NestedLevels:
    """Levels that each nest in the one before, from coarse to fine."""

    levels: list[int]
    rows: list[slice]
    parents: list[Array]
    """For each level after the first, its nodes' positions within the level before."""

    @staticmethod
    def below(pool: Pool, top: int) -> "NestedLevels":
        """Where levels cross there are several chains. This one always steps to the coarsest level that fits."""
        rows, nodes = list(pool.structure.slices.values()), pool.membership.nodes
        chain = NestedLevels([top], [rows[top]], [])
        for level in coarse_to_fine(pool):
            last = chain.levels[-1]
            if level in chain.levels or not np.array_equal(nodes[level] < 0, nodes[last] < 0):
                continue
            if (parent := parents(nodes[level], len(pool.structure) + 1, nodes[last])) is not None:
                chain.levels.append(level)
                chain.rows.append(rows[level])
                chain.parents.append(parent[rows[level]] - rows[last].start)
        return chain

    def split(self, forecasts: Array, least: float = WEIGHTLESS) -> Array:
        """Hand the first level's forecasts down to the last, siblings sharing in proportion to their own forecasts."""
        amounts = forecasts[self.rows[0]]
        for rows, parent in zip(self.rows[1:], self.parents, strict=True):
            siblings = np.zeros_like(amounts)
            np.add.at(siblings, parent, forecasts[rows])
            factor, even = _portions(amounts, siblings, np.bincount(parent), least)
            amounts = forecasts[rows] * factor[parent] + even[parent]
        return amounts


@dataclass(frozen=True)
class Split:
    """Each leaf gets its weight times `factor`, plus `even`, of its node on one level."""

    level: int
    by_history: bool
    factor: Array
    """`(aggregates, periods)`"""
    even: Array

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        nodes, base = membership.nodes[self.level], zero_filled(evidence.base)
        weight = _usual(evidence, base)[:, None] if self.by_history else base
        return np.where(nodes[:, None] < 0, base, weight * self.factor[nodes] + self.even[nodes])


@dataclass(frozen=True)
class TopDown:
    """Keeps the forecasts of the level called `anchor`; by default the finest if `middle`, or else the coarsest."""

    by_history: bool
    middle: bool
    anchor: str | None = None

    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        folds = evidence.folds
        weights = [_usual(evidence, fold.base) if self.by_history else fold.filled.mean(axis=1) for fold in folds]
        known = np.isfinite(evidence.history_mean).sum()
        return Needs(per_leaf={"weight": np.column_stack(weights)}, totals={"leaves with history": known})

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        if self.by_history and not pool.totals["leaves with history"]:
            raise HierarchyError("Splitting by historical proportions needs the leaves' history. Give history_mean.")
        names = list(pool.structure.slices)
        chain = NestedLevels.below(pool, self._anchor(pool))
        if self.by_history:
            chain = NestedLevels(chain.levels[:1], chain.rows[:1], [])
        rows, counted = chain.rows[-1], Gram(pool.membership, np.ones(len(pool.membership)))
        for index, fold in enumerate(aggregates.folds):
            weighed = Gram(pool.membership, pool.per_leaf["weight"][:, index])
            weights = weighed.diagonal[:, None] if self.by_history else pool.bottom_up[index]
            factor, even = np.zeros((2, *fold.base.shape))
            amounts = chain.split(pool.own_forecast(index, fold))
            factor[rows], even[rows] = _portions(amounts, weights[rows], counted.diagonal[rows])
            # Exact, except on levels that cross the chain: there the leaves' mix is taken as steady over the periods.
            moved = np.zeros_like(factor)
            moved[rows] = ratio(amounts - even[rows] * counted.diagonal[rows, None], weighed.diagonal[rows, None])
            sums = weighed @ moved + counted @ even
            yield FoldResult(
                Split(chain.levels[-1], self.by_history, factor, even),
                sums + _outside(pool, index, weighed, chain.levels[-1]),
                {"levels": [names[level] for level in chain.levels]},
            )

    def _anchor(self, pool: Pool) -> int:
        names = list(pool.structure.slices)
        if self.anchor is None:
            return coarse_to_fine(pool)[-1 if self.middle else 0]
        if self.anchor not in names:
            raise HierarchyError(f'The middle level must be one of {", ".join(names)}, but is "{self.anchor}".')
        return names.index(self.anchor)


def coarse_to_fine(pool: Pool) -> list[int]:
    """The levels that have nodes, from the most leaves per node to the fewest."""
    sizes = {place: len(level.nodes) for place, level in enumerate(pool.structure.levels) if len(level.nodes)}
    covered = np.count_nonzero(pool.membership.nodes >= 0, axis=1)
    return sorted(sizes, key=lambda level: sizes[level] / covered[level])


def _usual(evidence: Evidence, base: Array) -> Array:
    """`(leaves,)`: mean past demand. A new leaf has none, and would get nothing, so its forecast stands in."""
    return np.where(np.isnan(evidence.history_mean), zero_filled(base).mean(axis=1), evidence.history_mean)


def _outside(pool: Pool, index: int, weighed: Gram, level: int) -> Array:
    """The sums of the leaves that skip `level`, which keep their base forecasts, from their share of the weight."""
    skipping = pool.membership.sum(np.where(pool.membership.nodes[level] < 0, pool.per_leaf["weight"][:, index], 0))
    return pool.bottom_up[index] * ratio(skipping.values, weighed.diagonal)[:, None]


def _portions(amounts: Array, weights: Array, children: Array, least: float = WEIGHTLESS) -> tuple[Array, Array]:
    """What a child gets of its parent's amount: per unit of weight, and evenly where the children weigh nothing."""
    weightless = np.abs(weights) <= least
    return ratio(amounts, np.where(weightless, 0, weights)), amounts * weightless / children[:, None]
