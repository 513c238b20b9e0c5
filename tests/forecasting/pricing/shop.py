"""A generated shop whose elasticities and lifts are known."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.pricing import fit_response
from engine.job.pricing import Pricing
from engine.panel import Driver, Panel
from engine.panel.timeline import Timeline


@dataclass
class Shop:
    """Change any array, then call `panel`. Series run product by product."""

    ids: pl.DataFrame
    product: np.ndarray
    history: int
    base: np.ndarray
    season: np.ndarray
    list_price: np.ndarray
    cut: np.ndarray
    promoted: np.ndarray
    elasticity: np.ndarray
    lift: np.ndarray
    seed: int

    def mean(self):
        price = (1 - self.cut) ** self.elasticity[:, None]
        return self.base * self.season * price * self.lift[:, None] ** self.promoted

    def panel(self):
        rng = np.random.default_rng(self.seed + 1)
        mean = self.mean()[:, : self.history]
        return Panel(
            Timeline("daily", dt.date(2023, 1, 2), self.history, self.cut.shape[1] - self.history),
            ("store", "sku"),
            self.ids,
            rng.poisson(mean * rng.gamma(8, 1 / 8, mean.shape)).astype(np.float32),
            np.zeros(len(mean), np.int32),
            price=(self.list_price * (1 - self.cut)).astype(np.float32),
            drivers={"promo": Driver("flag", self.promoted.astype(np.float32))},
        )

    def fit(self, panel=None, **settings):
        panel = self.panel() if panel is None else panel
        season = np.broadcast_to(self.season[:, : self.history], panel.sales.shape)
        return fit_response(panel, season, list(panel.drivers), Pricing(**settings))

    def factors(self, panel=None, **settings):
        panel = self.panel() if panel is None else panel
        return self.fit(panel, **settings).factors(panel, self.season)


def make_shop(products=60, stores=3, rate=3.0, history=364, horizon=14, categories=4, seed=0):
    """Weekly cuts of up to 20%, often with a promotion; a weekly season; and a level that wanders."""
    rng = np.random.default_rng(seed)
    product = np.repeat(np.arange(products), stores)
    category = np.arange(products) % categories
    periods = history + horizon
    week = np.arange(periods) // 7
    weeks = (products, week[-1] + 1)
    cut = rng.choice([0, 0.1, 0.2], weeks, p=[0.75, 0.125, 0.125])
    promoted = rng.random(weeks) < np.where(cut > 0, 0.5, 0.05)
    wander = np.cumsum(rng.normal(0, 0.006, (len(product), periods)), axis=1)
    ids = {
        "store": [f"s{i % stores}" for i in range(len(product))],
        "sku": [f"p{p:03}" for p in product],
        "aisle": [f"a{category[p]}" for p in product],
    }
    return Shop(
        ids=pl.DataFrame(ids),
        product=product,
        history=history,
        base=rate * rng.lognormal(0, 0.6, products)[product, None] * np.exp(wander),
        season=(1 + 0.3 * np.sin(2 * np.pi * np.arange(periods) / 7))[None].astype(np.float32),
        list_price=rng.uniform(1, 9, products)[product, None],
        cut=cut[product][:, week],
        promoted=promoted[product][:, week],
        elasticity=(np.linspace(-2.8, -1.4, categories)[category] + rng.normal(0, 0.35, products))[product],
        lift=(np.linspace(1.2, 2.2, categories)[category] * rng.lognormal(0, 0.1, products))[product],
        seed=seed,
    )
