"""A finished run, read lazily from its folder."""

import datetime as dt
import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from upath import UPath

from engine import InputError
from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats
from engine.panel.timeline import Timeline
from engine.results.display import as_html
from engine.runtime.files import MANIFEST, latest, scan_parquet
from engine.runtime.workspace import FORMAT_VERSION
from hierarchy import level_name

STEPS = ("base", "season", "events", "price", "promotion", "model", "reconciliation", "override")
"""From the base rate to the published forecast. They add up to it."""
AGGREGATES_FILE = "aggregates.parquet"
"""In a table that is a folder, the file of all the aggregates. Each shard of leaves has its `leaves_file`."""
SUPPLY_TABLES = {
    "orders": "[stock] section",
    **dict.fromkeys(("warehouse_orders", "warehouse_plan"), "warehouse in [network]"),
    "purchase_orders": "[purchasing] section",
    **dict.fromkeys(("plan", "purchases"), "stock.plan_horizon"),
}
"""Each with what a job needs for it. "purchases" is the plan by supplier and week."""
_SPAN = r"[1-9]\d*(d|w|mo|q|y)"


@dataclass(frozen=True)
class Result:
    folder: UPath
    """The run's own folder, which later runs do not change."""
    manifest: dict[str, Any] = field(repr=False)
    """The contents of `manifest.json`."""

    @property
    def keys(self) -> list[str]:
        """The columns that identify a series."""
        return list(self.manifest["settings"]["data"]["keys"])

    @property
    def ids(self) -> list[str]:
        """The keys, then the attributes."""
        return self.keys + self.manifest["settings"]["data"]["attributes"]

    @property
    def levels(self) -> dict[str, dict[str, Any]]:
        """Each level's `columns`, and how many `nodes` it has, by name. The leaves come last."""
        return self.manifest["levels"]

    @property
    def leaf_level(self) -> str:
        """The name of the series' own level."""
        return next(reversed(self.levels))

    @property
    def aggregate_levels(self) -> list[list[str]]:
        """The columns of each level above the leaves."""
        return [level["columns"] for level in self.levels.values()][:-1]

    @property
    def horizon(self) -> int:
        """Periods in `forecast`. The timeline's horizon is longer where ordering looked further."""
        return int(self.manifest["settings"]["forecast"]["horizon"])

    @property
    def has_inventory(self) -> bool:
        """Without one, the orders take every shelf as empty."""
        return (self.folder / "inventory").exists()

    @cached_property
    def timeline(self) -> Timeline:
        """The periods: `frequency`, `dates`, `origin` and `future`."""
        timeline = self.manifest["timeline"]
        return Timeline(**timeline | {"first": dt.date.fromisoformat(timeline["first"])})

    @property
    def forecast(self) -> pl.LazyFrame:
        """A row per node and period, as a lazy Polars frame."""
        return scan_parquet(self.folder / "forecast")

    @property
    def nodes(self) -> pl.LazyFrame:
        """A row per node: `level`, the ids, and figures whose names begin with an underscore."""
        return scan_parquet(self.folder / "nodes")

    @property
    def orders(self) -> pl.LazyFrame:
        """A row per leaf, as a lazy Polars frame."""
        return self.supply_table("orders")

    def supply_table(self, name: str) -> pl.LazyFrame:
        """One of `SUPPLY_TABLES`. Raises `InputError` if this run has none."""
        if name not in SUPPLY_TABLES:
            raise InputError(f'There is no table "{name}". Choose one of {", ".join(SUPPLY_TABLES)}.')
        if (table := self.table("plan" if name == "purchases" else name)) is None:
            raise InputError(f"This run has no {name}, because its job has no {SUPPLY_TABLES[name]}.")
        return self.purchases().lazy() if name == "purchases" else table

    def purchases(self, every: str = "1w") -> pl.DataFrame:
        """What the plan buys from suppliers, tonight included: `order`, `cases` and `cost` by supplier and `date`.

        `every` is "1w", "1mo" or "1q", and `date` the start of the span in which the orders are placed.
        """
        settings, plans = self.manifest["settings"], [self.table(name) for name in ("plan", "warehouse_plan")]
        if plans[0] is None or not re.fullmatch(_SPAN, every):
            raise InputError(f'purchases takes "1w", "1mo" or "1q", and a run with stock.plan_horizon. Got "{every}".')
        rows = pl.concat([plan for plan in plans if plan is not None], how="vertical_relaxed")
        rows = rows.filter(pl.col("source").is_null()) if settings["network"] else rows
        supplier = [settings["purchasing"]["supplier"]] if settings["purchasing"] else []
        spans = rows.group_by(*map(pl.selectors.by_name, supplier), pl.col("date").dt.truncate(every))
        sums = spans.agg(pl.col("order", "cases", "cost").cast(pl.Float64).sum()).collect(engine="streaming")
        return sums.sort(pl.nth(*range(len(supplier) + 1)))

    def leaves(self, node: Mapping[str, Any]) -> pl.LazyFrame:
        """The rows of `nodes` for the leaves with these values of keys and attributes. `{}` gives all."""
        if strangers := [column for column in node if column not in self.ids]:
            raise InputError(f'This run has no column "{strangers[0]}". It has {", ".join(self.ids)}.')
        matches = (pl.selectors.by_name(column).as_expr() == str(value) for column, value in node.items())
        leaves = self.nodes.filter(pl.col("level") == self.leaf_level, *matches)
        if leaves.select("level").head(1).collect().is_empty():
            raise InputError(f"No series of this run has {node_name(node)}.{self._near_miss(node)}")
        return leaves

    def _repr_html_(self) -> str:
        timeline, manifest = self.timeline, self.manifest
        span = f"from {timeline.future[0]} to {timeline.future[self.horizon - 1]}"
        lines = [f"{manifest['series']:,} {timeline.frequency} series, forecast {span}. It is kept in {self.folder}."]
        if (orders := self.table("orders")) is not None:
            lines.append(f"Orders: {orders.select(pl.sum('order')).collect().item():,.0f} units.")
        levels = [
            (name, level["nodes"], ", ".join(f"{model} {weight:.0%}" for model, weight in level["models"].items()))
            for name, level in self.levels.items()
        ]
        tables = {
            "Levels": pl.DataFrame(levels, ["level", "nodes", "models"], orient="row"),
            "The first rows of the forecast": self.forecast.head(5).collect(),
        }
        return as_html("Shelfcast run", [*lines, *manifest["notes"], *manifest.get("new_alerts", ())], tables)

    def _near_miss(self, node: Mapping[str, Any]) -> str:
        for column, value in node.items():
            known = self.nodes.select(pl.selectors.by_name(column)).drop_nulls().unique().collect().to_series().sort()
            if str(value) not in known:
                close = difflib.get_close_matches(str(value), known.head(10_000).to_list(), n=1, cutoff=0)
                return f' Its "{column}" has values such as "{close[0]}".'
        return ""

    def totals(
        self, nodes: pl.DataFrame | pl.LazyFrame, every: str = "1w", levels: Sequence[float] | None = None
    ) -> pl.DataFrame:
        """Weekly ("1w") or monthly ("1mo") totals of some rows of `self.nodes`, with quantiles of their own.

        `periods` says how many of the forecast's periods each total covers, since the first and last may be partial.
        """
        nodes, levels = nodes.lazy().collect(), levels or self.manifest["settings"]["forecast"]["quantiles"]
        if not re.fullmatch(_SPAN, every) or not all(0 < level < 1 for level in levels):
            raise InputError(f'totals takes "1w" or "1mo", and quantiles between 0 and 1. Got "{every}" and {levels}.')
        runs = self.timeline.future[: self.horizon].dt.truncate(every).rle().struct.unnest()
        demand = self.demand(nodes).totals((runs["len"].cum_sum() - runs["len"]).to_numpy())
        values = {f"q{level}": found.ravel() for level, found in zip(levels, quantiles(demand, levels), strict=True)}
        node, run = np.indices(demand.mean.shape).reshape(2, -1)
        dated = {"date": runs["value"].gather(run), "periods": runs["len"].gather(run)}
        return nodes[["level", *self.ids]][node].with_columns(**dated, mean=demand.mean.ravel(), **values)

    def table(self, name: str) -> pl.LazyFrame | None:
        """Any table of the run folder, such as "accuracy", or None if this run has none."""
        found = (path for path in (self.folder / name, self.folder / f"{name}.parquet") if path.exists())
        return next(map(scan_parquet, found), None)

    def demand(self, nodes: pl.DataFrame, *, extended: bool = False) -> Demand:
        """The distribution of some rows of `self.nodes`, in their order. `extended` goes as far as ordering looked."""
        labels = forecast_labels(nodes, self.keys, self.aggregate_levels)
        # The filters let the scan skip most of the files.
        filters = [
            pl.selectors.by_name(column.name).is_in(column.unique().implode())
            for column in labels
            if not column.has_nulls()
        ]
        wanted = labels.lazy().with_row_index("_row")
        found = wanted.join(self.forecast.filter(filters), on=labels.columns, nulls_equal=True)
        rows = found.select("_row", "date", "mean", "sd").collect().sort("_row", "date")
        return demand_of(nodes, rows, self.horizon, extended=extended)


