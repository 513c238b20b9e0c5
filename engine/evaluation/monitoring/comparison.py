"""The current system's forecasts of the watched leaves, scored beside ours from the same origins."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from upath import UPath

from engine.evaluation.current import CurrentForecasts
from engine.evaluation.monitoring.issued import Issued
from engine.evaluation.monitoring.watch import Watch, steps_kept
from engine.job.data import Data
from engine.job.section import Source
from engine.metrics.sums import point_cells
from engine.results import Result
from engine.runtime.files import scan_parquet, write_parquet

COMPARISON = "comparison.parquet"
CARRIED = "monitoring_current.parquet"
CELL = ("_node", "origin", "step")


def carry_comparison(result: Result, earlier: Sequence[UPath]) -> None:
    """First, so that a night whose table cannot be read loses no history."""
    for name in (COMPARISON, CARRIED):
        if (found := next((folder / name for folder in earlier if (folder / name).exists()), None)) is not None:
            write_parquet(scan_parquet(found).collect(), result.folder / name)


def compare(result: Result, source: Source, issued: Sequence[Issued], watch: Watch, basis: str) -> None:
    """Its forecasts are kept until they are due, so the table may hold only last night's."""
    origins = [*(ours.origin for ours in issued), result.timeline.origin]
    theirs = _added(result, CARRIED, [_read(result, source, watch, origins)], CELL)
    theirs = theirs.filter(pl.col("origin").is_in(origins))
    write_parquet(theirs, result.folder / CARRIED, compression="lz4")
    placed = theirs.join(watch.nodes[["_node"]].with_row_index("row"), on="_node")
    scores = [_score(ours, placed.filter(origin=ours.origin), watch, basis) for ours in issued]
    if scores := [table for table in scores if table.height]:
        history = _added(result, COMPARISON, scores, ("basis", "origin", "date"))
        write_parquet(history.sort("basis", "origin", "date"), result.folder / COMPARISON)


def _added(result: Result, name: str, new: list[pl.DataFrame], key: Sequence[str]) -> pl.DataFrame:
    old = [scan_parquet(result.folder / name).collect()] if (result.folder / name).exists() else []
    return pl.concat([*old, *new]).unique(key, keep="last")


def _read(result: Result, source: Source, watch: Watch, origins: list) -> pl.DataFrame:
    """`CELL` and `value`."""
    data = Data.model_validate({"date": "date"} | result.manifest["settings"]["data"] | {"sales": "-"})
    current, dates = CurrentForecasts.open(source, data, result.timeline), result.timeline.dates
    leaves = watch.nodes.filter(pl.col("level") == result.leaf_level)[[*result.keys, "_node"]]
    batches = current.rows(set(dates.is_in(origins).arg_true() + 1), steps_kept(result))
    found = [batch.cast(dict.fromkeys(result.keys, pl.String)).join(leaves, result.keys) for batch in batches]
    schema = {"_node": pl.UInt64(), "first": pl.Int64(), "step": pl.Int64(), "value": pl.Float32()}
    rows = pl.concat([pl.DataFrame(schema=schema), *(batch[list(schema)] for batch in found)])
    current.refuse_repeats(rows.drop("value"))
    return rows.select("_node", dates.gather(rows["first"] - 1).alias("origin"), "step", "value")


def _score(ours: Issued, rows: pl.DataFrame, watch: Watch, basis: str) -> pl.DataFrame:
    """A row for each date, of sums over the leaves that both forecast."""
    theirs, places = np.full(watch.actual.shape, np.nan), rows["step"].to_numpy() + ours.first
    due = (places >= 0) & (places < len(watch.dates))
    theirs[rows["row"].to_numpy()[due], places[due]] = rows["value"].to_numpy()[due]
    actual = np.where(np.isfinite(theirs) & np.isfinite(ours.mean), watch.actual, np.nan)
    cells = point_cells(ours.mean, actual)
    cells |= {f"current_{name}": terms for name, terms in point_cells(theirs, actual).items() if "error" in name}
    labels = {"origin": ours.origin, "date": watch.dates, "step": np.arange(len(watch.dates)) - ours.first + 1}
    sums = {name: terms.sum(axis=0) for name, terms in cells.items()}
    return pl.DataFrame({"basis": basis, **labels, **sums}).filter(pl.col("count") > 0)
