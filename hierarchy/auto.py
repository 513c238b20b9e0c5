"""`auto`: a blend of ways to scale the leaves, weighted by their out-of-sample error over all levels.

Every candidate multiplies a leaf by `1 + A'x`, so a leaf with no demand keeps none, and a blend is a blend of `x`:

- bottom-up leaves them alone;
- each level has a candidate that scales the leaves to that level's own forecasts (middle-out);
- "all levels" is least squares on the relative gaps, weighted by volume, which gives each level an equal say;
- "upper levels" is the same, with most of the say for levels whose nodes number at most the square root of the leaves.

Scoring whole candidates, where MinT estimates a variance for each node, counts bias and correlated errors as they
fall, and leaves only a dozen weights to learn from the few windows there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hierarchy.blending import blend_weights, error_products, scores
from hierarchy.evidence import Evidence, ratio, zero_filled
from hierarchy.linear import Gram, solve_gaps
from hierarchy.membership import Array, Membership
from hierarchy.sample import SAMPLE_SIZE, Sample
from hierarchy.shares import Fit, Needs, Pool

JOINT = ("bottom_up", "all levels", "upper levels")
"""The candidates that come before each level's own."""

UPPER_TRUST = 10
"""How much more "upper levels" trusts a level with few nodes than the leaves, and how much less any other level."""

MAX_GAP = 4.0
"""A relative gap beyond this says only that the leaves are close to zero."""


@dataclass(frozen=True)
class Scaling:
    multipliers: Array
    """`(aggregates, periods)`"""

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        return zero_filled(evidence.base) * (1 + membership.spread(self.multipliers))


class Candidates:
    """The candidates of one fold, those of `JOINT`, then each level."""

    def __init__(self, pool: Pool, index: int, own: Array) -> None:
        self.levels = list(pool.structure.slices.values())
        self.bottom_up = pool.bottom_up[index]
        self.gram = Gram(pool.membership, pool.per_leaf["volume"][:, index].astype(np.float64))
        self.gaps = ratio(own - self.bottom_up, self.bottom_up).clip(-1, MAX_GAP)
        cells = pool.membership.summing.cell_nodes
        self.swing = np.where(cells[:, None] < 0, 1, ratio(self.bottom_up[cells], self.gram.core.diagonal()[:, None]))
        volume = self.gram.diagonal
        variance, no_factors = np.where(volume > 0, volume, 1), np.empty((len(volume), 0))
        self.sizes = np.array([rows.stop - rows.start for rows in self.levels])
        upper = np.where(self.sizes**2 <= len(pool.membership), UPPER_TRUST, 1 / UPPER_TRUST).repeat(self.sizes)
        self.solved = [
            solve_gaps(self.gram, variance / trust, no_factors, self.gaps * volume[:, None], tolerance=1e-4)
            for trust in (1, upper)
        ]

    def multipliers(self, weights: Array) -> Array:
        multipliers = self.gaps * weights[len(JOINT) :].repeat(self.sizes)[:, None]
        for weight, solved in zip(weights[1:], self.solved, strict=False):
            multipliers += weight * solved.multipliers
        return multipliers

    def sums(self, multipliers: Array) -> Array:
        """What the scaled leaves add up to.

        Exact for a tree. Where levels cross, the mix of leaves within a finest aggregate is taken as steady over time.
        """
        return self.bottom_up + self.gram.rollup @ (self.swing * (self.gram.core @ (self.gram.rollup.T @ multipliers)))


class Auto:
    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        volume = np.column_stack([fold.volume for fold in evidence.folds]).astype(np.float32)
        return Needs(per_leaf={"volume": volume}, sample=Sample.of(membership, evidence))

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[Fit]:
        names = [*JOINT, *(f"middle_out {name}" for name in pool.structure.slices)]
        levels = len(pool.structure.levels)
        prior = np.array([1, 1, 1, *[1 / levels] * levels]) / 4
        folds = [Candidates(pool, index, pool.own_forecast(index, fold)) for index, fold in enumerate(aggregates.folds)]
        products = [_products(pool, aggregates, window, fold) for window, fold in enumerate(folds[1:])]
        for index, fold in enumerate(folds):
            others = [product for window, product in enumerate(products, 1) if window != index and len(product)]
            weights = blend_weights(others, prior)
            multipliers = fold.multipliers(weights)
            record = {
                "blend": dict(zip(names, weights.round(4).tolist(), strict=True)),
                "scores": scores(others, {**dict(zip(names, np.eye(len(names)), strict=True)), "blend": weights}),
                "converged": all(solved.converged for solved in fold.solved),
                "iterations": sum(solved.iterations for solved in fold.solved),
            }
            yield Fit(Scaling(multipliers), fold.sums(multipliers), record)


def _products(pool: Pool, aggregates: Evidence, window: int, fold: Candidates) -> Array:
    """`(levels, candidates, candidates)` for one window, leaves included, each level judged on a bounded sample."""
    assert pool.sample is not None
    picks = [slice(rows.start, rows.stop, 1 + (rows.stop - rows.start) // SAMPLE_SIZE) for rows in fold.levels]
    leaves = Evidence(pool.sample.evidence.hindcast[:, window])
    errors = []
    for alone in np.eye(len(JOINT) + len(picks)):
        multipliers = fold.multipliers(alone)
        missed = aggregates.actual[:, window] - fold.sums(multipliers)
        forecast = Scaling(multipliers).leaves(pool.sample.membership, leaves)
        errors.append([*(missed[rows].copy() for rows in picks), pool.sample.evidence.actual[:, window] - forecast])
    products = (error_products(zero_filled(np.stack(level))) for level in zip(*errors, strict=True))
    return np.array([product for product in products if product.any()])
