"""The run folder's `forecast` and `nodes` tables, which leaves and aggregates write alike."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats
from engine.pipeline.survey import Context
from engine.results import STEPS, forecast_labels
from engine.runtime.files import write_parquet, writing

FAST = {"compression": "zstd", "compression_level": 1}
ROW_GROUP = 1 << 17
"""Rows of the forecast that a reader who wants a few series can skip, or must read, together."""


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
    labels = forecast_labels(nodes, job.data.keys, job.aggregate_levels)
    _write_forecast(labels, context.dataset.timeline.future[:horizon], values, output / "forecast" / name)


def _write_forecast(labels: pl.DataFrame, dates: pl.Series, values: dict[str, Floats], path: UPath) -> None:
    """Through Arrow, which takes each label as a code. Polars would hash its text again for every date."""
    rows = pa.array(np.repeat(np.arange(labels.height, dtype=np.int32), len(dates)))
    columns = {label.name: label.to_arrow().cast(pa.string()).dictionary_encode().take(rows) for label in labels}
    columns["date"] = pa.array(np.tile(dates.to_physical().to_numpy(), labels.height)).view(pa.date32())
    columns |= {name: pa.array(np.ascontiguousarray(array, np.float32).ravel()) for name, array in values.items()}
    options = {"row_group_size": ROW_GROUP, "write_batch_size": ROW_GROUP, **FAST}
    with writing(path) as file:
        # Without Arrow's own schema, the labels read back as plain text.
        pq.write_table(pa.table(columns), file, use_dictionary=labels.columns, store_schema=False, **options)
