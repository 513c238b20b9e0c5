"""Monte Carlo simulation of stocking points that follow their reorder levels."""

from collections.abc import Sequence

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.lines import Lines
from engine.supply.packs import Packs
from engine.supply.plan.closed_loop import Means, StockingPoints, play
from engine.supply.plan.levels import ReorderLevels
from engine.supply.position import InventoryPosition


def nodes_of(
    lines: Lines, levels: ReorderLevels, supply: InventoryPosition, order: Floats, periods: int
) -> StockingPoints:
    """Each on its own, with `order` placed tonight and an outside supplier."""
    problem, series = lines.problem, len(lines)
    packs, none = Packs.of(problem.terms, problem.demand.whole), np.zeros(series, np.int64)
    receipts = np.column_stack([supply.receipts[:, :periods], supply.receipts[:, periods:].sum(axis=1)])
    receipts[np.arange(series), np.minimum(problem.schedule.arrival, periods)] += order

    def single(values: Floats) -> Floats:
        return np.ascontiguousarray(values, np.float32)

    return StockingPoints(
        source=none - 1,
        seed=(lines.key >> np.uint64(34)).astype(np.int64),
        mean=single(problem.demand.mean[:, :periods]),
        counting=single(levels.noise.counting),
        excess=single(levels.noise.excess),
        whole=problem.demand.whole.copy(),
        lost=np.full(series, problem.terms.lost),
        on_hand=single(supply.on_hand),
        receipts=single(receipts),
        unfilled=single(none),
        buffer=single(none),
        arrival=np.ascontiguousarray(levels.arrival[:, :periods]),
        level=single(levels.level[:, :periods]),
        cap=single(levels.cap[:, :periods]),
        cleared=np.ascontiguousarray(levels.cleared[:, :periods]),
        step=single(packs.step),
        smallest=single(packs.smallest),
        life=np.fmin(problem.terms.shelf_life, periods + 1).astype(np.int64),
        window=none,
    )


def joined(tiers: Sequence[StockingPoints]) -> StockingPoints:
    return tiers[0] if len(tiers) == 1 else StockingPoints(*map(np.concatenate, zip(*tiers, strict=True)))


def simulate(nodes: StockingPoints, rows: Ints | None = None) -> Means:
    """Of all nodes, or just of some that have outside suppliers."""
    top = np.arange(len(nodes.source))
    while (nodes.source[top] >= 0).any():
        top = np.where(nodes.source[top] >= 0, nodes.source[top], top)
    rows = np.argsort(top, kind="stable") if rows is None else rows
    means = Means(*np.zeros((4, *nodes.mean.shape), np.float32), *np.zeros((2, len(top))))
    if len(rows):
        starts = np.append(np.flatnonzero(np.diff(top[rows], prepend=-1)), len(rows))
        play(nodes, rows, starts, int(np.diff(starts).max()), means)
    return means
