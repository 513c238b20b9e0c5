"""A chain of three stores whose feeds can be spoiled, night by night."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import polars as pl

import engine
from engine.job import load_job
from engine.pipeline.nightly import run
from tests.panels import MONDAY

PRODUCTS, STORES, PERIODS = 30, 3, 60


@dataclass
class Chain:
    """Its tables as they are exported on the night of period `PERIODS - 1`, or `back` periods before."""

    step: int = 1
    back: int = 0
    seed: int = 0
    first: dt.date = MONDAY
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        random = np.random.default_rng(self.seed)
        rate = random.lognormal(1.8, 0.5, PRODUCTS * STORES)
        self.origin = self.date(PERIODS - 1 - self.back)
        ids = pl.DataFrame({"sku": np.arange(len(rate)) % PRODUCTS, "store": np.arange(len(rate)) // PRODUCTS})
        ids = ids.select(pl.format("p{}", "sku").alias("sku"), pl.format("t{}", "store").alias("store"))
        cells = ids.join(pl.DataFrame({"date": map(self.date, range(PERIODS + 14))}), how="cross")
        self.prices = cells.with_columns(price=random.choice([4.0, 4.0, 3.2], cells.height))
        sales = cells.with_columns(units=random.poisson(rate.repeat(PERIODS + 14)).astype(float))
        self.sales = sales.filter(pl.col("date") <= self.origin)
        self.open_orders = ids.with_columns(date=self.date(PERIODS + 1), quantity=1.0 + random.poisson(rate))
        self.inventory = ids.with_columns(on_hand=np.random.default_rng(self.back).poisson(3 * rate).astype(float))

    def date(self, period):
        return self.first + dt.timedelta(period * self.step)

    def job(self):
        data = {"sales": self.sales, "tables": [self.prices], "keys": ["sku", "store"], "price": "price"}
        sections = {
            "data": data | {"date": "date", "target": "units"},
            "forecast": {"horizon": 4, "models": ["base_rate"], "refits": 1},
            "hierarchy": {"levels": []},
            "pricing": {"elasticity": False},
            "launches": {"borrow": False},
            "stock": {"inventory": self.inventory, "open_orders": self.open_orders, "lead_time": 2, "review_period": 2},
        }
        return load_job(sections, {"stock.service_level": 0.9} | self.settings)

    def run(self, out, as_of=None):
        return run(self.job(), out, as_of, report=False)

    def checks_failed(self, out, as_of=None):
        try:
            self.run(out, as_of)
        except engine.HeldError as held:
            return {fault["check"]: fault["message"] for fault in held.run.manifest["held"]}
        return {}


def times(table, column, factor, *where):
    return table.with_columns(pl.when(*where or [True]).then(pl.col(column) * factor).otherwise(column).alias(column))
