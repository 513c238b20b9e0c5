"""Running the job as of a past date, and reading its forecast back for series that are known today."""

import datetime as dt

import numpy as np
import polars as pl

from engine.job import Job
from engine.results import Result
from engine.timeline import Timeline
from engine.uncertainty.demand import Demand


def changed(job: Job, **sections: dict) -> Job:
    return job.model_copy(update={name: getattr(job, name).model_copy(update=new) for name, new in sections.items()})


def last_day_before(timeline: Timeline, period: int) -> dt.date:
    return timeline.dates[period - 1] if timeline.month_end else timeline.dates[period] - dt.timedelta(1)


def published_demand(run: Result, labels: pl.DataFrame, horizon: int) -> Demand:
    """The run's demand for the nodes with these `level`s and ids. One that the run did not know of yet has none."""
    wanted = labels.lazy().with_row_index("_place")
    nodes = (
        run.nodes.drop("_history", "_shown").join(wanted, labels.columns, nulls_equal=True).collect(engine="streaming")
    )
    mean, variance = np.zeros((2, labels.height, horizon))
    correlation, whole = np.zeros(labels.height), np.ones(labels.height, bool)
    if nodes.height:
        rows, found = nodes["_place"].to_numpy(), run.demand(nodes, extended=True).first(horizon)
        mean[rows], variance[rows], correlation[rows], whole[rows] = vars(found).values()
    return Demand(mean, variance, correlation, whole)
