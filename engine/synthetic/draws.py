"""A store's random demand and stock-outs.

Each draw is a hash of its series and its day, so any stretch of days can be made alone and always comes out the same.
"""

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel

SPELL = 16
"""Days in which a series has at most one stock-out."""
MOST_OUT_OF_STOCK = 6.5 / SPELL
"""A stock-out touches 2 to 12 days, and begins part of the way through the first."""
KNOT = 96
"""Days between the points through which a series' level drifts."""
FEW = 16


@kernel
def _mix(key: np.uint64, counter: int) -> np.uint64:
    """SplitMix64."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _uniform(bits: np.uint64, place: int) -> np.float32:
    """The 21 bits from `place` up, as a number in (0, 1)."""
    return (np.float32(np.int32((bits >> np.uint64(place)) & np.uint64(0x1FFFFF))) + np.float32(0.5)) * np.float32(
        2.0**-21
    )


@kernel
def _few(mean: np.float32, uniform: np.float32) -> np.int32:
    """A Poisson draw by inversion, capped at `FEW`. With no branch and no call, the loop around it vectorises."""
    x, one = min(mean, np.float32(30)) * np.float32(-1 / 64), np.float32(1)
    chance = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(6):  # exp(-mean) = exp(x)^64
        chance *= chance
    count = np.int32(0)
    for step in range(1, FEW + 1):
        uniform -= chance
        count += np.int32(uniform > 0)
        chance *= mean * np.float32(1 / step)
    return count if mean < 20 else np.int32(FEW)


@kernel
def _many(mean: np.float32, bits: np.uint64) -> int:
    """A Poisson draw by the same inversion, or for a large mean by Box and Muller's normal."""
    uniform = _uniform(bits, 0)
    if mean > 30:
        return max(0, int(mean + np.sqrt(-2 * mean * np.log(uniform)) * np.cos(2 * np.pi * _uniform(bits, 21)) + 0.5))
    count, chance = 0, np.exp(-mean)
    while uniform > chance and (count < mean or chance > 1e-8):
        uniform -= chance
        count += 1
        chance *= mean / np.float32(count)
    return count


@kernel
def draw_demand(keys: Ints, first_day: int, chain: Floats, footfall: Floats, levels: Floats) -> tuple[Floats, Ints]:
    """Expected demand and demand, each `(products, days)`.

    `keys` is `(products,)` uint64, `chain` the `(products, days)` rate in an average store, `footfall` `(days,)`, and
    `levels` `(products, knots)` from the knot at or before `first_day`.
    """
    products, days = chain.shape
    expected, demand = np.empty((products, days), np.float32), np.empty((products, days), np.int32)
    level, burst = np.empty(levels.shape[1] * KNOT, np.float32), np.empty(days, np.float32)
    drifted = level[first_day % KNOT :]
    for product in range(products):
        for knot in range(levels.shape[1] - 1):
            begin, slope = levels[product, knot], (levels[product, knot + 1] - levels[product, knot]) / np.float32(KNOT)
            for step in range(KNOT):
                level[knot * KNOT + step] = begin + slope * np.float32(step)
        key, wild = keys[product], np.float32(0.12 + 0.06 * (product % 7))
        rates, means, counts = chain[product], expected[product], demand[product]
        for day in range(days):
            means[day] = rates[day] * footfall[day] * drifted[day]
        for day in range(days):
            bits = _mix(key, first_day + day)
            # Overdispersion: a factor with mean 1 and a long right tail.
            burst[day] = means[day] * (np.float32(1) - wild + np.float32(5) * wild * _uniform(bits, 42) ** 4)
            counts[day] = _few(burst[day], _uniform(bits, 0))
        for day in range(days):
            if counts[day] == FEW:
                counts[day] = _many(burst[day], _mix(key, first_day + day))
    return expected, demand


@kernel
def draw_stockouts(keys: Ints, first_day: int, demand: Ints, out_of_stock: float) -> tuple[Floats, Ints]:
    """The share in stock, and the sales that are left of `demand`. All are `(products, days)`."""
    products, days = demand.shape
    in_stock, sales = np.ones((products, days), np.float32), demand.copy()
    for product in range(products):
        for spell in range(first_day // SPELL, (first_day + days - 1) // SPELL + 1):
            bits = _mix(~keys[product], 2 * spell)
            if _uniform(bits, 0) * MOST_OUT_OF_STOCK >= out_of_stock:
                continue
            length = 2 + int(11 * _uniform(bits, 21))
            begin = spell * SPELL + int((SPELL - length + 1) * _uniform(bits, 42)) - first_day
            for day in range(max(begin, 0), min(begin + length, days)):
                in_stock[product, day] = sales[product, day] = 0
            if 0 <= begin < days:
                bits = _mix(~keys[product], 2 * spell + 1)
                in_stock[product, begin] = share = (1 + int(15 * _uniform(bits, 0))) / 16
                sales[product, begin] = int(demand[product, begin] * share + _uniform(bits, 21))
    return in_stock, sales
