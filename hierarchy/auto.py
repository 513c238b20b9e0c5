"""`auto`: weighted least squares on the relative gaps between each aggregate's forecast and the sum of its leaves'.

It is MinT with variances in proportion to the forecasts, so every leaf is multiplied by `1 + A'x`, and a leaf with no
demand keeps none. It needs no past errors: a few multi-step windows say too little about a node's variance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hierarchy.evidence import Evidence, ratio, zero_filled
from hierarchy.linear import Gram, solve_gaps
from hierarchy.membership import Array, Membership
from hierarchy.shares import FoldResult, Needs, Pool


@dataclass(frozen=True)
class Scaling:
    multipliers: Array
    """`(aggregates, periods)`"""

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        return zero_filled(evidence.base) * (1 + membership.spread(self.multipliers))


@dataclass(frozen=True)
class Auto:
    size_power: float = 0.5
    """The levels together weigh as much as the leaves, each by one over its number of nodes to this power.

    A level with many nodes is nearly as noisy as the leaves, and mostly repeats them.
    """
    largest_gap: float = 4.0
    """A relative gap beyond this says only that the leaves are close to zero."""
    dead_share: float = 0.2
    """An aggregate that forecasts less than this share of its leaves has missed their revival, and follows them."""

    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        return Needs(per_leaf={"volume": np.column_stack([fold.volume for fold in evidence.folds]).astype(np.float32)})

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        sizes = np.array([len(level.nodes) for level in pool.structure.levels])
        weights = np.maximum(sizes, 1) ** -self.size_power * (sizes > 0)
        weights = (weights / weights.sum()).repeat(sizes)
        cells, no_factors = pool.membership.summing.cell_nodes, np.empty((len(weights), 0))
        for index, fold in enumerate(aggregates.folds):
            bottom_up = pool.bottom_up[index]
            gram = Gram(pool.membership, pool.per_leaf["volume"][:, index].astype(np.float64))
            gaps = ratio(pool.own_forecast(index, fold) - bottom_up, bottom_up)
            gaps = np.where(gaps > self.dead_share - 1, np.minimum(gaps, self.largest_gap), 0)
            variance = np.where(gram.diagonal > 0, gram.diagonal, 1) / weights
            solved = solve_gaps(gram, variance, no_factors, gaps * gram.diagonal[:, None], tolerance=1e-4)
            # Exact for a tree. Where levels cross, the mix of leaves within a finest aggregate is taken as steady.
            swing = np.where(cells[:, None] < 0, 1, ratio(bottom_up[cells], gram.core.diagonal()[:, None]))
            sums = bottom_up + gram.rollup @ (swing * (gram.core @ (gram.rollup.T @ solved.multipliers)))
            record = {"converged": solved.converged, "iterations": solved.iterations}
            yield FoldResult(Scaling(solved.multipliers), sums, record)
