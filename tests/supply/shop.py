"""Small shops with known demand, for the tests to order for."""

import datetime as dt
from types import SimpleNamespace

import numpy as np
import polars as pl

from engine.data.ingest.stock_sources import read_sources
from engine.data.ingest.supplier_terms import read_supplier_terms
from engine.forecasting.distribution.demand import Demand
from engine.job import load_job
from engine.panel import Panel
from engine.panel.timeline import Timeline
from engine.supply.chain import SupplyChain
from engine.supply.night import draft_lines, open_part, steps, take_steps
from engine.supply.tables import part_counts, part_tables

NO_LINKS = pl.DataFrame(schema={"key": pl.String})
HISTORY = 28
SUNDAY = dt.date(2024, 1, 28)


def job_with(sections=None, **stock):
    data = {"sales": "sales.parquet", "keys": ["item"], "date": "date", "target": "units", "attributes": ["aisle"]}
    return load_job({"data": data, "forecast": {"horizon": 1}, "stock": stock, **(sections or {})})


def demand_of(mean, dispersion=1.0, correlation=0.0, whole=True, periods=40):
    """`mean` is one rate for each series, or `(series, periods)`."""
    mean = np.asarray(mean, float)
    mean = mean if mean.ndim == 2 else np.repeat(mean.reshape(-1, 1), periods, axis=1)
    variance = mean * np.reshape(dispersion, (-1, 1))
    return Demand(mean, variance, np.full(len(mean), correlation), np.full(len(mean), whole))


def items(count):
    return pl.int_range(count, eager=True).cast(pl.String).str.zfill(7)


def panel_for(demand, origin=SUNDAY, **fields):
    series, horizon = demand.mean.shape
    timeline = Timeline("daily", origin - dt.timedelta(HISTORY - 1), HISTORY, horizon)
    ids = pl.DataFrame({"item": items(series), "aisle": np.array(["even", "odd"])[np.arange(series) % 2]})
    sales = np.repeat(np.ceil(3 * demand.mean.max(axis=1, keepdims=True)), HISTORY, axis=1).astype(np.float32)
    return Panel(timeline, ("item",), ids, **{"sales": sales, "start": np.zeros(series, np.int32)} | fields)


def tables(on_hand, due=None, **columns):
    """The inventory and the open orders. `due` is `(series, periods)`."""
    inventory = pl.DataFrame({"item": items(len(on_hand)), "on_hand": np.asarray(on_hand, float)} | columns)
    if due is None:
        return inventory, None
    row, period = np.nonzero(due)
    return inventory, pl.DataFrame(
        {"item": inventory["item"][row], "period": period, "quantity": np.asarray(due)[row, period]}
    )


def chain_for(job, panel, inventory=None, open_orders=None, links=NO_LINKS):
    place = "store" if "store" in panel.keys else None
    tables = read_sources(job), read_supplier_terms(job), inventory, open_orders
    return SupplyChain(
        job, panel.timeline, panel.timeline.horizon, place, links, *tables, panel.ids[place].n_unique() if place else 1
    )


def plan_orders(job, panel, demand, inventory, open_orders, remaining=None, links=NO_LINKS):
    """One night in one part: its tables by name, with the orders also as `frame`, and its `counts`."""
    chain = chain_for(job, panel, inventory, open_orders, links)
    lines, counts = draft_lines(chain, panel, demand, inventory, open_orders, remaining)
    part = take_steps(open_part([lines], chain), chain, steps(chain))
    tables = dict(part_tables(part, chain))
    return SimpleNamespace(**tables, frame=tables["orders"], counts=counts + part_counts(part), part=part)


def orders_for(demand, on_hand=None, due=None, panel=None, columns=None, remaining=None, **stock):
    on_hand = np.zeros(len(demand.mean)) if on_hand is None else on_hand
    inventory, open_orders = tables(on_hand, due, **(columns or {}))
    job = job_with(inventory=inventory, **stock)
    return plan_orders(job, panel or panel_for(demand), demand, inventory, open_orders, remaining).frame
