"""Keep every node's whole history with the run, for the workbench."""

from upath import UPath

from engine.data.ingest import Dataset
from engine.data.ingest.packing import Packed
from engine.forecasting.aggregates import LeafSums
from engine.results import AGGREGATES_FILE, leaves_file
from engine.results.history import PROMOTION, write_history
from engine.runtime import Workspace


def keep_leaves_history(dataset: Dataset, work: Workspace) -> None:
    list(work.map("publish", _copy_shard, dataset.shards, dataset, work.output))


def keep_aggregates_history(sums: LeafSums, work: Workspace) -> None:
    if len(sums.values):
        # Shares that are nearly 1 would each take four bytes.
        arrays = {"sales": sums.sales, "in_stock": sums.shown(sums.history).round(2)}
        write_history({name: Packed.of(array) for name, array in arrays.items()}, work.output, AGGREGATES_FILE)


def _copy_shard(shard: int, dataset: Dataset, output: UPath) -> None:
    stored = dataset.stored[shard].arrays.load()
    promotions = {
        PROMOTION + name: stored.drivers[name]
        for name, driver in dataset.drivers.items()
        if driver.kind != "number" and not driver.is_event
    }
    arrays = {"sales": stored.sales, "in_stock": stored.in_stock, "price": stored.price, **promotions}
    write_history(arrays, output, leaves_file(shard))
