"""Stock-outs that nobody recorded, found from the gaps between sales.

A gap is the number of zeros after a period with a sale. In stock, it is geometric: each period is empty with chance
`quiet`. With chance `outages` it is a stock-out instead, which goes on with chance `lasting`. The mixture is fitted
to each series by EM. It needs no distribution for the quantities, so lumpy and fractional demand are judged alike.
"""

from collections import Counter

import numpy as np

from engine.panel import Panel
from engine.panel.arrays import Floats, Ints, kernel

_LONGEST = 64
"""Longer gaps count as this long in the fit."""
_NEIGHBOURS = 8
"""The gaps on each side that show whether trade was slow anyway."""


def detect_stockouts(panel: Panel, delisted_after_days: int) -> tuple[Floats, Counter[str]]:
    """`(series, history)`: the chance that each period was in stock, where that is under a half, and otherwise 1."""
    timeline = panel.timeline
    share, runs, delisted = _detect(
        np.ascontiguousarray(panel.sales, np.float32),
        timeline.calendar.week,
        timeline.year,
        timeline.calendar.periods(delisted_after_days),
    )
    return share, +Counter(stockouts_detected=runs, series_taken_as_delisted=delisted)


@kernel
def _detect(sales: Floats, week: int, year: int, patience: int) -> tuple[Floats, int, int]:
    share, history = np.ones_like(sales), sales.shape[1]
    sold_at, gaps = np.empty(history + 1, np.int32), np.empty(history + 1, np.int32)
    trading = np.empty(history, np.bool_)
    runs = delisted = 0
    for row in range(len(sales)):
        _mark_trading(sales[row], week, trading)
        count = _find_gaps(sales[row], trading, sold_at, gaps)
        if count < 4:
            continue
        quiet, outages, lasting = _fit_gaps(gaps[:count], _most_quiet(sales[row], sold_at[:count], gaps[:count]))
        shortest = 1
        while shortest < history and _outage_chance(shortest, quiet, outages, lasting) <= 0.5:
            shortest += 1
        for place in range(count):
            if gaps[place] < shortest:
                continue
            begin, end = sold_at[place] + 1, sold_at[place + 1]
            nearby = max(quiet, _quiet_nearby(gaps[:count], place, outages))
            chance = _outage_chance(gaps[place], nearby, outages, max(lasting, nearby))
            if chance <= 0.5 or (end - begin > 3 * week and _recurs(sales[row], begin, end, year, quiet)):
                continue
            if end == history and end - begin > patience:
                delisted += 1
                continue
            runs += 1
            for period in range(begin, end):
                if trading[period] and sales[row, period] == 0:
                    share[row, period] = 1 - chance
    return share, runs, delisted


@kernel
def _mark_trading(sales: Floats, week: int, trading: Ints) -> None:
    """Observed periods, less the weekdays that hardly ever sell."""
    selling = 0
    for period in range(len(sales)):
        selling += sales[period] > 0
    for weekday in range(week):
        own = 0
        for period in range(weekday, len(sales), week):
            own += sales[period] > 0
        usual = 4 * week * own >= selling
        for period in range(weekday, len(sales), week):
            trading[period] = usual & (sales[period] >= 0)


@kernel
def _find_gaps(sales: Floats, trading: Ints, sold_at: Ints, gaps: Ints) -> int:
    """Fill in each period with a sale and the gap after it, and return how many there are."""
    count = zeros = 0
    for period in range(len(sales)):  # no branch: whether a period sells is a coin toss to the processor
        sold_at[count], gaps[count] = period, zeros
        count += sales[period] > 0
        zeros += trading[period] & (sales[period] == 0)
    sold_at[count], gaps[count] = len(sales), zeros
    for place in range(count):
        gaps[place] = gaps[place + 1] - gaps[place]
    return count


@kernel
def _most_quiet(sales: Floats, sold_at: Ints, gaps: Ints) -> float:
    """The chance of a zero that the sizes of a regular seller's sales imply, as a negative binomial cut off at zero.

    It lets single empty periods count against a fast mover. It is 1, which is no limit, for a series that is empty
    half of the time, or that sells fractions or packs.
    """
    count = len(sold_at)
    if gaps.sum() >= count or count < 20:
        return 1.0
    total = squares = fractions = 0.0
    odd = 0
    for period in sold_at:
        size = sales[period]
        total, squares = total + size, squares + size**2
        fractions, odd = fractions + size - int(size), odd + int(size) % 2
    if fractions > 0 or not 0.2 * count < odd < 0.8 * count or squares - total**2 / count < 0.3 * total:
        return 1.0
    quiet = 0.0
    for _ in range(6):
        mean = (1 - quiet) * total / count
        spread = max(squares / total - mean, 1.01)  # variance over mean
        quiet = spread ** (-mean / (spread - 1))
    return max(quiet, 1e-4) if quiet < 0.25 else 1.0


@kernel
def _fit_gaps(gaps: Ints, most_quiet: float) -> tuple[float, float, float]:
    """`quiet`, `outages` and `lasting`. The last gap is cut off by the origin, and is left out."""
    seen, count, longest = np.zeros(_LONGEST + 1), len(gaps) - 1, 0
    for gap in gaps[:count]:
        seen[min(gap, _LONGEST)] += 1
        longest = max(longest, min(gap, _LONGEST))
    quiet, outages, lasting = min(1 - (seen[0] + 0.5) / (count + 1), most_quiet), 0.03, 0.8
    for _ in range(10):
        # A stock-out lasts at least twice as long as a wait in stock; otherwise the two could not be told apart.
        lasting = max(lasting, (1 + quiet) / 2)
        odds, step = outages * (1 - lasting) / ((1 - outages) * (1 - quiet) * quiet), lasting / quiet
        found = found_zeros = zeros = 0.0
        for length in range(1, longest + 1):
            weight = seen[length] * odds / (1 + odds)
            found, found_zeros, zeros = found + weight, found_zeros + weight * length, zeros + seen[length] * length
            odds = min(odds * step, 1e12)
        quiet = min((zeros - found_zeros + 0.5) / (zeros - found_zeros + count - found + 1), most_quiet)
        outages, lasting = min((found + 0.1) / (count + 10), 0.35), 1 - (found + 0.5) / (found_zeros + 4)
    return quiet, outages, max(lasting, (1 + quiet) / 2)


@kernel
def _outage_chance(gap: int, quiet: float, outages: float, lasting: float) -> float:
    usual = (1 - outages) * (1 - quiet) * quiet * (quiet / lasting) ** (gap - 1)
    return outages * (1 - lasting) / (outages * (1 - lasting) + usual)


@kernel
def _quiet_nearby(gaps: Ints, place: int, outages: float) -> float:
    """`quiet` around a gap, less a standard error. It counts sales that follow sales, so long gaps do not sway it."""
    count = running = 0
    for near in range(max(0, place - _NEIGHBOURS), min(len(gaps) - 1, place + _NEIGHBOURS + 1)):
        count += near != place
        running += gaps[near] == 0
    chance = (running + 0.5) / (count + 1)
    return 1 - (chance + np.sqrt(chance * (1 - chance) / (count + 1))) / (1 - outages)


@kernel
def _recurs(sales: Floats, begin: int, end: int, year: int, quiet: float) -> bool:
    """The same stretch was all but empty a year before or after too: it is the season."""
    for shift in (-year, year):
        seen = selling = 0
        for period in range(max(begin + shift, 0), max(0, min(end + shift, len(sales)))):
            seen += sales[period] >= 0
            selling += sales[period] > 0
        if 3 * seen >= end - begin and selling < 0.2 * (1 - quiet) * seen:
            return True
    return False
