"""What the checks see of a night: counts of series, which add up over the shards."""

from dataclasses import dataclass, field, fields, replace

import numpy as np
import polars as pl
from upath import UPath

from engine.data.ingest import Dataset
from engine.data.ingest.census import Sketch
from engine.data.ingest.dataset import ShardFrames
from engine.data.ingest.ids import find
from engine.data.ingest.outlets import OUTLET_WORDS
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.hashing import stable_hash
from engine.pipeline.gate.lines import mistyped_prices
from engine.pipeline.gate.sales_counts import LARGEST, count_sales
from engine.pipeline.gate.tuning import SETTINGS
from engine.runtime import Workspace
from engine.runtime.files import scan_parquet, write_parquet

FOLDER = "gate"


@dataclass(frozen=True)
class FeedCounts:
    """The first three have rows for each `outlet`, and for the whole chain under a null one."""

    sales: pl.DataFrame
    """By `date`, over the `new` periods and a few before them. See `count_sales`."""
    outlets: pl.DataFrame
    """See `_prices` and `_stock`."""
    due: pl.DataFrame
    """By `date`: the `lines` of the open orders."""
    series: pl.DataFrame
    """The smallest values of a `hash` of the keys: a sample of the series that is the same every night."""

    def save(self, run: UPath) -> None:
        for name, table in vars(self).items():
            write_parquet(table, run / FOLDER / f"{name}.parquet")

    @classmethod
    def load(cls, run: UPath) -> "FeedCounts":
        return cls(*(scan_parquet(run / FOLDER / f"{each.name}.parquet").collect() for each in fields(cls)))


def outlet_name(dataset: Dataset) -> str:
    """The column by which sales arrive in feeds, or "" if there is none.

    Ingestion names none in a chain with very many stores, since it would have to keep each one's whole history.
    """
    named = (key for key in dataset.keys if len(dataset.keys) > 1 and OUTLET_WORDS.fullmatch(key.lower()))
    return dataset.repairs.outlets.columns[0] or next(named, "")


@dataclass
class ShardCounts:
    """The counts of the shards so far."""

    parts: list[FeedCounts] = field(default_factory=list)

    def add(self, shard: FeedCounts) -> None:
        self.parts.append(shard)
        # Adding tables up takes about as long for several small ones as for two.
        if sum(part.sales.height for part in self.parts[1:]) > SETTINGS.rows_merged_at_once:
            self.parts = [_added(*self.parts)]

    def with_chain(self) -> FeedCounts:
        evidence = _added(*self.parts)
        tables = (evidence.sales, evidence.outlets, evidence.due)
        chain = (table.with_columns(outlet=pl.lit(None, pl.String)) for table in tables)
        return _added(evidence, FeedCounts(*chain, series=evidence.series))  # type: ignore[misc]


def gather(dataset: Dataset, new: int, work: Workspace) -> FeedCounts:
    """In a pass of its own. A night counts each shard while it has it in hand for its orders."""
    shared = (replace(dataset, drivers={}), new)
    return work.fold("gate", _read_and_count, dataset.shards, ShardCounts(), ShardCounts.add, *shared).with_chain()


def _read_and_count(shard: int, dataset: Dataset, new: int) -> FeedCounts:
    return count_feeds(dataset.panel(shard), dataset.frames(shard), outlet_name(dataset), new)


def _added(*parts: FeedCounts) -> FeedCounts:
    def summed(name: str) -> pl.DataFrame:
        rows = pl.concat(getattr(part, name) for part in parts)
        by = [column for column in ("outlet", "date", "new") if column in rows.columns]
        return rows.group_by(by).sum().sort(by)

    sketch = Sketch.union([Sketch(part.series["hash"].to_numpy()) for part in parts])
    return FeedCounts(summed("sales"), summed("outlets"), summed("due"), pl.DataFrame({"hash": sketch.hashes}))


