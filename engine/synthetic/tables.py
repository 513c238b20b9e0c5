"""The retailer's small tables, and its job file."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from engine.synthetic.names import holiday
from engine.synthetic.retailer import NEVER, Retailer

LEAD_TIME = 2

_BARE = """\
tables = ["products.parquet", "stores.parquet"]
"""
_FULL = """\
tables = ["products.parquet", "stores.parquet", "prices", "events.parquet"]
price = "price"
drivers = ["promotion", "event"]
in_stock = "in_stock"
lifecycle = "lifecycle.parquet"
"""
_JOB = """\
[data]
sales = "sales"
keys = ["sku", "store"]
date = "date"
target = "units"
attributes = ["subcategory", "category", "region"]
{tables}
[forecast]
horizon = 28

[hierarchy]
levels = [[], ["region"], ["store"], ["category"], ["region", "category"], ["store", "category"], ["sku"]]

[stock]
lead_time = {lead_time}
review_period = 1
underage_cost = 1.0
overage_cost = 0.1
inventory = "inventory.parquet"
open_orders = "open_orders.parquet"
"""


def write_job(folder: Path, bare: bool) -> Path:
    (folder / "job.toml").write_text(_JOB.format(tables=_BARE if bare else _FULL, lead_time=LEAD_TIME))
    return folder / "job.toml"


def write_descriptions(folder: Path, retailer: Retailer, bare: bool) -> None:
    retailer.catalogue.select("sku", "subcategory", "category").write_parquet(folder / "products.parquet")
    retailer.branches.select("store", "region").write_parquet(folder / "stores.parquet")
    if bare:
        return
    dates = [retailer.date(day) for day in range(retailer.days + 730)]
    events = pl.DataFrame({"date": dates, "event": [holiday(date) for date in dates]}).drop_nulls()
    events.write_parquet(folder / "events.parquet")
    ending = retailer.catalogue.filter(pl.col("delisted") < NEVER)
    ending = ending.select("sku", delisted=pl.lit(retailer.date(0)) + pl.duration(days="delisted"))
    ending.write_parquet(folder / "lifecycle.parquet")


def write_stock(folder: Path, retailer: Retailer, day: int) -> None:
    """The inventory and the open orders on the eve of `day`: a few days' cover, as a rule of thumb would leave."""
    plan, skus = retailer.plan(range(day, day + 1)), retailer.catalogue.select("sku")

    def stock(store: int) -> pl.DataFrame:
        random = retailer.random("stock", store, day)
        rate = plan.rate[:, 0] * retailer.branches["size"][store]
        return skus.with_columns(
            store=pl.lit(retailer.branches["store"][store]),
            on_hand=random.poisson(rate * random.uniform(0, 4, len(rate))),
            date=np.datetime64(retailer.date(day)) + random.integers(0, LEAD_TIME, len(rate)),
            quantity=random.poisson(rate),
        )

    tables = {"inventory": ("on_hand",), "open_orders": ("date", "quantity")}
    for name, columns in tables.items():
        schema = stock(0).select("sku", "store", *columns).to_arrow().schema
        with pq.ParquetWriter(folder / f"{name}.parquet", schema) as writer:
            for store in range(retailer.stores):
                rows = stock(store).filter(pl.col("quantity") > 0 if "quantity" in columns else True)
                writer.write_table(rows.select(schema.names).to_arrow())
