"""The series that need a person: why, how urgently, and what to do. The report and the workbench share them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from engine.report.digest import Digest
from engine.report.words import EXCEPTIONS, count_of, day, exactly
from engine.results import Result
from engine.supply.reasons import NEEDS_A_PERSON, REASONS

URGENCIES = TODAY, THIS_WEEK, LATER = ("Today", "This week", "When time allows")
LIKELY = 0.5
LOST_SHARE = 0.1
"""Lost demand is an exception from this share of the forecast's rate."""

_ACTIONS = {
    "spike": "If it was real demand that will come again, correct the history or override the forecast",
    "shock": "If those weeks will come again, correct the history to keep them",
    "new": "Compare the forecast with the launch plan, and override it if they differ",
    "stopped selling": "Have the shelf counted, or delist it",
}


@dataclass(frozen=True)
class ExceptionKind:
    name: str
    urgency: str
    applies: pl.Expr
    units: pl.Expr
    """At stake."""
    cause: Callable[[dict[str, Any]], str]
    """From a row of `Digest.leaves`, with `units`."""
    action: str
    quiet_days: int = 0
    """Further days for which it stays done. Those that come from the history would return every night."""


def exception_kinds(result: Result, digest: Digest) -> dict[str, ExceptionKind]:
    """Those that the run has the figures for, the most urgent first."""
    kinds = [*_of_orders(result), *_of_history(result)]
    known = set(digest.leaves.columns)
    return {kind.name: kind for kind in kinds if known.issuperset(kind.applies.meta.root_names())}


def find_exceptions(leaves: pl.DataFrame, kinds: dict[str, ExceptionKind]) -> pl.DataFrame:
    """A row per leaf and kind: its `place` in `leaves`, `kind`, `urgency`, and the `units` and value at `stake`."""
    found = (
        leaves.lazy()
        .with_row_index("place")
        .filter(kind.applies)
        .select(
            "place",
            kind=pl.lit(kind.name, pl.Enum(list(kinds))),
            urgency=pl.lit(kind.urgency, pl.Enum(URGENCIES)),
            units=kind.units.cast(pl.Float64),
            stake=(kind.units * pl.col("price")).cast(pl.Float64),
        )
        for kind in kinds.values()
    )
    return pl.concat(found).collect()


def _of_orders(result: Result) -> list[ExceptionKind]:
    held, needs_a_person = pl.col("held_back") > 0, pl.col("reason").is_in(NEEDS_A_PERSON).fill_null(False)

    def reason(row: dict[str, Any]) -> str:
        return REASONS.get(row["reason"], row["reason"])

    return [
        ExceptionKind(
            "Held back",
            TODAY,
            held & needs_a_person,
            pl.col("held_back"),
            lambda row: f"An order of {exactly(row['units'])} is held back: {reason(row)}",
            "Check the figures, then release or amend the line",
        ),
        ExceptionKind(
            "Flagged",
            TODAY,
            ~held & needs_a_person,
            pl.col("order").clip(pl.col("expected_demand")),
            lambda row: f"The order is {exactly(row['order'])}, but {reason(row)}",
            "Mend the data at its source, and amend the line if it is wrong",
        ),
        ExceptionKind(
            "Runs out early",
            TODAY,
            pl.col("stockout_date").is_not_null() & (pl.col("expected_shortage") >= 1) & result.has_inventory,
            pl.col("expected_shortage"),
            lambda row: (
                f"Out of stock from {day(row['stockout_date'])}: about {row['units']:,.0f} short before an order can "
                "arrive"
            ),
            "Ask for an earlier delivery, or move stock from another place",
        ),
        ExceptionKind(
            "Cut",
            THIS_WEEK,
            held & ~needs_a_person,
            pl.col("held_back"),
            lambda row: f"The order is cut by {exactly(row['units'])}: {reason(row)}",
            "Release the line if the limit can give",
        ),
        ExceptionKind(
            "Likely stock-out",
            THIS_WEEK,
            pl.col("stockout_chance") > LIKELY,
            pl.col("stockout_chance") * pl.col("expected_demand"),
            lambda row: f"{row['stockout_chance']:.0%} likely to sell out, with an order of {exactly(row['order'])}",
            "Raise the order, unless selling out is intended",
        ),
    ]


def _of_history(result: Result) -> list[ExceptionKind]:
    timeline, rate, lost = result.timeline, pl.col("_total") / result.horizon, pl.col("_lost_demand")
    recent = min(timeline.calendar.kept_history, timeline.history)
    return [
        *(
            ExceptionKind(
                flag.capitalize(),
                THIS_WEEK,
                pl.col("_exception") == flag,
                pl.col("_total"),
                lambda row: EXCEPTIONS[row["_exception"]],
                _ACTIONS[flag],
                quiet_days=7,
            )
            for flag in EXCEPTIONS
        ),
        ExceptionKind(
            "Lost demand",
            LATER,
            (lost >= 1) & (lost / recent >= LOST_SHARE * rate),
            lost,
            lambda row: (
                f"Stock-outs cost about {row['units']:,.0f} units in the last {count_of(recent, timeline.noun)}"
            ),
            "Check that its lead time and service target are right",
            quiet_days=28,
        ),
    ]
