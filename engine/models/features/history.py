"""What a series' own past says at an origin, and the model's features made from it."""

import numpy as np
import polars as pl

from engine.panel import Panel, remembered
from engine.panel.arrays import Floats, Ints, kernel
from engine.panel.calendar import Calendar

MISSED_SALES = pl.col("idle") * pl.col("selling_rate") / pl.col("dispersion")
"""Sales that would have been expected since the last one."""
RATES = [f"rate{place}" for place in range(6)]
STATE = [*RATES, "selling_rate", "selling_share", "dispersion", "idle", "age", "availability", "effects"]

LANES = 64
_SUMS = 21
"""For each lane: smoothed sales and exposure at each half-life, then the nine sums that `_states` names."""
_TINY = np.float32(1e-12)
"""Keeps sums that fade clear of subnormal numbers, which are slow."""


@remembered
def sales_and_exposure(panel: Panel) -> tuple[Floats, Floats]:
    """Both `(series, history)` float32, 0 where unobserved. Expected sales are a series' rate times its exposure."""
    sales = np.array(panel.sales, np.float32, order="C")
    past = np.s_[:, : panel.timeline.history]
    exposure = np.ones_like(sales) if panel.effects is None else np.array(panel.effects[past], np.float32, order="C")
    if panel.in_stock is not None:
        exposure *= panel.in_stock
    _zero_unobserved(sales.reshape(-1), exposure.reshape(-1))
    return sales, exposure


