"""The planners' standing decisions, as more tables of the job."""

import datetime as dt
import logging
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from engine.job import Job
from engine.report.planning.folder import has_log, open_log
from engine.results import open_run
from engine.runtime import history
from engine.runtime.files import as_path

if TYPE_CHECKING:
    from engine.report.planning.log import LogEntry


def with_decisions(job: Job, out: str | Path, as_of: dt.date | None) -> Job:
    """Their tables come last, so they replace what the job's own say of the same series and dates."""
    root, ids = as_path(out), [*job.data.keys, *job.data.attributes]
    if not has_log(root, job.run.decisions):
        return job
    log = open_log(root, job.run.decisions)
    # The job's own tables are the record of what really happened, so a promotion that is over adds nothing to them.
    past = as_of or next((open_run(run).timeline.origin for run in history.finished(root)), dt.date.min)

    def standing(topic: str) -> list["LogEntry"]:
        return [entry for entry in log.standing(topic=topic) if _fits(entry, job)]

    def to_come(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
        return [rows for table in tables if (rows := table.filter(pl.col("from") > past)).height]

    overrides = to_come(_tables(standing("override"), ids, _override))
    corrections = _tables(standing("correction"), ids, lambda details, _: {"value": details["value"]})
    promotions = to_come(promotion_tables(standing("promotion"), ids))
    data = {"tables": promotions, "corrections": corrections}
    return job.model_copy(
        update={"data": _extended(job.data, data), "hierarchy": _extended(job.hierarchy, {"overrides": overrides})}
    )


def promotion_tables(entries: Sequence["LogEntry"], ids: Sequence[str]) -> list[pl.DataFrame]:
    return _tables(entries, ids, lambda details, _: details["sets"])


def _override(details: dict[str, Any], place: int) -> dict[str, Any]:
    factor = details["factor"]
    return {"factor": factor, "value": details["after"][place] if factor is None else None}


def _tables(
    entries: Sequence["LogEntry"], ids: Sequence[str], sets: Callable[[dict[str, Any], int], dict[str, Any]]
) -> list[pl.DataFrame]:
    """A row for each node and period, from its latest entry. Rows that set other columns go in other tables."""
    cells = {
        (tuple(map(entry.node.get, ids)), date): sets(entry.details, place)
        for entry in entries
        if entry.details
        for place, date in enumerate(entry.details["dates"])
    }
    tables = []
    for names, group in groupby(sorted(cells.items(), key=lambda cell: list(cell[1])), key=lambda cell: list(cell[1])):
        rows = [(*node, *[dt.date.fromisoformat(date)] * 2, *values.values()) for (node, date), values in group]
        table = pl.DataFrame(rows, [*ids, "from", "to", *names], orient="row", infer_schema_length=None)
        tables.append(table.cast(dict.fromkeys(ids, pl.String)).cast({pl.Null: pl.Float64}))
    return tables


def _extended(section: Any, tables: dict[str, list[pl.DataFrame]]) -> Any:
    return section.model_copy(
        update={name: [*(getattr(section, name) or []), *more] for name, more in tables.items() if more}
    )


def _fits(entry: "LogEntry", job: Job) -> bool:
    """The job may have lost a column since."""
    data = job.data
    known = {*data.keys, *data.attributes, *data.drivers, "uplift", *(["discount"] if data.price else [])}
    if strangers := {*entry.node, *(entry.details or {}).get("sets", ())} - known:
        logging.getLogger("shelfcast").warning(f'A decision is ignored, as the job has no "{min(strangers)}": {entry}')
    return not strangers
