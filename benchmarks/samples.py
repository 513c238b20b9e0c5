"""Small fixed samples of the public data sets."""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import data_job
from engine.data.ingest import ingest
from engine.job import Job, load_job
from engine.panel import Panel, stack
from engine.panel.hashing import stable_hash
from engine.runtime import open_workspace


def sampled_job(data: Path, name: str, series: int) -> Job:
    """The job on a draw of its series. A smaller draw is part of a larger one."""
    job = data_job(data, name)
    keys = job.data.keys
    ids = pl.scan_parquet(str(job.data.sales)).select(keys).unique().collect()
    chosen = ids[np.argsort(stable_hash(ids))[:series]].lazy()

    def cut(source: object) -> pl.DataFrame:
        table = pl.scan_parquet(str(source))
        by_series = set(keys) <= set(table.collect_schema())
        return (table.join(chosen, on=keys, how="semi") if by_series else table).collect()

    return load_job(job, {"data.sales": cut(job.data.sales), "data.tables": [*map(cut, job.data.tables)]})


def job_panel(job: Job, as_of: dt.date | None = None) -> Panel:
    with tempfile.TemporaryDirectory() as out, open_workspace(job, out, "benchmark") as work:
        dataset = ingest(job, work, as_of, job.forecast.horizon)
        return stack([dataset.panel(shard) for shard in dataset.shards])
