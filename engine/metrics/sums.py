"""The sums that every metric is made from. Those of any two sets of series add up to those of both."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.metrics.coverage import covered, randomised_rank
from engine.metrics.past import CLASSES, Past
from engine.panel.arrays import Floats

Cells = dict[str, Floats]
"""Terms by name, each `(series, periods)`, and 0 where the outcome is NaN."""


def point_cells(mean: Floats, actual: Floats) -> Cells:
    seen = np.isfinite(actual)
    actual = np.where(seen, actual, 0).astype(float)
    error = np.where(seen, mean - actual, 0)
    return {
        "count": seen,
        "actual": actual,
        "error": error,
        "absolute_error": np.abs(error),
        "squared_error": error**2,
    }


def coverage_cells(demand: Demand, actual: Floats, uniforms: Floats) -> Cells:
    return {f"inside_{name}": flags for name, flags in covered(randomised_rank(demand, actual, uniforms)).items()}


def pinball_cells(demand: Demand, actual: Floats, levels: Sequence[float]) -> Cells:
    """The mean loss over the levels."""
    if not levels:
        return {}
    gaps = (np.nan_to_num(actual - found.astype(float)) for found in quantiles(demand, levels))
    losses = (gap * (level - (gap < 0)) for gap, level in zip(gaps, levels, strict=True))
    return {"pinball_loss": sum(losses, np.zeros(actual.shape)) / len(levels)}


def sum_cells(cells: Cells, past: Past, weight: Floats) -> pl.DataFrame:
    """A row for each `demand_class` and `step`. Step 0 is the whole horizon, as an RMSSE does not add up over steps.

    `cells` holds at least `point_cells`. `weight` is `(series,)`.
    """
    actual, sold = cells["actual"], cells["actual"] > 0
    relative = np.divide(cells["absolute_error"], actual, out=np.zeros(actual.shape), where=sold)
    cells = cells | {"squared_actual": actual**2, "sold": sold, "relative_error": relative}
    terms = {name: np.column_stack([values.sum(axis=1), values]) for name, values in cells.items()}
    terms |= _scaled(terms, past, weight[:, None])
    member = (past.demand_class == np.arange(len(CLASSES))[:, None]).astype(float)
    place, step = np.indices((len(CLASSES), actual.shape[1] + 1)).reshape(2, -1)
    sums = {name: (member @ values).ravel() for name, values in terms.items()}
    table = pl.DataFrame({"demand_class": pl.Series(CLASSES).gather(place), "step": step, **sums})
    return table.filter(pl.col("count") > 0)


def _scaled(terms: Mapping[str, Floats], past: Past, weight: Floats) -> Cells:
    """Each series' own scaled errors. One whose history never changed has no scale, and is left out."""
    usable = (terms["count"] > 0) & (past.absolute_scale > 0)[:, None]

    def over(name: str, scale: Floats) -> Floats:
        return np.divide(terms[name], terms["count"] * scale[:, None], out=np.zeros(usable.shape), where=usable)

    rmsse = np.sqrt(over("squared_error", past.squared_scale))
    scaled = {
        "scaled_series": usable,
        "scaled_absolute_error": over("absolute_error", past.absolute_scale),
        "scaled_root_error": rmsse,
        "weight": weight * usable,
        "weighted_root_error": weight * rmsse,
    }
    if "pinball_loss" in terms:
        scaled["weighted_pinball_loss"] = weight * over("pinball_loss", past.absolute_scale)
    return scaled
