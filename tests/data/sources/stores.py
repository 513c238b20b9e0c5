"""The same rows in each kind of store."""

import datetime as dt
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl

from engine.data.sources.connection import Database

FIRST = dt.date(2024, 1, 1)


def sales(days=40, skus=("a", "b", "007")):
    rows = [(sku, FIRST + dt.timedelta(day), (day * 7 + len(sku)) % 5) for sku in skus for day in range(days)]
    return pl.DataFrame(rows, ["sku", "date", "units"], orient="row")


def shuffled(frame):
    return frame[np.random.default_rng(0).permutation(frame.height)]


def arrow(frame):
    return frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).to_arrow(
        compat_level=pl.CompatLevel.oldest()
    )


def write_table(url, name, frame, mode="replace"):
    with Database(url, name).connected(writing=True) as database:
        with database.connection.cursor() as cursor:
            cursor.adbc_ingest(name, arrow(frame), mode=mode)
        database.connection.commit()
    return {"url": url, "table": name}


def change(url, *statements):
    with Database(url, "test").connected(writing=True) as database:
        for statement in statements:
            database.execute(statement)
        database.connection.commit()


def select(url, sql):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return connection.execute(sql).fetchall()
    with Database(url, "test").connected() as database:
        return pl.DataFrame(database.table(sql)).rows()


def write_iceberg(folder, name, frame):
    from pyiceberg.catalog.sql import SqlCatalog

    folder.mkdir(exist_ok=True)
    catalog = SqlCatalog("shop", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace_if_not_exists("mart")
    table = catalog.create_table(f"mart.{name}", arrow(frame).schema)
    table.append(arrow(frame))
    return table, folder / "mart" / name
