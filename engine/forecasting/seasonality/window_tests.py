"""How strongly sales depart from what was expected in one window of each year.

`sold` and `due` are running totals of sales and of expected sales, from 0, with the last repeated. `at` has the
anchor's position in each year.
"""

import math

import numpy as np

from engine.panel.arrays import Floats, borrowing, inlined, kernel


@kernel
def place(begin: float, end: float, history: int) -> tuple[np.uint32, np.uint32, float, float, float]:
    """The period of each edge, how far into it each edge lies, and the sharpness.

    Part of a period shows only part of a lift, so it counts as that much less evidence.
    """
    begin, end = min(max(begin, 0), history), min(max(end, 0), history)
    low, high = int(begin), int(end)
    before, into, width = begin - low, end - high, end - begin
    sharpness = width if low == high else ((1 - before) ** 2 + high - low - 1 + into**2) / width
    return np.uint32(low), np.uint32(high), before, into, sharpness


@inlined
def stretch_sums(
    sold: Floats, due: Floats, low: np.uint32, high: np.uint32, before: float, into: float, sharpness: float
) -> tuple[float, float]:
    """Sales and expected sales, over what `place` gives."""
    y, e = sold[high] - sold[low], due[high] - due[low]
    if before != 0 or into != 0:
        y += into * (sold[high + 1] - sold[high]) - before * (sold[low + 1] - sold[low])
        e += into * (due[high + 1] - due[high]) - before * (due[low + 1] - due[low])
        y, e = max(y - e * (1 - sharpness), 0), e * sharpness
    return y, e


@borrowing
def _between(sold: Floats, due: Floats, begin: float, end: float) -> tuple[float, float]:
    low, high, before, into, sharpness = place(begin, end, len(sold) - 2)
    return stretch_sums(sold, due, low, high, before, into, sharpness)


@borrowing
def window_sums(sold: Floats, due: Floats, at: Floats, start: float, stop: float) -> tuple[float, float]:
    sales = expected = 0.0
    for year in range(len(at)):
        y, e = _between(sold, due, at[year] + start, at[year] + stop)
        sales, expected = sales + y, expected + e
    return sales, expected


@kernel
def deviance(y: float, e: float, all_sold: float, all_due: float, to_beat: float) -> float:
    """What the Poisson deviance falls by, when a window and the rest of the year each get a rate.

    It may be 0 where it is less than `to_beat`: a Padé bound on the logarithm shows that at less cost.
    """
    gain, bound, parts = 0.0, 0.0, ((y, e), (all_sold - y, all_due - e))
    for sales, expected in parts:
        top, bottom = sales * all_due, expected * all_sold
        if sales > 0 and expected > 0:
            bound += sales * (top - bottom) * (top + 5 * bottom) / ((2 * top + bottom) * bottom)
    if bound > to_beat:
        for sales, expected in parts:
            if sales > 0 and expected > 0:
                gain += 2 * sales * math.log(sales * all_due / (expected * all_sold))
    return gain


@borrowing
def agreement(
    sold: Floats, due: Floats, first: int, at: Floats, start: float, stop: float, spread: tuple[float, float]
) -> tuple[float, float]:
    """The squared z and t statistics of the years' departures, on the root scale.

    The t minds how far the years differ, so one odd year scores 4 at most. `spread` is the dispersion and the `swing`.
    """
    weight = total = squares = years = whole = 0.0
    for position in at:
        y, e = _between(sold, due, position + start, position + stop)
        if e > 1e-9 * due[-1]:
            y, e = y + 3 / 8 * spread[0], e + 3 / 8 * spread[0]  # Anscombe's correction, for small counts.
            precision, departure = 1 / (spread[0] / (4 * e) + spread[1]), math.sqrt(y / e) - 1
            weight, total, squares = (
                weight + precision,
                total + precision * departure,
                squares + precision * departure**2,
            )
            share = (min(position + stop, len(sold) - 2) - max(position + start, first)) / (stop - start)
            years, whole = years + min(share, 1), whole + (share > 0.7)
    mean = total**2 / weight if whole > 1 else 0.0
    return mean, mean / (1 + (squares - mean) / (2 * years + 1e-9))


@borrowing
def swing(sold: Floats, due: Floats, first: int, year: float, dispersion: float) -> float:
    """The variance, on the root scale, of swings in the level that do not come back a year later."""
    month, gaps, chance, count = year / 12, 0.1, 0.0, 1.0
    end = len(sold) - 2.0
    while end - month - year >= first:
        y, e = _between(sold, due, round(end - month), round(end))
        then, due_then = _between(sold, due, round(end - month - year), round(end - year))
        if min(e, due_then) > dispersion:
            gaps += abs(math.sqrt(y / e) - math.sqrt(then / due_then))
            chance, count = chance + dispersion * (1 / e + 1 / due_then) / 8, count + 1
        end -= month
    return max(math.pi / 4 * (gaps / count) ** 2 - chance / count, 0) + 2e-4
