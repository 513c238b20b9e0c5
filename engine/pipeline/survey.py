"""Survey: the hierarchy's aggregates, and the sample of whole series that every shared model is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest import Dataset
from engine.data.ingest.packing import Packed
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

    def __reduce__(self) -> tuple:
        """Every shard's is checkpointed, and takes a tenth of the room when packed."""
        panels = (self.sample, self.predecessors)
        packed = (panel.mapped(lambda array: (Packed.of(array), array.dtype)) for panel in panels)
        return _unpacked, (self.started, self.links, *packed)


def _unpacked(started: int, links: pl.DataFrame, *panels: Panel) -> Survey:
    sample, predecessors = (panel.mapped(lambda own: own[0].unpack().astype(own[1], copy=False)) for panel in panels)
    return Survey(sample, started, links, predecessors)


def survey(job: Job, dataset: Dataset, work: Workspace) -> tuple[Context, Survey]:
    size = min(SAMPLING.series, SAMPLING.cells // dataset.timeline.history)
    links = read_links(job.launches, job.data)
    # A few more than are needed, so that the sample is the same however many series have yet to begin.
    share = 1.1 * size / dataset.series
    parts: list[Survey] = []

    def leaves() -> Iterator[pl.DataFrame]:
        """One shard's at a time, since together they may be a third of all the ids."""
        for nodes, part in work.map("survey", _survey_shard, dataset.shards, job, dataset, share, links):
            parts.append(part)
            yield nodes

    with work.stage("survey"):
        structure = Structure.from_leaves(leaves(), job.aggregate_levels)
        check_size(job.hierarchy.method, dataset.series + len(structure))
        drawn = [part.sample for part in parts]
        waiting = np.concatenate([panel.start for panel in drawn]) >= dataset.timeline.history
        hashes = _drawn(pl.concat([panel.ids for panel in drawn]), dataset.keys)
        sample = stack(drawn, np.lexsort((hashes, waiting))[: min(size, max(np.sum(~waiting), 1))])
        predecessors = stack([part.predecessors for part in parts])
    found = Survey(sample, sum(part.started for part in parts), links, predecessors)
    return Context(job, dataset, structure, work.scratch), found


def sampling_hash(panel: Panel) -> Floats:
    """`(series,)`: a number from 0 to 1 that each series always draws. Samples take the lowest."""
    return _drawn(panel.ids, panel.keys)


def _drawn(ids: pl.DataFrame, keys: tuple[str, ...]) -> Floats:
    # The constant keeps it apart from the hash that chose the shard.
    salt = pl.repeat("sample", ids.height, dtype=pl.String, eager=True).alias("\0")
    return stable_hash(ids[list(keys)].with_columns(salt)) / 2.0**64


def _survey_shard(
    shard: int, job: Job, dataset: Dataset, share: float, links: pl.DataFrame
) -> tuple[pl.DataFrame, Survey]:
    ids, stored = dataset.ids(shard), dataset.stored[shard].arrays.load()
    sample, predecessors = (
        dataset.unpacked(ids, stored, extended=True, rows=np.flatnonzero(chosen))
        for chosen in (_drawn(ids, dataset.keys) <= share, wanted(ids, links))
    )
    started = int(np.sum(stored.start < dataset.timeline.history))
    return distinct_nodes(ids, job.aggregate_levels), Survey(sample, started, links.clear(), predecessors)
