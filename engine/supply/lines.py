"""Tonight's order lines, from the policy's first answer through every later cut or addition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.panel.arrays import Flags, Floats, Ints
from engine.panel.hashing import stable_hash
from engine.supply.costs import promised
from engine.supply.figures import OrderFigures
from engine.supply.policy import decide
from engine.supply.problem import OrderProblem
from engine.supply.reasons import CODES, HELD, NEEDS_A_PERSON, NOT_TONIGHT
from engine.supply.rows import take_rows, with_rows


@dataclass(frozen=True)
class OrderChanges:
    """Other orders for some lines, which are named by their `key`. Every array is `(changed,)`."""

    key: Ints
    order: Floats
    reason: Ints


@dataclass(frozen=True)
class Lines:
    """Every array is `(series,)`."""

    ids: pl.DataFrame
    key: Ints
    """A hash of the keys. It names a line across shards, and breaks ties in the same way in any sharding."""
    problem: OrderProblem
    wanted: Floats
    """The policy's order."""
    order: Floats
    reason: Ints
    """One of `reasons.CODES`, or 0."""
    figures: OrderFigures

    def __len__(self) -> int:
        return len(self.key)

    @property
    def fixed(self) -> Flags:
        """Held, or not due tonight."""
        return np.isin(self.reason, [CODES[name] for name in (*NOT_TONIGHT, *HELD)])

    def flagged(self, flags: Flags, reason: str) -> "Lines":
        """The reason for those lines that have none yet."""
        return replace(self, reason=np.where(flags & (self.reason == 0), CODES[reason], self.reason))

    def changed(self, changes: OrderChanges) -> "Lines":
        """A line that is held keeps that reason. So does one that needs a person, unless it is cut."""
        _, rows, at = np.intersect1d(self.key, changes.key, assume_unique=True, return_indices=True)
        flagged = np.isin(self.reason[rows], [CODES[name] for name in NEEDS_A_PERSON])
        kept = self.fixed[rows] | flagged & (changes.order[at] >= self.order[rows])
        reason = with_rows(self.reason, rows, np.where(kept, self.reason[rows], changes.reason[at]))
        return replace(self, order=with_rows(self.order, rows, changes.order[at]), reason=reason)

    def with_fresh_figures(self) -> "Lines":
        """The figures are worked out again where they were for another order."""
        stale, figures = np.flatnonzero(self.figures.order != self.order), take_rows(self.figures, np.arange(len(self)))
        problem = take_rows(self.problem, stale)
        for rows, decision in decide(problem):
            figures.record(stale[rows], decision, self.order[stale[rows]])
        return replace(self, figures=figures)


def hash_of(ids: pl.DataFrame, columns: Sequence[str]) -> Ints:
    return (
        stable_hash(pl.DataFrame([ids.get_column(name) for name in columns]))
        if columns
        else np.ones(ids.height, np.uint64)
    )


def decide_lines(ids: pl.DataFrame, key: Ints, problem: OrderProblem) -> Lines:
    """The policy's orders, each with the reason why it is less than its target asks for, if it is."""
    schedule, figures, reason = problem.schedule, OrderFigures.empty(len(key)), np.zeros(len(key), int)
    tonight = schedule.may_order & ~schedule.closed
    for rows, decision in decide(problem):
        figures.record(rows, decision, decision.order * tonight[rows])
        slack = 1e-3 * decision.cycle.deviation + 1e-6
        cut, full = decision.order + slack < decision.unbounded, decision.packs.above(decision.unbounded)
        causes = {
            "closed": schedule.closed[rows],
            "not_an_order_day": ~schedule.may_order[rows],
            "delisting": cut & (decision.sellable < np.minimum(full, decision.most)),
            "shelf_life": cut & (decision.most < full),
            "pack_size": (decision.order + slack < decision.ideal) & promised(decision.terms),
        }
        reason[rows] = np.select(list(causes.values()), [CODES[name] for name in causes], 0)
    return Lines(ids, key, problem, figures.order.copy(), figures.order.copy(), reason, figures)
