"""The least change, in relative entropy, that makes non-negative amounts meet some totals."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hierarchy.evidence import ratio
from hierarchy.linear import factorise
from hierarchy.membership import Array

TOLERANCE = 1e-8
MAX_STEPS = 100
PATIENCE = 12
"""Steps without progress after which the targets are suspected of a contradiction."""


def rake(amounts: Array, sizes: Array, sums: sparse.csr_array, targets: Array) -> Array:
    """Scale `amounts` until `sums @ amounts` equals `targets`. Check the result with `missed`.

    `sums` is a 0/1 matrix, `(targets, amounts)`. An amount of zero stays zero unless a target needs it; such amounts
    then share in proportion to `sizes`.
    """
    barred = sums.T @ (targets == 0) > 0
    amounts = np.where(barred, 0, amounts)
    links = sums.tocoo()
    tightest = np.full(len(amounts), np.inf)
    np.minimum.at(tightest, links.col, targets[links.row])
    empty = (amounts == 0) & ~barred & np.isfinite(tightest)
    seeds = 1e-8 * np.where(empty, tightest, 0) * sizes / sizes.max()
    seeded = _newton(amounts + seeds, sums, targets)
    unneeded = empty & (seeded < 1e3 * seeds)
    if not unneeded.any() or missed(seeded, sums, targets).any():
        return seeded
    exact = _newton(np.where(unneeded, 0, seeded), sums, targets)
    return seeded if missed(exact, sums, targets).any() else exact


def missed(amounts: Array, sums: sparse.csr_array, targets: Array) -> Array:
    return ~(np.abs(sums @ amounts - targets) <= TOLERANCE * targets)


def contradiction(sums: sparse.csr_array, targets: Array, suspect: int) -> Array:
    """Targets linked to `suspect` that cannot all hold, though they could without any one of them; or none.

    The widest come first.
    They are the support of a vertex `y` of Farkas's alternative: `sums' y >= 0` and `targets' y = -1`.
    """
    from scipy.optimize import linprog

    _, group = connected_components(sums @ sums.T, directed=False)
    (linked,) = np.nonzero(group == group[suspect])
    rows, values = sums[linked], targets[linked] / targets[linked].max()
    columns = rows[:, np.unique(rows.indices)].T
    found = linprog(
        np.ones(2 * len(linked)),
        A_ub=sparse.hstack([-columns, columns]),
        b_ub=np.zeros(columns.shape[0]),
        A_eq=[np.r_[values, -values]],
        b_eq=[-1],
        method="highs-ipm",  # The simplex method and presolve both crawl on a parent of thousands of targets.
        options={"presolve": False, "time_limit": 30},
    )
    if not found.success:
        return linked[:0]
    weights = found.x.reshape(2, -1).sum(axis=0)
    culprits = linked[weights > 1e-7 * weights.max()]
    return culprits[np.argsort(-np.diff(sums.indptr)[culprits], kind="stable")]


def _newton(amounts: Array, sums: sparse.csr_array, targets: Array) -> Array:
    """Newton's method on the dual. Targets that share no amount, even through others, take steps of their own."""
    groups, group = connected_components(sums @ sums.T, directed=False)
    links = sums.tocoo()
    owner = np.zeros(len(amounts), int)
    owner[links.col] = group[links.row]
    alone = np.bincount(group)[group] == 1
    amounts = np.where(sums.T @ alone > 0, amounts * (sums.T @ (alone * ratio(targets, sums @ amounts))), amounts)
    best, stalled = np.full(groups, np.inf), np.zeros(groups)
    for _ in range(MAX_STEPS):
        reached = sums @ amounts
        distance = np.bincount(group, np.abs(reached - targets))
        stalled = np.where(distance < 0.999 * best, 0, stalled + 1)
        best = np.minimum(best, distance)
        unsolved = (np.bincount(group, missed(amounts, sums, targets) & (reached > 0)) > 0) & (stalled < PATIENCE)
        (rows,) = np.nonzero(unsolved[group] & (reached > 0))
        if not len(rows):
            break
        scaled = sparse.diags_array(reached[rows] ** -0.5) @ sums[rows]
        # The damping lets targets repeat one another, as a parent does when all its children are fixed too.
        curvature = scaled @ sparse.diags_array(amounts) @ scaled.T + 1e-13 * sparse.eye_array(len(rows))
        change = (amounts > 0) * (scaled.T @ factorise(curvature)((targets - reached)[rows] * reached[rows] ** -0.5))
        largest = np.zeros(groups)
        np.maximum.at(largest, owner, np.abs(change))
        amounts = amounts * np.exp(change * ratio(np.log1p(largest), largest)[owner])  # A step that cannot overshoot.
        amounts[amounts < 1e-100] = 0
    return amounts
