"""Running the job as of a past date, and reading its forecast back for series that are known today."""

import datetime as dt
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from engine.data.ingest import Dataset, ingest
from engine.forecasting.distribution.demand import Demand
from engine.job import Job
from engine.panel.timeline import Timeline
from engine.results import AGGREGATES_FILE, Result, demand_of, leaves_file
from engine.runtime import Workspace, open_workspace
from engine.runtime.files import as_path, scan_parquet


class NightlyRun(Protocol):
    """The nightly job. Backtests and replays are handed it, since the job itself evaluates its earlier nights."""

    def __call__(self, job: Job, out: str, as_of: dt.date, /, *, report: bool) -> Result: ...


@contextmanager
def hindsight(
    job: Job, folder: str | Path | None, as_of: dt.date | None, horizon: int
) -> Iterator[tuple[Dataset, Workspace, str]]:
    """The sales that followed, the workspace that holds them, and a folder for the past runs.

    Runs in that folder share this reading of the input, and this connection to Ray.
    """
    with tempfile.TemporaryDirectory(prefix="shelfcast-past-") as temporary:
        root = as_path(folder or temporary)
        with open_workspace(job, str(root / "truth"), str(dt.datetime.now())) as work:
            work.share_cache(out := str(root / "forecasts"))
            # The drivers may end with the sales, and what was sold does not depend on them.
            yield ingest(job, work, as_of, horizon, with_drivers=False), work, out
            work.discard()


def changed(job: Job, **sections: dict) -> Job:
    return job.model_copy(update={name: getattr(job, name).model_copy(update=new) for name, new in sections.items()})


def last_day_before(timeline: Timeline, period: int) -> dt.date:
    return timeline.starts[period] - dt.timedelta(1)


def published_demand(run: Result, dataset: Dataset, shard: int | None, labels: pl.DataFrame, horizon: int) -> Demand:
    """The run's demand for the nodes with these `level`s and ids. One that the run did not know of yet has none.

    They are leaves of one of the dataset's shards, or aggregates if `shard` is None.
    """
    mean, variance = np.zeros((2, labels.height, horizon))
    correlation, whole = np.zeros(labels.height), np.ones(labels.height, bool)
    wanted = labels.lazy().with_row_index("_place")
    for name in _files(run, dataset, shard):
        listed = scan_parquet(run.folder / "nodes" / name).drop("_history", "_shown").with_row_index("_row")
        nodes = listed.join(wanted, labels.columns, nulls_equal=True).collect()
        if nodes.height:
            # A forecast file has its nodes file's rows in order, which saves reading its ids.
            rows = (nodes["_row"].to_numpy()[:, None] * run.horizon + np.arange(run.horizon)).ravel()
            forecast = scan_parquet(run.folder / "forecast" / name).select("mean", "sd").collect()[rows]
            found = demand_of(nodes, forecast, run.horizon, extended=True).first(horizon)
            places = nodes["_place"].to_numpy()
            mean[places], variance[places], correlation[places], whole[places] = vars(found).values()
    return Demand(mean, variance, correlation, whole)


def _files(run: Result, dataset: Dataset, shard: int | None) -> list[str]:
    """Only those that can hold the shard's series, so that the work stays linear in the number of shards."""
    if shard is None:
        return [AGGREGATES_FILE]
    names = map(leaves_file, dataset.overlapping(shard, run.manifest["shard_divisions"]))
    return [name for name in names if (run.folder / "nodes" / name).exists()]
