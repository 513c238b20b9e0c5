"""One run in memory: the few figures of every line, with the planners' amendments laid over them."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from engine.panel.arrays import Ints
from engine.report.digest import read_digest, read_lines, shared_value
from engine.report.exceptions import exception_kinds
from engine.report.planning.amended import AMENDED, amended, amendments_of
from engine.report.planning.folder import open_log, root_of, url_of
from engine.report.planning.log import DecisionLog
from engine.results import Result, open_run
from engine.runtime import history
from engine.runtime.files import files_under, scan_parquet

Value = TypeVar("Value")


class OpenNight:
    """Id columns go by the digest's aliases."""

    def __init__(self, result: Result, log: DecisionLog | None = None) -> None:
        self.result, self.origin = result, result.timeline.origin
        self.log = log or open_log(root_of(result), url_of(result))
        orders = result.table("orders")
        self.figures = [] if orders is None else [name for name in orders.collect_schema() if name not in result.keys]
        self.digest = read_digest(result, self.figures)
        # In one piece: Polars copies a whole frame whenever it works on columns that are divided differently.
        self.published = self._published().rechunk()
        """The leaves and then the warehouses' lines, whose `row` is null. Orders get `cases`, `cost`, `last_order`."""
        self.digest = replace(self.digest, leaves=self.published.head(self.digest.leaves.height))
        self.kinds = exception_kinds(result, self.digest)
        self._remembered: dict[str, tuple[int, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}

    @property
    def name(self) -> str:
        return self.result.manifest["run"]

    @property
    def location(self) -> str | None:
        """The key that names a warehouse, if the job has any."""
        return (self.result.manifest["settings"].get("network") or {}).get("location")

    def _published(self) -> pl.DataFrame:
        digest, lines = self.digest, self.digest.leaves
        if (warehouses := read_lines(self.result, "warehouse_orders", self.figures)) is not None and self.location:
            product = [key for key in digest.keys if key != digest.aliases[self.location]]
            attributes = [shared_value(alias) for alias in digest.aliases.values() if alias not in digest.keys]
            products = lines.group_by(product or None).agg(*attributes, pl.mean("price"))
            described = warehouses.join(products, on=product, how="left") if product else warehouses
            lines = pl.concat([lines, described], how="diagonal_relaxed").rechunk()
        if not digest.has_orders:
            return lines
        unknown = [pl.lit(None, pl.Float64).alias(name) for name in ("pack_size", "unit_cost") if name not in lines]
        return lines.with_columns(unknown).with_columns(
            cases=pl.col("order") / pl.col("pack_size").fill_null(1),
            cost=pl.col("order") * pl.col("unit_cost"),
            last_order=self._last_orders(lines[digest.keys]).rechunk(),
        )

    def lines(self) -> pl.DataFrame:
        """`published` as it now stands: see `amended`."""

        def make() -> pl.DataFrame:
            keys, lines = self.digest.keys, self.published
            changing = lines.lazy().select(*keys, pl.selectors.by_name(*AMENDED, require_all=False))
            changed = amended(changing, amendments_of(self.log, self.result, keys)).drop(keys).collect()
            return lines.with_columns(changed.rechunk())

        return self.current("lines", make) if self.digest.has_orders else self.published

    def current(self, name: str, make: Callable[[], Value]) -> Value:
        """What `make` gives, which is asked again once anybody has decided anything."""
        return self._remember(name, self.log.count(), make)

    def fixed(self, name: str, make: Callable[[], Value]) -> Value:
        """What `make` gives, which depends on the run alone."""
        return self._remember(f"published {name}", 0, make)

    def _remember(self, name: str, count: int, make: Callable[[], Value]) -> Value:
        with self._locks.setdefault(name, threading.Lock()):
            if self._remembered.get(name, (-1,))[0] < count:
                self._remembered[name] = count, make()
            return self._remembered[name][1]

    def matching(self, node: Mapping[str, str]) -> pl.Expr:
        return pl.all_horizontal(True, *(pl.col(self.digest.aliases[name]) == value for name, value in node.items()))

    def locate(self, rows: Ints) -> dict[str, Ints]:
        """For rows of `Result.nodes`: the name of each file that has some, and their places in it."""
        names, ends = self.files_of("nodes")
        rows = rows.astype(np.int64)
        file = ends.searchsorted(rows, side="right")
        return {names[at]: rows[file == at] - (ends[at - 1] if at else 0) for at in np.unique(file)}

    def rows_of(self, table: str, file: str, places: Ints, columns: Sequence[str | pl.Expr]) -> pl.DataFrame:
        """Of `nodes`, or of `forecast`, which has each node's periods together and its nodes in the same order."""
        each, first = self.result.horizon if table == "forecast" else 1, int(places.min())
        rows = scan_parquet(self.result.folder / table / file).slice(
            first * each, (int(places.max()) + 1 - first) * each
        )
        return rows.select(columns).collect()[((places - first)[:, None] * each + np.arange(each)).ravel()]

    def forecast_column(self, name: str) -> str:
        """A run with no overrides has only the `mean`, which is then the `statistical` one too."""
        return name if name in self.result.forecast.collect_schema() else "mean"

    def files_of(self, table: str) -> tuple[list[str], Ints]:
        """Their names, and the rows of the table up to the end of each."""

        def count() -> tuple[list[str], Ints]:
            names = files_under(folder := self.result.folder / table)
            return names, np.cumsum([scan_parquet(folder / name).select(pl.len()).collect().item() for name in names])

        return self.fixed(f"files of {table}", count)

    def _last_orders(self, keys: pl.DataFrame) -> pl.Series:
        """What the night before ordered, with its amendments."""
        runs = map(open_run, history.finished(root_of(self.result)))
        before = next((run for run in runs if run.timeline.origin < self.origin and run.keys == self.result.keys), None)
        tables = [read_lines(before, name, ["order"]) for name in ("orders", "warehouse_orders")] if before else []
        if before is None or tables[0] is None:
            return pl.repeat(None, keys.height, dtype=pl.Float64, eager=True)
        orders = pl.concat(table for table in tables if table is not None).lazy()
        orders = amended(orders, amendments_of(self.log, before, keys.columns))
        return (
            keys.lazy()
            .join(orders, on=keys.columns, how="left", maintain_order="left")
            .select("order")
            .collect()["order"]
        )
