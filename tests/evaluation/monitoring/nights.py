"""A small chain, and its nightly runs."""

import datetime as dt
import json

import numpy as np

from engine.pipeline import nightly as pipeline
from tests.panels import MONDAY, job_of, long_table

SERIES, DAYS = 48, 150
CATEGORY = np.array([f"c{row % 4}" for row in range(SERIES)])
BRAND = np.array([f"b{row % 3}" for row in range(SERIES)])


def rates(seed):
    """`(SERIES, DAYS)`, with a weekly pattern and good and bad days that all series share."""
    random = np.random.default_rng(seed)
    week = np.resize([0.9, 0.8, 0.9, 1.0, 1.1, 1.4, 0.9], DAYS)
    return random.lognormal(2.3, 0.6, (SERIES, 1)) * week * random.lognormal(0, 0.04, DAYS)


def sell(rates, seed):
    random = np.random.default_rng(seed + 1000)
    return random.poisson(rates * random.gamma(20, 0.05, rates.shape)).astype(float)


def chain(units, horizon=14, **settings):
    sales = long_table(units, category=CATEGORY[:, None], brand=BRAND[:, None])
    usual = {
        "data__attributes": ["category", "brand"],
        "hierarchy__levels": [[], ["category"], ["category", "brand"]],
        "forecast__models": ["base_rate"],
    }
    return job_of(sales, horizon, **usual | settings)


def date(day):
    return MONDAY + dt.timedelta(day)


def new_alerts(job, out, days):
    alerts = []
    for day in days:
        run = pipeline.run(job, out, date(day), report=False)
        saved = json.loads((run.folder / "alerts.json").read_bytes())
        assert saved["notes"] == []
        alerts += [alert for alert in saved["alerts"] if alert["new"]]
    return alerts