def states(sales: Floats, exposure: Floats, calendar: Calendar, rows: Ints, origins: Ints) -> pl.DataFrame:
    """The `STATE` and `base` rate of series `rows[k]` after its first `origins[k]` periods. NaN with no history.

    Rates are per unit of exposure.
    """
    decay = (0.5 ** (1 / np.array(calendar.half_lives))).astype(np.float32)
    order = np.argsort(rows // LANES * (sales.shape[1] + 1) + origins, kind="stable")
    table = _states(sales, exposure, decay, rows.astype(np.int64), origins.astype(np.int64), order).T
    # Recent sales, with enough of the long past that the base rate is zero only if every sale was.
    base = 0.25 * pl.col("rate2") + 0.35 * pl.col("rate3") + 0.3 * pl.col("rate4") + 0.1 * pl.col("rate5")
    # The longer a silence that chance cannot explain, the less likely the series is to come back.
    alive = pl.when(MISSED_SALES > 10).then((4 * calendar.short_window / pl.col("idle")).clip(0, 1)).otherwise(1)
    return pl.DataFrame(dict(zip(STATE, table, strict=True))).with_columns(base=base * alive)


@remembered
def latest_states(panel: Panel) -> pl.DataFrame:
    """Every series' state at the panel's origin."""
    origins = np.full(len(panel), panel.timeline.history)
    return states(*sales_and_exposure(panel), panel.timeline.calendar, np.arange(len(panel)), origins)


def history_features() -> list[pl.Expr]:
    """Ratios to the base rate, so that slow and fast movers share one model."""
    base, selling = pl.col("base"), pl.col("selling_rate")
    return [
        *(pl.col(rate) / base for rate in RATES),
        selling / base,
        MISSED_SALES.alias("missed_sales"),
        (pl.col("dispersion") / base).alias("noise"),
        *map(pl.col, ("base", "selling_share", "idle", "age", "availability")),
    ]


@kernel
def _zero_unobserved(sales: Floats, exposure: Floats) -> None:
    for cell in range(len(sales)):
        seen = (sales[cell] >= 0) & (exposure[cell] > 0)
        sales[cell], exposure[cell] = (sales[cell], exposure[cell]) if seen else (np.float32(0), np.float32(0))


@kernel
def _states(sales: Floats, exposure: Floats, decay: Floats, rows: Ints, origins: Ints, order: Ints) -> Floats:
    """`LANES` series advance together, so that the arithmetic vectorises. `order` sorts pairs by block, then origin."""
    table = np.full((len(rows), 13), np.nan, np.float32)
    sums, tile = np.zeros(_SUMS * LANES, np.float32), np.zeros((2, sales.shape[1], LANES), np.float32)
    block, period = -1, 0
    for pair in order:
        if rows[pair] // LANES != block:
            block, period = rows[pair] // LANES, 0
            sums[:] = 0
            for lane in range(min(LANES, len(sales) - block * LANES)):
                for t in range(sales.shape[1]):
                    tile[0, t, lane], tile[1, t, lane] = (
                        sales[block * LANES + lane, t],
                        exposure[block * LANES + lane, t],
                    )
        _advance(sums, tile[0, period : origins[pair]], tile[1, period : origins[pair]], decay)
        period = origins[pair]
        own = sums[rows[pair] % LANES :: LANES]
        squares, hits, count, idle, _, live, sold_live, seen, age = own[12:21]
        if age:
            size, state = own[4] / (hits + _TINY), table[pair]
            for k in range(6):
                state[k] = own[k] / own[6 + k] if hits > 0 else 0
            state[6], state[7] = sold_live / live, hits / count
            state[8] = (squares + size * size) / (own[4] + size) if hits > 0 else 0
            state[9], state[10], state[11] = idle, min(age, 4 / (1 - decay[4])), seen
            state[12] = own[9] * (1 - decay[3]) / (1 - decay[3] ** age)
    return table


@kernel
def _advance(sums: Floats, sales: Floats, exposure: Floats, decay: Floats) -> None:
    """Add `(periods, LANES)` to the running sums. Nothing fades over a period that was not observed."""
    zero, one = np.float32(0), np.float32(1)
    for period in range(len(sales)):
        ys, es = sales[period], exposure[period]
        for lane in range(LANES):
            y, e, at = ys[lane], es[lane], 12 * LANES + lane
            squares, hits, count, idle = sums[at], sums[at + LANES], sums[at + 2 * LANES], sums[at + 3 * LANES]
            lull, live, sold_live = sums[at + 4 * LANES], sums[at + 5 * LANES], sums[at + 6 * LANES]
            seen, age = sums[at + 7 * LANES], sums[at + 8 * LANES]
            observed, hit = one if e > 0 else zero, one if y > 0 else zero
            slow = one - observed * (one - decay[4])
            rate = sums[2 * LANES + lane] / sums[8 * LANES + lane] + sums[4 * LANES + lane] / sums[10 * LANES + lane]
            error = y - np.float32(0.5) * rate * e if age > 0 else zero
            hits, count, lull = hits * slow + hit, count * slow + observed, (lull + observed) * (one - hit)
            # A run of zeros stops counting against the selling rate once two sales have failed to come.
            trading = observed * min(max(np.float32(3) - lull * hits / (count - min(lull, count) + one), zero), one)
            fade = one - trading * (one - decay[3])
            sums[at], sums[at + LANES], sums[at + 2 * LANES] = squares * slow + error * error, hits, count
            sums[at + 3 * LANES], sums[at + 4 * LANES] = (idle + e) * (one - hit), lull
            sums[at + 5 * LANES], sums[at + 6 * LANES] = live * fade + trading * e, sold_live * fade + y
            sums[at + 7 * LANES], sums[at + 8 * LANES] = (
                seen + (one - decay[2]) * (observed - seen) + _TINY,
                age + observed,
            )
        for k in range(6):
            sold, exposed, rate = sums[k * LANES :], sums[(6 + k) * LANES :], decay[k]
            for lane in range(LANES):
                fade = rate if es[lane] > 0 else one
                sold[lane], exposed[lane] = (
                    sold[lane] * fade + ys[lane] + _TINY * es[lane],
                    exposed[lane] * fade + es[lane],
                )


@kernel
def window_means(values: Floats, rows: Ints, starts: Ints, width: int) -> Floats:
    """The mean of `values[rows[k]]` over `width` periods from `starts[k]`. NaN where none of them is in the array."""
    means = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        first, last = max(starts[pair], 0), min(starts[pair] + width, values.shape[1])
        total = np.float32(0)
        window = values[rows[pair], first : max(last, first)]
        for period in range(len(window)):
            total += window[period]
        means[pair] = total / (last - first) if last > first else np.nan
    return means
