"""Credits that reverse an earlier sale, such as one booked in error, are netted against that sale."""

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel

REACH_DAYS = 92
"""Mistakes are found by the next quarter's close."""
LARGE = 1.5
"""A credit of more than this many ordinary periods' sales is no everyday return."""
FEWEST_UNITS = 5
"""Even where hardly anything sells, a return of this many is one customer's."""


@kernel
def move_credits(net: Floats, credit: Floats, known: Ints, reach: int) -> int:
    """Change one series' `net` sales by period, and say how many credits were moved. Their sum is kept.

    `credit` is what negative rows took from each period, and `known` is 0 where a period has no row.
    """
    moved = 0
    for period in range(1, len(net)):
        amount, first = credit[period], max(period - reach, 0)
        if net[period] >= 0:
            continue
        selling, total = 0, 0.0
        for earlier in range(first, period):
            selling, total = selling + (net[earlier] > 0), total + max(net[earlier], 0)
        usual, sale = (total - amount) / max(selling - 1, 1), -1
        if amount <= max(LARGE * usual, FEWEST_UNITS):
            continue
        for earlier in range(period - 1, first - 1, -1):
            if known[earlier] and net[earlier] >= amount and (sale < 0 or net[earlier] < net[sale]):
                sale = earlier
        if sale < 0:
            continue
        if amount == -net[period]:
            # A row that is already netted hides the period's own sales. They are what the earlier one has to spare.
            rate = (total - net[sale]) / max(period - first - 1, 1)
            amount += max(np.floor(min(rate, net[sale] - amount - rate)), 0)
        net[sale], net[period], moved = net[sale] - amount, net[period] + amount, moved + 1
    return moved
