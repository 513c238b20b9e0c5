"""Pieces of a few days merged into bundles, so that a shard meets a series a few times and not once a day.

A bundle is cached like its files. The latest weeks, where each night's file arrives, are merged by month, and older
ones by longer stretches. A new, restated or removed file costs the merging of its own bundle.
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

MONTH, STRETCH = 32, 256
"""Days in a recent bundle, and in an older one."""
MOST_SHARE = 1 / 4
"""Of a bundle's days, in a spill that is merged. Longer ones are quick to read as they are."""
FEWEST_SPILLS = 4
"""That begin on different days. With fewer, merging costs more than it saves."""
ROWS_AT_ONCE, TASK_ROWS = 2_000_000, 64_000_000


@dataclass(frozen=True)
class _Bundle:
    pieces: list[Piece]
    rows: int

    def buckets(self, rows: int, split_on: Sequence[str]) -> int:
        """That hold up to so many rows. A power of two lines up with blocks. The shared bucket cannot be divided."""
        return max(1, BUCKETS >> (self.rows // rows).bit_length()) if split_on else BUCKETS


def bundled(
    spills: Sequence[Spill], layout: TableLayout, split_on: Sequence[str], blocks: int, work: Workspace
) -> list[Piece]:
    """The pieces of one table's files."""
    dated = [spill for spill in spills if len(spill.census.days)]
    recent = (max((spill.census.days[-1] for spill in dated), default=0) // MONTH - 1) * MONTH
    stretches = defaultdict[tuple[int, int] | None, list[Spill]](list)
    for spill in dated:
        days = spill.census.days
        length = MONTH if days[-1] >= recent else STRETCH
        stretches[(length, days[0] // length) if len(days) <= length * MOST_SHARE else None].append(spill)
    loose, bundles = [], []
    for stretch, own in stretches.items():
        pieces = [piece for spill in own for piece in spill.pieces]
        if stretch is None or len({spill.census.days[0] for spill in own}) < FEWEST_SPILLS:
            loose += pieces
        else:
            bundles.append(_Bundle(pieces, sum(spill.census.rows for spill in own)))
    shares = [
        (place, range(first, first + width))
        for place, width in enumerate(bundle.buckets(TASK_ROWS, split_on) for bundle in bundles)
        for first in range(0, BUCKETS, width)
    ]
    target = Target(work.cache, "bundles", layout, blocks)
    return [*loose, *work.map("split", _cached, shares, bundles, split_on, target)] if shares else loose


def _cached(share: tuple[int, range], bundles: list[_Bundle], split_on: Sequence[str], target: Target) -> Piece:
    bundle, buckets = bundles[share[0]], share[1]
    # A piece's name changes with anything that could change its rows.
    target = replace(target, folder=f"{target.folder}/{digest(str(buckets), *(piece.name for piece in bundle.pieces))}")
    return target.store.remembered(target.folder, lambda: _merge(bundle, buckets, split_on, target))


def _merge(bundle: _Bundle, buckets: range, split_on: Sequence[str], target: Target) -> Piece:
    step, files = bundle.buckets(ROWS_AT_ONCE, split_on), files_of(bundle.pieces)
    parts = (
        by_bucket(read_rows(target.store, bundle.pieces, range(first, first + step), target.layout, files), split_on)
        for first in buckets[::step]
    )
    return target.write("0", files, parts, min(step, target.width(bundle.rows)))
