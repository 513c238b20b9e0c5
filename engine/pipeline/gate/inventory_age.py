"""Checks that the inventory is of today."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from engine import InputError
from engine.data.readers import Table, open_sales, open_table
from engine.data.readers.files import File
from engine.job.data import plain_name
from engine.pipeline.gate.dates import is_nightly
from engine.pipeline.gate.night import DraftNight, Fault, chain_of
from engine.pipeline.gate.tuning import SETTINGS

SNAPSHOT_DATE = re.compile(r"((snapshot|stock|inventory|as.?of|extract|report).?)?date|as.?of")


def inventories_seen(night: DraftNight) -> dict[str, str]:
    """The origin at which each recent inventory was first used, by a checksum of its stock."""
    known = dict(night.published.manifest.get("gate", {}).get("inventories", {})) if night.published else {}
    if (checksum := _checksum(night)) is not None:
        known[checksum] = known.pop(checksum, str(night.dataset.timeline.origin))
    return dict(list(known.items())[-SETTINGS.inventories_remembered :])


def _checksum(night: DraftNight) -> str | None:
    """None where so little is stocked that it may well stay the same."""
    chain = chain_of(night.evidence.outlets).row(0, named=True)
    return f"{chain['stock_checksum']:.0f}" if chain["stocked"] >= SETTINGS.fewest_series else None


def old_inventory(night: DraftNight) -> Iterator[Fault]:
    """By its own date column, by having been used on earlier nights, or by when its file was written."""
    job, origin, limit = night.job, night.dataset.timeline.origin, dt.timedelta(SETTINGS.stale_inventory_days)
    if job.stock is None or job.stock.inventory is None or (checksum := _checksum(night)) is None:
        return
    table = open_table(job.stock.inventory, job.data, keyed=True)
    used = dt.date.fromisoformat(inventories_seen(night)[checksum])
    if (dated := _snapshot_date(table, job.data.date)) and origin - dated >= limit / 2:
        since, words = dated, f"is dated {dated}"
    elif origin - used > limit:
        since, words = used, f"has the very stock that it had on {used}"
    elif (
        is_nightly(night)
        and (written := _written(table))
        and (_written(open_sales(job.data)) or written) > written + limit
    ):
        since, words = written, f"was last written on {written}, weeks before the sales"
    else:
        return
    words = f"The inventory {words}, but the orders are for {origin}. Export today's stock."
    yield Fault("old_inventory", f"old_inventory: {since}", words)


def _snapshot_date(table: Table, sales_date: str) -> dt.date | None:
    for column in table.columns:
        if SNAPSHOT_DATE.fullmatch(plain_name(column)) or plain_name(column) == plain_name(sales_date):
            with suppress(InputError):  # The job makes no use of this column, so it may hold anything.
                return table.read({column: "date"}).select(pl.nth(0).max()).item()
    return None


def _written(table: Table) -> dt.date | None:
    """Of its last few files by name. Some packagers stamp every file with a date decades ago."""
    paths = [part.origin.path for part in table.parts[-3:] if isinstance(part.origin, File)]
    with suppress(NotImplementedError, OSError, ValueError):
        written = max(path.fs.modified(path.path) for path in paths).date()
        return written if written.year > 2000 else None
    return None
