"""Reads some input files, once, into pieces. Nothing here depends on the as-of date, so later runs reuse the result."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine import InputError
from engine.data.ingest.blocks import as_block
from engine.data.ingest.buckets import by_bucket, label_hashes
from engine.data.ingest.census import Census, Sketch
from engine.data.ingest.codes import factorize
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.pieces import Piece, Target
from engine.data.ingest.rows import Block, LabelledRows
from engine.data.readers import Part
from engine.data.readers.grid import spelled_out
from engine.job.data import Data
from engine.panel.hashing import stable_hash

MOST_CATEGORIES = 10_000
PIECE_BYTES = 3 * 2**27
"""Of memory, while a piece is put in order. Every shard opens every piece, so they should be few."""
LABEL_BYTES = 32
BLOCK_ROWS = 150_000
LONG_LABEL = 100
"""A piece ends sooner once its blocks and its labels have so many rows: small ones are quicker to put in order."""
MOST_LABELS = 6_000_000
"""That are held before equal ones are merged."""


@dataclass(frozen=True)
class Spill:
    pieces: list[Piece]
    census: Census


def spill_parts(parts: Sequence[Part], data: Data, split_on: Sequence[str], target: Target) -> Spill:
    censuses, skipped, layout = list[Census](), Counter[str](), target.layout

    def blocks() -> Iterator[Block]:
        for place, part in enumerate(parts):
            for block, census in _blocks(part, layout, data, skipped):
                censuses.append(census)
                if len(block.day):
                    yield block.of_file(place) if len(parts) > 1 else block

    def write(number: int, held: list[Block]) -> Piece:
        rows, bucket = by_bucket(_emptied(held), split_on)
        censuses.append(_of_labels(rows, layout, data))
        return target.write(
            str(number), tuple(part.name for part in parts), [(rows, bucket)], target.width(len(rows.day))
        )

    pieces = [write(number, held) for number, held in enumerate(_piece_by_piece(blocks(), BLOCK_ROWS * target.blocks))]
    return Spill(pieces, replace(Census.merge(censuses), skipped=skipped))


@dataclass
class _Pile:
    blocks: list[Block] = field(default_factory=list)
    labels: int = 0
    rows: int = 0
    size: int = 0
    """Bytes that putting it in order takes."""

    def add(self, block: Block) -> None:
        self.blocks.append(block)
        self.labels, self.rows = self.labels + len(block.lengths), self.rows + len(block.day)
        self.size += LABEL_BYTES * len(block.lengths) + 2 * block.row_bytes


def _piece_by_piece(blocks: Iterable[Block], enough_rows: int) -> Iterator[list[Block]]:
    """In a file that is sorted by date each row is a label. They are merged as they come, so a piece holds more."""
    held, fresh = _Pile(), _Pile()

    def is_full() -> bool:
        labels, rows = held.labels + fresh.labels, held.rows + fresh.rows
        return held.size + fresh.size >= PIECE_BYTES or rows >= max(enough_rows, LONG_LABEL * labels)

    for block in blocks:
        fresh.add(block)
        if fresh.labels > fresh.rows / 2 and (fresh.labels >= MOST_LABELS or is_full()):
            held.add(_emptied(fresh.blocks).merged().block())
            fresh = _Pile()
        if is_full():
            piece, held, fresh = held.blocks + fresh.blocks, _Pile(), _Pile()
            yield piece
    if fresh.labels > max(fresh.rows / 2, MOST_LABELS / 16):
        fresh.blocks = [_emptied(fresh.blocks).merged().block()]
    if piece := held.blocks + fresh.blocks:
        held, fresh = _Pile(), _Pile()
        yield piece


def _emptied(blocks: list[Block]) -> LabelledRows:
    """Their rows. The list lets go of them, so that they are not in memory twice."""
    rows = LabelledRows.joined(blocks)
    blocks.clear()
    return rows


def _blocks(part: Part, layout: TableLayout, data: Data, skipped: Counter[str]) -> Iterator[tuple[Block, Census]]:
    batches, rows_before = part.cells(layout.kinds, skipped), 0
    try:
        for batch in layout.calendar.dated(batches, data.date, skipped) if layout.calendar else batches:
            if layout.date:
                if (dates := spelled_out(batch[layout.date])).has_nulls():
                    where = part.describe_row(rows_before + dates.is_null().arg_true()[0])
                    raise InputError(f'{where}: "{layout.date}" is empty. Give the row a date, or remove it.')
                rows_before += dates.len()
            yield as_block(batch, layout, data)
    except InputError:
        # A slice does not know how many rows come before it, so the whole file names the row.
        for _ in _blocks(part.whole, layout, data, Counter()) if part.whole else ():
            pass
        raise


def _of_labels(rows: LabelledRows, layout: TableLayout, data: Data) -> Census:
    sketches: dict[tuple[str, ...], Sketch] = {}
    if layout.has_all(data.keys):
        sketches = {(key,): Sketch.of(stable_hash(rows.text[key].used().to_frame())) for key in data.keys}
        series = label_hashes(rows.text, data.keys)
        if len(rows.text) > len(data.keys):
            series = series[factorize([rows.text[key].codes for key in data.keys], rows.labels)[1]]
        sketches[tuple(data.keys)] = Sketch.of(series)
    words = {
        name: rows.text[name].used().drop_nulls() for name in data.drivers if name in layout.values.keys() & rows.text
    }
    for name, categories in words.items():
        if len(categories) > MOST_CATEGORIES:
            raise InputError(
                f'{layout.name}: the driver "{name}" is text with over {MOST_CATEGORIES:,} different values, such as '
                f'"{categories[0]}". Make it numeric, group its values, or take it out of data.drivers.'
            )
    none = np.empty(0, np.int64)
    return Census(0, 0, 0, none, none, none, sketches, {name: frozenset(own) for name, own in words.items()})
