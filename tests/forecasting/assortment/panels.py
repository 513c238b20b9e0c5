"""Small panels with a known truth."""

import datetime as dt

import numpy as np
import polars as pl

from engine.panel import Panel
from engine.panel.timeline import Timeline


def panel_of(sales, ids=None, keys=("sku",), horizon=28, frequency="daily", **arrays):
    """A series starts at its first number; a row of NaN is a new product."""
    sales = np.atleast_2d(np.asarray(sales, np.float32))
    seen = ~np.isnan(sales)
    arrays.setdefault("start", np.where(seen.any(axis=1), seen.argmax(axis=1), sales.shape[1]).astype(np.int32))
    ids = pl.DataFrame(ids or {"sku": [f"p{row}" for row in range(len(sales))]})
    sales.flags.writeable = False
    return Panel(Timeline(frequency, dt.date(2024, 1, 1), sales.shape[1], horizon), keys, ids, sales, **arrays)


def demand(random, rates, days=730, shape=6.0):
    """`(series, days)`: negative binomial, with busy weekends."""
    week = np.resize([0.8, 0.8, 0.9, 1.0, 1.2, 1.4, 0.9], days)
    mean = np.asarray(rates, float).reshape(len(rates), -1) * week
    return random.poisson(mean * random.gamma(shape, 1 / shape, mean.shape)).astype(np.float32)
