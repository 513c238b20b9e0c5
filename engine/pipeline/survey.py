"""Survey: the hierarchy's aggregates, and the sample of whole series that every shared model is fitted on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from upath import UPath

from engine.data.ingest import Dataset
from engine.forecasting.assortment import read_links, wanted
from engine.forecasting.hindcasts import hindcast_origins
from engine.job import Job
from engine.panel import Panel, stack
from engine.panel.arrays import Floats
from engine.panel.hashing import stable_hash
from engine.runtime import Store, Workspace
from hierarchy import Structure, check_size, distinct_nodes

SAMPLE_SERIES = 40_000
SAMPLE_CELLS = 20_000_000


@dataclass(frozen=True)
class Context:
    """What every later task is told about the run."""

    job: Job
    dataset: Dataset
    structure: Structure
    origins: tuple[int, ...]
    """The lengths of history to hindcast from."""
    scratch: Store
    cache: Store
    output: UPath
    errors: str | None = None
    """Where models are reused: the folder in the cache that holds the hindcasts."""


def survey(job: Job, dataset: Dataset, work: Workspace) -> tuple[Context, Panel]:
    """The sample's series are in a random order that does not depend on the shards."""
    share = min(SAMPLE_SERIES, SAMPLE_CELLS / dataset.timeline.periods) / dataset.series
    links = read_links(job.launches, job.data.keys, job.data)
    nodes, samples = zip(*work.map("survey", _survey_shard, dataset.shards, job, dataset, share, links), strict=True)
    with work.stage("survey"):
        structure = Structure.from_leaves(nodes, job.aggregate_levels)
        check_size(job.hierarchy.method, dataset.series + len(structure))
        sample = stack(samples)
        sample = sample.take(np.argsort(lottery(sample.ids, job)))
    origins = hindcast_origins(dataset.timeline, dataset.series)
    return Context(job, dataset, structure, origins, work.scratch, work.cache, work.output), sample


def lottery(ids: pl.DataFrame, job: Job) -> Floats:
    """`(series,)`: a number from 0 to 1 that each series always draws. Samples take the lowest."""
    # The constant keeps it apart from the hash that chose the shard.
    return stable_hash(ids[job.data.keys].with_columns(pl.Series("\0", ["sample"] * ids.height, pl.String))) / 2.0**64


def _survey_shard(
    shard: int, job: Job, dataset: Dataset, share: float, links: pl.DataFrame
) -> tuple[pl.DataFrame, Panel]:
    panel = dataset.panel(shard)
    drawn = (lottery(panel.ids, job) <= share) | wanted(panel.ids, links)
    return distinct_nodes(panel.ids, job.aggregate_levels), panel if drawn.all() else panel.take(drawn)
