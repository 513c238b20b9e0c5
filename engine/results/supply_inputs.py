"""What a run keeps of its orders' inputs, so that they can be worked out again for another forecast."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from upath import UPath

from engine.forecasting.distribution.demand import Demand
from engine.job import Job
from engine.panel.arrays import Flags, Floats
from engine.results import Result
from engine.runtime.files import scan_parquet, write_parquet
from engine.supply.chain import SupplyChain
from engine.supply.holds import hold
from engine.supply.lines import Lines
from engine.supply.network.tiers import with_echelon_costs
from engine.supply.night import first_lines
from engine.supply.problem import Listings, read_problem
from engine.supply.reasons import CODES

FOLDER = "supply_inputs"
_TABLES = ("links", "source_table", "supplier_terms", "inventory", "open_orders")
_LASTING_HOLDS = ("stopped_selling", "implausible_stock")
"""They rest on past sales, which a run does not keep, and another forecast does not lift them."""


def write_chain(folder: UPath, chain: SupplyChain) -> None:
    for name in _TABLES:
        if (table := getattr(chain, name)) is not None:
            write_parquet(table, folder / FOLDER / f"{name}.parquet")


def write_shard_inputs(
    folder: UPath, name: str, lines: Lines, inventory: pl.DataFrame | None, open_orders: pl.DataFrame | None
) -> None:
    """In the order of the shard's `nodes`: the lines' private columns, their delistings and their lasting holds."""
    private = [column for column in lines.ids if column.name in ("_source", "_surprises")]
    held = [
        pl.Series(reason, np.where(lines.reason == CODES[reason], lines.order, np.nan)) for reason in _LASTING_HOLDS
    ]
    own = pl.DataFrame([*private, pl.Series("remaining", lines.problem.schedule.remaining), *held])
    for table, frame in ((FOLDER, own), ("inventory", inventory), ("open_orders", open_orders)):
        if frame is not None:
            write_parquet(frame, folder / table / name, compression="lz4")


def stored_chain(result: Result) -> SupplyChain:
    """A run of an earlier release kept none of this, and had no use for it."""
    tables: dict[str, Any] = {name: _read(result.folder / FOLDER / f"{name}.parquet") for name in _TABLES}
    links = tables.pop("links")
    job = Job.model_validate(result.manifest["settings_given"])
    return SupplyChain(
        job,
        result.timeline,
        result.manifest.get("ordering_periods", result.timeline.horizon),
        result.manifest.get("place"),
        stores=result.manifest.get("stores", 1),
        links=pl.DataFrame(schema={"key": pl.String}) if links is None else links,
        **tables,
    )


def stored_lines(
    result: Result,
    chain: SupplyChain,
    name: str,
    ids: pl.DataFrame,
    demand: Demand,
    price: Floats | None,
    closed: Flags | None,
) -> Lines:
    """The draft orders of the shard in the file `name`, for this demand at these prices."""
    own, inventory, open_orders = (
        _read(result.folder / table / name) for table in (FOLDER, "inventory", "open_orders")
    )
    listings = Listings(result.timeline, tuple(chain.keys), ids, price, closed)
    if own is not None:
        listings = replace(listings, remaining=own["remaining"].to_numpy())
        ids = ids.hstack(own.drop("remaining", *_LASTING_HOLDS))
    problem, _ = read_problem(chain.stock, listings, demand, inventory, open_orders)
    lines = first_lines(chain, ids, with_echelon_costs(problem, ids, chain) if chain.sources else problem)
    for reason in _LASTING_HOLDS if own is not None else ():
        order = own[reason].to_numpy()  # type: ignore[index]
        lines = hold(lines, ~np.isnan(order), reason, order)
    return lines


def _read(path: UPath) -> pl.DataFrame | None:
    return scan_parquet(path).collect() if path.exists() else None
