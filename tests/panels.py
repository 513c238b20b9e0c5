"""Small panels and jobs, made in memory."""

import datetime as dt
import json

import numpy as np
import polars as pl

from engine.job import load_job
from engine.panel import Panel
from engine.panel.timeline import Timeline

MONDAY = dt.date(2021, 1, 4)
CHEAP_MODELS = {"forecast.models": ["smoothed"], "forecast.aggregate_models": ["smoothed"], "forecast.refits": 1}
"""For every test that is not about accuracy."""


def with_cheap_models(job_file):
    lines = "".join(f"{name.removeprefix('forecast.')} = {json.dumps(value)}\n" for name, value in CHEAP_MODELS.items())
    job_file.write_text(job_file.read_text().replace("[forecast]\n", f"[forecast]\n{lines}"))
    return job_file


def panel_of(sales, horizon=28, frequency="daily", ids=None, **arrays):
    sales = np.asarray(sales, np.float32)
    ids = pl.DataFrame({"sku": [f"p{row:04}" for row in range(len(sales))]}) if ids is None else ids
    timeline = Timeline(frequency, MONDAY, sales.shape[1], horizon)
    return Panel(timeline, ("sku",), ids, sales, np.isfinite(sales).argmax(axis=1).astype(np.int32), **arrays)


def long_table(units, **columns):
    """A row for each series and day of `(series, days)` arrays. NaN units have no row."""
    series, day = np.indices(units.shape).reshape(2, -1)
    table = pl.DataFrame({"sku": series, "date": np.datetime64(MONDAY) + day, "units": units.ravel().astype(float)})
    table = table.with_columns(
        **{name: np.broadcast_to(values, units.shape).ravel() for name, values in columns.items()}
    )
    return table.filter(pl.col("units").is_not_nan()).with_columns(sku="p" + pl.col("sku").cast(pl.String).str.zfill(4))


def job_of(sales, horizon=14, *, default_models=False, **settings):
    """`settings` are written `section__key`. The models are cheap ones, unless the defaults are what is tested."""
    sections = {"data": {"sales": sales, "keys": ["sku"], "date": "date", "target": "units"}}
    changes = {name.replace("__", "."): value for name, value in settings.items()}
    return load_job(sections, {"forecast.horizon": horizon} | ({} if default_models else CHEAP_MODELS) | changes)
