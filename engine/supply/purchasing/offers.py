"""What each line that is bought from a supplier offers to its purchase order."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.data.ingest.supplier_terms import TERMS
from engine.panel.arrays import Floats, Ints
from engine.supply.chain import SupplyChain
from engine.supply.costs import promised
from engine.supply.flows import running
from engine.supply.limits import Claims
from engine.supply.lines import Lines, hash_of
from engine.supply.packs import Packs
from engine.supply.policy import decide
from engine.supply.rows import take_rows
from engine.supply.schedule import periods_beyond
from engine.supply.tuning import TUNING


@dataclass(frozen=True)
class SupplierTerms:
    """`(lines,)`, and 0 where there is no such term."""

    min_value: Floats
    min_units: Floats
    max_volume: Floats
    order_cost: Floats

    @staticmethod
    def of(lines: Lines, bought: Floats, chain: SupplyChain) -> "SupplierTerms":
        if (table := chain.supplier_terms) is None:
            return SupplierTerms(*np.zeros((len(TERMS), len(lines))))
        row, rest = (
            find(lines.ids, table, table.columns[:1]),
            table[:, 0].is_null().arg_true().append(pl.Series([table.height], dtype=pl.UInt32))[0],
        )
        values = np.vstack([np.nan_to_num(table[list(TERMS)].to_numpy()), np.zeros(len(TERMS))])
        return SupplierTerms(*values[np.where(row >= 0, row, rest)].T * bought)


@dataclass(frozen=True)
class Offers:
    """Every array is `(lines,)`. Buying x units more costs `holding` x (`wait` x + x² / (2 `rate`))."""

    key: Ints
    po: Ints
    """A hash of the supplier, the place and the arrival."""
    terms: SupplierTerms
    claims: Claims
    """On the job's limits."""
    order: Floats
    gain: Floats
    """What would be lost by leaving the order until the next delivery."""
    room: Floats
    """The most that can be added."""
    lasting: Floats
    """The most that could ever be added, on any order day."""
    holding: Floats
    wait: Floats
    """Periods until its next unit would be bought anyway."""
    rate: Floats
    cover: Ints
    value: Floats
    volume: Floats
    packs: Packs

    def cost(self, order: Floats) -> Floats:
        extra = order - self.order
        return self.holding * extra * (self.wait + extra / (2 * self.rate))


def po_of(lines: Lines, chain: SupplyChain) -> Ints:
    labels = lines.ids[[name for name in (chain.supplier, chain.place) if name]]
    dated = pl.DataFrame([*labels.get_columns(), pl.Series("_arrival", lines.problem.schedule.arrival)])
    return hash_of(dated, dated.columns)


def make_offers(lines: Lines, terms: SupplierTerms, claims: Claims, gain: Floats, chain: SupplyChain) -> Offers:
    """For the lines that a minimum, a fixed cost or a limit bears on."""
    problem, figures, schedule = lines.problem, lines.figures, lines.problem.schedule
    totals, everyone = running(problem.demand.mean), np.arange(len(lines))
    stop = np.minimum(schedule.end + periods_beyond(schedule.cover), totals.shape[1] - 1)
    start = np.where(problem.terms.carried & (stop > schedule.end), schedule.end, schedule.arrival)
    rate = np.maximum((totals[everyone, stop] - totals[everyone, start]) / (stop - start), 1e-9)
    surplus = np.maximum(figures.projected_stock + lines.order - figures.target_level, 0)
    longest = chain.timeline.calendar.periods(TUNING.longest_forward_days) if problem.terms.carried else schedule.cover
    room = np.maximum(np.minimum(rate * longest - surplus, figures.most - lines.order), 0)
    offers = Offers(
        key=lines.key,
        po=po_of(lines, chain) * (np.sum(list(vars(terms).values()), axis=0) > 0),
        terms=terms,
        claims=claims,
        order=lines.order,
        gain=gain,
        room=room * (~lines.fixed & (lines.order >= lines.wanted)),
        lasting=room,
        holding=np.nan_to_num(problem.terms.overage_cost, nan=1),
        wait=surplus / rate + schedule.cover / 2 if problem.terms.carried else np.ones(len(lines)),
        rate=rate,
        cover=schedule.cover,
        value=np.nan_to_num(problem.terms.unit_cost),
        volume=problem.terms.unit_volume,
        packs=Packs.of(problem.terms, problem.demand.whole),
    )
    return take_rows(offers, np.flatnonzero((offers.po > 0) | (claims.weight > 0).any(axis=1) & (lines.order > 0)))


def gain_of_ordering(lines: Lines, terms: SupplierTerms, buffer: Floats | None) -> Floats:
    """Against ordering nothing until the next delivery. `buffer` is for warehouses, as in `Warehouses`.

    A promise of service is kept as if a unit short cost at least its margin, or failing that its unit cost.
    """
    rows = np.flatnonzero((lines.order > 0) & (terms.min_value + terms.min_units + terms.order_cost > 0))
    gain = np.zeros(len(lines))
    for block, decision in decide(take_rows(lines.problem, rows)):
        at, cycle, own, costs = rows[block], decision.cycle.until_next_order, decision.terms, decision.costs
        everyone, order = np.arange(len(at)), lines.order[at]
        margin = np.where(np.isnan(own.underage_cost), own.unit_cost, own.underage_cost)
        if buffer is None:
            costs = replace(costs, underage=np.where(promised(own), np.fmax(costs.underage, margin), costs.underage))
        sold = (cycle.unmet(everyone, 0 * order) - cycle.unmet(everyone, order)) / order[:, None]
        gain[at] = np.maximum(costs.worth(cycle, everyone, sold), 0) * order
        if buffer is not None:
            slack = np.minimum(buffer[at] * TUNING.harmless_share, 1e12)
            saved = cycle.unmet(everyone, slack) - cycle.unmet(everyone, slack + order)
            gain[at] += np.nan_to_num(margin) * saved.max(axis=1)
    return gain
