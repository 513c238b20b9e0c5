"""Shops whose true demand is known, at any frequency, forecast without the pipeline round them."""

import datetime as dt

import numpy as np
import polars as pl

from engine.forecasting.leaf_model import fit_leaves
from engine.panel import Panel
from engine.panel.timeline import Timeline
from engine.runtime.threads import one_blas_thread
from tests.panels import job_of

FREQUENCIES = ("daily", "weekly", "monthly")


def misplaced(found, truth):
    """The share of the true units that the forecast has too many or too few, period by period."""
    return np.abs(found.sum(axis=0) - truth.sum(axis=0)).sum() / truth.sum()


class Shop:
    """From January 2018 to the period that holds `origin`, with half a year ahead."""

    def __init__(self, frequency, origin, series=20, rate=10, seed=0, country=None):
        whole = Timeline(frequency, dt.date(2018, 1, 1), 4000 if frequency == "daily" else 600, 0)
        self.timeline = whole.until(int((whole.dates <= origin).sum()), whole.calendar.periods(182))
        edges = whole.dates[: self.timeline.periods + 1]
        self.days = pl.date_range(edges[0], edges[-1], closed="left", eager=True)
        self.edges, self.random, self.country = (
            self.days.search_sorted(edges[:-1]),
            np.random.default_rng(seed),
            country,
        )
        self.daily = rate * self.random.lognormal(0, 0.4, (series, 1)) * np.ones(len(self.days))

    def during(self, *spells):
        """The days in any of the pairs of first and last date."""
        return np.any([self.days.is_between(first, last).to_numpy() for first, last in spells], axis=0)

    @property
    def mean(self):
        return np.add.reduceat(self.daily, self.edges.to_numpy().astype(int), axis=1)

    def draw(self):
        return self.random.poisson(self.mean[:, : self.timeline.history]).astype(np.float32)

    def forecast(self, sales=None, sample=slice(None), models=("smoothed", "base_rate"), **arrays):
        """The mean, the truth, and the preprocessed panel."""
        sales = self.draw() if sales is None else sales
        ids = pl.DataFrame({"sku": [f"p{row:04}" for row in range(len(sales))]})
        panel = Panel(self.timeline, ("sku",), ids, sales, np.zeros(len(sales), np.int32), **arrays)
        job = job_of(pl.DataFrame(), forecast__models=list(models), holidays__country=self.country)
        band = self.timeline.calendar.bands(1)[0]
        with one_blas_thread():
            model = fit_leaves(panel.take(sample), job, [band])
        prepared = model.preprocess(panel)
        made = model.predict(prepared.panel, band, np.full(2, 0.5))[0]
        return made.mean, self.mean[:, self.timeline.history :], prepared
