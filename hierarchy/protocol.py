"""Reconciliation shard by shard: `summarise` each shard, `solve` once, then `apply` the solution to each shard."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from hierarchy.auto import Auto
from hierarchy.dense import Dense
from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, ratio, zero_filled
from hierarchy.membership import Array, Membership, Partial
from hierarchy.methods import METHODS, Method
from hierarchy.mint import MinT
from hierarchy.proportions import BottomUp, NestedLevels, TopDown, coarse_to_fine
from hierarchy.shares import FoldResult, LeafRule, Needs, Pool, Share, pool
from hierarchy.structure import Structure


class Reconciler(Protocol):
    def needs(self, membership: Membership, evidence: Evidence) -> Needs: ...

    def fit(self, pool: Pool, aggregates: Evidence) -> Iterator[FoldResult]:
        """One fit for each of `aggregates.folds`."""


@dataclass(frozen=True)
class Solution:
    reason: dict[str, Any]
    """What was done and why, ready for JSON."""
    hindcast: Array
    """`(aggregates, windows, periods)`: each window reconciled with weights learnt from the other windows only."""
    rule: LeafRule
    keeps_zeros: bool
    unsettled: tuple[NestedLevels, Array] | None
    """The nested levels whose totals `settle` restores, and every aggregate's total before clipping."""
    deflation: tuple[int, Array] | None = None
    """A level, and the `(aggregates + 1, horizon)` factors of its nodes. The last row is for leaves that skip it."""

    @property
    def settled(self) -> bool:
        """False if clipping leaves at zero may inflate the totals until `settle` has been called."""
        return self.unsettled is None

    def apply(self, membership: Membership, evidence: Evidence, *, nonnegative: bool = True) -> Array:
        """One shard's reconciled leaves, `(leaves, horizon)`. Their sums are the reconciled aggregates."""
        leaves = self.rule.leaves(membership, evidence)
        if not nonnegative:
            return leaves
        leaves = np.maximum(leaves, 0)
        if self.keeps_zeros:
            leaves[evidence.base == 0] = 0
        if self.deflation is not None:
            level, factors = self.deflation
            leaves *= factors[membership.nodes[level]]
        return leaves

    def settle(self, sums: Iterable[Partial]) -> "Solution":
        """Take back what clipping added, from the nearest leaves that have something to give.

        `sums` holds `membership.sum(solution.apply(membership, evidence))` for every shard.
        """
        if self.unsettled is None:
            return self
        chain, totals = self.unsettled
        clipped = np.zeros_like(totals)
        for partial in sums:
            partial.add_to(clipped)
        # The sliver of `clipped` steers a total to living leaves even if no node above them wants any.
        wanted = np.where(clipped > 0, np.maximum(totals, 0) + 1e-12 * clipped, 0)
        rows = chain.rows[-1]
        factors = np.ones((len(totals) + 1, totals.shape[1]))
        factors[rows] = ratio(chain.split(wanted, least=0), clipped[rows])
        return replace(self, unsettled=None, deflation=(chain.levels[-1], factors))


def summarise(method: Method, membership: Membership, evidence: Evidence) -> Share:
    """One shard's share of the solve. Its size follows the shard's, not the hierarchy's."""
    reconciler = _reconciler(method, len(membership.nodes) > 0)
    bottom_up = [membership.sum(fold.base) for fold in evidence.folds]
    counts = {
        "leaves_without_base": np.isnan(evidence.base).any(axis=1),
        "leaves_with_negative_base": (evidence.base < 0).any(axis=1),
        "leaves_without_errors": np.isnan(evidence.errors).all(axis=1) & (method in ("mint_var", "mint_shrink")),
    }
    counted = Counter({name: int(flags.sum()) for name, flags in counts.items()})
    return Share(method, Membership(membership.nodes), bottom_up, reconciler.needs(membership, evidence), counted)


def solve(
    method: Method, structure: Structure, shares: Iterable[Share], aggregates: Evidence, *, middle: str | None = None
) -> Solution:
    """Read the shares once, as a stream, and reconcile. `middle` names the level that middle-out keeps."""
    reconciler = _reconciler(method, len(structure) > 0, middle)
    if len(aggregates) != len(structure):
        raise HierarchyError(
            f"The structure has {len(structure):,} aggregates but their evidence has {len(aggregates):,} rows. "
            "Give one row for each of structure.nodes."
        )
    pooled = pool(method, structure, shares, aggregates.folds)
    fits = reconciler.fit(pooled, aggregates)
    forecast = next(fits)
    hindcast, converged = np.empty(aggregates.hindcast.shape, aggregates.base.dtype), True
    for window, fit in enumerate(fits):
        hindcast[:, window] = np.maximum(fit.sums, 0)
        converged &= fit.record.get("converged", True)
    counts = pooled.counts + Counter(aggregates_without_base=int(np.isnan(aggregates.base).any(axis=1).sum()))
    reason: dict[str, Any] = {"method": method, "leaves": len(pooled.membership), "aggregates": len(structure)}
    reason |= {"windows": aggregates.windows, **forecast.record, "counts": dict(counts)}
    reason["converged"] = converged and forecast.record.get("converged", True)
    reason["hindcast_error_over_bottom_up"] = pooled.against_bottom_up(aggregates.actual, hindcast.swapaxes(0, 1))
    additive = isinstance(reconciler, MinT | Dense)
    clips = additive or counts["leaves_with_negative_base"] or (zero_filled(aggregates.base) < 0).any()
    unsettled = (
        (NestedLevels.below(pooled, coarse_to_fine(pooled)[0]), forecast.sums) if clips and len(structure) else None
    )
    return Solution(reason, hindcast, forecast.rule, additive, unsettled)


def _reconciler(method: Method, has_aggregates: bool, middle: str | None = None) -> Reconciler:
    reconcilers: dict[Method, Reconciler] = {
        "auto": Auto(),
        "bottom_up": BottomUp(),
        "top_down": TopDown(by_history=False, middle=False),
        "top_down_history": TopDown(by_history=True, middle=False),
        "middle_out": TopDown(by_history=False, middle=True, anchor=middle),
        "middle_out_history": TopDown(by_history=True, middle=True, anchor=middle),
        "mint_ols": MinT("ols"),
        "mint_struct": MinT("struct"),
        "mint_var": MinT("var"),
        "mint_shrink": MinT("shrink"),
        "mint_cov": Dense("mint_cov"),
        "erm": Dense("erm"),
    }
    if method not in reconcilers:
        raise HierarchyError(f'The method must be one of {", ".join(METHODS)}, but is "{method}".')
    return reconcilers[method] if has_aggregates else BottomUp()
