"""A table's rows, gathered under their labels. A label is a combination of the table's text columns, and may recur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine.data.ingest.codes import Coded, number
from engine.panel.arrays import Floats, Ints


@dataclass(frozen=True)
class Groups:
    """The labels that agree in some columns."""

    of_label: Ints
    """`(labels,)`: the group of each label."""
    ids: pl.DataFrame
    """A row per group."""
    count: int


@dataclass(frozen=True)
class Rows:
    text: Mapping[str, Coded]
    """`(labels,)` each."""
    bounds: Ints
    """`(labels + 1,)`: label `i` has the rows from `bounds[i]` up to `bounds[i + 1]`."""
    day: Ints
    """`(rows,)`: days since 1970, or 0 throughout an undated table."""
    numbers: Mapping[str, Floats]
    """`(rows,)` each, NaN where empty."""

    @property
    def labels(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def first_day(self) -> Ints:
        """`(labels,)`"""
        return np.minimum.reduceat(self.day, self.bounds[:-1]) if self.labels < len(self.day) else self.day

    def groups(self, columns: Sequence[str]) -> Groups:
        of_label, firsts = number([self.text[column].codes for column in columns], self.labels)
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
