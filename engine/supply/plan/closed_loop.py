"""The closed loop of demand, stock and orders, on many paths at once. The innermost loops run over the paths."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.supply.tuning import TUNING

PATHS = TUNING.paths
_NORMALS = special.ndtri((np.arange(PATHS) + 0.5) / PATHS)
_NORMALS /= _NORMALS.std()
_SHUFFLES = np.argsort(np.random.RandomState(0).rand(1024, PATHS), axis=1).astype(np.uint8)
_GOLDEN = (5**0.5 - 1) / 2
_NONE, _TINY = np.float32(0), np.float32(1e-4)


class StockingPoints(NamedTuple):
    """Stocking points. Each array has a row per node, and some a column per period, as `ReorderLevels` has."""

    source: Ints
    """The node that supplies it, which comes later in the rows, or -1 for a supplier that always has stock."""
    seed: Ints
    mean: Floats
    """Of the demand that is drawn for it. A node with customers has theirs instead."""
    counting: Floats
    excess: Floats
    whole: Flags
    lost: Flags
    on_hand: Floats
    receipts: Floats
    """With tonight's order. The last column is all that comes later."""
    unfilled: Floats
    """What its source could not send tonight."""
    buffer: Floats
    """The most of its customers' unfilled orders that they will still want later."""
    arrival: Ints
    level: Floats
    cap: Floats
    cleared: Flags
    step: Floats
    smallest: Floats
    life: Ints
    window: Ints
    """The periods over which the variance of its orders is wanted."""


class Means(NamedTuple):
    """Over the paths: `(nodes, periods)`, and `(nodes,)` variances of the totals over each node's `window`."""

    order: Floats
    receipt: Floats
    lost: Floats
    waste: Floats
    order_variance: Floats
    demand_variance: Floats


@kernel
def play(nodes: StockingPoints, rows: Ints, starts: Ints, most: int, means: Means) -> None:
    """`rows[starts[i] : starts[i + 1]]` is a top warehouse with all under it, or a series that is supplied direct.

    `most` is the size of the largest.
    """
    periods = means.order.shape[1]
    arriving = np.empty((most, periods + 1, PATHS), np.float32)
    stock, position, fresh, request, unfilled, ordered, drawn = np.empty((7, most, PATHS), np.float32)
    demand, asked, owed = np.empty((3, PATHS), np.float32)
    undrawn, supplies = np.empty(most), np.zeros(len(nodes.source) + 1, np.bool_)
    for source in nodes.source:
        supplies[source] = True

    for group in range(len(starts) - 1):
        first, size = starts[group], starts[group + 1] - starts[group]
        for i in range(size):
            row = rows[first + i]
            total, undrawn[i] = nodes.on_hand[row], nodes.seed[row] * _GOLDEN % 1 * nodes.whole[row]
            for t in range(periods + 1):
                total += nodes.receipts[row, t]
                for k in range(PATHS):
                    arriving[i, t, k] = nodes.receipts[row, t]
            for k in range(PATHS):
                stock[i, k], position[i, k], unfilled[i, k] = nodes.on_hand[row], total, nodes.unfilled[row]
                fresh[i, k] = ordered[i, k] = drawn[i, k] = 0

        for t in range(periods):
            for i in range(size):
                row, received, short = rows[first + i], _NONE, _NONE
                for k in range(PATHS):
                    stock[i, k] += arriving[i, t, k]
                    received += arriving[i, t, k]
                    asked[k] = owed[k] = 0

                if supplies[row]:
                    # Customers get the same share of their orders in whole packs, and rounding is passed to the next.
                    for j in range(i):
                        if nodes.source[rows[first + j]] == row:
                            for k in range(PATHS):
                                asked[k] += request[j, k]
                    for turn in range(i):
                        j = (turn + t) % i
                        customer = rows[first + j]
                        if nodes.source[customer] == row and nodes.arrival[customer, t] >= 0:
                            step, smallest = max(nodes.step[customer], _TINY), nodes.smallest[customer] - _TINY
                            for k in range(PATHS):
                                share = np.floor(
                                    request[j, k] * stock[i, k] / max(asked[k], _TINY) / step + np.float32(0.5)
                                )
                                sent = min(request[j, k], min(share, np.floor(stock[i, k] / step + _TINY)) * step)
                                sent = sent if sent >= smallest else _NONE
                                asked[k] -= request[j, k]
                                stock[i, k] = max(stock[i, k] - sent, _NONE)
                                position[i, k] -= sent
                                unfilled[j, k], request[j, k] = request[j, k] - sent, sent
                            means.order[customer, t] = _place(
                                request, j, min(nodes.arrival[customer, t], periods), arriving, position
                            )
                        if nodes.source[customer] == row:
                            for k in range(PATHS):
                                owed[k] += unfilled[j, k]
                elif nodes.mean[row, t] > 0:
                    mean, floor = float(nodes.mean[row, t]), _NONE if nodes.lost[row] else np.float32(-np.inf)
                    dispersion, seed = nodes.counting[row] + nodes.excess[row] * math.sqrt(mean), nodes.seed[row] + t
                    undrawn[i] = _draw(demand, mean, dispersion, nodes.whole[row], undrawn[i] + PATHS * mean, seed)
                    counted = np.float32(t < nodes.window[row])
                    for k in range(PATHS):
                        left = max(stock[i, k] - demand[k], floor)
                        short += left - (stock[i, k] - demand[k])
                        position[i, k] += left - stock[i, k]
                        stock[i, k] = left
                        drawn[i, k] += demand[k] * counted

                wasted, expiring = _NONE, t + 1 - nodes.life[row]
                if nodes.life[row] <= periods or nodes.cleared[row, t]:
                    # The oldest sells first, so all but the lots that are still fresh has expired.
                    for k in range(PATHS):
                        fresh[i, k] += arriving[i, t, k] - (arriving[i, expiring, k] if expiring >= 0 else _NONE)
                        kept = _NONE if nodes.cleared[row, t] else fresh[i, k] if expiring >= 0 else stock[i, k]
                        waste = max(stock[i, k] - kept, _NONE)
                        stock[i, k] -= waste
                        position[i, k] -= waste
                        wasted += waste
                means.receipt[row, t], means.lost[row, t], means.waste[row, t] = (
                    received / PATHS,
                    short / PATHS,
                    wasted / PATHS,
                )

                step, smallest = max(nodes.step[row], _TINY), nodes.smallest[row]
                level, cap = nodes.level[row, t], nodes.cap[row, t] if nodes.arrival[row, t] >= 0 else _NONE
                counted = np.float32(t < nodes.window[row])
                for k in range(PATHS):
                    need = min(level - position[i, k] + min(owed[k], nodes.buffer[row]), cap)
                    request[i, k] = max(np.ceil(need / step) * step, smallest) if need > 0 else _NONE
                    ordered[i, k] += request[i, k] * counted
                if nodes.source[row] < 0 and nodes.arrival[row, t] >= 0:
                    means.order[row, t] = _place(request, i, min(nodes.arrival[row, t], periods), arriving, position)

        for i in range(size):
            means.order_variance[rows[first + i]] = _variance(ordered[i])
            means.demand_variance[rows[first + i]] = _variance(drawn[i])


