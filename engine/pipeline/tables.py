"""The run folder's `forecast` and `nodes` tables, which leaves and aggregates write alike."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from upath import UPath

from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats
from engine.pipeline.survey import Context
from engine.results import STEPS, forecast_labels
from engine.runtime.files import write_parquet

FAST = {"compression": "zstd", "compression_level": 1}


@dataclass(frozen=True)
class Figures:
    """What adds up from leaves to aggregates. Every array has a row per node."""

    mean: Floats
    """Over the whole horizon, which ordering may have extended."""
    statistical: Floats
    """The mean before overrides."""
    history: Floats
    """Recent sales."""
    steps: Floats
    """`(nodes, STEPS)`, over the job's horizon."""
    value: Floats
    """`(nodes,)`: the job's horizon at planned prices, or in units where the job has no price."""
    lost_demand: Floats
    """`(nodes,)`, over the periods of `history`."""


def write_tables(
    context: Context,
    output: UPath,
    name: str,
    nodes: pl.DataFrame,
    figures: Figures,
    shown: Floats,
    demand: Demand,
    exception: pl.Series,
) -> None:
    """`nodes` has `level` and some id columns. `shown` is the share of recent demand that sales could show."""
    job, horizon = context.job, context.job.forecast.horizon
    ids = [*job.data.keys, *job.data.attributes]
    blank = pl.repeat(None, nodes.height, dtype=pl.String, eager=True)
    nodes = pl.DataFrame({column: nodes.get_column(column, default=blank) for column in ("level", *ids)})
    sd = np.sqrt(demand.variance).astype(np.float32)
    detail = {"total": figures.mean[:, :horizon].sum(axis=1), **dict(zip(STEPS, figures.steps.T, strict=True))}
    detail |= {
        "value": figures.value,
        "lost_demand": figures.lost_demand,
        "correlation": demand.correlation,
        "history": figures.history,
        "shown": shown,
    }
    if figures.mean.shape[1] > horizon:
        detail |= {"later_mean": figures.mean[:, horizon:], "later_sd": sd[:, horizon:]}
    columns = [pl.Series(column, np.ascontiguousarray(values, np.float32)) for column, values in detail.items()]
    detail_frame = pl.DataFrame([*columns, pl.Series("whole", demand.whole), exception]).select(
        pl.all().name.prefix("_")
    )
    write_parquet(nodes.hstack(detail_frame), output / "nodes" / name, **FAST)

    values = {"mean": figures.mean[:, :horizon], "sd": sd[:, :horizon]}
    levels = job.forecast.quantiles
    values |= {
        f"q{level}": found for level, found in zip(levels, quantiles(demand.first(horizon), levels), strict=True)
    }
    if job.hierarchy.overrides is not None:
        values["statistical"] = figures.statistical[:, :horizon]
    rows = np.repeat(np.arange(nodes.height, dtype=np.uint32), horizon)
    dates = pl.Series("date", np.tile(context.dataset.timeline.future[:horizon].to_numpy(), nodes.height))
    numbers = [pl.Series(column, array.astype(np.float32).ravel()) for column, array in values.items()]
    labels = forecast_labels(nodes, job.data.keys, job.aggregate_levels)
    write_parquet(labels[rows].hstack([dates, *numbers]), output / "forecast" / name, **FAST)
