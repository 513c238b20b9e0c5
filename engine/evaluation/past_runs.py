"""Running the job as of a past date, and reading its forecast back for series that are known today."""

import datetime as dt
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from engine.ingest import Dataset, ingest
from engine.job import Job
from engine.results import Result
from engine.runtime import Workspace, open_workspace
from engine.runtime.files import as_path, scan_parquet
from engine.stages.tables import AGGREGATES_FILE, leaves_file
from engine.timeline import Timeline
from engine.uncertainty.demand import Demand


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
    return timeline.dates[period - 1] if timeline.month_end else timeline.dates[period] - dt.timedelta(1)


@dataclass(frozen=True)
class Excerpt(Result):
    """Some of a run's files, so that each shard does not search them all."""

    files: list[str]

    @classmethod
    def of(cls, run: Result, dataset: Dataset, shard: int | None) -> "Excerpt":
        """With the leaves of one of the dataset's shards, or else with the aggregates."""
        shards = [] if shard is None else dataset.overlapping(shard, run.manifest["shard_divisions"])
        files = [*map(leaves_file, shards)] or [AGGREGATES_FILE]
        return cls(run.folder, run.manifest, [name for name in files if (run.folder / "nodes" / name).exists()])

    @property
    def forecast(self) -> pl.LazyFrame:
        return pl.concat(scan_parquet(self.folder / "forecast" / name) for name in self.files)

    @property
    def nodes(self) -> pl.LazyFrame:
        return pl.concat(scan_parquet(self.folder / "nodes" / name) for name in self.files)


def published_demand(run: Excerpt, labels: pl.DataFrame, horizon: int) -> Demand:
    """The run's demand for the nodes with these `level`s and ids. One that the run did not know of yet has none."""
    mean, variance = np.zeros((2, labels.height, horizon))
    correlation, whole = np.zeros(labels.height), np.ones(labels.height, bool)
    if run.files:
        wanted = labels.lazy().with_row_index("_place")
        nodes = run.nodes.drop("_history", "_shown").join(wanted, labels.columns, nulls_equal=True).collect()
        if nodes.height:
            rows, found = nodes["_place"].to_numpy(), run.demand(nodes, extended=True).first(horizon)
            mean[rows], variance[rows], correlation[rows], whole[rows] = vars(found).values()
    return Demand(mean, variance, correlation, whole)
