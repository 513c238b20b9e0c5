"""Minimum-trace reconciliation (Wickramasuriya, Athanasopoulos and Hyndman), for a covariance `W = D + UU'`.

With `A` the summing matrix, `gaps = aggregates - A leaves` and `V = U_aggregates - A U_leaves`:

    x = (D_aggregates + A D_leaves A' + VV')^-1 gaps
    leaves += D_leaves A'x - U_leaves V'x
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, Fold, ratio, zero_filled
from hierarchy.linear import Gram, solve_gaps
from hierarchy.membership import Array, Membership
from hierarchy.shares import FoldResult, Needs, Pool

Weights = Literal["ols", "struct", "var", "shrink"]

RIDGE = 2e-8
"""The least variance, as in hierarchicalforecast. A series that never sold keeps its base forecast."""

OVERFIT = 1.2
"""The out-of-sample error, as a multiple of bottom-up's, past which the shrunk correlations are not believed."""


@dataclass(frozen=True)
class Correction:
    weights: Weights
    multipliers: Array
    """`(aggregates, periods)`: `x`, times the shrinkage."""
    loadings: Array
    """`(observations, periods)`: what the leaves' centred errors are multiplied by."""

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        fold = evidence.folds[0]
        leaves = fold.filled + _variance(self.weights, fold)[:, None] * membership.spread(self.multipliers)
        return leaves - _centred(fold.errors) @ self.loadings if self.loadings.size else leaves


@dataclass(frozen=True)
class MinT:
    weights: Weights

    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        variance = {"variance": np.column_stack([_variance(self.weights, fold) for fold in evidence.folds])}
        if self.weights != "shrink":
            return Needs(per_leaf=variance)
        moments = {f"moments {index}": _moments(fold) for index, fold in enumerate(evidence.folds)}
        return Needs({"errors": membership.sum(evidence.errors)}, variance, moments)

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        if self.weights == "shrink" and pool.sums["errors"].shape != aggregates.errors.shape:
            raise HierarchyError("The leaves' and the aggregates' residuals differ in length. Pad them with NaN.")
        fits = [self._fit(pool, index, fold) for index, fold in enumerate(aggregates.folds)]
        if self.weights == "shrink" and aggregates.residuals is None and aggregates.windows > 1:
            # Lambda takes the errors as independent over time. A few multi-step windows are far from that, and with
            # thousands of nodes the correlations can then be mostly noise, which the held-out windows show.
            error = pool.against_bottom_up(aggregates.actual, (fit.sums for fit in fits[1:]))
            if error is not None and error > OVERFIT:
                fits = [self._fit(pool, index, fold, diagonal=True) for index, fold in enumerate(aggregates.folds)]
                fits[0].record["correlations_dropped_at_error"] = error
                pool.counts["mint_correlations_dropped"] += 1
        return iter(fits)

    def _fit(self, pool: Pool, index: int, fold: Fold, diagonal: bool = False) -> FoldResult:
        shrinkage, scale = 1.0, 0.0
        summed = factors = np.empty((len(fold.base), 0))
        if self.weights == "shrink" and not diagonal:
            shrinkage = _shrinkage(pool.totals[f"moments {index}"] + _moments(fold))
        if shrinkage < 1:
            summed = _centred(pool.sums["errors"][:, fold.visible])
            scale = np.sqrt((1 - shrinkage) / (summed.shape[1] - 1))
            factors = scale * (_centred(fold.errors) - summed)
        gram = Gram(pool.membership, shrinkage * pool.per_leaf["variance"][:, index])
        variance = gram.diagonal if self.weights == "struct" else shrinkage * _variance(self.weights, fold)
        gaps = pool.own_forecast(index, fold) - pool.bottom_up[index]
        solved = solve_gaps(gram, variance, factors, gaps, tolerance=1e-6 if index else 1e-11)
        loadings = scale * factors.T @ solved.multipliers
        record = {"converged": solved.converged, "iterations": solved.iterations}
        return FoldResult(
            Correction(self.weights, shrinkage * solved.multipliers, loadings),
            pool.bottom_up[index] + gram @ solved.multipliers - summed @ loadings,
            record | {"lambda": shrinkage} if self.weights == "shrink" else record,
        )


def _variance(weights: Weights, fold: Fold) -> Array:
    """`(nodes,)`. A node with too few errors to tell, such as a new product, is taken to be Poisson."""
    if weights in ("ols", "struct"):
        return np.ones(len(fold.base))
    errors = fold.errors
    freedom = np.count_nonzero(~np.isnan(errors), axis=1)
    if weights == "var":
        return np.where(freedom > 0, ratio(_squares(errors), freedom), fold.volume) + RIDGE
    errors -= ratio(np.nansum(errors, axis=1), freedom)[:, None]
    return np.maximum(np.where(freedom > 1, ratio(_squares(errors), freedom - 1), fold.volume), RIDGE)


def _squares(values: Array) -> Array:
    filled = zero_filled(values)
    return np.einsum("nt,nt->n", filled, filled)


def _centred(errors: Array) -> Array:
    """Gaps count as no error, so that centring and summing commute."""
    filled = zero_filled(errors)
    return filled - filled.sum(axis=1, keepdims=True) / max(filled.shape[1], 1)


def _moments(fold: Fold) -> Array:
    """All that `_shrinkage` needs of the standardised errors, in a form that adds over nodes.

    `(observations + 1, observations)`: their Gram matrix over time, then their summed fourth powers.
    """
    centred = _centred(fold.errors)
    spread = np.sqrt(_squares(centred) / max(centred.shape[1], 1))
    standard = centred[spread > RIDGE] / spread[spread > RIDGE, None]
    return np.vstack([standard.T @ standard, _squares(np.square(standard).T)])


def _shrinkage(moments: Array) -> float:
    """Schäfer and Strimmer's lambda: the correlations' sampling variance over their size, summed off the diagonal."""
    gram, fourth = moments[:-1], moments[-1]
    observations = len(gram)
    if observations < 3:
        return 1.0
    nodes = np.trace(gram) / observations
    size = np.square(gram).sum() / observations**2 - nodes
    noise = np.square(gram.diagonal()).sum() - fourth.sum() - observations * size
    if size < 1e-9:
        return 1.0
    return float(np.clip(noise / (observations * (observations - 1)) / size, 1e-6, 1))
