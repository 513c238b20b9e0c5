"""Write the exports of the manual's made-up grocer into `exports/`, beside this file.

A day's sales are the same however often they are written. The stock is drawn afresh for each night.
"""

import argparse
import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl

EXPORTS = Path(__file__).parent / "exports"
FIRST_DAY, FIRST_NIGHT = dt.date(2025, 7, 1), dt.date(2026, 3, 2)
WEEKDAYS = [0.8, 0.8, 0.9, 1.0, 1.3, 1.5, 0.7]
STORES = pl.DataFrame({"store": ["Hull", "Leeds", "York"], "size": [0.6, 1.5, 1.0]})
PRODUCTS = pl.DataFrame(
    [
        ("milk", "dairy", "Dairy Farm", 1.20, 0.85, 6, 30),
        ("yoghurt", "dairy", "Dairy Farm", 0.90, 0.55, 8, 12),
        ("butter", "dairy", "Dairy Farm", 2.40, 1.70, 10, 6),
        ("coffee", "drinks", "Drinks Co", 5.00, 3.00, 6, 8),
        ("tea", "drinks", "Drinks Co", 2.50, 1.50, 12, 5),
        ("cola", "drinks", "Drinks Co", 1.80, 1.00, 12, 15),
        ("pasta", "pantry", "Dry Goods", 1.00, 0.60, 12, 10),
        ("beans", "pantry", "Dry Goods", 0.80, 0.45, 24, 9),
    ],
    ["sku", "category", "supplier", "price", "unit_cost", "pack_size", "rate"],
    orient="row",
)
SHELVES = PRODUCTS.join(STORES, how="cross").with_columns(rate=pl.col("rate") * pl.col("size"))


def sales_until(night: dt.date) -> pl.DataFrame:
    """Poisson sales with a weekly pattern. Drinks and pantry goods take turns at a week's promotion."""
    days = pl.DataFrame({"date": pl.date_range(FIRST_DAY, night, eager=True)})
    turn = pl.col("date").dt.week() + pl.col("sku").rank("dense")
    promoted = (turn % 7 == 0) & (pl.col("category") != "dairy") & (pl.col("date") < FIRST_NIGHT)
    paid = 1 - promoted * (0.1 + 0.1 * (turn % 3))
    weekday = pl.lit(pl.Series(WEEKDAYS)).gather(pl.col("date").dt.weekday() - 1)
    rows = days.join(SHELVES, how="cross", maintain_order="left_right").with_columns(
        mean=pl.col("rate") * weekday * paid**-2 * (1 + 0.3 * promoted),
        price=(pl.col("price") * paid).round(2),
        promo=promoted.cast(int),
    )
    units = np.random.default_rng(0).poisson(rows["mean"])
    return rows.select("date", "store", "sku", pl.Series("units", units), "price", "promo")


def stock_tables(night: dt.date) -> dict[str, pl.DataFrame]:
    """A day or two of sales on each shelf and a week or more in the warehouse.

    A pack is on its way to each shelf, and so are the purchase orders that were exported on the first night.
    """
    stocked = SHELVES.filter(pl.col("category") != "dairy").group_by(PRODUCTS.columns[:-1], maintain_order=True)
    lines = pl.concat([SHELVES, stocked.agg(pl.sum("rate") * 4, store=pl.lit("DC"))], how="diagonal")
    days = np.random.default_rng(night.toordinal()).uniform(1, 2, lines.height)
    on_hand = (pl.col("rate") * days).cast(int)
    coming = SHELVES.select("store", "sku", date=night + dt.timedelta(1), quantity="pack_size")
    if (sent := EXPORTS.parent / "purchase_orders.csv").exists():
        bought = pl.read_csv(sent, try_parse_dates=True).select("store", "sku", date="arrival_date", quantity="order")
        coming = pl.concat([coming, bought.filter(pl.col("date") > night, night > FIRST_NIGHT)], how="vertical_relaxed")
    return {
        "stock": lines.select("store", "sku", on_hand.alias("on_hand"), "unit_cost", "pack_size"),
        "open_orders": coming,
    }


def current_system(sales: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The system to be replaced forecasts the last four weeks' average each Monday, and reorders what sold."""
    average = pl.col("units").rolling_mean(28).over("store", "sku").round(1)
    made = sales.select("store", "sku", origin="date", value=average).drop_nulls()
    steps = pl.DataFrame({"step": range(1, 22)})
    forecasts = made.filter(pl.col("origin").dt.weekday() == 1).join(steps, how="cross")
    date = pl.col("origin") + pl.duration(days="step")
    from_warehouse = sales.join(PRODUCTS.filter(pl.col("category") != "dairy"), on="sku", how="semi")
    weeks = from_warehouse.group_by("sku", monday=pl.col("date").dt.offset_by("6d").dt.truncate("1w"))
    bought = weeks.agg(pl.sum("units")).select("sku", "units", store=pl.lit("DC"), date="monday").sort("date", "sku")
    orders = pl.concat([sales, bought], how="diagonal")
    return {
        "current_forecasts": forecasts.select("store", "sku", "origin", date.alias("date"), "value"),
        "current_orders": orders.select("store", "sku", "date", quantity="units"),
    }


def write_exports(night: dt.date, faulty: bool) -> None:
    (EXPORTS / "sales").mkdir(parents=True, exist_ok=True)
    sales = sales_until(night)
    tables = {"products": PRODUCTS["sku", "category", "supplier"], **stock_tables(night), **current_system(sales)}
    wrong = (pl.col("store") == "Leeds") & (pl.col("date") == night) & faulty
    sales = sales.with_columns(units=pl.col("units") * pl.when(wrong).then(1000).otherwise(1))
    tables["sales/history"] = sales.filter(pl.col("date") < FIRST_NIGHT)
    for (day,), rows in sales.filter(pl.col("date") >= FIRST_NIGHT).group_by("date"):
        tables[f"sales/{day}"] = rows
    for name, rows in tables.items():
        rows.write_csv(EXPORTS / f"{name}.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--night", type=dt.date.fromisoformat, default=FIRST_NIGHT, help="the last day of sales")
    parser.add_argument("--faulty", action="store_true", help="Leeds sends that day's sales 1,000 times too high")
    write_exports(**vars(parser.parse_args()))
