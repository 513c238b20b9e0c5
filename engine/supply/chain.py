"""What all parts of a night's replenishment share."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from engine.data.ingest import Dataset
from engine.data.ingest.stock_sources import read_sources
from engine.data.ingest.supplier_terms import read_supplier_terms
from engine.job import Job
from engine.job.stock import Limit, Stock
from engine.panel.timeline import Timeline
from engine.supply.network.sources import Sources


@dataclass(frozen=True)
class SupplyChain:
    job: Job
    timeline: Timeline
    periods: int
    """How far ahead ordering and the plan look."""
    place: str | None
    """The id that names a store or a warehouse, if there is one."""
    links: pl.DataFrame
    """From `read_links`, of products only."""
    source_table: pl.DataFrame | None = None
    supplier_terms: pl.DataFrame | None = None
    inventory: pl.DataFrame | None = None
    open_orders: pl.DataFrame | None = None
    """The warehouses' rows of these two."""
    stores: int = 1
    """How many the network has."""

    @property
    def stock(self) -> Stock:
        return self.job.stock or Stock()

    @property
    def keys(self) -> list[str]:
        return list(self.job.data.keys)

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys([*self.keys, *self.job.data.attributes]))

    @property
    def location(self) -> str:
        assert self.job.network is not None
        return self.job.network.location

    @property
    def products(self) -> list[str]:
        return [key for key in self.keys if key != self.place]

    @property
    def supplier(self) -> str | None:
        return self.job.purchasing.supplier if self.job.purchasing else None

    @cached_property
    def sources(self) -> Sources | None:
        return None if self.source_table is None else Sources(self.source_table, self.keys)

    @property
    def warehouse_limits(self) -> list[Limit]:
        """Those that name a warehouse. The others bound the stores' orders alone."""
        warehouses = set(self.sources.warehouses if self.sources else ())
        return [limit for limit in self.stock.limits if warehouses & set(limit.where.get(self.place or "", ()))]

    @property
    def by_product(self) -> bool:
        """Each product's series must be brought together from all shards."""
        return self.sources is not None or self.links.height > 0


def read_chain(job: Job, dataset: Dataset, periods: int, links: pl.DataFrame) -> SupplyChain:
    ids = [*job.data.keys, *job.data.attributes]
    place = job.network.location if job.network else dataset.outlet if dataset.outlet in ids else None
    links = links.filter(pl.col("key").ne_missing(place))
    inventory, open_orders = dataset.warehouse_stock()
    tables = read_sources(job), read_supplier_terms(job), inventory, open_orders
    return SupplyChain(job, dataset.timeline, periods, place, links, *tables, max(dataset.stores, 1))
