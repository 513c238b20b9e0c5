"""What a series' own past says at an origin, and the model's features made from it."""

import numpy as np
import polars as pl

from engine.models.features.lanes import LANES, to_lanes
from engine.panel import Panel, remembered
from engine.panel.arrays import Floats, Ints, borrowing, kernel
from engine.panel.calendar import Calendar
from engine.panel.rows import Rows, as_rows, row_of

MISSED_SALES = pl.col("idle") * pl.col("selling_rate") / pl.col("dispersion")
"""Sales that would have been expected since the last one."""
RATES = tuple(f"rate{place}" for place in range(6))
"""One for each of `Calendar.half_lives`."""
FAST, MEDIUM, SLOW = 2, 3, 4
STATE = (*RATES, "selling_rate", "selling_share", "dispersion", "idle", "age", "availability", "effects")

LARGEST_PULL = 30
"""Times the ninth decile. Real best sellers stay below it."""
FULL_EXPOSURE = np.float32(0.3)
"""A period with less, as in a dead season, says little about the level, and fades older ones in proportion."""

# Where each running sum's lanes lie in one flat buffer. The first two have lanes for each half-life.
SOLD, EXPOSED = 0, len(RATES) * LANES
SQUARES, HITS, COUNT, IDLE, LULL, LIVE, SOLD_LIVE, SEEN, AGE = range(2 * EXPOSED, 2 * EXPOSED + 9 * LANES, LANES)
_TINY = np.float32(1e-12)
"""Keeps sums that fade clear of subnormal numbers, which are slow."""


@remembered
def sales_and_exposure(panel: Panel) -> tuple[Floats, Floats]:
    """Both `(series, history)` float32, 0 where unobserved. Expected sales are a series' rate times its exposure."""
    return observed_rows(panel, slice(None))


def observed_rows(panel: Panel, rows: slice) -> tuple[Floats, Floats]:
    """The same, for a run of series. They are the caller's to change."""
    effects, in_stock = (None if array is None else array[rows] for array in (panel.effects, panel.in_stock))
    return observed_cells(panel.sales[rows], effects, in_stock)


def observed_cells(sales: Floats, effects: Floats | None, in_stock: Floats | None) -> tuple[Floats, Floats]:
    """The same, from arrays. `effects` may be one row for all series, and may run on past the sales."""
    ones = np.ones((1, sales.shape[1]), np.float32)
    return _observed_cells(*(as_rows(ones if array is None else array) for array in (sales, effects, in_stock)))


def at_mean_rate(sales: Floats, exposure: Floats) -> Floats:
    """`(series, periods)`: what each series would have sold, had its rate never changed."""
    return exposure * (sales.sum(axis=1) / np.maximum(exposure.sum(axis=1), 1e-9))[:, None]


def bounded_pull(sizes: Floats) -> Floats:
    """Weights of 1 or less, so that a series that is kept in the wrong unit cannot decide a shared fit."""
    limit = LARGEST_PULL * np.quantile(sizes[sizes > 0], 0.9, method="lower") if (sizes > 0).any() else 1
    return (limit / np.maximum(sizes, limit)).astype(np.float32)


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
def _observed_cells(sales: Rows, effects: Rows, in_stock: Rows) -> tuple[Floats, Floats]:
    sold, exposure = np.empty(sales.shape, np.float32), np.empty(sales.shape, np.float32)
    for row in range(len(sold)):
        y, effect, share = row_of(sales, row), row_of(effects, row), row_of(in_stock, row)
        for period in range(len(y)):
            exposed = effect[period] * share[period]
            seen = (y[period] >= 0) & (exposed > 0)
            sold[row, period], exposure[row, period] = (y[period], exposed) if seen else (np.float32(0), np.float32(0))
    return sold, exposure


