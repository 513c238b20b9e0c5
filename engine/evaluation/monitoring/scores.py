"""The score history: sums by level, origin and date."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.evaluation.monitoring.issued import Issued
from engine.evaluation.monitoring.watch import Watch
from engine.metrics.coverage import stable_uniforms
from engine.metrics.sums import coverage_cells, point_cells
from engine.results import Result

SCORES = "monitoring.parquet"
KEY = ("basis", "level", "origin", "date")
COUNTS = ("count", "inside_80", "inside_95", "overridden")


def basis_of(run: Result) -> str:
    """Forecasts and scores compare only while this stays the same."""
    return f"{run.timeline.frequency} {run.manifest['settings']['data']['target']} by {run.leaf_level}"


def score(issued: Sequence[Issued], watch: Watch, after: dt.date, basis: str) -> list[pl.DataFrame]:
    """A table for each origin that has forecasts for dates since `after`."""
    dates, levels = watch.dates, pl.Series("level", list(watch.levels))
    member = np.array([watch.nodes["level"] == level for level in levels], float)
    days, hashes, tables = dates.to_physical().to_numpy(), watch.nodes["_node"].to_numpy(), []
    for forecast in issued:
        scored = np.flatnonzero((dates > after).to_numpy() & np.isfinite(forecast.mean).any(axis=0))
        if not len(scored):
            continue
        mean, sd, statistical = (array[:, scored] for array in (forecast.mean, forecast.sd, forecast.statistical))
        actual = np.where(np.isfinite(mean), watch.actual[:, scored], np.nan)
        cells = point_cells(mean, actual)
        cells |= coverage_cells(watch.demand(mean, sd), actual, stable_uniforms(hashes, days[scored]))
        overridden = cells["count"] & ~np.isclose(mean, statistical, rtol=1e-4, atol=0)
        cells |= {
            "overridden": overridden,
            "overridden_error": cells["absolute_error"] * overridden,
            "statistical_error": np.where(overridden, np.abs(statistical - actual), 0),
        }
        level, period = np.indices((len(levels), len(scored))).reshape(2, -1)
        labels = {"level": levels.gather(level), "origin": forecast.origin, "date": dates.gather(scored[period])}
        sums = {name: (member @ values).ravel() for name, values in cells.items()}
        table = pl.DataFrame({"basis": basis, **labels, "step": scored[period] - forecast.first + 1, **sums})
        tables.append(table.filter(pl.col("count") > 0).cast(dict.fromkeys(COUNTS, pl.Int64)))
    return tables


def merged(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Each pair of origin and date once, with its latest score."""
    return pl.concat(tables).unique(KEY, keep="last").sort(KEY)
