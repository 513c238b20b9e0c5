"""A retailer as the files that its warehouse would export, and the job that reads them."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from engine import InputError
from engine.panel.arrays import Flags, Floats, Ints
from engine.synthetic.retailer import HORIZON, Plan, Retailer
from engine.synthetic.tables import write_descriptions, write_job, write_stock

Layout = Literal["store", "day"]
Columns = Mapping[str, Floats]

RECIPE = "retailer.json"
_CELLS = 32_000_000
"""Series-days that a thread holds at once when it writes a file a day."""


def write_retailer(
    folder: str | Path,
    products: int,
    stores: int,
    days: int,
    seed: int = 0,
    *,
    layout: Layout = "store",
    bare: bool = False,
    out_of_stock: float = Retailer.out_of_stock,
) -> Path:
    """Write a retailer, and return the path of its job.toml. `Retailer(products, stores, days, seed)` has the truth.

    `layout` gives a Parquet file per store or per day. `bare` leaves out prices, drivers and `in_stock`. The folder
    must be new or empty, or hold an earlier retailer, which is replaced.
    """
    if layout not in ("store", "day"):
        raise InputError(f'layout must be "store" or "day". Got "{layout}".')
    export = _Export(Path(folder), Retailer(products, stores, days, seed, out_of_stock), layout, bare)
    export.prepare(days)
    export.write("sales", range(days))
    if not bare:
        export.write("prices", range(days + HORIZON))
    write_descriptions(export.folder, export.retailer, bare)
    write_stock(export.folder, export.retailer, days)
    return write_job(export.folder, bare)


def add_day(folder: str | Path) -> Path:
    """Let a day pass at a retailer with a file a day, and return the new sales file. Earlier days' files are kept."""
    recipe = json.loads((Path(folder) / RECIPE).read_text())
    if recipe["layout"] != "day":
        raise InputError(f'{folder} has a file per store. Write it with layout="day" to add days.')
    export, day = _Export(Path(folder), Retailer(**recipe["retailer"]), "day", recipe["bare"]), recipe["written"]
    export.write("sales", range(day, day + 1))
    if not export.bare:
        export.write("prices", range(day + HORIZON, day + HORIZON + 1))
    write_stock(export.folder, export.retailer, day + 1)
    export.record(day + 1)
    return export.folder / "sales" / f"{export.retailer.date(day)}.parquet"


@dataclass(frozen=True)
class _Export:
    folder: Path
    retailer: Retailer
    layout: Layout
    bare: bool

    def prepare(self, days: int) -> None:
        if self.folder.is_file() or (any(self.folder.glob("*")) and not (self.folder / RECIPE).exists()):
            raise InputError(f"{self.folder} holds other files, which could be overwritten. Name a new folder.")
        for stale in [*self.folder.glob("sales/*.parquet"), *self.folder.glob("prices/*.parquet")]:
            stale.unlink()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.record(days)

    def record(self, written: int) -> None:
        recipe = {"retailer": asdict(self.retailer), "layout": self.layout, "bare": self.bare, "written": written}
        (self.folder / RECIPE).write_text(json.dumps(recipe, indent=2))

    def write(self, table: str, days: range) -> None:
        (self.folder / table).mkdir(exist_ok=True)
        (self._by_store if self.layout == "store" else self._by_day)(table, days)

    def _columns(self, table: str, store: int, plan: Plan) -> Columns:
        """`(products, days)` arrays."""
        if table == "prices":
            return {"price": self.retailer.shelf_price(store, plan), "promotion": plan.promotion}
        trade = self.retailer.trade(store, plan)
        units = self.retailer.booked(store, plan, trade.sales)
        return {"units": units} if self.bare else {"units": units, "in_stock": trade.in_stock}

    def _by_store(self, table: str, days: range) -> None:
        plan = self.retailer.plan(days)
        rows = _rows(table, plan)
        product, day = (index.astype(np.int32) for index in np.nonzero(rows))
        sku, date, same = self._skus(product), self._dates(day + days.start), np.zeros(len(day), np.int32)

        def write(store: int) -> None:
            name = self.retailer.branches["store"][store]
            ids = {"sku": sku, "store": pa.DictionaryArray.from_arrays(same, [name], safe=False), "date": date}
            _save(self.folder / table / f"{name}.parquet", ids, self._columns(table, store, plan), rows)

        _in_threads(write, range(self.retailer.stores))

    def _by_day(self, table: str, days: range) -> None:
        stores, names = self.retailer.stores, self.retailer.branches["store"].to_list()
        step = max(1, _CELLS // (stores * self.retailer.products))

        def write(first: int) -> None:
            plan = self.retailer.plan(range(first, min(first + step, days.stop)))
            parts = [self._columns(table, store, plan) for store in range(stores)]
            for place, day in enumerate(plan.days):
                listed = np.tile(_rows(table, plan)[:, place], (stores, 1))
                store, product = (index.astype(np.int32) for index in np.nonzero(listed))
                ids = {
                    "sku": self._skus(product),
                    "store": pa.DictionaryArray.from_arrays(store, names),
                    "date": self._dates(np.full(len(store), day, np.int32)),
                }
                columns = {name: np.stack([part[name][:, place] for part in parts]) for name in parts[0]}
                _save(self.folder / table / f"{self.retailer.date(day)}.parquet", ids, columns, listed)

        _in_threads(write, days[::step])

    def _skus(self, products: Ints) -> pa.Array:
        return pa.DictionaryArray.from_arrays(products, self.retailer.catalogue["sku"].to_arrow().cast(pa.string()))

    def _dates(self, days: Ints) -> pa.Array:
        return pa.array(days + np.datetime64(self.retailer.date(0)).astype(np.int32)).view(pa.date32())


def _rows(table: str, plan: Plan) -> Flags:
    return plan.priced if table == "prices" else plan.listed


def _save(path: Path, ids: Mapping[str, pa.Array], columns: Columns, listed: Flags) -> None:
    """Without Arrow's own schema the ids read back as plain text, as anyone else's would."""
    arrays = {**ids, **{name: pa.array(values[listed]) for name, values in columns.items()}}
    schema = pa.schema(pa.field(name, array.type, nullable=False) for name, array in arrays.items())
    packed = {name: "DELTA_BINARY_PACKED" for name in ("units",) if name in arrays}
    pq.write_table(
        pa.table(arrays, schema=schema),
        path,
        use_dictionary=[name for name in arrays if name not in packed],
        column_encoding=packed,
        write_statistics=["date"],
        write_batch_size=65_536,
        store_schema=False,
    )


def _in_threads(write: Callable[[int], None], parts: Iterable[int]) -> None:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        list(threads.map(write, parts))
