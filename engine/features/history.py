"""What a series' own past says at an origin, and the model's features made from it."""

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints, kernel
from engine.panel import Panel, remembered
from engine.timeline import Frequency

HALF_LIVES: dict[Frequency, tuple[float, ...]] = {
    "daily": (1.5, 4, 10, 24, 60, 200),
    "weekly": (0.5, 1.5, 3, 6, 15, 50),
    "monthly": (0.5, 1.5, 3, 6, 12, 36),
}
NEAR: dict[Frequency, int] = {"daily": 7, "weekly": 2, "monthly": 1}
"""Periods in the shortest rolling window. The others are multiples of it."""
MISSED_SALES = pl.col("idle") * pl.col("selling_rate") / pl.col("dispersion")
"""Sales that would have been expected since the last one."""
RATES = [f"rate{place}" for place in range(6)]
STATE = [*RATES, "selling_rate", "selling_share", "dispersion", "idle", "age", "availability", "effects"]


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


def states(sales: Floats, exposure: Floats, frequency: Frequency, rows: Ints, origins: Ints) -> pl.DataFrame:
    """The `STATE` and `base` rate of series `rows[k]` after its first `origins[k]` periods. NaN with no history.

    Pairs are sorted by row, then origin. Rates are per unit of exposure.
    """
    decay = (0.5 ** (1 / np.array(HALF_LIVES[frequency]))).astype(np.float32)
    table = _states(sales, exposure, decay, rows.astype(np.int64), origins.astype(np.int64))
    # Recent sales, with enough of the long past that the base rate is zero only if every sale was.
    base = 0.25 * pl.col("rate2") + 0.35 * pl.col("rate3") + 0.3 * pl.col("rate4") + 0.1 * pl.col("rate5")
    # The longer a silence that chance cannot explain, the less likely the series is to come back.
    alive = pl.when(MISSED_SALES > 10).then((4 * NEAR[frequency] / pl.col("idle")).clip(0, 1)).otherwise(1)
    return pl.DataFrame(dict(zip(STATE, table, strict=True))).with_columns(base=base * alive)


@remembered
def latest_states(panel: Panel) -> pl.DataFrame:
    """Every series' state at the panel's origin."""
    origins = np.full(len(panel), panel.timeline.history)
    return states(*sales_and_exposure(panel), panel.timeline.frequency, np.arange(len(panel)), origins)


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
def _states(sales: Floats, exposure: Floats, decay: Floats, rows: Ints, origins: Ints) -> Floats:
    """Written without branches on the sales, which no processor can predict, and with every sum in a register."""
    table = np.full((13, len(rows)), np.nan, np.float32)
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-12)
    d0, d1, d2, d3, d4, d5 = decay[0], decay[1], decay[2], decay[3], decay[4], decay[5]
    pair = 0
    while pair < len(rows):
        row, period, age = rows[pair], 0, 0
        s0 = s1 = s2 = s3 = s4 = s5 = e0 = e1 = e2 = e3 = e4 = e5 = zero
        squares = hits = count = idle = lull = live = sold_live = seen = zero
        while pair < len(rows) and rows[pair] == row:
            while period < origins[pair]:
                y, e = sales[row, period], exposure[row, period]
                period += 1
                seen = seen * d2 + (one - d2) * np.float32(e > 0) + tiny
                if e <= 0:
                    continue
                error = y - np.float32(0.5) * (s2 * e4 + s4 * e2) / (e2 * e4) * e if age else zero
                miss = one - min(y * np.float32(1e12), one)
                age += 1
                squares, hits, count = squares * d4 + error * error, hits * d4 + (one - miss), count * d4 + one
                idle, lull = (idle + e) * miss, (lull + one) * miss
                # A run of zeros stops counting against the selling rate once two sales have failed to come.
                trading = min(max(np.float32(3) - lull * hits / (count - min(lull, count) + one), zero), one)
                fade = one - trading * (one - d3)
                live, sold_live = live * fade + trading * e, sold_live * fade + y
                y += tiny  # Keeps long runs of zeros clear of subnormal numbers, which are slow.
                s0, s1, s2, s3, s4, s5 = s0 * d0 + y, s1 * d1 + y, s2 * d2 + y, s3 * d3 + y, s4 * d4 + y, s5 * d5 + y
                e0, e1, e2, e3, e4, e5 = e0 * d0 + e, e1 * d1 + e, e2 * d2 + e, e3 * d3 + e, e4 * d4 + e, e5 * d5 + e
            if age:
                rates = (s0 / e0, s1 / e1, s2 / e2, s3 / e3, s4 / e4, s5 / e5)
                for place in range(6):
                    table[place, pair] = rates[place] if hits > 0 else 0
                size = s4 / (hits + tiny)
                table[6, pair], table[7, pair] = sold_live / live, hits / count
                table[8, pair] = (squares + size * size) / (s4 + size) if hits > 0 else 0
                table[9, pair], table[10, pair], table[11, pair] = idle, min(age, 4 / (1 - d4)), seen
                table[12, pair] = e3 * (1 - d3) / (1 - d3**age)
            pair += 1
    return table


@kernel
def window_means(values: Floats, rows: Ints, starts: Ints, width: int) -> Floats:
    """The mean of `values[rows[k]]` over `width` periods from `starts[k]`. NaN where none of them is in the array."""
    means = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        first, last = max(starts[pair], 0), min(starts[pair] + width, values.shape[1])
        total = np.float32(0)
        for period in range(first, last):
            total += values[rows[pair], period]
        means[pair] = total / (last - first) if last > first else np.nan
    return means
