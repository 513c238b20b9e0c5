"""What the checks see of a night: counts of series, which add up over the shards."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl
from upath import UPath

from engine.data.ingest import Dataset
from engine.data.ingest.census import Sketch
from engine.data.ingest.ids import find
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints
from engine.panel.hashing import stable_hash
from engine.pipeline.gate.lines import mistyped_prices
from engine.pipeline.gate.tuning import SETTINGS
from engine.runtime import Workspace
from engine.runtime.files import scan_parquet, write_parquet

FOLDER = "gate"
LARGEST = 1e6
"""Quantities count as no more than this in a mean of logarithms, so that one barcode cannot move it."""


@dataclass(frozen=True)
class FeedCounts:
    """The first three have rows for each `outlet`, and for the whole chain under a null one."""

    sales: pl.DataFrame
    """By `date`, over the `new` periods and a few before them. See `_sales`."""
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
        return cls(*(scan_parquet(run / FOLDER / f"{field.name}.parquet").collect() for field in fields(cls)))


def outlet_name(dataset: Dataset) -> str:
    """The column by which sales arrive in feeds, or "" if there is none."""
    return dataset.repairs.outlets.columns[0]


def gather(dataset: Dataset, new: int, work: Workspace) -> FeedCounts:
    """`new` is how many of the last periods are on trial."""
    total = None
    for part in work.map("gate", of_shard, dataset.shards, replace(dataset, drivers={}), new):
        total = part if total is None else _added(total, part)
    assert total is not None
    return with_chain(total)


def with_chain(evidence: FeedCounts) -> FeedCounts:
    tables = (evidence.sales, evidence.outlets, evidence.due)
    chain = (table.with_columns(outlet=pl.lit(None, pl.String)) for table in tables)
    return _added(evidence, FeedCounts(*chain, series=evidence.series))  # type: ignore[misc]


def _added(one: FeedCounts, other: FeedCounts) -> FeedCounts:
    def summed(*tables: pl.DataFrame) -> pl.DataFrame:
        by = [name for name in ("outlet", "date", "new") if name in tables[0].columns]
        return pl.concat(tables).group_by(by).sum().sort(by)

    sketch = Sketch.union([Sketch(each.series["hash"].to_numpy()) for each in (one, other)])
    tables = summed(one.sales, other.sales), summed(one.outlets, other.outlets), summed(one.due, other.due)
    return FeedCounts(*tables, pl.DataFrame({"hash": sketch.hashes}))


def of_shard(shard: int, dataset: Dataset, new: int) -> FeedCounts:
    panel, name = dataset.panel(shard), outlet_name(dataset)
    timeline, keys = panel.timeline, panel.ids[list(panel.keys)]
    outlet = (panel.ids.get_column(name) if name else pl.repeat("", len(panel), eager=True)).alias("outlet")
    begin = max(timeline.history - new, 0)
    first = max(begin - timeline.calendar.periods(14, at_least=4), 0)
    sold, hashes = np.count_nonzero(panel.sales[:, first:] > 0, axis=1) > 0, stable_hash(keys)

    outlets = outlet.unique().sort()
    place = outlets.search_sorted(outlet).to_numpy()
    order, edges = np.argsort(place, kind="stable"), np.searchsorted(np.sort(place), np.arange(len(outlets)))

    def by_outlet(columns: dict[str, Floats]) -> dict[str, Floats]:
        return {name: np.add.reduceat(values[order], edges, dtype=float).ravel() for name, values in columns.items()}

    row, period = np.indices((len(outlets), timeline.history - first)).reshape(2, -1)
    dated = {"outlet": outlets.gather(row), "date": timeline.dates.gather(period + first)}
    sales = pl.DataFrame(dated | {"new": period + first >= begin} | by_outlet(_sales(panel, first, begin)))
    orders = _open_orders(dataset.open_orders(shard), keys)
    counts = _prices(panel, begin, mistyped_prices(dataset, shard, keys)) | _stock(
        dataset.inventory(shard), orders, keys, sold, hashes
    )
    due = pl.DataFrame(
        {
            "outlet": outlet.gather(orders["row"]),
            "date": timeline.dates.gather((orders["period"] + timeline.history).clip(0, timeline.periods - 1)),
            "lines": orders["lines"],
        }
    )
    sample = pl.DataFrame({"hash": Sketch.of(hashes).hashes})
    by_date = due.group_by("outlet", "date").sum()
    return FeedCounts(sales, pl.DataFrame({"outlet": outlets} | by_outlet(counts)), by_date, sample)


def _sales(panel: Panel, first: int, begin: int) -> dict[str, Floats]:
    """`(series, history - first)` each. Every series is compared with its own sales before `begin`."""
    sales, past = np.nan_to_num(panel.sales[:, first:]), panel.sales[:, :begin]
    selling, recent = sales > 0, past[:, -panel.timeline.calendar.kept_history :]
    doubted = selling if panel.confirmed is None else selling & (panel.confirmed[:, first:] == 0)
    recent = np.where(recent > 0, recent, np.float32("nan"))
    count = np.count_nonzero(recent > 0, axis=1)
    usual = np.where(count > 0, np.nansum(recent, axis=1) / np.maximum(count, 1), np.nan)
    highest, lowest = np.fmax.reduce(past, axis=1, initial=0), np.fmin.reduce(recent, axis=1, initial=np.inf)
    ceiling = np.maximum(usual * SETTINGS.sales_factor, highest * SETTINGS.beyond_record)[:, None]
    floor = np.minimum(usual / SETTINGS.sales_factor, lowest / SETTINGS.beyond_record)[:, None]
    whole = np.minimum(sales, 2.0**30).astype(np.int32)
    factors = SETTINGS.pack_factors + SETTINGS.copy_factors
    exact = doubted & (whole == sales)
    return {
        "selling": selling,
        "units": sales,
        "log_units": np.log(np.where(selling, np.minimum(sales, LARGEST), 1)),
        "above": doubted & (sales > ceiling),
        "below": doubted & (sales < floor),
        "fractions": doubted & (sales != np.rint(sales)),
        "first_sales": selling & (panel.start >= begin)[:, None],
        **{f"multiples_of_{factor}": exact & (whole % factor == 0) for factor in factors},
    }


def _prices(panel: Panel, begin: int, mistyped: pl.DataFrame) -> dict[str, Floats]:
    """`(series,)` each: whether a price from `begin` on is out of scale with those before, or was replaced."""
    if panel.price is None or not begin:
        return dict.fromkeys(("priced", "dearer", "cheaper"), np.zeros(len(panel)))
    past, planned, last = panel.price[:, :begin], panel.price[:, begin:], panel.price[:, begin - 1]
    ceiling = np.maximum(last * SETTINGS.price_factor, np.fmax.reduce(past, axis=1) * SETTINGS.beyond_record)
    floor = np.minimum(last / SETTINGS.price_factor, np.fmin.reduce(past, axis=1) / SETTINGS.beyond_record)
    # A series that has left the range has no plan, right or wrong, and would only dilute the others.
    priced = np.isfinite(last) & (panel.sales[:, -panel.timeline.calendar.kept_history :] > 0).any(axis=1)
    sides = {"dearer": np.fmax.reduce(planned, axis=1) > ceiling, "cheaper": np.fmin.reduce(planned, axis=1) < floor}
    return {"priced": priced, **{side: priced & (flags | mistyped[side].to_numpy()) for side, flags in sides.items()}}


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
