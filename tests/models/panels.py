import datetime as dt

import numpy as np
import polars as pl

from engine.panel import Panel
from engine.panel.timeline import Timeline


def panel_of(sales, horizon, frequency="daily", **more):
    sales = np.atleast_2d(np.asarray(sales, np.float32))
    timeline = Timeline(frequency, dt.date(2020, 1, 1), sales.shape[1], horizon)
    ids = pl.DataFrame({"item": [str(row) for row in range(len(sales))]})
    return Panel(timeline, ("item",), ids, sales, np.isfinite(sales).argmax(axis=1).astype(np.int32), **more)
