"""The first pass: every file of every table is spilled by hash bucket, unless an earlier run has done it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from engine.ingest.census import Census
from engine.ingest.layout import Layout
from engine.ingest.pieces import Piece, read_rows
from engine.ingest.rows import Rows
from engine.ingest.spill import Spill, spill_part
from engine.job.data import Data
from engine.readers import Part, Table
from engine.runtime import Store, Workspace, code_fingerprint
from engine.runtime.fingerprint import digest

MANY_VALUES = 1000
"""A key with fewer values could not make even shards by itself."""
NOT_ABOUT_READING = {"sales", "tables", "lifecycle", "missing_rows", "frequency", "week_start"}


@dataclass(frozen=True)
class SplitTable:
    layout: Layout
    pieces: list[Piece]
    census: Census
    shared: bool
    """Every shard reads all of it."""

    def read(self, store: Store, buckets: range) -> Rows:
        precision = np.float32 if self.layout.date else np.float64
        numbers = {name: precision for name, kind in self.layout.values.items() if kind != "id"}
        return read_rows(store, self.pieces, buckets, self.layout.text, numbers)


@dataclass(frozen=True)
class _Input:
    layouts: list[Layout]
    parts: list[list[Part]]
    data: Data
    cache: Store

    def cache_name(self, purpose: str, table: int, part: int, *more: object) -> str:
        layout = replace(self.layouts[table], name="")
        settings = self.data.model_dump_json(exclude=NOT_ABOUT_READING)
        source = self.parts[table][part]
        return f"{purpose}/" + digest(
            code_fingerprint(), settings, source.name, source.fingerprint, repr((layout, more))
        )


def split(opened: Sequence[tuple[Layout, Table]], data: Data, work: Workspace) -> list[SplitTable]:
    source = _Input([layout for layout, _ in opened], [list(table.parts) for _, table in opened], data, work.cache)
    split_on = _keys_to_split_on(source, work)
    tasks = [(table, part) for table, parts in enumerate(source.parts) for part in range(len(parts))]
    spills = dict(zip(tasks, work.map("split", _spill, tasks, source, split_on), strict=True))
    tables = []
    for table, layout in enumerate(source.layouts):
        own = [spills[table, part] for part in range(len(source.parts[table]))]
        pieces = [piece for spill in own for piece in spill.pieces]
        census = Census.merge([spill.census for spill in own])
        tables.append(SplitTable(layout, pieces, census, shared=not layout.has_all(split_on)))
    return tables


def _keys_to_split_on(source: _Input, work: Workspace) -> tuple[str, ...]:
    """The key with most values, usually the product, so that tables by product are split too. Failing that, all."""
    keys = tuple(source.data.keys)
    if len(keys) == 1:
        return keys
    largest = [
        (table, int(np.argmax([part.size for part in parts]))) for table, parts in enumerate(source.parts) if parts
    ]
    counts = list(work.map("split", _count_values, largest, source))
    values = {key: max(count.get(key, 0) for count in counts) for key in keys}
    best = max(keys, key=values.__getitem__)
    return (best,) if values[best] >= MANY_VALUES else keys


def _count_values(task: tuple[int, int], source: _Input) -> dict[str, int]:
    """Distinct values of each key, near the start of one file."""
    table, part = task
    name = source.cache_name("keys", table, part)
    if not source.cache.has(name):
        keys = [key for key in source.data.keys if key in source.layouts[table].on]
        batches = source.parts[table][part].batches(dict.fromkeys(keys, "id")) if keys else ()
        first = pl.concat([pl.DataFrame(schema=dict.fromkeys(keys, pl.Categorical)), *islice(batches, 2)])
        source.cache.save(name, {key: first.get_column(key).n_unique() for key in keys})
    source.cache.keep(name)
    return source.cache.load(name)


def _spill(task: tuple[int, int], source: _Input, split_on: tuple[str, ...]) -> Spill:
    table, part = task
    name = source.cache_name("rows", table, part, split_on)
    source.cache.keep(name)
    if source.cache.has(f"{name}/spill"):
        return source.cache.load(f"{name}/spill")
    spill = spill_part(source.parts[table][part], source.layouts[table], source.data, split_on, source.cache, name)
    source.cache.save(f"{name}/spill", spill)
    return spill
