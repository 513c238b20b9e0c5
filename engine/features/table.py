"""The table that the global model learns from: a row for each series, origin and block of periods ahead."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints
from engine.features.history import history_features, sales_and_exposure, states, window_means
from engine.panel import Panel


@dataclass(frozen=True)
class Layout:
    """What is fixed when the model is fitted."""

    block: int
    """Periods in a row."""
    categories: dict[str, list[str]]
    """The id columns that the model may split on, and their values."""


def feature_table(panel: Panel, layout: Layout, rows: Ints, origins: Ints, steps: Ints) -> pl.DataFrame:
    """For series `rows[k]` after `origins[k]` periods, one row for each block ahead in `steps[k]`.

    Holds `base`, the block's `sales` and `exposure` where it is in the past, and features, whose names begin `x_`.
    """
    timeline, block = panel.timeline, layout.block
    sales, exposure = sales_and_exposure(panel)
    pairs = np.repeat(np.arange(len(rows)), steps.shape[1])
    state = states(sales, exposure, timeline.frequency, rows, origins)
    wide = {"daily": 28, "weekly": 5, "monthly": 3}[timeline.frequency]

    def mean(values: Floats, at: Ints, starts: Ints, width: int) -> Floats:
        at = at if len(values) > 1 else np.zeros_like(at)
        return window_means(np.ascontiguousarray(values), at, starts, width)

    def rate(at: Ints, starts: Ints, width: int) -> Floats:
        with np.errstate(all="ignore"):
            return mean(sales, at, starts, width) / mean(exposure, at, starts, width)

    at_origin = {
        "last": rate(rows, origins - block, block),
        "year_ago": rate(rows, origins - timeline.year - wide, wide),
    }
    at_origin |= {
        f"id{n}": codes(panel.ids[name], values)[rows] for n, (name, values) in enumerate(layout.categories.items())
    }
    rows, starts = rows[pairs], origins[pairs] + steps.ravel() * block
    ahead = {
        "step": steps.ravel(),
        "sales": mean(sales, rows, starts, block),
        "exposure": mean(exposure, rows, starts, block),
        "season": rate(rows, starts - timeline.year, block),
        "wide_season": rate(rows, starts - timeline.year - (wide - block) // 2, wide),
    }
    # Last year must lie wholly before the origin.
    for name in ("season", "wide_season"):
        ahead[name][starts - timeline.year + wide > origins[pairs] + (wide - block) * (name == "season")] = np.nan
    base = pl.col("base")
    features = [
        *history_features(),
        pl.col("step"),
        pl.col("last", "season", "wide_season") / base,
        ((pl.col("wide_season") + 0.1 * base) / (pl.col("year_ago") + 0.1 * base)).alias("last_years_change"),
        *(pl.col(f"id{n}") for n in range(len(layout.categories))),
    ]
    if panel.price is not None:
        ahead |= {
            "price": mean(panel.price, rows, origins[pairs] - 1, 1),
            "old_price": mean(panel.price, rows, origins[pairs] - 3 * wide, 3 * wide),
        }
        features += [pl.col("price"), (pl.col("price") / pl.col("old_price")).alias("price_change")]
    for n, driver in enumerate(panel.drivers.values()):
        if len(driver.values) == 1 and len(panel) > 1:
            continue
        values = np.minimum(driver.values, 1) if driver.kind == "category" else driver.values
        ahead[f"driver{n}"] = mean(values, rows, starts, block)
        ahead[f"usual{n}"] = mean(values, rows, origins[pairs] - wide, wide)
        features += [pl.col(f"driver{n}"), (pl.col(f"driver{n}") - pl.col(f"usual{n}")).alias(f"change{n}")]
        if block == 1:
            ahead[f"before{n}"] = mean(values, rows, starts - 1, 1)
            features += [pl.col(f"before{n}")]
    table = state.with_columns(**at_origin)[pairs].with_columns(**ahead)
    return table.select("base", "sales", "exposure", *(x.cast(pl.Float32).name.prefix("x_") for x in features))


def codes(column: pl.Series, values: list[str]) -> Floats:
    return column.cast(pl.Enum(values), strict=False).to_physical().cast(pl.Float32).to_numpy()
