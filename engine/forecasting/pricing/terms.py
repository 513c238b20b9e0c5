"""The regression's terms: what is made of the price and of each driver. Log demand is linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from engine.forecasting.pricing.forms import EQUAL, LINEAR, LOG, LOG_RATIO, POSITIVE, Form, term_values
from engine.forecasting.pricing.tuning import PRICING
from engine.job.pricing import Pricing
from engine.models.features.discounts import discount_sign
from engine.panel import Driver, Panel
from engine.panel.arrays import Floats

_USUAL_PERIODS = 31


@dataclass(frozen=True)
class Term:
    name: str
    kind: Literal["price", "flag", "any_label", "label", "log", "linear"]
    driver: str | None = None
    """None for the price."""
    code: int = 0
    """A label's code in its driver."""
    low: float = 0.0
    high: float = 0.0
    """A number is held between these, so that a slip in a plan cannot run away."""
    unit: float = 1.0
    """A number's typical move, which puts its coefficient on the scale of a flag's."""
    sign: int = 0
    """That of a discount's coefficient, which may also be 0. Any other term has no sign."""

    @property
    def is_switch(self) -> bool:
        return self.kind in ("flag", "any_label", "label")

    @property
    def label(self) -> str:
        return self.name.removeprefix(f"{self.driver}=")

    @cached_property
    def form(self) -> Form:
        kind, low, high = {
            "price": (LOG_RATIO, 1 / PRICING.price_ratio, PRICING.price_ratio),
            "label": (EQUAL, self.code, self.code),
            "log": (LOG, self.low, self.high),
            "linear": (LINEAR, self.low, self.high),
        }.get(self.kind, (POSITIVE, 0, 0))
        return Form(kind, np.float32(low), np.float32(high), np.float32(self.unit))

    def recoded(self, panel: Panel) -> "Term":
        """For a later run, in which new labels may have moved this one's code."""
        if self.kind != "label":
            return self
        labels = panel.drivers[str(self.driver)].categories
        return replace(self, code=labels.index(self.label) + 1 if self.label in labels else -1)

    def source(self, panel: Panel) -> Floats:
        """`(series, periods)`: the price or the driver, as given."""
        values = panel.price if self.driver is None else panel.drivers[self.driver].values
        assert values is not None
        return np.broadcast_to(values, (len(panel), values.shape[1]))

    def of(self, values: Floats, usual: Floats) -> Floats:
        """The term, float32 and shaped like `values`. It is 0 where they are unknown."""
        cells = (np.array(np.broadcast_to(array, values.shape), np.float32).ravel() for array in (values, usual))
        return term_values(self.form, *cells).reshape(values.shape)


PRICE = Term("price", "price")


def choose_terms(panel: Panel, drivers: Sequence[str], settings: Pricing) -> tuple[Term, ...]:
    """The price comes first, if there is one."""
    terms = [PRICE] if panel.price is not None and settings.elasticity else []
    for name in drivers if settings.promotions else ():
        driver = panel.drivers[name]
        if driver.kind == "number":
            terms += [replace(term, sign=discount_sign(panel, name)) for term in _number_terms(name, panel)]
        elif driver.kind == "flag":
            terms.append(Term(name, "flag", name))
        else:
            terms += [Term(name, "any_label", name), *_label_terms(name, driver, panel.timeline.history)]
    return tuple(terms)


def usual_values(terms: Sequence[Term], panel: Panel) -> Floats:
    """`(series, terms)` float32: the price or driver at which each term is 0."""
    off = np.zeros(len(panel), np.float32)
    return np.stack([off if term.is_switch else usual_value(term.source(panel), panel) for term in terms], axis=1)


def usual_value(values: Floats, panel: Panel) -> Floats:
    """`(series,)`: the median over a spread of each series' last year. With no past value, its first value."""
    last = panel.timeline.history - 1
    first = np.minimum(np.maximum(panel.start, last - panel.timeline.year), last)[:, None]
    periods = first + (last - first) * np.arange(_USUAL_PERIODS) // (_USUAL_PERIODS - 1)
    rows = np.arange(len(panel))
    ordered = np.sort(values[rows[:, None], periods], axis=1)
    usual = ordered[rows, np.isfinite(ordered).sum(axis=1) // 2]
    unknown = np.flatnonzero(np.isnan(usual))
    usual[unknown] = values[unknown, np.isfinite(values[unknown]).argmax(axis=1)]
    return usual


def _label_terms(name: str, driver: Driver, history: int) -> list[Term]:
    past = driver.values[:, :history]
    counts = np.bincount(past[past > 0].astype(np.int64))
    if np.count_nonzero(counts) < 2:
        return []
    common = sorted(int(code) for code in np.argsort(-counts, kind="stable")[: PRICING.labels] if counts[code])
    return [Term(f"{name}={driver.categories[code - 1]}", "label", name, code) for code in common]


def _number_terms(name: str, panel: Panel) -> list[Term]:
    """A positive number that moves by small ratios, such as a list price, acts through its logarithm."""
    values = Term(name, "linear", name).source(panel)
    past, usual = values[:, : panel.timeline.history], usual_value(values, panel)[:, None]
    moves = np.abs(past - usual)
    if not (moved := moves > 0).any():
        return []
    # One mistyped cell must not set the scale for every series.
    sound = ~(moves > PRICING.outlying_block * np.quantile(moves[moved][:100_000], 0.9, method="lower"))
    low, high, moved = float(np.nanmin(past[sound])), float(np.nanmax(past[sound])), moved & sound
    if (
        low > 0
        and (unit := _typical(np.log(past[moved] / np.broadcast_to(usual, past.shape)[moved]))) < PRICING.log_spread
    ):
        return [Term(name, "log", name, low=low / 2, high=high * 2, unit=unit)]
    return [Term(name, "linear", name, low=2 * low - high, high=2 * high - low, unit=_typical(moves[moved]))]


def _typical(moves: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(moves, dtype=np.float64))))
