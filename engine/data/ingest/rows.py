"""A table's rows, gathered under their labels. A label is a combination of the table's text columns, and may recur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa

from engine.data.ingest.codes import Coded, bounds, factorize, narrow, pooled
from engine.data.ingest.layout import TableLayout
from engine.panel.arrays import Floats, Ints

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
    """Some labels and their rows, as they are stored. It lists its own words, so a shard reads few that it lacks."""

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

    def cut(self, first: int, stop: int) -> "Block":
        if stop - first == len(self.lengths):
            return self
        rows = slice(self.lengths[:first].sum(), self.lengths[:stop].sum())
        codes = {name: values[first:stop].copy() for name, values in self.codes.items()}
        numbers = {name: values[rows].copy() for name, values in self.numbers.items()}
        return Block(self.words, codes, self.lengths[first:stop].copy(), self.day[rows].copy(), numbers)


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
    def joined(
        cls, blocks: Sequence[Block], layout: TableLayout, with_files: bool, small: bool = False
    ) -> "LabelledRows":
        """With `small`, days and numbers keep their narrow types."""

        def stacked(arrays: list[Ints], dtype: type) -> Ints:
            joined = pooled(
                sum(map(len, arrays)), np.result_type(*{one.dtype for one in arrays}) if small and arrays else dtype
            )
            return np.concatenate(arrays, out=joined, casting="unsafe") if arrays else joined

        lengths = stacked([block.lengths for block in blocks], np.int32)

        def coded(name: str) -> Coded:
            listed = pa.chunked_array([block.words[name] for block in blocks], pa.large_string())
            words = listed.combine_chunks().dictionary_encode(null_encoding="encode")
            numbers, codes, word, label = words.indices.to_numpy(), pooled(len(lengths), np.int32), 0, 0
            for block in blocks:
                numbers[word:].take(block.codes[name], out=codes[label : label + len(block.lengths)], mode="clip")
                word, label = word + len(block.words[name]), label + len(block.lengths)
            return Coded(codes, pl.Series(words.dictionary))

        precision = np.float32 if layout.date else np.float64
        numeric = [name for name, kind in layout.values.items() if kind != "id"] + [FILE] * with_files
        return cls(
            {name: coded(name) for name in layout.text},
            bounds(lengths),
            stacked([block.day for block in blocks], np.int32),
            {name: stacked([block.numbers[name] for block in blocks], precision) for name in numeric},
        )

    def block(self, first: int, stop: int) -> Block:
        """Of the labels from `first` up to `stop`."""
        words, codes, rows = {}, {}, slice(self.bounds[first], self.bounds[stop])
        for name, column in self.text.items():
            own = pa.array(column.codes[first:stop]).dictionary_encode()
            words[name], codes[name] = column.arrow.take(own.dictionary), narrow(own.indices.to_numpy())
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        return Block(words, codes, narrow(np.diff(self.bounds[first : stop + 1])), self.day[rows], numbers)

    @property
    def labels(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def first_day(self) -> Ints:
        """`(labels,)`"""
        return np.minimum.reduceat(self.day, self.bounds[:-1]) if self.labels < len(self.day) else self.day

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