def count_feeds(panel: Panel, frames: ShardFrames, name: str, new: int) -> FeedCounts:
    """`name` is the outlets' column, and `new` how many of the last periods are on trial."""
    timeline, keys = panel.timeline, panel.ids[list(panel.keys)]
    outlet = (panel.ids.get_column(name) if name else pl.repeat("", len(panel), eager=True)).alias("outlet")
    begin = max(timeline.history - new, 0)
    first = max(begin - timeline.calendar.periods(14, at_least=4), 0)
    outlets, hashes = outlet.unique().sort(), stable_hash(keys)
    place = outlets.search_sorted(outlet).to_numpy().astype(np.int64)

    row, period = np.indices((len(outlets), timeline.history - first)).reshape(2, -1)
    dated = {"outlet": outlets.gather(row), "date": timeline.dates.gather(period + first)}
    signs, sold = count_sales(panel, place, first, begin)
    sales = pl.DataFrame(dated | {"new": period + first >= begin} | signs)
    orders = _open_orders(frames.open_orders, keys)
    counts = _prices(panel, begin, mistyped_prices(panel, frames.mistyped_prices))
    counts |= _stock(frames.inventory, orders, keys, sold, hashes)
    by_outlet = {column: np.bincount(place, values) for column, values in counts.items()}
    due = pl.DataFrame(
        {
            "outlet": outlet.gather(orders["row"]),
            "date": timeline.dates.gather((orders["period"] + timeline.history).clip(0, timeline.periods - 1)),
            "lines": orders["lines"],
        }
    )
    sample = pl.DataFrame({"hash": Sketch.of(hashes).hashes})
    return FeedCounts(
        sales, pl.DataFrame({"outlet": outlets} | by_outlet), due.group_by("outlet", "date").sum(), sample
    )


def _prices(panel: Panel, begin: int, mistyped: dict[str, Flags]) -> dict[str, Floats]:
    """`(series,)` each: whether a price from `begin` on is out of scale with those before, or was replaced."""
    if panel.price is None or not begin:
        return dict.fromkeys(("priced", "dearer", "cheaper"), np.zeros(len(panel)))
    past, planned, last = panel.price[:, :begin], panel.price[:, begin:], panel.price[:, begin - 1]
    ceiling = np.maximum(last * SETTINGS.price_factor, np.fmax.reduce(past, axis=1) * SETTINGS.beyond_record)
    floor = np.minimum(last / SETTINGS.price_factor, np.fmin.reduce(past, axis=1) / SETTINGS.beyond_record)
    # A series that has left the range has no plan, right or wrong, and would only dilute the others.
    priced = np.isfinite(last) & (panel.sales[:, -panel.timeline.calendar.kept_history :] > 0).any(axis=1)
    sides = {"dearer": np.fmax.reduce(planned, axis=1) > ceiling, "cheaper": np.fmin.reduce(planned, axis=1) < floor}
    return {"priced": priced, **{side: priced & (flags | mistyped[side]) for side, flags in sides.items()}}


def _open_orders(orders: pl.DataFrame | None, keys: pl.DataFrame) -> pl.DataFrame:
    """The series' `row`, the `period`, the `quantity`, and how many `lines` have just these."""
    schema = {"row": pl.Int32, "period": pl.Int64, "quantity": pl.Float64}
    table = pl.DataFrame(schema=schema)
    if orders is not None:
        table = pl.DataFrame(
            [find(orders, keys, keys.columns), orders["period"], orders["quantity"]], schema, orient="col"
        )
    return table.filter(pl.col("row") >= 0, pl.col("quantity") > 0).group_by(*schema).len("lines")


def _stock(
    inventory: pl.DataFrame | None, orders: pl.DataFrame, keys: pl.DataFrame, sold: Floats, hashes: Ints
) -> dict[str, Floats]:
    """`(series,)` each."""
    on_hand = np.full(keys.height, np.nan)
    if inventory is not None and inventory.height:
        on_hand = np.append(inventory["on_hand"].cast(pl.Float64), np.nan)[find(keys, inventory, keys.columns)]
    stocked = on_hand > 0
    log_stock = np.log(np.where(stocked, np.minimum(on_hand, LARGEST), 1))
    row, lines = orders["row"].to_numpy(), orders["lines"].to_numpy()
    log_quantity = np.log(np.minimum(orders["quantity"].to_numpy(), LARGEST))
    return {
        "series": np.ones(keys.height),
        "active": sold,
        "listed": sold & np.isfinite(on_hand),
        "stocked": stocked,
        "log_stock": log_stock,
        # Whole numbers, so that their sum is the same in any order.
        "stock_checksum": stocked * ((hashes >> np.uint64(44)) * (log_stock * 1e4 + 1e6).astype(np.uint64) % 1_000_003),
        "open_lines": np.bincount(row, lines, keys.height),
        "doubled_lines": np.bincount(row, lines * (lines > 1), keys.height),
        "log_open": np.bincount(row, lines * log_quantity, keys.height),
    }