@kernel
def _states(sales: Floats, exposure: Floats, decay: Floats, rows: Ints, origins: Ints, order: Ints) -> Floats:
    """`LANES` series advance together, so that the arithmetic vectorises. `order` sorts pairs by block, then origin."""
    table = np.full((len(rows), len(STATE)), np.nan, np.float32)
    sums, tile = np.zeros(AGE + LANES, np.float32), np.zeros((2, sales.shape[1], LANES), np.float32)
    block, period = -1, 0
    for pair in order:
        if rows[pair] // LANES != block:
            block, period = rows[pair] // LANES, 0
            sums[:] = 0
            to_lanes(sales[block * LANES : (block + 1) * LANES], tile[0])
            to_lanes(exposure[block * LANES : (block + 1) * LANES], tile[1])
        _advance(sums, tile[0, period : origins[pair]], tile[1, period : origins[pair]], decay)
        period, own = origins[pair], sums[rows[pair] % LANES :]
        if not own[AGE]:
            continue
        for k in range(len(RATES)):
            table[pair, k] = own[SOLD + k * LANES] / own[EXPOSED + k * LANES] if own[HITS] > 0 else 0
        sold = own[SOLD + SLOW * LANES]
        size = sold / (own[HITS] + _TINY)
        selling_rate, selling_share = own[SOLD_LIVE] / own[LIVE], own[HITS] / own[COUNT]
        dispersion = (own[SQUARES] + size * size) / (sold + size) if own[HITS] > 0 else np.float32(0)
        age = np.float32(min(own[AGE], 4 / (1 - decay[SLOW])))
        effects = np.float32(own[EXPOSED + MEDIUM * LANES] * (1 - decay[MEDIUM]) / (1 - decay[MEDIUM] ** own[AGE]))
        for k, value in enumerate((selling_rate, selling_share, dispersion, own[IDLE], age, own[SEEN], effects)):
            table[pair, len(RATES) + k] = value
    return table


@borrowing
def _advance(sums: Floats, sales: Floats, exposure: Floats, decay: Floats) -> None:
    """Add `(periods, LANES)` to the running sums. Nothing fades over a period that was not observed."""
    zero, one = np.float32(0), np.float32(1)
    for period in range(len(sales)):
        ys, es = sales[period], exposure[period]
        for lane in range(LANES):
            y, e = ys[lane], es[lane]
            observed, hit = min(e / FULL_EXPOSURE, one), one if y > 0 else zero
            slow = one - observed * (one - decay[SLOW])
            rate = sums[SOLD + FAST * LANES + lane] / sums[EXPOSED + FAST * LANES + lane]
            rate += sums[SOLD + SLOW * LANES + lane] / sums[EXPOSED + SLOW * LANES + lane]
            error = y - np.float32(0.5) * rate * e if sums[AGE + lane] > 0 else zero
            hits, count = sums[HITS + lane] * slow + hit, sums[COUNT + lane] * slow + observed
            lull = (sums[LULL + lane] + observed) * (one - hit)
            # A run of zeros stops counting against the selling rate once two sales have failed to come.
            trading = observed * min(max(np.float32(3) - lull * hits / (count - min(lull, count) + one), zero), one)
            fade = one - trading * (one - decay[MEDIUM])
            sums[HITS + lane], sums[COUNT + lane], sums[LULL + lane] = hits, count, lull
            sums[SQUARES + lane] = sums[SQUARES + lane] * slow + error * error
            sums[IDLE + lane] = (sums[IDLE + lane] + e) * (one - hit)
            sums[LIVE + lane] = sums[LIVE + lane] * fade + trading * e
            sums[SOLD_LIVE + lane] = sums[SOLD_LIVE + lane] * fade + y
            sums[SEEN + lane] += (one - decay[FAST]) * (observed - sums[SEEN + lane]) + _TINY
            sums[AGE + lane] += observed
        for k in range(len(RATES)):
            sold, exposed, rate = sums[SOLD + k * LANES :], sums[EXPOSED + k * LANES :], decay[k]
            for lane in range(LANES):
                fade = one - min(es[lane] / FULL_EXPOSURE, one) * (one - rate)
                sold[lane] = sold[lane] * fade + ys[lane] + _TINY * es[lane]
                exposed[lane] = exposed[lane] * fade + es[lane]


def window_means(values: Floats, rows: Ints, starts: Ints, width: int) -> Floats:
    """The mean of `values[rows[k]]` over `width` periods from `starts[k]`. NaN where none of them is in the array."""
    return _window_means(as_rows(values), rows, starts, width)


@kernel
def _window_means(values: Rows, rows: Ints, starts: Ints, width: int) -> Floats:
    means, cells = np.empty(len(rows), np.float32), values.cells
    for pair in range(len(rows)):
        if pair and rows[pair] == rows[pair - 1] and starts[pair] == starts[pair - 1]:
            means[pair] = means[pair - 1]
            continue
        first, last = max(starts[pair], 0), min(starts[pair] + width, values.shape[1])
        total = 0.0  # In float32 the order of the sum, which is the processor's, would split ties that trees then use.
        for period in range(first, last):
            total += cells[np.uint64(rows[pair] * values.stride + period)]
        means[pair] = total / (last - first) if last > first else np.nan
    return means
