"""The fitted response to prices and promotions, and the factors that it gives any panel."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from engine.forecasting.pricing.cross import fit_rivals
from engine.forecasting.pricing.curves import Curves
from engine.forecasting.pricing.fit import fit_own_effects
from engine.forecasting.pricing.own import OwnEffects
from engine.forecasting.pricing.rivals import Rivals
from engine.forecasting.pricing.terms import PRICE, choose_terms
from engine.job.data import Data
from engine.job.pricing import Pricing
from engine.panel import Panel
from engine.panel.arrays import Floats


@dataclass(frozen=True)
class Factors:
    price: Floats | None = None
    """`(series, periods)` float32: 1 at the series' usual price. It includes the effect of rivals' prices."""
    promotion: Floats | None = None
    """`(series, periods)` float32: 1 with no promotion and every numeric driver at its usual value."""
    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row per series: `elasticity`, `elasticity_error`, `lift:DRIVER`, `slope:DRIVER`. Empty if nothing is fitted."""
    curves: Curves | None = None
    cross_strength: Floats | None = None
    """`(series,)`, 0 to 1: how much of its product's cross effects each series has."""


@dataclass(frozen=True)
class Response:
    own: OwnEffects | None = None
    rivals: Rivals | None = None

    def factors(self, panel: Panel, season: Floats) -> Factors:
        """`season` is the calendar index, `(series, periods)`."""
        if self.own is None:
            return Factors()
        curves, table = self.own.curves(panel, season)
        plan = {term.driver: term.source(panel) for term in curves.terms}
        price, strength = curves.price(plan), None
        if self.rivals is not None and price is not None:
            strength = self.rivals.strength(panel, curves.coefficients[:, 0])
            price *= self.rivals.factor(panel, strength)
        return Factors(price, curves.promotion(plan), table, curves, strength)

    def updated(self, sample: Panel) -> "Response":
        """The same effects, with labels and rivals' prices as a later run's sample has them."""
        if self.own is None:
            return self
        own = replace(self.own, terms=tuple(term.recoded(sample) for term in self.own.terms))
        return Response(own, None if self.rivals is None else self.rivals.updated(sample))

    def tables(self) -> dict[str, pl.DataFrame]:
        """What the run folder keeps, by file name."""
        if self.own is None:
            return {}
        terms = pl.DataFrame([asdict(term) for term in self.own.terms], schema_overrides={"driver": pl.String})
        tables = {"elasticities": self.own.table(), "terms": terms}
        return tables if self.rivals is None else tables | {"cross_effects": self.rivals.effects}


def fit_response(
    panel: Panel, season: Floats, drivers: Sequence[str], settings: Pricing, data: Data | None = None
) -> Response:
    """`season` is the calendar index, `(series, history)`. `drivers` are those that differ between products.

    `data` says how the files of `settings.pairs` and `settings.baskets` are written.
    """
    terms = choose_terms(panel, drivers, settings) if len(panel) else ()
    if not terms:
        return Response()
    own = fit_own_effects(panel, season, terms, settings)
    rivals = fit_rivals(panel, season, own, settings, data) if settings.fits_cross_effects and PRICE in terms else None
    if rivals is None:
        return Response(own)
    # Where prices move together, the first fit gave some of the rivals' effect to the product's own price.
    history = panel.timeline.history
    others = rivals.factor(panel, np.ones(len(panel), np.float32))[:, :history]
    return Response(fit_own_effects(panel, season[:, :history] * others, terms, settings), rivals)
