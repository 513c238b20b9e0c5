"""The first pass: every file of every table is spilled by hash bucket, unless an earlier run has done it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from engine.data.ingest.bundles import bundled
from engine.data.ingest.census import Census
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.pieces import BUCKETS, Piece, Target
from engine.data.ingest.spill import Spill, spill_parts
from engine.data.ingest.tasks import likely_rows, tasks
from engine.data.readers import Kind, Part, Table
from engine.data.readers.conventions import Conventions
from engine.data.readers.files import LeftOut
from engine.job.data import Data
from engine.runtime import Store, Workspace, code_fingerprint
from engine.runtime.fingerprint import digest

MANY_VALUES = 1000
"""A key with fewer values could not make even shards by itself."""
SHARD_ROWS = 12_000_000
"""About as many as a shard has."""
NOT_ABOUT_READING = {
    "sales",
    "tables",
    "lifecycle",
    "corrections",
    "missing_rows",
    "frequency",
    "history",
    "week_start",
}

Place = tuple[int, int]
"""A table's number, and that of one of its tasks."""


@dataclass(frozen=True)
class SplitTable:
    layout: TableLayout
    pieces: list[Piece]
    census: Census
    shared: bool
    """Every shard reads all of it."""
    left_out: LeftOut


@dataclass(frozen=True)
class _Input:
    layouts: list[TableLayout]
    parts: list[list[list[Part]]]
    """By table and task."""
    data: Data
    cache: Store
    blocks: int


def split(opened: Sequence[tuple[TableLayout, Table]], data: Data, work: Workspace) -> list[SplitTable]:
    rows = sum(likely_rows(part) for _, table in opened for part in table.parts)
    shards = 2 ** (rows // SHARD_ROWS).bit_length()
    # Few shards do not line up with the blocks, so each should span several.
    blocks = min(BUCKETS, max(shards, min(64, max(16, 4 * shards))))
    source = _Input(
        [layout for layout, _ in opened], [tasks(table.parts) for _, table in opened], data, work.cache, blocks
    )
    places = [(table, part) for table, parts in enumerate(source.parts) for part in range(len(parts))]
    source = _with_drivers_settled(source, places, work)
    split_on = _keys_to_split_on(source, work)
    spills = list(work.map("split", _cached, places, source, _spill, split_on))
    tables = []
    for table, layout in enumerate(source.layouts):
        own = [spill for place, spill in zip(places, spills, strict=True) if place[0] == table]
        pieces = bundled(own, layout, _own(split_on, layout), blocks, work)
        census = Census.merge([spill.census for spill in own])
        tables.append(
            SplitTable(layout, pieces, census, shared=not layout.has_all(split_on), left_out=opened[table][1].left_out)
        )
    return tables


def _cached(place: Place, source: _Input, function: Callable[..., Any], *more: Any) -> Any:
    """The function's result for one task, under a name that changes with anything that could change the result."""
    layout, parts = source.layouts[place[0]], source.parts[place[0]][place[1]]
    settings = source.data.model_dump_json(exclude=NOT_ABOUT_READING)
    call = repr((function.__name__, replace(layout, name=""), more))
    folder = "input/" + digest(
        code_fingerprint(), settings, call, *(text for part in parts for text in (part.name, part.fingerprint))
    )
    return source.cache.remembered(folder, lambda: function(parts, layout, source, folder, *more))


def _spill(parts: list[Part], layout: TableLayout, source: _Input, folder: str, split_on: tuple[str, ...]) -> Spill:
    return spill_parts(parts, source.data, _own(split_on, layout), Target(source.cache, folder, layout, source.blocks))


def _own(split_on: tuple[str, ...], layout: TableLayout) -> tuple[str, ...]:
    """A table that lacks one of these keys is not split."""
    return split_on if layout.has_all(split_on) else ()


def _with_drivers_settled(source: _Input, places: list[Place], work: Workspace) -> _Input:
    """A driver that is text in one file is text in all, though another may hold only codes that look like numbers."""
    unsettled = [place for place in places if "any" in source.layouts[place[0]].values.values()]
    text = {name for names in work.map("open", _cached, unsettled, source, _text_drivers) for name in names}

    def settled(name: str, kind: Kind) -> Kind:
        return kind if kind != "any" else "id" if name in text else "measure"

    values = ({name: settled(name, kind) for name, kind in layout.values.items()} for layout in source.layouts)
    return replace(source, layouts=[replace(lay, values=own) for lay, own in zip(source.layouts, values, strict=True)])


def _text_drivers(parts: list[Part], layout: TableLayout, *_: object) -> list[str]:
    """Judged on each file alone, so that a new file does not make a run read the old ones."""
    alone = (Conventions(part.origin, part.name, part.conventions.layout).settle(layout.values) for part in parts)
    return sorted({name for kinds in alone for name, kind in kinds.items() if kind == "id"})


def _keys_to_split_on(source: _Input, work: Workspace) -> tuple[str, ...]:
    """The key with most values, usually the product, so that tables by product are split too. Failing that, all."""
    keys = tuple(source.data.keys)
    if len(keys) == 1:
        return keys
    keyed = [table for table, layout in enumerate(source.layouts) if set(layout.on) & set(keys)]
    largest = [
        (table, int(np.argmax([max(part.size for part in task) for task in source.parts[table]]))) for table in keyed
    ]
    counts = list(work.map("open", _cached, largest, source, _count_values))
    values = {key: max(count.get(key, 0) for count in counts) for key in keys}
    best = max(keys, key=values.__getitem__)
    return (best,) if values[best] >= MANY_VALUES else keys


def _count_values(parts: list[Part], layout: TableLayout, source: _Input, *_: object) -> dict[str, int]:
    """Distinct values of each key, near the start of the largest file."""
    kinds: dict[str, Kind] = {key: "id" for key in source.data.keys if key in layout.on}
    seen = {key: pl.Series(dtype=pl.Categorical) for key in kinds}
    for batch in islice(max(parts, key=lambda part: part.size).batches(kinds), 4):
        seen = {key: pl.concat([values, batch.get_column(key).unique()]).unique() for key, values in seen.items()}
        if max(map(len, seen.values())) >= MANY_VALUES:
            break
    return {key: len(values) for key, values in seen.items()}
