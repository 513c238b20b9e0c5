"""Replenish: each shard's orders, and then whatever they share with others: limits, warehouses and suppliers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from upath import UPath

from engine.data.ingest.dataset import ShardFrames
from engine.forecasting.distribution.demand import Demand
from engine.panel import Panel
from engine.pipeline.gate.lines import line_faults
from engine.pipeline.survey import Context
from engine.pipeline.tables import FAST
from engine.results import leaves_file
from engine.results.supply_inputs import write_chain, write_shard_inputs
from engine.runtime import Workspace
from engine.runtime.files import write_parquet
from engine.supply.chain import SupplyChain
from engine.supply.night import draft_lines, open_part, steps, take_steps
from engine.supply.part import Partition
from engine.supply.rounds import Pieces, count_parts, distribute, replenish, stands_alone
from engine.supply.tables import part_counts, part_tables


@dataclass(frozen=True)
class ShardOrders:
    pieces: Pieces
    """None, if its orders are final and written."""
    counts: Counter[str]


def order_shard(
    shard: int,
    panel: Panel,
    frames: ShardFrames,
    demand: Demand,
    exception: pl.Series,
    context: Context,
    chain: SupplyChain,
    output: UPath,
) -> ShardOrders:
    dataset = context.dataset
    lines, counts = draft_lines(chain, panel, demand, frames.inventory, frames.open_orders, frames.remaining)
    for reason, flags in line_faults(panel, frames.mistyped_prices, exception).items():
        lines = lines.flagged(flags, reason)
    write_shard_inputs(output, leaves_file(shard), lines, frames.inventory, frames.open_orders)
    if stands_alone(chain):
        part = take_steps(open_part([lines], chain), chain, steps(chain))
        return ShardOrders({}, counts + _write_part(shard, part, chain, output))
    return ShardOrders(
        distribute(lines, shard, chain, count_parts(dataset.series, len(dataset.shards)), context.scratch), counts
    )


def finish_orders(shards: Sequence[ShardOrders], chain: SupplyChain, work: Workspace) -> Counter[str]:
    write_chain(work.output, chain)
    counts = sum((shard.counts for shard in shards), Counter[str]())
    if stands_alone(chain):
        return counts
    return sum(
        replenish((shard.pieces for shard in shards), chain, work.scratch, work.map, _write_part, work.output), counts
    )


def _write_part(number: int, part: Partition, chain: SupplyChain, output: UPath) -> Counter[str]:
    for name, table in part_tables(part, chain):
        write_parquet(table, output / name / leaves_file(number), **FAST)
    return part_counts(part)
