"""Methods that need dense matrices, and so suit small hierarchies only. hierarchicalforecast computes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, Fold, zero_filled
from hierarchy.membership import Array, Membership
from hierarchy.sample import SAMPLE_SIZE, LeafSample, fingerprints
from hierarchy.shares import FoldResult, Needs, Pool

MAX_NODES = SAMPLE_SIZE
"""Within this size, the sample holds every leaf."""


@dataclass(frozen=True)
class Lookup:
    """The reconciled leaves, found again by their fingerprints."""

    fingerprints: Array
    values: Array

    def leaves(self, membership: Membership, evidence: Evidence) -> Array:
        return self.values[np.searchsorted(self.fingerprints, fingerprints(membership, evidence))]


@dataclass(frozen=True)
class Dense:
    method: Literal["mint_cov", "erm"]

    def needs(self, membership: Membership, evidence: Evidence) -> Needs:
        check_size(self.method, len(membership) + len(membership.summing.rows))
        return Needs(sample=LeafSample.of(membership, evidence))

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        check_size(self.method, len(pool.membership) + len(pool.structure))
        assert pool.sample is not None
        leaves, summing = pool.sample.evidence, pool.sample.membership.summing
        above = (summing.rollup @ summing.cells).toarray()
        matrix = np.vstack([above, np.eye(len(leaves))])
        nodes = Evidence(*map(np.concatenate, zip(aggregates.arrays, leaves.arrays, strict=True)))
        for index, (own, fold) in enumerate(zip(aggregates.folds, nodes.folds, strict=True)):
            base = np.vstack([pool.own_forecast(index, own), fold.filled[len(above) :]])
            needed = 1 if self.method == "erm" else len(above) + 1
            if fold.errors.shape[1] >= needed:
                base = self._reconcile(matrix, base, nodes, fold)
            elif index == 0:
                raise HierarchyError(
                    f'"{self.method}" needs at least {needed:,} past errors for each node, but has '
                    f'{fold.errors.shape[1]:,}. Give more, or use "mint_shrink".'
                )
            # A window with too few other errors to learn from stays bottom-up.
            yield FoldResult(Lookup(pool.sample.fingerprints, base[len(above) :]), above @ base[len(above) :])

    def _reconcile(self, matrix: Array, base: Array, nodes: Evidence, fold: Fold) -> Array:
        from hierarchicalforecast.methods import ERM, MinTrace

        if self.method == "mint_cov":
            errors = zero_filled(fold.errors)
            gaps = errors[: -matrix.shape[1]] - matrix[: -matrix.shape[1]] @ errors[-matrix.shape[1] :]
            if np.linalg.matrix_rank(gaps - gaps.mean(axis=1, keepdims=True)) < len(gaps):
                raise HierarchyError(
                    '"mint_cov" has a singular covariance: some aggregates repeat others, never sold, or were '
                    'forecast as the sum of their leaves. Use "mint_shrink".'
                )
            reconciler, actual, fitted = MinTrace("mint_cov"), errors, np.zeros_like(errors)
        elif nodes.residuals is not None or not nodes.windows:
            raise HierarchyError('"erm" learns from hindcast and actual. Give them in place of residuals.')
        else:
            reconciler = ERM("closed")
            actual, fitted = (
                zero_filled(values).reshape(len(base), -1)[:, fold.visible] for values in (nodes.actual, nodes.hindcast)
            )
        return reconciler.fit_predict(S=matrix, y_hat=base, y_insample=actual, y_hat_insample=fitted)["mean"]


def check_size(method: str, nodes: int) -> None:
    """Refuse a hierarchy that is too large for `method`. Call it before making any forecasts."""
    if method in ("mint_cov", "erm") and nodes > MAX_NODES:
        raise HierarchyError(
            f'"{method}" takes at most {MAX_NODES:,} nodes, leaves included, but there are at least {nodes:,}. '
            'Use "mint_shrink" or "auto".'
        )
