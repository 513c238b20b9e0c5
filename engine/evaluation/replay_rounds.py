"""What is known at each origin of a replay, for one set of series that share nothing with the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.data.ingest.dataset import Dataset
from engine.evaluation.past_runs import published_demand
from engine.panel import Panel, stack
from engine.panel.arrays import Ints
from engine.results import Result
from engine.supply.chain import SupplyChain
from engine.supply.lines import hash_of
from engine.supply.night import Meeting, draft_lines, open_part, part_of, steps
from engine.supply.part import Partition
from engine.supply.rounds import count_parts
from hierarchy import level_name


@dataclass(frozen=True)
class Script:
    chain: SupplyChain
    dataset: Dataset
    """All the sales, those after the origins too."""
    firsts: list[int]
    """The period after each origin."""
    runs: list[Result]
    """The nightly job at each origin."""
    quantiles: list[float]
    actual_orders: pl.DataFrame | None
    """The keys, `quantity`, and the `period` before which each was placed, counted from the first origin."""

    @property
    def worlds(self) -> list[int]:
        """Shards, or else sets of products. Limits and suppliers' terms tie all series together."""
        if any(isinstance(step, Meeting) for step in steps(self.chain)):
            return [0]
        shards = self.dataset.shards
        return list(range(count_parts(self.dataset.series, len(shards)))) if self.chain.by_product else shards


@dataclass(frozen=True)
class Round:
    period: int
    """Counted from the first origin."""
    chain: SupplyChain
    panel: Panel
    """The leaves' history, in the part's order."""
    part: Partition
    """Demand and terms. Each policy puts in its own stock."""


@dataclass(frozen=True)
class World:
    script: Script
    rows: dict[int, Ints]
    """By shard."""
    truth: Panel
    """The leaves, in the order that every round has them."""
    panels: list[Panel]

    @staticmethod
    def load(number: int, script: Script) -> "World | None":
        dataset, chain, worlds = script.dataset, script.chain, len(script.worlds)
        if worlds > 1 and not chain.by_product:
            rows = {number: np.arange(dataset.ids(number).height)}
        else:
            rows = {
                shard: np.flatnonzero(part_of(dataset.ids(shard), chain, worlds) == number % worlds)
                for shard in dataset.shards
            }
        rows = {shard: own for shard, own in rows.items() if len(own)}
        if not rows:
            return None
        panels = [dataset.panel(shard).take(own) for shard, own in rows.items()]
        truth = stack(panels)
        if chain.by_product:
            truth = truth.take(np.lexsort((hash_of(truth.ids, chain.keys), hash_of(truth.ids, chain.products))))
        return World(script, rows, truth, panels)

    def rounds(self) -> Iterator[Round]:
        script, timeline = self.script, self.truth.timeline
        for first, run in zip(script.firsts, script.runs, strict=True):
            chain, pieces = replace(script.chain, timeline=timeline.until(first, timeline.horizon)), []
            for (shard, rows), truth in zip(self.rows.items(), self.panels, strict=True):
                panel, frames = truth.until(first, timeline.horizon), script.dataset.frames(shard)
                labels = panel.ids[chain.keys].with_columns(level=pl.lit(level_name(chain.keys)))
                demand = published_demand(run, script.dataset, shard, labels, timeline.horizon)
                remaining = None if frames.remaining is None else frames.remaining[rows] + timeline.history - first
                pieces.append(draft_lines(chain, panel, demand, frames.inventory, None, remaining)[0])
            yield Round(
                first - script.firsts[0], chain, self.truth.until(first, timeline.horizon), open_part(pieces, chain)
            )
