"""The watched nodes' earlier forecasts. They are carried from run to run, as runs may be pruned before they are due."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.evaluation.monitoring.watch import Watch, node_files, steps_kept
from engine.panel.arrays import Floats
from engine.results import Result
from engine.runtime.files import scan_parquet

FIGURES = ("mean", "sd", "statistical")


@dataclass(frozen=True)
class Issued:
    """One origin's forecast, laid out as `Watch.actual` is. NaN where it has none."""

    origin: dt.date
    first: int
    """The place of its first step, which is negative if that is older than the watched periods."""
    mean: Floats
    sd: Floats
    statistical: Floats


def read_forecast(run: Result, watch: Watch) -> pl.DataFrame:
    """`origin`, `_node`, and a list over the steps for each of `FIGURES`. `statistical` is null without overrides."""
    parts = []
    for name, labels in node_files(run):
        watched = labels["_node"].is_in(watch.nodes["_node"].implode())
        # A forecast file has the nodes file's rows in order, which saves reading its ids.
        rows = watched.arg_true().to_numpy()[:, None] * run.horizon + np.arange(steps_kept(run))
        if len(rows):
            wanted = pl.selectors.by_name(*FIGURES, require_all=False) & pl.selectors.float()
            numbers = scan_parquet(run.folder / "forecast" / name).select(wanted).collect()
            lists = {column.name: pl.Series(column.to_numpy()[rows]).arr.to_list() for column in numbers}
            parts.append(labels[["_node"]].filter(watched).with_columns(origin=run.timeline.origin, **lists))
    return pl.concat([no_forecasts(), *parts], how="diagonal")


def no_forecasts() -> pl.DataFrame:
    return pl.DataFrame(schema={"origin": pl.Date, "_node": pl.UInt64, **dict.fromkeys(FIGURES, pl.List(pl.Float32))})


def with_forecast(kept: pl.DataFrame, forecast: pl.DataFrame) -> pl.DataFrame:
    """A rerun of the latest night replaces its forecast. A rerun of an older one was not what people acted on."""
    rerun = pl.col("origin").is_in(forecast["origin"].unique().implode()) & (pl.col("origin") == pl.max("origin"))
    kept = kept.filter(~rerun)
    return pl.concat([kept, forecast.filter(~pl.col("origin").is_in(kept["origin"].unique().implode()))])


def lay_out(forecasts: pl.DataFrame, watch: Watch) -> list[Issued]:
    """Those from before tonight's origin, oldest first."""
    timeline, periods = watch.timeline, watch.actual.shape[1]
    past = timeline.dates[: timeline.history]
    firsts = {date: periods - back for back, date in enumerate(past.reverse())}
    rows_of_nodes = watch.nodes[["_node"]].with_row_index("row")
    placed = forecasts.filter(pl.col("origin").is_in(past.implode())).join(rows_of_nodes, on="_node")
    issued = []
    for (origin,), rows in sorted(placed.partition_by("origin", as_dict=True).items(), key=lambda pair: pair[0]):
        first, steps = firsts[origin], len(rows["mean"][0])
        places = np.arange(max(first, 0), min(first + steps, periods))
        if len(places):
            rows = rows.with_columns(pl.col("statistical").fill_null(pl.col("mean")))
            arrays = np.full((len(FIGURES), *watch.actual.shape), np.nan, np.float32)
            for array, name in zip(arrays, FIGURES, strict=True):
                values = rows[name].list.to_array(steps).to_numpy()
                array[rows["row"].to_numpy()[:, None], places] = values[:, places - first]
            issued.append(Issued(origin, first, *arrays))
    return issued
