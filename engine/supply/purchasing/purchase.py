"""For each purchase order: bring lines forward until it is worth placing, or skip the delivery."""

from dataclasses import dataclass, replace

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.lines import OrderChanges
from engine.supply.purchasing.offers import Offers
from engine.supply.purchasing.top_up import Baskets, reach
from engine.supply.reasons import CODES
from engine.supply.rows import stack_rows, take_rows, with_rows

_SLACK = 1e-8


@dataclass(frozen=True)
class Purchases:
    changes: OrderChanges
    key: Ints
    cycle_stock: Floats
    """For those lines: what ordering less often adds to their stock, on average."""


def purchase(offers: Offers, cuts: OrderChanges) -> Purchases:
    """`cuts` are those for trucks and for warehouses' limits. The changes that come back include them."""
    offers = take_rows(offers, np.lexsort((offers.key, offers.po)))
    _, rows, at = np.intersect1d(offers.key, cuts.key, assume_unique=True, return_indices=True)
    offers = replace(offers, order=with_rows(offers.order, rows, cuts.order[at]), room=with_rows(offers.room, rows, 0))
    pos, po = np.unique(offers.po, return_inverse=True)
    while True:
        order, reason = _settle(Baskets(offers, po, len(pos)))
        # No line is brought forward under a limit that this would break.
        accounts, bounds, spent = offers.claims.accounts(order)
        over = ((spent > bounds * (1 + _SLACK))[accounts] & (offers.claims.weight > 0)).any(axis=1) & (offers.room > 0)
        if not over.any():
            break
        offers = replace(offers, room=offers.room * ~over)
    changed = np.flatnonzero(order != offers.order)
    rest = take_rows(cuts, np.flatnonzero(~np.isin(cuts.key, offers.key[changed])))
    changes = stack_rows([rest, OrderChanges(offers.key[changed], order[changed], reason[changed])])
    cycle_stock = _cycle_stock(Baskets(offers, po, len(pos)))
    return Purchases(changes, offers.key[cycle_stock > 0], cycle_stock[cycle_stock > 0])


def _settle(baskets: Baskets) -> tuple[Floats, Ints]:
    offers, po = baskets.offers, baskets.po
    terms = take_rows(offers.terms, np.searchsorted(po, np.arange(baskets.count)))
    needed, truck = baskets.total(offers.order) > 0, np.where(terms.max_volume > 0, terms.max_volume, np.inf)
    economic = np.where((needed & (terms.order_cost > 0))[po], _economic_order(baskets, truck), offers.order)

    def meets(order: Floats) -> Floats:
        enough = (baskets.total(order * offers.value) >= terms.min_value * (1 - _SLACK)) & (
            baskets.total(order) >= terms.min_units * (1 - _SLACK)
        )
        return enough & (baskets.total(order * offers.volume) <= truck * (1 + _SLACK))

    order, ones = economic, np.ones(len(po))
    # If the cheapest lines overfill the truck, the densest are preferred more and more.
    for density in (0, 1, 8):
        if not (open_ := needed & ~meets(order)).any():
            break
        trial = offers.order if density else economic
        for weight, goal in ((offers.value, terms.min_value), (ones, terms.min_units)):
            dense = weight / offers.volume / np.maximum(baskets.total(weight) / baskets.total(offers.volume), 1e-30)[po]
            trial = reach(baskets, trial, weight, goal * open_, weight * dense**density)
        order = np.where(open_[po], trial, order)

    # A delivery that is skipped is only put off, so it saves its cost for one cover of the time that it would last.
    flow, cover = baskets.total(offers.holding * offers.rate), baskets.total(offers.cover) / baskets.total(ones)
    lasts = cover + baskets.total(offers.holding * (order - offers.order)) / flow
    worth = baskets.total(offers.gain) >= (terms.order_cost + baskets.total(offers.cost(order))) * cover / lasts
    for_minimum = ~meets(offers.order)
    outcomes = {
        "minimum_out_of_reach": ~meets(order),
        "below_minimum": ~worth & for_minimum,
        "order_cost": ~worth,
        "added_for_minimum": ~meets(economic),
        "added_for_order_cost": needed,
    }
    reason = np.select(list(outcomes.values()), [CODES[name] for name in outcomes], 0)
    return order * (meets(order) & worth)[po], reason[po]


def _economic_cycle(baskets: Baskets) -> Floats:
    """`(lines,)`: the time between deliveries that balances their fixed cost and holding, as the EOQ does."""
    offers = baskets.offers
    return np.sqrt(2 * offers.terms.order_cost / baskets.total(offers.holding * offers.rate)[baskets.po])


def _economic_order(baskets: Baskets, truck: Floats) -> Floats:
    offers = baskets.offers
    order = baskets.at_price(offers.holding * (_economic_cycle(baskets) - offers.cover / 2), offers.order)
    rows, full = baskets.some(baskets.total(order * offers.volume) > truck)
    return with_rows(
        order,
        rows,
        full.bracket(full.offers.holding, full.offers.volume, truck * (1 + _SLACK / 2), full.offers.order)[0],
    )


def _cycle_stock(baskets: Baskets) -> Floats:
    offers, terms = baskets.offers, baskets.offers.terms
    value, units, volume = (
        np.maximum(baskets.total(offers.rate * weight), 1e-9)[baskets.po] for weight in (offers.value, 1, offers.volume)
    )
    cycle = np.maximum.reduce([_economic_cycle(baskets), terms.min_value / value, terms.min_units / units])
    cycle = np.minimum(cycle, np.where(terms.max_volume > 0, terms.max_volume / volume, np.inf))
    return np.clip(offers.rate * (cycle - offers.cover), 0, offers.lasting) / 2
