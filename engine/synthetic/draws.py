"""A store's random demand and stock-outs.

Each draw is a hash of its series and its day, so any stretch of days can be made alone and always comes out the same.
"""

import numpy as np

from engine.arrays import Floats, Ints, kernel

SPELL = 16
"""Days in which a series has at most one stock-out."""
MOST_OUT_OF_STOCK = 6.5 / SPELL
"""A stock-out touches 2 to 12 days, and begins part of the way through the first."""
KNOT = 96
"""Days between the points through which a series' level drifts."""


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
    return (np.float32((bits >> np.uint64(place)) & np.uint64(0x1FFFFF)) + np.float32(0.5)) * np.float32(2.0**-21)


@kernel
def _poisson(mean: np.float32, first: np.float32, second: np.float32) -> int:
    """By inversion, or for a large mean by Box and Muller's normal. `first` and `second` are uniform."""
    if mean > 30:
        return max(0, int(mean + np.sqrt(-2 * mean * np.log(first)) * np.cos(2 * np.pi * second) + 0.5))
    count, chance = 0, np.exp(-mean)
    while first > chance and chance > 0:
        first -= chance
        count += 1
        chance *= mean / np.float32(count)
    return count


@kernel
def draw_store(
    keys: Ints, first_day: int, chain: Floats, footfall: Floats, levels: Floats, bursts: Floats, out_of_stock: float
) -> tuple[Floats, Ints, Floats, Ints]:
    """Expected demand, demand, the share in stock and sales, each `(products, days)`.

    `keys` is `(products,)` uint64, `chain` the `(products, days)` rate in an average store, `footfall` `(days,)`, and
    `levels` `(products, knots)` from the knot at or before `first_day`. Each row of `bursts` holds 1,024 gamma draws
    with mean 1, which make demand overdispersed; products take the rows in turn.
    """
    products, days = chain.shape
    expected, in_stock = np.empty((products, days), np.float32), np.ones((products, days), np.float32)
    demand, sales = np.empty((products, days), np.int32), np.empty((products, days), np.int32)
    knot = (first_day + np.arange(days)) // KNOT - first_day // KNOT
    along = ((first_day + np.arange(days)) % KNOT / KNOT).astype(np.float32)
    for product in range(products):
        key, level, burst = keys[product], levels[product], bursts[product % len(bursts)]
        for day in range(days):
            drifted = level[knot[day]] + along[day] * (level[knot[day] + 1] - level[knot[day]])
            expected[product, day] = mean = chain[product, day] * footfall[day] * drifted
            bits = _mix(key, first_day + day)
            count = _poisson(mean * burst[bits >> np.uint64(54)], _uniform(bits, 0), _uniform(bits, 21))
            demand[product, day] = sales[product, day] = count
        for spell in range(first_day // SPELL, (first_day + days - 1) // SPELL + 1):
            bits = _mix(~key, 2 * spell)
            if _uniform(bits, 0) * MOST_OUT_OF_STOCK >= out_of_stock:
                continue
            length = 2 + int(11 * _uniform(bits, 21))
            begin = spell * SPELL + int((SPELL - length + 1) * _uniform(bits, 42)) - first_day
            for day in range(max(begin, 0), min(begin + length, days)):
                in_stock[product, day] = sales[product, day] = 0
            if 0 <= begin < days:
                bits = _mix(~key, 2 * spell + 1)
                in_stock[product, begin] = share = (1 + int(15 * _uniform(bits, 0))) / 16
                sales[product, begin] = int(demand[product, begin] * share + _uniform(bits, 21))
    return expected, demand, in_stock, sales
