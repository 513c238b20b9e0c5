"""Rows put in order of hash bucket, with those of each label together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from engine.data.ingest.codes import Coded, bounds, factorize, stable_order
from engine.data.ingest.pieces import BUCKETS, SHARED
from engine.data.ingest.rows import LabelledRows
from engine.panel.arrays import Floats, Ints
from engine.panel.hashing import stable_hash


def label_hashes(text: Mapping[str, Coded], columns: Sequence[str]) -> Ints:
    """`(labels,)` uint64, with each word hashed only once."""
    hashes = (stable_hash(text[name].words.to_frame()) * np.uint64(2 * at + 1) for at, name in enumerate(columns))
    return sum(own.take(text[name].codes) for own, name in zip(hashes, columns, strict=True))  # type: ignore[return-value]


def by_bucket(rows: LabelledRows, split_on: Sequence[str]) -> tuple[LabelledRows, Ints]:
    """The rows in order of bucket with no label repeated, and each label's bucket."""
    label, firsts = factorize([column.codes for column in rows.text.values()], rows.labels)
    text = {name: replace(column, codes=column.codes.take(firsts)) for name, column in rows.text.items()}
    bucket = _buckets(text, split_on) if split_on else np.full(len(firsts), SHARED, np.int16)
    order = ranked = np.argsort(bucket, kind="stable")
    edges = np.arange(len(firsts) + 1, dtype=np.int32)
    if len(firsts) < rows.labels:
        rank = np.empty(len(ranked), np.int32)
        rank[ranked] = edges[:-1]
        order, edges = stable_order(rank.take(label), len(firsts))
    if rows.labels < len(rows.day):
        edges = bounds(np.diff(rows.bounds).take(order)).take(edges)

    def moved(values: Floats) -> Floats:
        if rows.labels == len(values):
            return values.take(order)
        return pl.Series(pa.ListArray.from_arrays(rows.bounds, values)).gather(order).to_arrow().values.to_numpy()

    text = {name: replace(column, codes=column.codes.take(ranked)) for name, column in text.items()}
    numbers = {name: moved(values) for name, values in rows.numbers.items()}
    return LabelledRows(text, edges, moved(rows.day), numbers), bucket.take(ranked)


def _buckets(text: Mapping[str, Coded], split_on: Sequence[str]) -> Ints:
    """`(labels,)`. With an empty key it is the shared one."""
    bucket = (label_hashes(text, split_on) // np.uint64(2**64 // BUCKETS)).astype(np.int16)
    for column in (text[name] for name in split_on):
        if column.words.has_nulls():
            bucket[column.words.is_null().to_numpy()[column.codes]] = SHARED
    return bucket
