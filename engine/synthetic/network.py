"""Warehouses and suppliers for a retailer that has been written."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from engine.synthetic.files import RECIPE
from engine.synthetic.retailer import Retailer
from engine.synthetic.tables import LEAD_TIME as STORE_LEAD_TIME

LEAD_TIME = 7
_SECTIONS = """\
[stock]
inventory = "chain_inventory.parquet"     # with each line's unit_cost, unit_price and pack_size
open_orders = "chain_open_orders.parquet"
lead_time = {store}
holding_rate = 1.0
plan_horizon = 28

[[stock.rules]]
where = {{ store = {names} }}
lead_time = {warehouse}
holding_rate = 0.4

[network]
location = "store"
sources = "sources.parquet"

[purchasing]
supplier = "supplier"
terms = "supplier_terms.parquet"
"""


def add_network(folder: str | Path, warehouses: int = 1, suppliers: int = 12, name: str = "job.toml") -> Path:
    """Write the tables, and the job with them under `name`. Every sixth supplier delivers straight to the stores."""
    folder = Path(folder)
    retailer, job = (
        Retailer(**json.loads((folder / RECIPE).read_text())["retailer"]),
        (folder / "job.toml").read_text(),
    )
    random, names = retailer.random("network"), [f"DC{number + 1}" for number in range(warehouses)]
    supplier = (
        (retailer.catalogue["subcategory"].rank("ordinal").to_numpy().astype(int) - 1) * suppliers // retailer.products
    )
    products = retailer.catalogue.select(
        "sku", unit_cost=(pl.col("price") * 0.7).round(2), unit_price="price"
    ).with_columns(
        supplier=pl.Series([f"Supplier {number + 1:03}" for number in supplier]),
        direct=supplier % 6 == 5,
        pack_size=random.choice([1, 4, 6, 12], retailer.products),
        rate=retailer.plan(range(retailer.days, retailer.days + LEAD_TIME)).rate.mean(axis=1),
    )
    stores = retailer.branches.select("store", "size", source=pl.Series(np.resize(names, retailer.stores)))
    direct = stores.select("store").join(
        products.filter("direct").select("supplier").unique(maintain_order=True), how="cross"
    )

    sizes = stores.group_by(store="source", maintain_order=True).agg(pl.sum("size"), stores=pl.len())
    held = products.filter(~pl.col("direct")).join(sizes, how="cross")
    days = {column: random.uniform(0, most, held.height) for column, most in (("on_hand", 20), ("quantity", 6))}
    cases = {
        column: (pl.col("rate") * pl.col("size") * cover / pl.col("pack_size")).round()
        for column, cover in days.items()
    }
    held = held.with_columns(
        on_hand=(cases["on_hand"] + pl.col("stores")) * pl.col("pack_size"),
        quantity=cases["quantity"] * pl.col("pack_size"),
        date=np.datetime64(retailer.date(retailer.days)) + random.integers(0, LEAD_TIME, held.height),
    )
    inventory, open_orders = (pl.read_parquet(folder / f"{table}.parquet") for table in ("inventory", "open_orders"))
    inventory = pl.concat([inventory, held[inventory.columns]], how="vertical_relaxed")

    daily = products.group_by("supplier", "direct", maintain_order=True).agg(value=pl.col("rate").dot("unit_cost"))
    place = pl.when("direct").then(1).otherwise(retailer.stores / warehouses)
    tables = {
        "suppliers": products["sku", "supplier"],
        "sources": pl.concat([stores["store", "source"], direct], how="diagonal"),
        "supplier_terms": daily.select(
            "supplier", min_value=(pl.col("value") * place * 5).round_sig_figs(1), order_cost=place.round()
        ),
        "chain_inventory": inventory.join(
            products["sku", "unit_cost", "unit_price", "pack_size"], on="sku", maintain_order="left"
        ),
        "chain_open_orders": pl.concat(
            [open_orders, held.filter(pl.col("quantity") > 0)[open_orders.columns]], how="vertical_relaxed"
        ),
    }
    for table, rows in tables.items():
        rows.write_parquet(folder / f"{table}.parquet")

    job = job[: job.index("[stock]")].replace("tables = [", 'tables = ["suppliers.parquet", ')
    job = job.replace("attributes = [", 'attributes = ["supplier", ')
    (folder / name).write_text(
        job + _SECTIONS.format(store=STORE_LEAD_TIME, warehouse=LEAD_TIME, names=json.dumps(names))
    )
    return folder / name
