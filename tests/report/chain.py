"""A small chain for planners to work on: five products in two stores, with a warehouse for one of them."""

import datetime as dt

import numpy as np
import polars as pl

from tests.panels import MONDAY, job_of

DAYS = 420
FIRST, NEXT = MONDAY + dt.timedelta(DAYS - 8), MONDAY + dt.timedelta(DAYS - 1)
"""The origins of two nights."""
ODD = "=1+1<img src=x onerror=window.ran=1>');--"
NAMES = {"007": "Green tea", "milk": "Whole milk", "rice": "Basmati rice", "soap": "Hand soap", ODD: "{=A1}"}
MILK, RICE, SOAP = ({"sku": sku, "store": "north"} for sku in ("milk", "rice", "soap"))
EMPTY, PROMOTED = range(100, 105), [day for day in range(DAYS - 20) if day % 50 < 5]


def sales():
    """Product k sells about 10(k + 1) a day, and twice that on promotion. All milk was out of stock on `EMPTY`.

    The south has had the odd product for only ten days.
    """
    product, store, day = np.indices((len(NAMES), 2, DAYS + 30)).reshape(3, -1)
    promoted, in_stock = np.isin(day, PROMOTED) & (product == 1), ~(np.isin(day, EMPTY) & (product == 1))
    table = pl.DataFrame(
        {
            "sku": np.array(list(NAMES))[product],
            "name": np.array(list(NAMES.values()))[product],
            "supplier": np.where(product < 2, "Acme", "Bolt"),
            "store": np.array(["north", "south"])[store],
            "date": np.datetime64(MONDAY) + day,
            "units": np.random.default_rng(0).poisson(10 * (product + 1) * (1 + promoted)) * in_stock,
            "price": 2.0,
            "deal": promoted,
            "in_stock": in_stock,
        }
    )
    table = table.filter(
        (pl.col("sku") != ODD) | (pl.col("store") == "north") | (pl.col("date") > FIRST - dt.timedelta(10))
    )
    return table.with_columns(pl.when(pl.col("date") <= NEXT).then("units"))


def job(table=None, **settings):
    """The north's soap is not in the inventory, so its order is held. The north's rice shelf is empty."""
    lines = [
        (sku, store, 0 if {"sku": sku, "store": store} == RICE else 30 * (k + 1))
        for k, sku in enumerate(NAMES)
        for store in ("north", "south")
    ]
    lines = [line for line in lines if line[:2] != ("soap", "north")] + [("007", "depot", 60)]
    return job_of(
        sales() if table is None else table,
        data__keys=["sku", "store"],
        data__attributes=["name", "supplier"],
        data__price="price",
        data__drivers=["deal"],
        data__in_stock="in_stock",
        hierarchy__levels=[[], ["sku"]],
        forecast__models=["smoothed"],
        stock__inventory=pl.DataFrame(lines, ["sku", "store", "on_hand"], orient="row"),
        stock__service_level=0.95,
        stock__lead_time=2,
        stock__review_period=3,
        stock__pack_size=6,
        stock__unit_cost=1.5,
        stock__plan_horizon=7,
        network__location="store",
        network__sources=pl.DataFrame({"store": ["north", "south"], "sku": "007", "source": "depot"}),
        purchasing__supplier="supplier",
        **settings,
    )


def day(ahead):
    return FIRST + dt.timedelta(ahead)
