"""Rows put in order of hash bucket, with those of each label together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from engine.data.ingest.codes import Coded, read_only, stable_order, taken
from engine.data.ingest.pieces import BUCKETS, SHARED
from engine.data.ingest.rows import LabelledRows
from engine.panel.arrays import Ints, kernel


def label_hashes(text: Mapping[str, Coded], columns: Sequence[str]) -> Ints:
    """`(labels,)` uint64, the same for every spelling of an id, so that they meet in one shard."""
    hashes = (loose_hash(text[name].words) * np.uint64(2 * at + 1) for at, name in enumerate(columns))
    return sum(own.take(text[name].codes) for own, name in zip(hashes, columns, strict=True))  # type: ignore[return-value]


def by_bucket(rows: LabelledRows, split_on: Sequence[str]) -> tuple[LabelledRows, Ints]:
    """The rows in order of bucket with no label repeated, and each label's bucket."""
    label, firsts = rows.numbered()
    text = {name: replace(column, codes=column.codes.take(firsts)) for name, column in rows.text.items()}
    bucket = _buckets(text, split_on) if split_on else np.full(len(firsts), SHARED, np.int16)
    ranked = np.argsort(bucket, kind="stable")
    if len(firsts) == rows.labels:
        return rows.take(ranked), bucket.take(ranked)
    rank = np.empty(len(ranked), np.int32)
    rank[ranked] = np.arange(len(ranked), dtype=np.int32)
    return rows.take(*stable_order(taken(rank, label), len(firsts))), bucket.take(ranked)


def _buckets(text: Mapping[str, Coded], split_on: Sequence[str]) -> Ints:
    """`(labels,)`. With an empty key it is the shared one."""
    bucket = (label_hashes(text, split_on) // np.uint64(2**64 // BUCKETS)).astype(np.int16)
    for column in (text[name] for name in split_on):
        if column.words.has_nulls():
            bucket[column.words.is_null().to_numpy()[column.codes]] = SHARED
    return bucket


def loose_hash(words: pl.Series) -> Ints:
    _, offsets, letters = words.fill_null("").to_arrow().buffers()
    hashes, edges = np.empty(len(words), np.uint64), np.frombuffer(offsets, np.int64, len(words) + 1)
    _hash_loosely(read_only(np.frombuffer(letters or b"", np.uint8), np.uint8), read_only(edges, np.int64), hashes)
    return hashes


@kernel
def _hash_loosely(letters: Ints, edges: Ints, hashes: Ints) -> None:
    """FNV-1a and the SplitMix64 finaliser. Letter case, punctuation, leading zeros and a last `.0` do not count."""
    for word in range(len(hashes)):
        state, in_number, stop = np.uint64(0xCBF29CE484222325), False, edges[word + 1]
        if stop - edges[word] > 2 and letters[stop - 2] == ord(".") and letters[stop - 1] == ord("0"):
            stop -= 2
        for letter in letters[edges[word] : stop]:
            is_digit, is_letter = ord("0") <= letter <= ord("9"), ord("a") <= letter | 32 <= ord("z") or letter > 127
            if is_digit and not in_number and letter != ord("0"):
                state, in_number = state * np.uint64(0x100000001B3), True  # so that 1-23 is not 12-3
            in_number &= is_digit
            if in_number or is_letter:
                state = (state ^ np.uint64(letter if letter > 127 else letter | 32)) * np.uint64(0x100000001B3)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[word] = state ^ (state >> np.uint64(31))
