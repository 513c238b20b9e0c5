"""The gate between deciding and publishing. It holds a night when a store's or the chain's feed looks faulty.

A fault in a few series is repaired or flagged where it arises, and never holds the night.
"""

import datetime as dt
import logging
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest import Dataset
from engine.job import Job
from engine.pipeline.gate import continuity, dates, feeds, inventory_age, stock
from engine.pipeline.gate.evidence import FOLDER, FeedCounts, ShardCounts, gather
from engine.pipeline.gate.night import DraftNight, Fault
from engine.results import Result, open_run
from engine.runtime import Workspace

CHECKS: tuple[Callable[[DraftNight], Iterable[Fault]], ...] = (
    dates.missing_sales,
    dates.no_new_sales,
    feeds.rows_sent_twice,
    feeds.sales_in_another_unit,
    feeds.prices_in_another_unit,
    stock.faulty_inventory,
    stock.inventory_in_another_unit,
    inventory_age.old_inventory,
    stock.faulty_open_orders,
    stock.many_suspect_lines,
    continuity.other_series,
    continuity.other_history,
    continuity.forecast_jumped,
)
MOST_LISTED = 5
"""Of one check's faults. Thousands of stores can have the same."""


@dataclass(frozen=True)
class Precedent:
    """What tonight is compared with. It is known before the shards are counted."""

    published: Result | None
    before: FeedCounts | None
    new_periods: int
    """How many of the last periods are on trial."""
    faults: list[Fault]
    """Why the folder's latest run cannot be tonight's precedent."""


def find_precedent(job: Job, dataset: Dataset, work: Workspace) -> Precedent:
    published, before = _published(work)
    if faults := list(continuity.out_of_place(job, dataset.timeline, published)) if published else []:
        published, before = None, None
    return Precedent(published, before, _new_periods(dataset, published), faults)


def review(
    draft: Result,
    job: Job,
    dataset: Dataset,
    as_of: dt.date | None,
    precedent: Precedent,
    counts: ShardCounts,
    work: Workspace,
) -> Result:
    """The draft, with the faults that hold it under `held` in its manifest."""
    published = precedent.published
    with work.stage("gate"):
        evidence = counts.with_chain()
        evidence.save(work.output)
        night = DraftNight(job, dataset, evidence, draft, as_of, published, precedent.before)
        faults = precedent.faults + [fault for check in CHECKS for fault in check(night)]
    remembered = published.manifest.get("gate", {}) if published else {}
    released = set(remembered.get("faults", ()))
    held = _listed(fault for fault in faults if fault.key not in released)
    memory = {
        "faults": sorted({fault.key for fault in faults} - {""}),
        "inventories": inventory_age.inventories_seen(night),
        "nights": remembered.get("nights", 1) + night.moved_on,
    }
    return replace(draft, manifest=draft.manifest | {"held": list(map(asdict, held)), "gate": memory})


def preview(job: Job, dataset: Dataset, as_of: dt.date | None, work: Workspace) -> list[Fault]:
    """The faults that show in the input alone, with no forecast and no earlier night."""
    night = DraftNight(job, dataset, gather(dataset, _new_periods(dataset, None), work), None, as_of, None, None)
    return _listed(fault for check in CHECKS for fault in check(night))


def _published(work: Workspace) -> tuple[Result | None, FeedCounts | None]:
    """A run that was published with the gate off has no evidence. A damaged one must not stop the next."""
    run = None
    try:
        run = open_run(work.earlier[0]) if work.earlier else None
        return run, FeedCounts.load(run.folder) if run and (run.folder / FOLDER).exists() else None
    except (InputError, OSError, ValueError, pl.exceptions.PolarsError) as error:
        logging.getLogger("shelfcast").warning(f"Tonight cannot be compared with the published night: {error}")
        return run, None


def _new_periods(dataset: Dataset, published: Result | None) -> int:
    """Those that no published night has seen, and the origin in any case. In a new folder, the last few."""
    timeline = dataset.timeline
    unseen = int((timeline.dates[: timeline.history] > published.timeline.origin).sum()) if published else None
    wanted = timeline.calendar.short_window if unseen is None else unseen
    return int(np.clip(min(wanted, timeline.history // 2), 1, timeline.calendar.usual_window))


def _listed(faults: Iterable[Fault]) -> list[Fault]:
    listed = []
    for check, group in groupby(faults, lambda fault: fault.check):
        alike = list(group)
        listed += alike[:MOST_LISTED]
        if len(alike) > MOST_LISTED:
            listed.append(Fault(check, "", f"There are {len(alike) - MOST_LISTED:,} more like these."))
    return listed
