"""One node of a night, read from only the files that hold it, so that it opens as fast in a run of millions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats, Ints
from engine.report.explain import Explanation, explain_selection
from engine.report.planning.night import OpenNight
from engine.report.selection import Selection
from engine.results import Result, demand_of, node_name
from engine.runtime.files import scan_parquet


@dataclass(frozen=True)
class NodeView:
    night: OpenNight
    node: Mapping[str, str]
    """Values of any keys and attributes."""
    warehouse: Mapping[str, str] | None = None
    """The keys of a warehouse's line, whose order and plan are then shown beside its product's demand."""

    @staticmethod
    def of(night: OpenNight, node: Mapping[str, str]) -> "NodeView":
        """A warehouse is no series, so its line stands for the product in all stores."""
        warehouses = night.published.slice(night.digest.leaves.height)
        if set(node) == set(night.result.keys) and warehouses.filter(night.matching(node)).height:
            return NodeView(night, {key: value for key, value in node.items() if key != night.location}, node)
        return NodeView(night, node)

    @property
    def line(self) -> dict[str, str] | None:
        """The keys of its one line. A leaf goes by them, whichever way led to it."""
        keys = self.warehouse or (self.shared if self.leaves.height == 1 else None)
        return {key: keys[key] for key in self.night.result.keys} if keys else None

    @cached_property
    def leaves(self) -> pl.DataFrame:
        """Its rows of the digest's leaves, with only the ids, `row` and `_line`."""
        digest = self.night.digest
        if set(self.node) <= set(digest.aliases):
            columns = digest.leaves.select(
                *digest.aliases.values(), pl.selectors.by_name("row", "_line", require_all=False)
            )
            if (leaves := columns.filter(self.night.matching(self.node))).height:
                return leaves
        raise InputError(f"No series of this night has {node_name(self.node)}.")

    @cached_property
    def shared(self) -> dict[str, str]:
        """The ids that all its leaves have."""
        ids = {name: self.leaves[alias] for name, alias in self.night.digest.aliases.items()}
        return {name: values[0] for name, values in ids.items() if (values == values[0]).all()}

    @cached_property
    def row(self) -> int | None:
        """The one row of `Result.nodes` that stands for it, if there is one."""
        night = self.night
        if self.leaves.height == 1:
            return self.leaves["row"][0]
        for name, level in night.result.levels.items():
            if set(level["columns"]) <= set(self.shared):
                same = night.matching({column: self.shared[column] for column in level["columns"]})
                if (
                    night.digest.leaves.select(same.sum() if level["columns"] else pl.len()).item()
                    == self.leaves.height
                ):
                    return night.digest.aggregates.filter(pl.col("level") == name, same)["row"][0]
        return None

    @cached_property
    def places(self) -> dict[str, Ints]:
        """The fewest rows that add up to it, by file."""
        return self.night.locate(self.leaves["row"].to_numpy() if self.row is None else np.array([self.row]))

    def read(self, table: str, *columns: str | pl.Expr) -> pl.DataFrame:
        """Those rows of `nodes`, or the rows of `forecast` that go with them."""
        return pl.concat(self.night.rows_of(table, file, places, columns) for file, places in self.places.items())

    def summed(self, column: str) -> Floats:
        """`(horizon,)`: of `mean` or `statistical`."""
        values = self.read("forecast", self.night.forecast_column(column)).to_series().to_numpy()
        return values.reshape(-1, self.night.result.horizon).sum(axis=0, dtype=float)

    @cached_property
    def figures(self) -> pl.DataFrame:
        return self.read("nodes", pl.exclude("_history", "_shown", "^_later_.*$"))

    @cached_property
    def demand(self) -> Demand | None:
        """None for a mere sum of leaves, since quantiles do not add up."""
        if self.row is None:
            return None
        return demand_of(self.figures, self.read("forecast", "mean", "sd"), self.night.result.horizon, extended=False)

    def labelled(self, table: pl.LazyFrame) -> pl.LazyFrame:
        """Its leaves' rows of a table that is labelled by the keys."""
        keys = self.night.result.keys
        table = table.filter(True, *(pl.col(key) == self.shared[key] for key in keys if key in self.shared))
        return table if set(self.node) <= set(keys) else table.join(self._ids.select(keys), on=keys, how="semi")

    @cached_property
    def explanation(self) -> Explanation:
        """A group's has the steps alone, from what is in memory. Its notes would read the whole plan."""
        night, rows = self.night, self.figures.lazy()
        if self.warehouse:
            tables = {name: self._of_lines(name) for name in ("warehouse_orders", "purchase_orders", "warehouse_plan")}
            selection, own = Selection(self._ids, self.leaves.height, rows), pl.LazyFrame([self.line])
            return explain_selection(_Narrowed(night.result, tables), self.node, selection, own)
        if self.leaves.height == 1:
            tables = {name: self._of_lines(name) for name in ("orders", "purchase_orders", "plan")}
            return explain_selection(_Narrowed(night.result, tables), self.node, Selection(rows, 1, rows))
        keys = {night.digest.aliases[key]: key for key in night.result.keys}
        lines = night.digest.leaves.lazy().filter(night.matching(self.node)).select(*keys, *night.figures).rename(keys)
        tables = {"orders": lines if night.figures else None, "purchase_orders": None, "plan": None}
        if (analogues := night.result.table("analogues")) is not None:
            tables["analogues"] = analogues.cast(dict.fromkeys(night.result.keys, pl.Categorical))
        selection = Selection(lines, self.leaves.height, rows)
        return replace(explain_selection(_Narrowed(night.result, tables), self.node, selection), notes=[])

    def plan(self) -> pl.DataFrame | None:
        """The run's `plan/`, summed by date."""
        if (plan := self._of_lines("warehouse_plan" if self.warehouse else "plan")) is None:
            return None
        flows = pl.col("demand", "order", "receipt", "lost", "waste", "stock").cast(pl.Float64).sum()
        return plan.group_by("date").agg(flows).sort("date").collect(engine="streaming")

    def _of_lines(self, table: str) -> pl.LazyFrame | None:
        """Its rows of a table that is divided into files as the orders are."""
        if not (folder := self.night.result.folder / table).exists():
            return None
        rows = pl.concat(scan_parquet(folder / name) for name in self._order_files if (folder / name).exists())
        return (
            rows.filter(pl.col(key) == value for key, value in self.warehouse.items())
            if self.warehouse
            else self.labelled(rows)
        )

    @cached_property
    def _order_files(self) -> list[str]:
        names, ends = self.night.files_of("orders")
        return [names[at] for at in np.unique(ends.searchsorted(self.leaves["_line"], side="right"))]

    @property
    def _ids(self) -> pl.LazyFrame:
        names = self.night.digest.aliases.items()
        return self.leaves.lazy().select(**{name: pl.col(alias).cast(pl.String) for name, alias in names})


class _Narrowed(Result):
    """A run in which some tables have only the rows that matter."""

    def __init__(self, whole: Result, tables: Mapping[str, pl.LazyFrame | None]) -> None:
        super().__init__(whole.folder, whole.manifest)
        self._tables = tables

    def table(self, name: str) -> pl.LazyFrame | None:
        return self._tables[name] if name in self._tables else super().table(name)
