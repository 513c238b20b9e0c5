"""A table's rows, gathered under their labels. A label is a combination of the table's text columns, and may recur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from engine.data.ingest.codes import Coded, bounds, factorize, narrow, pooled, read_only, stable_order, taken
from engine.panel.arrays import Floats, Ints, kernel

FILE = ""
"""Among the numbers, the file that each row came from. No column has this name."""


@dataclass(frozen=True)
class Groups:
    """The labels that agree in some columns."""

    of_label: Ints
    """`(labels,)`: the group of each label."""
    ids: pl.DataFrame
    """A row per group."""
    count: int


@dataclass(frozen=True)
class Block:
    """Some labels and their rows, as they are held until a piece is written. Its words may repeat."""

    words: Mapping[str, pa.Array]
    codes: Mapping[str, Ints]
    lengths: Ints
    day: Ints
    numbers: Mapping[str, Floats]

    @property
    def row_bytes(self) -> int:
        return self.day.nbytes + sum(values.nbytes for values in self.numbers.values())

    def of_file(self, place: int) -> "Block":
        return replace(self, numbers={**self.numbers, FILE: narrow(np.array([place])).repeat(len(self.day))})


@dataclass(frozen=True)
class LabelledRows:
    text: Mapping[str, Coded]
    """`(labels,)` each."""
    bounds: Ints
    """`(labels + 1,)`: label `i` has the rows from `bounds[i]` up to `bounds[i + 1]`."""
    day: Ints
    """`(rows,)`: days since 1970, or 0 throughout an undated table."""
    numbers: Mapping[str, Floats]
    """`(rows,)` each, NaN where empty."""

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> "LabelledRows":
        """Days and numbers keep their narrow types."""

        def stacked(arrays: list[Ints]) -> Ints:
            joined = pooled(sum(map(len, arrays)), np.result_type(*{one.dtype for one in arrays}))
            return np.concatenate(arrays, out=joined)

        lengths = stacked([block.lengths for block in blocks])

        def coded(name: str) -> Coded:
            listed = pa.chunked_array([block.words[name] for block in blocks], pa.large_string())
            words = listed.combine_chunks().dictionary_encode(null_encoding="encode")
            numbers, codes, word, label = words.indices.to_numpy(), pooled(len(lengths), np.int32), 0, 0
            for block in blocks:
                codes[label : label + len(block.lengths)] = taken(numbers[word:], block.codes[name])
                word, label = word + len(block.words[name]), label + len(block.lengths)
            return Coded(codes, pl.Series(words.dictionary))

        return cls(
            {name: coded(name) for name in blocks[0].words},
            bounds(lengths),
            stacked([block.day for block in blocks]),
            {name: stacked([block.numbers[name] for block in blocks]) for name in blocks[0].numbers},
        )

    def block(self) -> Block:
        words, codes = {name: own.arrow for name, own in self.text.items()}, {n: c.codes for n, c in self.text.items()}
        return Block(words, codes, np.diff(self.bounds), self.day, self.numbers)

    def take(self, labels: Ints, edges: Ints | None = None) -> "LabelledRows":
        """These labels, in this order. Those between two `edges` are equal, and become one."""
        one_each = self.labels == len(self.day)
        edges = np.arange(len(labels) + 1, dtype=np.int32) if edges is None else edges
        rows = edges if one_each else taken(bounds(taken(np.diff(self.bounds), labels)), edges)

        def moved(values: Floats) -> Floats:
            if one_each:
                return taken(values, labels)
            into, source = pooled(int(rows[-1]), values.dtype), read_only(values.view(np.uint8), np.uint8)
            _move(
                source, values.itemsize, read_only(self.bounds, np.int32), read_only(labels, np.int32), into.view("u1")
            )
            return into

        firsts = labels.take(edges[:-1])
        text = {name: replace(column, codes=taken(column.codes, firsts)) for name, column in self.text.items()}
        numbers = {name: moved(values) for name, values in self.numbers.items()}
        return LabelledRows(text, np.array(rows), moved(self.day), numbers)

    def merged(self) -> "LabelledRows":
        """With no label repeated, in order of appearance."""
        label, firsts = self.numbered()
        return self if len(firsts) == self.labels else self.take(*stable_order(label, len(firsts)))

    def numbered(self) -> tuple[Ints, Ints]:
        """The number of each label among the distinct ones, and the first label of each number."""
        return factorize([column.codes for column in self.text.values()], self.labels)

    @property
    def labels(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def span(self) -> tuple[Ints, Ints]:
        """`(labels,)` each: the earliest and the latest day."""
        return _span(read_only(self.day, np.int32), read_only(self.bounds, np.int32))

    @property
    def first_day(self) -> Ints:
        return self.span[0]

    def groups(self, columns: Sequence[str]) -> Groups:
        of_label, firsts = factorize([self.text[column].codes for column in columns], self.labels)
        ids = pl.DataFrame({column: self.text[column].text(firsts) for column in columns})
        return Groups(of_label, ids, len(firsts))

    def per_row(self, per_label: Ints) -> Ints:
        return np.repeat(per_label, np.diff(self.bounds))

    def frame(self) -> pl.DataFrame:
        """A row per row, for an undated table."""
        label = self.per_row(np.arange(self.labels))
        text = {name: coded.text(label) for name, coded in self.text.items()}
        numbers = {name: pl.Series(values, nan_to_null=True) for name, values in self.numbers.items()}
        return pl.DataFrame(text | numbers)


@kernel
def _move(source: Ints, width: int, edges: Ints, order: Ints, target: Ints) -> None:
    """As bytes, so that it is compiled once for all dtypes."""
    place = np.uint64(0)
    for label in order:
        start, size = np.uint64(edges[label] * width), np.uint64((edges[label + 1] - edges[label]) * width)
        for byte in range(size):
            target[place + byte] = source[start + byte]
        place += size


@kernel
def _span(day: Ints, edges: Ints) -> tuple[Ints, Ints]:
    firsts, lasts = np.empty(len(edges) - 1, np.int32), np.empty(len(edges) - 1, np.int32)
    for label in range(len(firsts)):
        first = last = day[edges[label]]
        for row in range(np.uint32(edges[label]), np.uint32(edges[label + 1])):
            first, last = min(first, day[row]), max(last, day[row])
        firsts[label], lasts[label] = first, last
    return firsts, lasts
