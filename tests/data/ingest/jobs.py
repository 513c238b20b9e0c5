"""Small jobs, ingested whole."""

import datetime as dt
import tempfile
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest import Dataset, ingest
from engine.job import load_job
from engine.panel import Panel, stack
from engine.runtime import open_workspace

MONDAY = dt.date(2024, 1, 1)
NAN = float("nan")


@dataclass(frozen=True)
class Ingested:
    dataset: Dataset
    panel: Panel
    """Of all shards, sorted by keys."""
    inventory: pl.DataFrame | None
    open_orders: pl.DataFrame | None


def day(number):
    return MONDAY + dt.timedelta(int(number))


def table(columns, *rows):
    """Whole numbers in a column of dates count from `MONDAY`."""
    names = columns.split()
    dated = [name in ("date", "listed", "delisted", "closed_from", "closed_to", "from", "to") for name in names]
    rows = [[day(v) if d and isinstance(v, int) else v for v, d in zip(row, dated, strict=True)] for row in rows]
    return pl.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)


def long(units, stores=1, step=1):
    """`(series, periods)` units as rows. Series `i` is product `i // stores` in store `i % stores`. NaN is no row."""
    series, period = np.nonzero(~np.isnan(units))
    return pl.DataFrame(
        {
            "sku": [f"p{i // stores:04}" for i in series],
            "store": [f"s{i % stores}" for i in series],
            "date": [day(step * t) for t in period],
            "units": units[series, period],
        }
    )


def job_for(sales, horizon=2, run=None, stock=None, **data):
    keys = [key for key in ("sku", "store") if not isinstance(sales, pl.DataFrame) or key in sales.columns]
    data = {"sales": sales, "keys": keys, "date": "date", "target": "units", **data}
    return load_job({"data": data, "forecast": {"horizon": horizon}, "run": run or {}, "stock": stock})


def ingested(sales, as_of=None, out=None, extended=False, **settings):
    job = job_for(sales, **settings)
    with tempfile.TemporaryDirectory() as folder, open_workspace(job, out or folder, "") as work:
        dataset = ingest(job, work, day(as_of) if isinstance(as_of, int) else as_of, job.forecast.horizon)
        panel = stack([dataset.panel(shard, extended=extended) for shard in dataset.shards])
        order = sorted(range(len(panel)), key=panel.ids.rows().__getitem__)
        frames = ([read(shard) for shard in dataset.shards] for read in (dataset.inventory, dataset.open_orders))
        inventory, orders = (None if each[0] is None else pl.concat(each).sort(job.data.keys) for each in frames)
        work.publish({})
    rows, units = dataset.accounting["rows"], dataset.accounting["units"]
    assert 2 * rows["read"] == sum(rows.values())
    assert np.isclose(2 * units["read"], sum(units.values()), atol=1e-3)
    assert "corrections" in settings or np.isclose(units["used"], np.nansum(panel.sales, dtype=float), atol=1e-3)
    return Ingested(dataset, panel.take(np.array(order)), inventory, orders)


def assert_same(one, other):
    assert one.timeline == other.timeline
    assert one.ids.equals(other.ids)
    for name in ("sales", "start", "price", "in_stock", "closed"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)
    for name, driver in one.drivers.items():
        assert (driver.kind, driver.categories) == (other.drivers[name].kind, other.drivers[name].categories)
        np.testing.assert_array_equal(driver.values, other.drivers[name].values)
