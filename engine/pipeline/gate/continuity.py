"""Checks that tonight follows on from the night that the folder has published."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from polars import col

from engine.data.ingest.census import SKETCH
from engine.job import Job
from engine.panel.timeline import Timeline
from engine.pipeline.gate.feeds import most
from engine.pipeline.gate.night import DraftNight, Fault, chain_of
from engine.pipeline.gate.stock import shifted
from engine.pipeline.gate.tuning import SETTINGS
from engine.results import STEPS, Result

ELSEWHERE = "Choose another --out, unless it is meant to replace that one."
UNMATCHED = {
    "unmatched_ids": "are missing from a table that describes them",
    "series_without_price": "have no price",
}


def out_of_place(job: Job, timeline: Timeline, published: Result) -> Iterator[Fault]:
    """Another job, or an earlier night. Nothing else about the two runs can then be compared."""
    ours = _job_in_words(timeline, job.data.target, job.data.keys)
    theirs = _job_in_words(published.timeline, published.manifest["settings"]["data"]["target"], published.keys)
    # Someone who tries settings on one night's data may well run it with orders and then without.
    lost_orders = published.manifest["settings"]["stock"] and not job.stock
    lost_orders = lost_orders and published.manifest.get("gate", {}).get("nights", 0) > 1
    if ours != theirs or lost_orders:
        ours, theirs = (ours, theirs) if ours != theirs else (f"{ours}, with no orders", "the same, with orders")
        yield Fault("another_job", "", f"This job forecasts {ours}. The folder's forecasts {theirs}. {ELSEWHERE}")
    elif (origin := timeline.origin) < published.timeline.origin:
        words = f"This run is as of {origin}, but the folder has published {published.timeline.origin}. {ELSEWHERE}"
        yield Fault("earlier_night", "", words)


def _job_in_words(timeline: Timeline, target: str, keys: Sequence[str]) -> str:
    return f'{timeline.frequency} "{target}" by {" and ".join(sorted(keys))}'.casefold()


def other_series(night: DraftNight) -> Iterator[Fault]:
    """Much of the range has gone or appeared at once, as when ids change their format or a file is left out."""
    counts, series = night.dataset.counts, night.dataset.series
    earlier = night.published.manifest["counts"] if night.published else {}
    twins = counts["ids_changed_in_sales"] - earlier.get("ids_changed_in_sales", 0)
    if twins >= SETTINGS.fewest_series and (night.before or twins > SETTINGS.lost_share / 2 * series):
        words = night.dataset.findings.sentence("ids_changed_in_sales")
        yield Fault("ids_changed", "", f"{words} Spell the ids in one way, so that each series keeps its history.")
        return
    if night.published is None:
        return
    for name, words in UNMATCHED.items():
        if counts[name] - earlier.get(name, 0) >= max(SETTINGS.fewest_series, SETTINGS.lost_share * series):
            words = f"{counts[name]:,} series {words}, against {earlier.get(name, 0):,} on the published night."
            yield Fault("ids_changed", "", f"{words} Check that every table is whole, and spells ids as the sales do.")
    if night.before is None:
        return
    before, tonight = (evidence.series["hash"].to_numpy() for evidence in (night.before, night.evidence))
    reach = min((hashes[-1] for hashes in (before, tonight) if len(hashes) >= SKETCH), default=np.iinfo(np.uint64).max)
    before, tonight = before[before <= reach], tonight[tonight <= reach]
    kept = len(np.intersect1d(before, tonight))
    gone, added = len(before) - kept, len(tonight) - kept
    sizes = f"The published night has {night.published.manifest['series']:,} series, and tonight has {series:,}"
    if not kept or gone >= max(SETTINGS.fewest_series, SETTINGS.lost_share * len(before)):
        words = (
            f"{sizes}, without {gone / max(len(before), 1):.0%} of those. A file is missing, or this is another job."
        )
        yield Fault("other_series", "", f"{words} {ELSEWHERE}")
    elif added >= max(2 * SETTINGS.fewest_series, SETTINGS.majority * len(before)):
        yield Fault("other_series", "", f"{sizes}. Check that every table spells ids as the sales do.")
    elif night.job.launches.predecessors is None:
        usual = col("selling").filter(~col("new")).mean().over("outlet")
        replaced = most("first_sales", "selling") & (col("selling") - col("first_sales") < SETTINGS.majority * usual)
        yield from night.faults(
            "ids_changed",
            night.evidence.sales.filter(replaced),
            lambda row: (
                f"{row['first_sales']:,.0f} of the {row['selling']:,.0f} series that sold on {row['date']} are new, "
                "and most of the old ones have stopped. Check that the ids kept their format."
            ),
        )


def other_history(night: DraftNight) -> Iterator[Fault]:
    """The past is no longer what the published night saw."""
    if night.published is None or not night.moved_on:
        return
    timeline, published = night.dataset.timeline, night.published
    same_limit = night.job.data.history == published.manifest["settings"]["data"].get("history")
    if same_limit and timeline.history < SETTINGS.majority * published.timeline.history:
        words = f"The sales begin on {timeline.first}, but began on {published.timeline.first} for the published night."
        yield Fault("history_lost", "", f"{words} Check that the older files are still there.")
    yield from night.faults(
        "history_restated",
        night.beside_before("sales")
        .with_columns(shifted("log_units", "selling", SETTINGS.shift_factor))
        .drop_nulls("ratio"),
        lambda row: (
            f"the typical sale of {row['date']} is {row['ratio']:,.3g} times what the published night read for that "
            "date. Check the unit of the sales."
        ),
    )


def forecast_jumped(night: DraftNight) -> Iterator[Fault]:
    """Whatever the cause, such as a driver in another unit. Overrides are the planners' own, and do not count."""
    if night.published is None or not night.moved_on or night.dataset.series < SETTINGS.fewest_series:
        return
    tables = [run.table("components") for run in (night.draft, night.published) if run]
    total = pl.sum_horizontal(step for step in STEPS if step != "override")
    if len(sums := [table.select("date", total=total).collect() for table in tables if table is not None]) == 2:
        both = sums[0].join(sums[1], "date")
        tonight, before = float(both["total"].sum()), float(both["total_right"].sum())
        busy = chain_of(night.evidence.sales)["selling"].median() >= SETTINGS.fewest_series  # type: ignore[operator]
        if busy and both.height > 1 and max(tonight, before) > SETTINGS.shift_factor * min(tonight, before):
            words = (
                f"The forecast of {both['date'].min()!s} to {both['date'].max()!s} adds up to {tonight:,.0f}, against "
                f"{before:,.0f} on the published night. Check the planned prices, the drivers and the closures."
            )
            yield Fault("forecast_jumped", "", words)
