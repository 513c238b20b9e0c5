"""The planners' overrides table."""

import datetime as dt
from collections import Counter

import numpy as np

from engine import InputError
from engine.data.ingest.periods import Periods, date_of, day_number
from engine.data.readers import Kind, Part, open_table
from engine.job import Job
from engine.job.data import plain_name
from engine.panel.timeline import Timeline
from hierarchy import HierarchyError, Override, Overrides

AMOUNTS = ("value", "total", "factor")
MOST = 100_000


def read_overrides(job: Job, timeline: Timeline) -> tuple[Overrides | None, Counter[str]]:
    """Rows name a node by any keys and attributes, left empty where summed over, and one `date` or `from` and `to`."""
    if job.hierarchy.overrides is None:
        return None, Counter()
    table = open_table(job.hierarchy.overrides, job.data)
    ids = [column for column in (*job.data.keys, *job.data.attributes) if table.has(column)]
    dates, amounts = (
        [name for name in names if table.has(name)] for names in ((job.data.date, "date", "from", "to"), AMOUNTS)
    )
    if not amounts:
        raise InputError(
            f"{table.name} needs a column called value, total or factor. It has {', '.join(table.columns)}."
        )
    columns: dict[Kind, list[str]] = {"id": ids, "date": dates, "number": amounts}
    kinds = {column: kind for kind, names in columns.items() for column in names}
    _refuse_unknown_columns(table.name, table.columns, [*kinds, "note", "reason", "comment"])

    overrides: list[Override] = []
    counts = Counter[str]()
    for part in table.parts:
        if "factor" in amounts:
            _refuse_changes_as_factors(part)
        rows = (row for batch in part.batches(kinds) for row in batch.iter_rows(named=True))
        for index, row in enumerate(rows):
            if len(overrides) == MOST:
                raise InputError(f"{table.name} has more than {MOST:,} overrides. Override groups, or use from and to.")
            name, day = part.describe_row(index), row.get(job.data.date) or row.get("date")
            periods = _periods(
                name, timeline, row.get("from") or day, row.get("to") or day, row.get("total") is not None
            )
            counts["overrides" if periods else "overrides_outside_the_horizon"] += 1
            node = {column: row[column] for column in ids if row[column]}
            try:
                overrides.append(Override(name, node, periods, *(row.get(amount) for amount in AMOUNTS)))
            except HierarchyError as error:
                raise InputError(str(error)) from None
    return (Overrides(overrides) if counts["overrides"] else None), counts


def _refuse_unknown_columns(name: str, columns: list[str], known: list[str]) -> None:
    """A misspelt id column would widen an override from one node to all."""
    if strangers := [column for column in columns if column and plain_name(column) not in map(plain_name, known)]:
        raise InputError(
            f'{name}: "{strangers[0]}" is not a key or an attribute, nor date, from, to, value, total, factor, note.'
        )


def _refuse_changes_as_factors(part: Part) -> None:
    """+20% would be read as 0.2, and cut demand to a fifth."""
    factors = (factor for batch in part.batches({"factor": "id"}) for factor in batch["factor"])
    for index, factor in enumerate(factors):
        if factor and (factor.startswith("+") or factor.endswith("%")):
            raise InputError(
                f'{part.describe_row(index)}: "factor" is "{factor}". It multiplies demand: write 1.2 for 20% more.'
            )


def _periods(name: str, timeline: Timeline, first: dt.date | None, last: dt.date | None, total: bool) -> list[int]:
    """The future periods that hold any day from `first` to `last`. An empty end is open."""
    if first and last and first > last:
        raise InputError(f"{name}: from ({first}) is after to ({last}).")
    days = Periods(timeline, 0)
    begin, end = (
        int(days.of(np.array(day_number(date)))) - timeline.history if date else open_end
        for date, open_end in ((first, 0), (last, timeline.horizon - 1))
    )
    periods = list(range(max(begin, 0), min(end + 1, timeline.horizon)))
    if total and periods and (begin < 0 or end >= timeline.horizon):
        opens, closes = date_of(days.first_day(timeline.history)), date_of(days.first_day(timeline.periods) - 1)
        raise InputError(
            f"{name}: a total must lie within the forecast, {opens} to {closes}. "
            "Give the total of the days that are left, or a value or factor."
        )
    return periods
