"""Rows put in order of hash bucket, with those of each label together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from engine.data.ingest.codes import Coded, arrange, bounds, number, read_only, tally
from engine.data.ingest.pieces import BUCKETS, SHARED
from engine.data.ingest.rows import Rows
from engine.panel.arrays import Floats, Ints, kernel
from engine.panel.hashing import stable_hash


def by_bucket(rows: Rows, split_on: Sequence[str]) -> tuple[Rows, Ints]:
    """The rows with no label repeated, and each label's bucket. With nothing to split on, that is the shared one."""
    label, firsts = number([column.codes for column in rows.text.values()], rows.labels)
    repeats = len(firsts) < rows.labels
    text = _take(rows.text, firsts) if repeats else rows.text
    bucket = _buckets(text, split_on) if split_on else np.full(len(firsts), SHARED, np.int16)

    order = ranked = np.argsort(bucket, kind="stable")
    edges = np.arange(len(firsts) + 1, dtype=np.int32)
    if repeats:
        edges, starts = bounds(tally(label, len(firsts))[ranked]), np.empty(len(firsts), np.int64)
        starts[ranked] = edges[:-1]
        order = arrange(label, starts)
    if rows.labels < len(rows.day):
        edges = bounds(np.diff(rows.bounds).take(order)).take(edges)
    numbers = {name: _in_order(values, rows.bounds, order) for name, values in rows.numbers.items()}
    return Rows(_take(text, ranked), edges, _in_order(rows.day, rows.bounds, order), numbers), bucket.take(ranked)


def label_hashes(text: Mapping[str, Coded], columns: Sequence[str]) -> Ints:
    """`(labels,)` uint64, with each word hashed only once."""
    hashes = (
        (stable_hash(text[name].words.to_frame()) * np.uint64(2 * place + 1)).take(text[name].codes)
        for place, name in enumerate(columns)
    )
    return reduce(np.add, hashes)


def _buckets(text: Mapping[str, Coded], split_on: Sequence[str]) -> Ints:
    bucket = (label_hashes(text, split_on) // np.uint64(2**64 // BUCKETS)).astype(np.int16)
    for column in (text[name] for name in split_on):
        if column.words.has_nulls():
            bucket[column.words.is_null().to_numpy()[column.codes]] = SHARED
    return bucket


def _take(text: Mapping[str, Coded], labels: Ints) -> dict[str, Coded]:
    return {name: replace(column, codes=column.codes.take(labels)) for name, column in text.items()}


def _in_order(values: Floats, edges: Ints, order: Ints) -> Floats:
    """`(rows,)`: the values of each label in `order`."""
    if len(order) == len(values):
        return values.take(order)
    moved = np.empty_like(values)
    source = read_only(values, values.dtype.type).view(np.uint8)
    _move(source, values.itemsize, edges, order, moved.view(np.uint8))
    return moved


@kernel
def _move(source: Ints, width: int, edges: Ints, order: Ints, target: Ints) -> None:
    """As bytes, so that it is compiled once for all dtypes."""
    place = 0
    for label in order:
        start, size = edges[label] * width, (edges[label + 1] - edges[label]) * width
        into, out_of = target[place : place + size], source[start : start + size]
        for byte in range(size):
            into[byte] = out_of[byte]
        place += size
