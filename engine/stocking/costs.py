"""What each series aims for, and what a unit more is worth to it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.job.stock import Stock
from engine.panel import Panel
from engine.stocking.outlook import Outlook
from engine.stocking.terms import SeriesTerms

DEFAULT_SERVICE_LEVEL = 0.95
PERIODS_IN_YEAR = {"daily": 365.25, "weekly": 365.25 / 7, "monthly": 12}


def with_costs(stock: Stock, terms: SeriesTerms, panel: Panel, arrival: Ints, counts: Counter[str]) -> SeriesTerms:
    """Derives the two costs where they are not given. A series that still lacks a target gets the default one."""
    price, cost = terms["unit_price"], terms["unit_cost"]
    if panel.price is not None:
        period = np.minimum(panel.timeline.history + arrival, panel.timeline.periods - 1)
        price = np.where(np.isnan(price), panel.price[np.arange(len(panel)), period], price)
    holding = terms["holding_rate"] / PERIODS_IN_YEAR[panel.timeline.frequency] if stock.leftover == "carried" else 1
    # A loss leader has no margin to weigh, and must still be stocked.
    margin = np.where(price > cost, price - cost, np.nan)
    underage = np.where(np.isnan(terms["underage_cost"]), margin, terms["underage_cost"])
    overage = np.where(np.isnan(terms["overage_cost"]), cost * holding, terms["overage_cost"])
    aimless = np.isnan(underage + overage) & np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"])
    counts["default_service_level"] += int(aimless.sum())
    service_level = np.where(aimless, DEFAULT_SERVICE_LEVEL, terms["service_level"])
    return terms | {"underage_cost": underage, "overage_cost": overage, "service_level": service_level}


def promised(terms: SeriesTerms) -> Flags:
    """The series has a service level or a fill rate to meet, whatever its costs."""
    return ~(np.isnan(terms["service_level"]) & np.isnan(terms["fill_rate"]))


def net_underage(underage: Floats, overage: Floats, arrival: Ints, cover: int) -> Floats:
    """The underage cost at which a rule that looks one cycle ahead matches the long-run optimum under lost sales.

    A unit that does not sell is held until the first stock-out. With a lead time, the next orders are placed before
    that is known, so cycles without a stock-out come in runs and the unit waits longer than one cycle suggests.
    """
    return underage * FUDGE(underage / (overage * cover), arrival / cover)


FUDGE = lambda odds, lag: (1 + lag) ** -0.37


@dataclass(frozen=True)
class Costs:
    """The costs that decide an order. Both are `(series,)`."""

    underage: Floats
    overage: Floats
    carried: bool

    def worth(self, outlook: Outlook, rows: Ints, sold: Floats) -> Floats:
        """`(rows,)`: the gain from a unit ordered tonight, rather than in the best of the later cycles or never.

        `sold` is `(rows, checkpoints)`: the chance that the unit is wanted by each checkpoint.
        """
        underage, overage, cover = self.underage[rows, None], self.overage[rows, None], outlook.cover
        unsold = np.clip(1 - sold, 0, 1)
        held = _periods_held(unsold, outlook.checkpoints, cover) if self.carried else unsold[:, cover:]
        saved = sold[:, cover:] if outlook.lost else outlook.checkpoints[cover:] - held
        return np.min(underage * saved - overage * held, axis=1)


def _periods_held(unsold: Floats, checkpoints: Ints, cover: int) -> Floats:
    """Period ends on the shelf, up to the end of each cycle. Between later checkpoints the chance falls geometrically."""
    logs, gaps = np.log(np.maximum(unsold[:, cover:], 1e-12)), np.diff(checkpoints[cover:])
    decay = np.maximum(-np.diff(logs, axis=1) / gaps, 1e-12)
    later = unsold[:, cover:-1] * -np.expm1(-decay * gaps) / np.expm1(decay)
    return np.cumsum(np.column_stack([unsold[:, 1 : cover + 1].sum(axis=1), later]), axis=1)
