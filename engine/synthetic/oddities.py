"""What every real retailer has, and a simple model gets wrong. Products have these by their numbers, from the 38th."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
from dateutil.easter import easter

from engine.panel.arrays import Flags, Floats, Ints

SEASONS = {37: (305, 358), 87: (110, 180)}
"""By product number in a hundred: the first and last day of the year on which it sells, at four times its rate."""
EASTER_LINE, STANDING_ORDER, BULK_SALE, MISTAKE = 53, 43, 61, 83
SHOCK = (dt.date(2025, 5, 12), dt.date(2025, 5, 31))
"""The whole chain sold half as much, once."""
MISTAKE_UNITS, CREDIT_DAYS = 500, 12


def shape_year(rate: Floats, dates: Sequence[dt.date]) -> None:
    """Give `(products, days)` rates their own seasons, Easter lines, and the shock."""
    day = np.array([date.timetuple().tm_yday for date in dates])
    for number, (first, last) in SEASONS.items():
        rate[number::100] *= np.float32(4) * ((first <= day) & (day <= last))
    rate[EASTER_LINE::100, np.array([0 < (easter(date.year) - date).days <= 14 for date in dates])] *= 3
    rate[:, np.array([SHOCK[0] <= date <= SHOCK[1] for date in dates])] *= 0.5


def add_orders(expected: Floats, demand: Ints, mondays: Flags, bulk_days: Ints) -> None:
    """Standing orders of six each Monday, and bulk sales, which nobody could expect. Arrays are `(products, days)`.

    `bulk_days` has the day of each product that has a bulk sale, which may lie outside the arrays.
    """
    standing = np.s_[STANDING_ORDER::100]
    expected[standing] = demand[standing] = 6 * (mondays & (expected[standing] > 0))
    bulk = np.arange(demand.shape[1]) == bulk_days[:, None]
    means = expected[BULK_SALE::100]
    demand[BULK_SALE::100] += (bulk * (means > 0) * (20 + 25 * means)).astype(demand.dtype)


def book_mistakes(sales: Ints, always_listed: Flags, mistake_days: Ints) -> None:
    """Some products were once booked with far too many units, which a later day's row credits."""
    since = np.arange(sales.shape[1]) - mistake_days[:, None]
    sales[MISTAKE::100] += (
        MISTAKE_UNITS * always_listed[MISTAKE::100, None] * ((since == 0) * 1 - (since == CREDIT_DAYS))
    )
