"""The fitted response to prices and promotions, and the factors that it gives any panel."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from engine.forecasting.pricing.cross import fit_rivals
from engine.forecasting.pricing.curves import UPLIFT, Curves, Plan, plan_of
from engine.forecasting.pricing.fit import fit_own_effects
from engine.forecasting.pricing.own import OwnEffects
from engine.forecasting.pricing.rivals import Rivals
from engine.forecasting.pricing.terms import PRICE, choose_terms
from engine.forecasting.pricing.tuning import PRICING
from engine.forecasting.pricing.validation import harmful_drivers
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
    left_out: tuple[str | None, ...] = ()
    """The drivers, and the price as None, that made past forecasts worse."""
    price_needs_plan: bool = False
    """The price made them worse when its future was assumed, so it acts only in a run that has planned prices."""

    def factors(self, panel: Panel, season: Floats) -> Factors:
        """`season` is the calendar index, `(series, periods)`."""
        if self.own is None and panel.uplift is None:
            return Factors()
        none = np.empty((len(panel), 0), np.float32)
        curves, table = (Curves((), none, none), pl.DataFrame()) if self.own is None else self.own.curves(panel, season)
        plan = plan_of(panel, curves.terms)
        price, promotion = curves.factors(
            _unexplained(plan, curves, panel.timeline.history) if UPLIFT in plan else plan
        )
        strength = None
        if self.rivals is not None and price is not None:
            strength = self.rivals.strength(panel, curves.coefficients[:, 0])
            price *= self.rivals.factor(panel, strength)
        if self.price_needs_plan and not panel.prices_planned:
            price = None
        return Factors(price, promotion, table, curves, strength)

    def notes(self, prices_planned: bool) -> list[str]:
        names = ["the price" if name is None else f'"{name}"' for name in self.left_out]
        notes = [f"No effect of {name} is applied, because it made recent forecasts worse." for name in names]
        unplanned = "Past prices are not used: with no prices for the future, they made recent forecasts worse."
        return notes + [unplanned] * (self.price_needs_plan and not prices_planned)

    def updated(self, sample: Panel) -> "Response":
        """The same effects, with labels and rivals' prices as a later run's sample has them."""
        if self.own is None:
            return self
        own = replace(self.own, terms=tuple(term.recoded(sample) for term in self.own.terms))
        return replace(self, own=own, rivals=None if self.rivals is None else self.rivals.updated(sample))

    def tables(self) -> dict[str, pl.DataFrame]:
        """What the run folder keeps, by file name."""
        if self.own is None:
            return {}
        terms = pl.DataFrame([asdict(term) for term in self.own.terms], schema_overrides={"driver": pl.String})
        tables = {"elasticities": self.own.table(), "terms": terms}
        return tables if self.rivals is None else tables | {"cross_effects": self.rivals.effects}


def _unexplained(plan: Plan, curves: Curves, history: int) -> Plan:
    """In the past, a stated uplift counts only where no fitted effect says what the promotion really did."""
    uplift = plan[UPLIFT].copy()
    fitted = curves.total({name: values for name, values in plan.items() if name != UPLIFT})
    stated = curves.total({**plan, UPLIFT: uplift * 0})
    explained = np.abs(np.log(fitted / stated)) > PRICING.smallest_effect
    uplift[:, :history][explained[:, :history]] = np.nan
    return {**plan, UPLIFT: uplift}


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
    harmful = harmful_drivers(panel, season, own)
    needs_plan = None in harmful and not panel.prices_planned
    left_out = tuple(name for name in harmful if not (name is None and needs_plan))
    if left_out:
        if not (terms := tuple(term for term in terms if term.driver not in left_out)):
            return Response(left_out=left_out)
        own = fit_own_effects(panel, season, terms, settings)
    rivals = fit_rivals(panel, season, own, settings, data) if settings.fits_cross_effects and PRICE in terms else None
    if rivals is not None:
        # Where prices move together, the first fit gave some of the rivals' effect to the product's own price.
        history = panel.timeline.history
        others = rivals.factor(panel, np.ones(len(panel), np.float32))[:, :history]
        own = fit_own_effects(panel, season[:, :history] * others, terms, settings)
    return Response(own, rivals, left_out, needs_plan)
