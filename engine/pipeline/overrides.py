"""The planners' overrides. A row that cannot be applied is left out and reported, and the others hold."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from engine import InputError
from engine.data.ingest import Dataset
from engine.data.ingest.periods import Periods, date_of, day_number
from engine.data.readers import Kind, Table, open_table
from engine.data.readers.lenient import lenient_batches
from engine.job import Job
from engine.job.data import plain_name
from engine.panel.timeline import Timeline
from hierarchy import Adjustment, HierarchyError, Override, Overrides

AMOUNTS = ("value", "total", "factor")
MOST = 100_000
MOST_NAMED = 10


@dataclass(frozen=True)
class OverridesRead:
    overrides: Overrides | None
    left_out: list[str]
    """A sentence for each row."""
    outside: int
    """Rows that lie wholly outside the horizon."""

    def findings(self, adjustment: Adjustment | None) -> tuple[Counter[str], list[str]]:
        """The counts and the notes, with the rows that the solve left out too."""
        late = list(adjustment.left_out) if adjustment else []
        problems, read = self.left_out + late, len(self.overrides.overrides) if self.overrides else 0
        counts = Counter(
            overrides=read - len(late), overrides_outside_the_horizon=self.outside, overrides_left_out=len(problems)
        )
        more = [f"{len(problems) - MOST_NAMED:,} more overrides are left out."] if len(problems) > MOST_NAMED else []
        return +counts, [f"An override is left out. {problem}" for problem in problems[:MOST_NAMED]] + more


def read_overrides(job: Job, timeline: Timeline) -> OverridesRead:
    """Rows name a node by any keys and attributes, left empty where summed over, and one `date` or `from` and `to`."""
    tables: list[list[Override]] = []
    left_out, outside, read = [], 0, 0
    periods_of = cache(partial(_periods, timeline))
    for source in job.hierarchy.overrides or []:
        table = open_table(source, job.data)
        ids = [column for column in (*job.data.keys, *job.data.attributes) if table.has(column)]
        tables.append([])
        for name, row, problem in _rows(table, ids, job.data.date):
            if (read := read + 1) > MOST:
                raise InputError(f"{table.name} has more than {MOST:,} overrides. Override groups, or use from and to.")
            day, node = row.get(job.data.date) or row.get("date"), {key: row[key] for key in ids if row[key]}
            periods = problem or periods_of(row.get("from") or day, row.get("to") or day, row.get("total") is not None)
            try:
                if isinstance(periods, str):
                    raise HierarchyError(f"{name}: {periods}")
                tables[-1].append(Override(name, node, periods, *map(row.get, AMOUNTS)))
                outside += not periods
            except HierarchyError as error:
                left_out.append(str(error))
    kept = [override for override in _latest_word(tables, left_out) if override.periods]
    return OverridesRead(Overrides(kept) if kept else None, left_out, outside)


def refuse_stray_overrides(job: Job, dataset: Dataset) -> None:
    """For `check`: raises if a run would leave a row out, as far as that is known without a forecast."""
    read = read_overrides(job, dataset.timeline)
    if read.overrides is not None:
        # What a factor asks for depends on the forecast. As a factor of 1, it is only looked up.
        fixed = Overrides(override for override in read.overrides.overrides if override.factor is None)
        scaled = Overrides(replace(each, factor=1) for each in read.overrides.overrides if each.factor is not None)
        for overrides in (fixed, scaled):
            ids = map(dataset.ids, dataset.shards if overrides.overrides else [])
            shares = [overrides.summarise(rows, np.ones((rows.height, dataset.timeline.horizon))) for rows in ids]
            found = overrides.solve(shares, strict=False).left_out if shares else ()
            read = replace(read, left_out=[*read.left_out, *found])
    if notes := read.findings(None)[1]:
        raise InputError("\n".join([*notes, "A run would go on without them."]))


def _rows(table: Table, ids: list[str], date: str) -> Iterator[tuple[str, dict[str, Any], str | None]]:
    """Each row's name, its cells, and what is wrong with them."""
    dates, amounts = ([name for name in names if table.has(name)] for names in ((date, "date", "from", "to"), AMOUNTS))
    if not amounts:
        raise InputError(
            f"{table.name} needs a column called value, total or factor. It has {', '.join(table.columns)}."
        )
    columns: dict[Kind, list[str]] = {"id": ids, "date": dates, "number": amounts}
    kinds = {column: kind for kind, names in columns.items() for column in names}
    _refuse_unknown_columns(table.name, table.columns, [*kinds, "note", "reason", "comment"])
    for part in table.parts:
        factors = (text for batch in part.batches({"factor": "id"}) for text in batch["factor"])
        for batch, numbers, problems in lenient_batches(part, kinds):
            for index, (number, row) in enumerate(zip(numbers, batch.iter_rows(named=True), strict=True)):
                # +20% would be read as 0.2, and cut demand to a fifth.
                if "factor" in amounts and (text := next(factors)) and (text.startswith("+") or text.endswith("%")):
                    problems[index] = f'"factor" is "{text}". It multiplies demand: write 1.2 for 20% more.'
                yield f"{part.name}, row {number}", row, problems.get(index)


