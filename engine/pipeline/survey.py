"""Survey: the hierarchy's aggregates, and the sample of whole series that every shared model is fitted on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest import Dataset
from engine.forecasting.assortment import read_links, wanted
from engine.forecasting.tuning import SAMPLING
from engine.job import Job
from engine.panel import Panel, stack
from engine.panel.arrays import Floats
from engine.panel.calendar import Band
from engine.panel.hashing import stable_hash
from engine.runtime import Store, Workspace
from hierarchy import Structure, check_size, distinct_nodes


@dataclass(frozen=True)
class Context:
    """What every later task is told about the run."""

    job: Job
    dataset: Dataset
    structure: Structure
    scratch: Store

    @property
    def bands(self) -> list[Band]:
        return self.dataset.timeline.calendar.bands(self.dataset.timeline.horizon)


@dataclass(frozen=True)
class Survey:
    sample: Panel
    """Series that have begun, in a random order that does not depend on the shards."""
    started: int
    """How many series have begun."""
    links: pl.DataFrame
    """From `read_links`."""
    predecessors: Panel
    """The series that the links name."""


def survey(job: Job, dataset: Dataset, work: Workspace) -> tuple[Context, Survey]:
    size = min(SAMPLING.series, SAMPLING.cells // dataset.timeline.history)
    links = read_links(job.launches, job.data)
    # A few more than are needed, so that the sample is the same however many series have yet to begin.
    share = 1.1 * size / dataset.series
    nodes, parts = zip(*work.map("survey", _survey_shard, dataset.shards, job, dataset, share, links), strict=True)
    with work.stage("survey"):
        structure = Structure.from_leaves(nodes, job.aggregate_levels)
        check_size(job.hierarchy.method, dataset.series + len(structure))
        drawn = stack([part.sample for part in parts])
        waiting = drawn.start >= dataset.timeline.history
        order = np.lexsort((sampling_hash(drawn), waiting))[: min(size, max(np.sum(~waiting), 1))]
        predecessors = stack([part.predecessors for part in parts])
    found = Survey(drawn.take(order), sum(part.started for part in parts), links, predecessors)
    return Context(job, dataset, structure, work.scratch), found


def sampling_hash(panel: Panel) -> Floats:
    """`(series,)`: a number from 0 to 1 that each series always draws. Samples take the lowest."""
    # The constant keeps it apart from the hash that chose the shard.
    salted = panel.ids[list(panel.keys)].with_columns(pl.Series("\0", ["sample"] * len(panel), pl.String))
    return stable_hash(salted) / 2.0**64


def _survey_shard(
    shard: int, job: Job, dataset: Dataset, share: float, links: pl.DataFrame
) -> tuple[pl.DataFrame, Survey]:
    panel = dataset.panel(shard, extended=True)
    sample = panel if share >= 1 else panel.take(sampling_hash(panel) <= share)
    started = int(np.sum(panel.start < panel.timeline.history))
    found = Survey(sample, started, links.clear(), panel.take(wanted(panel.ids, links)))
    return distinct_nodes(panel.ids, job.aggregate_levels), found