def leaves_file(shard: int) -> str:
    return f"leaves-{shard:05}.parquet"


def node_name(node: Mapping[str, object]) -> str:
    return ", ".join(f"{column}={value}" for column, value in node.items()) or "Total"


def forecast_labels(nodes: pl.DataFrame, keys: Sequence[str], levels: Sequence[Sequence[str]]) -> pl.DataFrame:
    """How `forecast` names some rows of `nodes`: by `level`, the keys, and each attribute that one of `levels` names.

    A leaf's attributes are null, since its level is the keys.
    """
    named = {column for level in levels for column in level} - set(keys)
    leaf = nodes["level"] == level_name(keys)
    return nodes[["level", *keys]].hstack([column.set(leaf, None) for column in nodes if column.name in named])


def demand_of(nodes: pl.DataFrame, forecast: pl.DataFrame, horizon: int, *, extended: bool) -> Demand:
    """From some rows of `nodes` and, in the same order, their rows of `forecast`."""

    def moment(name: str) -> Floats:
        published, later = forecast[name].to_numpy().reshape(nodes.height, horizon), f"_later_{name}"
        return np.hstack([published, nodes[later].to_numpy()]) if extended and later in nodes.columns else published

    return Demand(moment("mean"), moment("sd") ** 2, nodes["_correlation"].to_numpy(), nodes["_whole"].to_numpy())


def open_run(out: str | Path | UPath | Result) -> Result:
    """The latest run in the folder that `shelfcast run --out` wrote, or one run's own folder."""
    if isinstance(out, Result):
        return out
    folder = latest(out)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{out} was written by a newer Shelfcast (format {manifest['format_version']}). Upgrade.")
    return Result(folder, manifest)
