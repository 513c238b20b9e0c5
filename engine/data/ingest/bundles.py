"""Pieces of a few days merged a month at a time, so that a shard meets a series once a month and not once a day.

A bundle is cached like its files. A new, restated or removed file costs the merging of its own month.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.data.ingest.buckets import by_bucket
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.pieces import BUCKETS, Piece, Target, files_of, read_rows
from engine.data.ingest.spill import Spill
from engine.runtime import Workspace
from engine.runtime.fingerprint import digest

DAYS = 32
FEWEST_DAYS = 8
"""With fewer, merging costs more than it saves."""
MOST_DAYS = 4
"""Of a spill that is merged."""
ROWS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class _Bundle:
    pieces: list[Piece]
    rows: int


def bundled(
    spills: Sequence[Spill], layout: TableLayout, split_on: Sequence[str], blocks: int, work: Workspace
) -> list[Piece]:
    """The pieces of one table's files."""
    months = defaultdict[int | None, list[Spill]](list)
    for spill in spills:
        days = spill.census.days
        months[days[0] // DAYS if 0 < len(days) <= MOST_DAYS else None].append(spill)
    loose, bundles = [], []
    for month, own in months.items():
        pieces = [piece for spill in own for piece in spill.pieces]
        if month is None or len({day for spill in own for day in spill.census.days}) < FEWEST_DAYS:
            loose += pieces
        else:
            bundles.append(_Bundle(pieces, sum(spill.census.rows for spill in own)))
    merged = (
        work.map(
            "split", _cached, range(len(bundles)), bundles, split_on, Target(work.cache, "bundles", layout, blocks)
        )
        if bundles
        else ()
    )
    return loose + [piece for pieces in merged for piece in pieces]


def _cached(place: int, bundles: list[_Bundle], split_on: Sequence[str], target: Target) -> list[Piece]:
    # A piece's name changes with anything that could change its rows.
    target = replace(target, folder=f"{target.folder}/{digest(*(piece.name for piece in bundles[place].pieces))}")
    return target.store.remembered(target.folder, lambda: _merge(bundles[place], split_on, target))


def _merge(bundle: _Bundle, split_on: Sequence[str], target: Target) -> list[Piece]:
    # A power of two lines up with the pieces' blocks. The shared bucket cannot be divided.
    width = max(1, BUCKETS >> (bundle.rows // ROWS_AT_ONCE).bit_length()) if split_on else BUCKETS
    pieces, files = [], files_of(bundle.pieces)
    for first in range(0, BUCKETS, width):
        rows = read_rows(target.store, bundle.pieces, range(first, first + width), target.layout, files)
        if rows.labels:
            pieces.append(target.write(str(first), files, *by_bucket(rows, split_on), width))
    return pieces
