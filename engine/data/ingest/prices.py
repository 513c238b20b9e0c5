"""From the prices that tables give to a price for every period: slips are mended, and gaps get the regular price."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.promotions import ShardPlan
from engine.panel.arrays import Flags, Floats, Ints, kernel
from engine.panel.calendar import Calendar
from engine.panel.timeline import Timeline


@dataclass(frozen=True)
class PriceRules:
    mistyped_ratio: float = 4.0
    """A slip of the decimal mark is tenfold, and few real offers go below a quarter of the regular price."""
    lone_ratio: float = 2.0
    """For a price that held for one period only, such as that of a damaged unit."""
    response: float = 1.5
    """A past price that far off was real if sales moved by this factor."""
    regular_days: int = 28
    """A cut at the till is the new regular price once it has lasted half of these. Few promotions do."""
    believed: tuple[float, float] = (0.95, 1.5)
    """Between these multiples of the regular price, the last price at the till is a lasting change."""


RULES = PriceRules()


@dataclass(frozen=True)
class Prices:
    price: Floats
    """`(series, periods)`, NaN only before a series' first price."""
    regular: Floats | None
    """The same without the plans' promotions, if there are plans."""
    mistyped: Floats
    """`(2, series)`: the first planned price that was replaced, or NaN, and the regular price that it got."""
    findings: dict[str, Ints]
    """Counts by series."""

    def mistyped_table(self, keys: pl.DataFrame) -> pl.DataFrame:
        planned, regular = self.mistyped
        return keys.with_columns(planned_price=planned, regular_price=regular).filter(~np.isnan(planned))


def complete_prices(
    given: Floats, before: Floats, sold: Flags | None, plans: Sequence[ShardPlan],
    sales: Floats, start: Ints, closed: Flags | None, timeline: Timeline,
) -> Prices:  # fmt: skip
    """`given` is `(series, periods)` with gaps, and is changed. `sold` marks its past cells that the sales gave."""
    history, calendar = timeline.history, timeline.calendar
    if plans:
        discount, promoted = _lay_plans(given, sold, plans)
    window = calendar.periods(2 * RULES.regular_days, at_least=5)
    slips, mistyped = _mend(given, sales, window, RULES.mistyped_ratio, RULES.lone_ratio, RULES.response)
    regular = np.where(promoted, np.float32("nan"), given) if plans else given
    last, at_till = np.full(len(given), -1), before
    if sold is not None:
        last, at_till = regular_prices(regular, history, calendar)
        last[~sold[np.arange(len(sold)), last]] = -1
    on_sale = (start, np.zeros((0, 0), bool) if closed is None else closed, history, timeline.periods)
    carried, price = _carry_forward(regular, before, last, at_till, *on_sale), regular
    if plans:
        price = np.where(np.isnan(given), regular, given)
        _carry_forward(price, before, np.full(len(given), -1), at_till, *on_sale)
        regular = np.fmax(regular, price)
        price = np.fmin(np.where(discount == 0, regular, price), regular * (1 - discount))
    findings = {
        "implausible_past_prices": slips,
        "mistyped_planned_prices": ~np.isnan(mistyped[0]),
        "prices_carried_forward": carried[:, 0],
        "future_prices_carried_forward": carried[:, 1],
        "series_without_price": np.isnan(price[:, timeline.periods - 1]),
    }
    return Prices(price, regular if plans else None, mistyped, findings)


def _lay_plans(given: Floats, sold: Flags | None, plans: Sequence[ShardPlan]) -> tuple[Floats, Flags]:
    """Put the plans' prices into `given`. Gives their discounts, and the cells whose price is not the regular one."""
    discount, promoted = np.full_like(given, np.nan), np.zeros(given.shape, bool)
    happened = (
        np.zeros(given.shape, bool) if sold is None else np.pad(sold, ((0, 0), (0, given.shape[1] - sold.shape[1])))
    )
    # A list of price changes has a row only for each change, which outlasts a promotion that it falls in.
    lasting = ~happened & ~np.isnan(given) & np.isnan(np.roll(given, 1, axis=1))
    for plan in plans:
        price, share = plan.prices()
        priced = ~np.isnan(price) & ~happened
        given[priced], discount[priced], lasting[priced] = price[priced], np.nan, False
        np.copyto(discount, share, where=~np.isnan(share) & ~happened)
        promoted |= plan.promoted()
    return discount, promoted & ~lasting


