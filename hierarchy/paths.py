"""Coherent sample paths: the leaves' own draws, reordered so that their sums spread as the aggregates should."""

import numpy as np
from numpy.typing import ArrayLike

from hierarchy.errors import HierarchyError
from hierarchy.evidence import ratio
from hierarchy.membership import Array, Membership

ROUNDS = 12


def coherent_paths(
    membership: Membership, draws: Array, variances: Array, correlation: ArrayLike = 0.0, seed: int = 0
) -> Array:
    """Reorder `draws`, `(leaves, periods, draws)`, within each leaf and period, so that every marginal is kept.

    variances: `(aggregates, periods)` targets, or just the rows `membership.summing.rows`. NaN sets no target. An
        aggregate whose leaves are not all in `membership` should have none.
    correlation: from 0 to 1, for all leaves or for each: how alike a leaf's errors are in any two periods.

    The order is that of normal scores (a Gaussian copula). Each round measures the aggregates' variances, and stretches
    or shrinks the part of the scores that each aggregate's leaves share. `membership.sum` gives the aggregates' paths.
    """
    rows = membership.summing.rows
    variances = np.asarray(variances, float)
    _check(membership, draws, variances)
    targets = variances if len(variances) == len(rows) else variances[rows]
    ordered = np.sort(draws, axis=2)
    spread = ordered.std(axis=2, keepdims=True, dtype=np.float64)
    scores = _scores(draws.shape, correlation, seed)
    # Fine levels go first: stretching a coarse node hardly moves the nodes in it, but the reverse is not so.
    levels = sorted((Membership(nodes[None]) for nodes in membership.nodes), key=lambda level: -len(level.summing.rows))
    for _ in range(ROUNDS if len(rows) else 0):
        reached = membership.sum(_in_order(ordered, scores)).values.var(axis=2)
        # Counts follow their scores only loosely, so the scores' goal is corrected by how far the draws fall short.
        goals = membership.sum(spread * scores).values.var(axis=2) * ratio(targets, reached).clip(1 / 4, 16)
        for level in levels:
            scores += _stretch(level, scores, spread, goals[np.searchsorted(rows, level.summing.rows)])
        scores = ratio(scores, scores.std(axis=2, keepdims=True))
    return _in_order(ordered, scores)


def _scores(shape: tuple[int, ...], correlation: ArrayLike, seed: int) -> Array:
    """Standard normal, independent between leaves, with one shared part over each path."""
    shared = np.reshape(correlation, (-1, 1, 1))
    if len(shared) not in (1, shape[0]) or not ((shared >= 0) & (shared <= 1)).all():
        raise HierarchyError("correlation must be one number from 0 to 1, or one for each leaf.")
    random = np.random.default_rng(seed)
    level = random.standard_normal((shape[0], 1, shape[2]))
    return np.sqrt(shared) * level + np.sqrt(1 - shared) * random.standard_normal(shape)


def _stretch(level: Membership, scores: Array, spread: Array, goals: Array) -> Array:
    """What to add to the scores to give one level's sums the variances in `goals`."""
    sums = level.sum(spread * scores).values
    gain = np.nan_to_num(np.sqrt(ratio(goals, sums.var(axis=2))) - 1)
    # A variance below what one large leaf alone gives may be out of reach, so never cancel the shared part outright.
    change = ratio(gain.clip(-0.5)[:, :, None] * sums, level.sum(spread).values)
    summing = level.summing
    return (summing.cells.T @ (summing.rollup.T @ change.reshape(len(change), scores[0].size))).reshape(scores.shape)


def _in_order(ordered: Array, scores: Array) -> Array:
    paths = np.empty_like(ordered)
    np.put_along_axis(paths, scores.argsort(axis=2), ordered, axis=2)
    return paths


def _check(membership: Membership, draws: Array, variances: Array) -> None:
    rows = membership.summing.rows
    if draws.ndim != 3 or len(draws) != len(membership) or not draws.size or not np.isfinite(draws).all():
        raise HierarchyError(f"draws must be finite and shaped ({len(membership)}, periods, draws), not {draws.shape}.")
    complete = len(variances) == len(rows) or len(variances) > rows.max(initial=-1)
    if variances.shape[1:] != draws.shape[1:2] or not complete or (variances < 0).any():
        raise HierarchyError(f"variances must be 0 or more and shaped (aggregates, {draws.shape[1]}).")