@kernel
def _variance(values: Floats) -> float:
    total = squares = 0.0
    for k in range(PATHS):
        total, squares = total + values[k], squares + np.float64(values[k]) ** 2
    return max(squares / PATHS - (total / PATHS) ** 2, 0.0)


@kernel
def _place(order: Floats, i: int, arrival: int, arriving: Floats, position: Floats) -> float:
    """Returns the mean order."""
    total = _NONE
    for k in range(PATHS):
        arriving[i, arrival, k] += order[i, k]
        position[i, k] += order[i, k]
        total += order[i, k]
    return float(total / PATHS)


@kernel
def _draw(demand: Floats, mean: float, dispersion: float, whole: bool, due: float, seed: int) -> float:
    """One period's demand on every path, by Latin hypercube sampling. Returns how much of `due` is still undrawn.

    The highest draw makes up the total, so that even a slow mover's paths keep to its forecast.
    """
    shift, shuffle, total = seed * _GOLDEN % 1, (seed * 2654435761 >> 13) % len(_SHUFFLES), 0.0
    if whole and mean < 30 and dispersion > 0.95:
        dispersion, count = max(dispersion, 1 + 1e-6), 0.0
        below = mass = math.exp(-mean * math.log(dispersion) / (dispersion - 1))
        for k in range(PATHS - 1):
            while below * PATHS < k + shift and mass > 0:
                mass *= (mean + (dispersion - 1) * count) / (dispersion * (count + 1))
                below, count = below + mass, count + 1
            demand[_SHUFFLES[shuffle, k]] = count
            total += count
    else:
        # A gamma, by Wilson and Hilferty's cube of a normal.
        spread, cubes = math.sqrt(min(dispersion / (9 * mean), 0.5)), 0.0
        for k in range(PATHS):
            cubes += max(1 - spread**2 + spread * _NORMALS[k], 0.0) ** 3
        for k in range(PATHS - 1):
            value = max(1 - spread**2 + spread * _NORMALS[k], 0.0) ** 3 * mean * PATHS / cubes
            value = math.floor(value + (shift + k * _GOLDEN) % 1) if whole else value
            demand[_SHUFFLES[shuffle, k]] = value
            total += value
    highest = max(math.floor(due - total) if whole else due - total, 0.0)
    demand[_SHUFFLES[shuffle, PATHS - 1]] = highest
    return due - total - highest


@kernel
def balance(on_hand: Floats, demand: Floats, receipt: Floats, lost: Floats, waste: Floats, floor: float) -> Floats:
    """`(series, periods)` stock. The paths' demand only keeps close to the forecast, so `lost` and `waste` are mended.

    Afterwards each period balances exactly, loses no more than its demand, and ends at or above `floor`.
    """
    stock = np.empty_like(demand)
    for row in range(len(demand)):
        left, unbooked = float(on_hand[row]), 0.0
        for t in range(demand.shape[1]):
            left += float(receipt[row, t]) - demand[row, t]
            unbooked += lost[row, t]
            lost[row, t] = min(max(unbooked, floor - left, 0.0), demand[row, t])
            unbooked -= lost[row, t]
            left = max(left + lost[row, t], floor)
            waste[row, t] = min(waste[row, t], max(left, 0.0))
            stock[row, t] = left = max(left - waste[row, t], floor)
    return stock