def _refuse_unknown_columns(name: str, columns: list[str], known: list[str]) -> None:
    """A misspelt id column would widen an override from one node to all."""
    if strangers := [column for column in columns if column and plain_name(column) not in map(plain_name, known)]:
        raise InputError(
            f'{name}: "{strangers[0]}" is not a key or an attribute, nor date, from, to, value, total, factor, note.'
        )


def _periods(timeline: Timeline, first: dt.date | None, last: dt.date | None, total: bool) -> range | str:
    """The future periods that hold any day from `first` to `last`, or what is wrong. An empty end is open."""
    if first and last and first > last:
        return f"from ({first}) is after to ({last})."
    days = Periods(timeline, 0)
    begin, end = (
        int(days.of(np.array(day_number(date)))) - timeline.history if date else open_end
        for date, open_end in ((first, 0), (last, timeline.horizon - 1))
    )
    periods = range(max(begin, 0), min(end + 1, timeline.horizon))
    if total and periods and (begin < 0 or end >= timeline.horizon):
        opens, closes = date_of(days.first_day(timeline.history)), date_of(days.first_day(timeline.periods) - 1)
        return (
            f"a total must lie within the forecast, {opens} to {closes}. "
            "Give the total of the days that are left, or a value or factor."
        )
    return periods


def _latest_word(tables: list[list[Override]], left_out: list[str]) -> list[Override]:
    """Of the rows for one node and period, the last counts. Within one table that is a slip, and is reported."""
    kept, later = [], defaultdict[frozenset, dict[Any, tuple[int, Override]]](dict)
    for table, override in reversed([(table, each) for table, rows in enumerate(tables) for each in rows]):
        taken, whole = later[frozenset(override.node.items())], override.total is not None
        # A total holds beside the values of single periods within it, and gives way only as a whole.
        slots: Any = [override.periods] if whole else override.periods
        if taken and (rivals := [taken[slot] for slot in (override.periods, *override.periods) if slot in taken]):
            amounts = replace(override, name="", periods=())
            for other in (other for place, other in rivals if place == table and (other.total is not None) == whole):
                if replace(other, name="", periods=()) != amounts:
                    left_out.append(f"{override.name}: {other.name} is for the same series and dates, and counts.")
                    break
            slots = [slot for slot in slots if slot not in taken]
            replaced = any(place > table and other.total is not None for place, other in rivals)
            periods = () if replaced or not slots else override.periods if whole else tuple(slots)
            override = replace(override, periods=periods)
        taken.update(dict.fromkeys(slots, (table, override)))
        kept.append(override)
    return kept[::-1]
