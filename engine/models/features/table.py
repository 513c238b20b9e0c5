"""The table that the global model learns from: a row for each series, origin and block of periods ahead."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.models.features.history import history_features, latest_states, sales_and_exposure, states, window_means
from engine.models.features.lags import BASE, lag_features
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints


@dataclass(frozen=True)
class FeatureLayout:
    """What is fixed when the model is fitted."""

    block: int
    """Periods in a row."""
    yearly: bool
    """History is long enough to learn from last year and from the date, not just to memorise them."""
    drivers: tuple[str, ...]
    promotions: tuple[str, ...]
    """The flags and categories among them whose spells are read closely."""
    lag_years: int | None = None
    """Where the model learns its own calendar: how many years back it looks."""
    discounts: tuple[int, ...] = ()
    """Each driver's `discount_sign`."""

    def directions(self, features: list[str]) -> list[int]:
        """For each feature, 1 or -1 if the forecast may only rise or only fall with it, and else 0."""
        signs = {f"x_driver{n}{part}": sign for n, sign in enumerate(self.discounts) for part in ("", "_change")}
        return [signs.get(feature, 0) for feature in features]


@dataclass(frozen=True)
class Examples:
    """All `(rows,)`: each row's series, the periods seen at its origin, and the first period of its block."""

    series: Ints
    origin: Ints
    start: Ints

    def mean(self, values: Floats, first: Ints, width: int) -> Floats:
        return window_means(values, self.series, first, width)

    def rate(self, sales: Floats, exposure: Floats, first: Ints, width: int) -> Floats:
        with np.errstate(all="ignore"):
            return self.mean(sales, first, width) / self.mean(exposure, first, width)


Group = tuple[dict[str, Floats], list[pl.Expr]]
"""Raw columns, and the features made from them."""


def feature_table(panel: Panel, layout: FeatureLayout, series: Ints, origins: Ints, steps: Ints) -> pl.DataFrame:
    """For `series[k]` after `origins[k]` periods, one row for each block ahead in `steps[k]`.

    Holds `base`, the block's `sales` and `exposure` where it is in the past, and features, whose names begin `x_`.
    """
    sales, exposure = sales_and_exposure(panel)
    pairs, block = np.repeat(np.arange(len(series)), steps.shape[1]), layout.block
    rows = Examples(series[pairs], origins[pairs], origins[pairs] + steps.ravel() * block)
    raw = {
        "step": steps.ravel(),
        "sales": rows.mean(sales, rows.start, block),
        "exposure": rows.mean(exposure, rows.start, block),
        "last": rows.rate(sales, exposure, rows.origin - block, block),
    }
    features = [*history_features(), pl.col("step"), pl.col("last") / BASE]
    groups = [_calendar(panel, layout, rows, sales, exposure), _price(panel, layout, rows)]
    groups += [] if layout.lag_years is None else [lag_features(panel, rows, sales, exposure, layout.lag_years)]
    groups += [
        _driver(f"driver{n}", panel, name, layout, rows, sales, exposure) for n, name in enumerate(layout.drivers)
    ]
    for columns, expressions in groups:
        raw |= columns
        features += expressions
    calendar, now = panel.timeline.calendar, (origins == panel.timeline.history).all()
    state = latest_states(panel)[series] if now else states(sales, exposure, calendar, series, origins)
    table = state[pairs].with_columns(**raw)
    return table.select("base", "sales", "exposure", *(x.cast(pl.Float32).name.prefix("x_") for x in features))


def _calendar(panel: Panel, layout: FeatureLayout, rows: Examples, sales: Floats, exposure: Floats) -> Group:
    timeline, block = panel.timeline, layout.block
    raw = {"date": timeline.starts.to_numpy()[rows.start]}
    features = [pl.col("date").dt.weekday().alias("weekday")] if block < timeline.calendar.week else []
    if not layout.yearly:
        return raw, features
    wide, then = 4 * timeline.calendar.short_window, rows.start - timeline.year
    for name, first, width in (("season", then, block), ("wide_season", then - (wide - block) // 2, wide)):
        raw[name] = np.where(first + width <= rows.origin, rows.rate(sales, exposure, first, width), np.float32("nan"))
    raw["year_ago"] = rows.rate(sales, exposure, rows.origin - timeline.year - wide, wide)
    change = (pl.col("wide_season") + 0.1 * BASE) / (pl.col("year_ago") + 0.1 * BASE)
    lags = [pl.col("season", "wide_season") / BASE, change.alias("last_years_change")]
    return raw, [*features, *lags, pl.col("date").dt.ordinal_day().alias("day_of_year")]


def _price(panel: Panel, layout: FeatureLayout, rows: Examples) -> Group:
    """Nothing here may depend on a future price, which acts through its own bounded factor alone."""
    long = 8 * panel.timeline.calendar.short_window
    if panel.price is not None:
        raw = {
            "price": rows.mean(panel.price, rows.origin - 1, 1),
            "old_price": rows.mean(panel.price, rows.origin - long, long),
        }
        return raw, [pl.col("price"), (pl.col("price") / pl.col("old_price")).alias("price_change")]
    if panel.effects is None or any(layout.discounts):  # Through the effects, a tree could undo a deeper discount.
        return {}, []
    raw = {"coming_effects": rows.mean(panel.effects, rows.start, layout.block)}
    return raw, [pl.col("coming_effects") / pl.col("effects")]


def _driver(
    label: str, panel: Panel, name: str, layout: FeatureLayout, rows: Examples, sales: Floats, exposure: Floats
) -> Group:
    driver, near = panel.drivers[name], panel.timeline.calendar.short_window
    values = np.minimum(driver.values, 1) if driver.kind == "category" else driver.values
    raw = {label: rows.mean(values, rows.start, layout.block)}
    if driver.kind != "number" and name not in layout.promotions:
        return raw, [pl.col(label)]
    raw[f"{label}_usual"] = rows.mean(values, rows.origin - 4 * near, 4 * near)
    features = [pl.col(label), (pl.col(label) - pl.col(f"{label}_usual")).alias(f"{label}_change")]
    if driver.kind == "number" or layout.block > 1:
        return raw, features
    # Where in a promotion the period falls, and how the last ones went against what was expected of them.
    on = values[:, : panel.timeline.history]
    spell = {
        "eve": (rows.start - 1, 1),
        "next": (rows.start + 1, 1),
        "before": (rows.start - near, near),
        "after": (rows.start + 1, near),
        "round": (rows.start - near // 2, near),
        "wide": (rows.start - 2 * near, 4 * near),
        "year_ago": (rows.start - panel.timeline.year - near // 2, near),
    }
    raw |= {f"{label}_{part}": rows.mean(values, *window) for part, window in spell.items()}
    raw[f"{label}_on"] = rows.rate(sales * on, exposure * on, rows.origin - 16 * near, 16 * near)
    raw[f"{label}_off"] = rows.rate(sales * (1 - on), exposure * (1 - on), rows.origin - 4 * near, 4 * near)
    return raw, [
        *features,
        *(pl.col(f"{label}_{part}") for part in spell),
        pl.col(f"{label}_on", f"{label}_off") / BASE,
    ]