def regular_prices(price: Floats, history: int, calendar: Calendar) -> tuple[Ints, Floats]:
    """`(series,)`: the last past period with a price, or -1, and the regular price as the till then showed it."""
    return _regular(price, history, calendar.periods(RULES.regular_days, at_least=3), *RULES.believed)


@kernel
def _recent_median(price: Floats, last: int, window: int, values: Floats) -> float:
    """The upper median of the prices in the `window` up to `last`, or of the last three if that has fewer."""
    count = 0
    for period in range(last, -1, -1):
        if count >= 3 and period <= last - window:
            break
        if not np.isnan(price[period]):
            place = count
            while place and values[place - 1] > price[period]:
                values[place], place = values[place - 1], place - 1
            values[place], count = price[period], count + 1
    return values[count // 2] if count else np.nan


@kernel
def _regular(prices: Floats, history: int, window: int, low: float, high: float) -> tuple[Ints, Floats]:
    last, regular = np.full(len(prices), -1), np.full(len(prices), np.nan, np.float32)
    values = np.empty(window + 3, np.float32)
    for row, price in enumerate(prices):
        period = history - 1
        while period >= 0 and np.isnan(price[period]):
            period -= 1
        if period >= 0:
            usual = max(_recent_median(price, period, window, values), _recent_median(price, period, 0, values))
            last[row], regular[row] = period, price[period] if low <= price[period] / usual <= high else usual
    return last, regular


@kernel
def _mend(prices: Floats, sales: Floats, window: int, far: float, lone: float, response: float) -> tuple[Ints, Floats]:
    """Blank past prices that are far off and that sales ignored, and give such future ones the regular price."""
    past, planned = np.zeros(len(prices), np.int64), np.full((2, len(prices)), np.nan, np.float32)
    history, values = sales.shape[1], np.empty(window + 3, np.float32)
    for row, price in enumerate(prices):
        least, most = np.float32(np.inf), np.float32(0)
        for value in price:
            least, most = value if value < least else least, value if value > most else most
        if not most > lone * least:
            continue
        regular = _recent_median(price, history - 1, window, values)
        regular = np.nanmedian(price) if np.isnan(regular) else regular
        known, rate, first = np.flatnonzero(~np.isnan(price[:history])), np.nanmean(sales[row]), 0
        given, lowest, highest = price[known], regular / far, regular * far
        while first < len(known):
            value, stop = given[first], first + 1
            while stop < len(known) and 1 / lone <= given[stop] / value <= lone:
                stop += 1
            spell, before = given[first:stop], given[first - 1] if first else regular
            low = spell.max() < regular / far or (stop == first + 1 and value * lone < min(before, regular))
            high = spell.min() > regular * far or (stop == first + 1 and value > max(before, regular) * lone)
            sold = np.nanmean(sales[row][known[first:stop]]) if low or high else rate
            if (low and sold < rate * response) or (high and sold > rate / response):
                price[known[first:stop]] = np.nan
                past[row] += stop - first
            else:
                lowest, highest = min(lowest, spell.min()), max(highest, spell.max())
            first = stop
        for period in range(len(price) - 1, history - 1, -1):
            if price[period] < lowest or price[period] > highest:
                planned[0, row], planned[1, row], price[period] = price[period], regular, regular
    return past, planned


@kernel
def _carry_forward(
    price: Floats, before: Floats, last_sold: Ints, regular: Floats, start: Ints, closed: Flags, history: int, stop: int
) -> Ints:
    """Fill each gap with the last price, but with `regular` after the period `last_sold`.

    Gives the `(series, 2)` past and future periods on sale, up to `stop`, that were filled.
    """
    carried = np.zeros((len(price), 2), np.int64)
    for series in range(len(price)):
        last = before[series]
        for period in range(price.shape[1]):
            if not np.isnan(price[series, period]):
                last = regular[series] if period == last_sold[series] else price[series, period]
            elif not np.isnan(last):
                price[series, period] = last
                if start[series] <= period < stop and not (len(closed) and closed[series, period]):
                    carried[series, int(period >= history)] += 1
    return carried
