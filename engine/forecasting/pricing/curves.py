"""Each series' demand curve: its coefficients, and the factors that they give any prices and drivers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.pricing.forms import add_effects
from engine.forecasting.pricing.terms import Term
from engine.forecasting.pricing.tuning import PRICING
from engine.panel import Panel
from engine.panel.arrays import Floats, batches
from engine.panel.rows import as_rows

UPLIFT, REGULAR_PRICE = ":uplift", ":regular price"

Plan = Mapping[str | None, Floats]
"""The price (under None) and the drivers (under their names), and any `UPLIFT` and `REGULAR_PRICE`.

Each is `(series, periods)`.
"""


@dataclass(frozen=True)
class Curves:
    terms: tuple[Term, ...]
    coefficients: Floats
    """`(series, terms)` float32"""
    usual: Floats
    """`(series, terms)` float32"""

    def price(self, plan: Plan) -> Floats | None:
        return self._factor(plan, [k for k, term in enumerate(self.terms) if term.kind == "price"])

    def promotion(self, plan: Plan) -> Floats | None:
        return self._factor(plan, [k for k, term in enumerate(self.terms) if term.kind != "price"])

    def factors(self, plan: Plan) -> tuple[Floats | None, Floats | None]:
        """Of the price, and of the drivers. A stated uplift takes the place of the offer's fitted effects."""
        if UPLIFT not in plan:
            return self.price(plan), self.promotion(plan)
        stated, plain = ~np.isnan(plan[UPLIFT]), dict(plan)
        for driver in {term.driver for term in self.terms if term.is_switch}:
            plain[driver] = np.where(stated, np.float32(0), plan[driver])
        if REGULAR_PRICE in plan:
            plain[None] = np.where(stated, plan[REGULAR_PRICE], plan[None])
        uplift, fitted = 1 + np.nan_to_num(plan[UPLIFT]), self.promotion(plain)
        return self.price(plain), uplift if fitted is None else uplift * fitted

    def total(self, plan: Plan) -> Floats:
        """With nothing to apply, a 1 that broadcasts."""
        return np.asarray(math.prod(factor for factor in self.factors(plan) if factor is not None))

    def only(self, driver: str | None) -> "Curves":
        return self.take([k for k, term in enumerate(self.terms) if term.driver == driver])

    def take(self, terms: list[int]) -> "Curves":
        return Curves(tuple(self.terms[k] for k in terms), self.coefficients[:, terms], self.usual[:, terms])

    def _factor(self, plan: Plan, chosen: list[int]) -> Floats | None:
        if not chosen:
            return None
        factor, limit = np.zeros(plan[self.terms[chosen[0]].driver].shape, np.float32), math.log(PRICING.largest_factor)
        sources = {self.terms[k].driver: as_rows(plan[self.terms[k].driver]) for k in chosen}
        usual, coefficients = (np.array(array.T, np.float32, order="C") for array in (self.usual, self.coefficients))
        for rows in batches(len(factor), factor[:1].size, 200_000):
            total = factor[rows]
            for k in chosen:
                add_effects(
                    self.terms[k].form, sources[self.terms[k].driver], usual[k], coefficients[k], rows.start, total
                )
            np.exp(total.clip(-limit, limit, out=total), out=total)
        return factor


def plan_of(panel: Panel, terms: Sequence[Term]) -> Plan:
    others = {None: panel.price, UPLIFT: panel.uplift, REGULAR_PRICE: panel.regular_price}
    given = {name: values for name, values in others.items() if values is not None}
    return given | {term.driver: term.source(panel) for term in terms}


def describe(terms: tuple[Term, ...], coefficients: Floats, variance: Floats) -> pl.DataFrame:
    """Coefficients `(rows, terms)` as planners read them. `variance` is that of the first.

    A lift multiplies demand. A slope is the change in log demand for one unit of the driver, or of its logarithm.
    """
    columns: dict[str, Floats] = {}
    for term, values in zip(terms, coefficients.T, strict=True):
        if term.kind == "price":
            columns |= {"elasticity": values, "elasticity_error": np.sqrt(variance)}
        elif term.kind == "label":
            columns[f"lift:{term.name}"] = np.exp(values) * columns[f"lift:{term.driver}"]
        elif term.is_switch:
            columns[f"lift:{term.name}"] = np.exp(values)
        else:
            columns[f"{'log_slope' if term.kind == 'log' else 'slope'}:{term.name}"] = values / term.unit
    return pl.DataFrame({name: values.astype(np.float32) for name, values in columns.items()})
