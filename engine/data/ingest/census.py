"""What the driver learns of a table without holding its rows or ids. The counts of several batches merge."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.panel.arrays import Ints

SKETCH = 2048


@dataclass(frozen=True)
class Sketch:
    """The smallest hashes of a set, which tell its size to about 2% (k minimum values)."""

    hashes: Ints

    @classmethod
    def of(cls, distinct_hashes: Ints) -> "Sketch":
        few = len(distinct_hashes) <= SKETCH
        return cls(np.sort(distinct_hashes if few else np.partition(distinct_hashes, SKETCH)[:SKETCH]))

    @classmethod
    def union(cls, sketches: Sequence["Sketch"]) -> "Sketch":
        return cls(np.unique(np.concatenate([np.empty(0, np.uint64), *(one.hashes for one in sketches)]))[:SKETCH])

    @property
    def size(self) -> int:
        return len(self.hashes) if len(self.hashes) < SKETCH else int((SKETCH - 1) * 2.0**64 / float(self.hashes[-1]))


@dataclass(frozen=True)
class Census:
    rows: int
    rows_without_id: int
    units: float
    days: Ints
    """The distinct dates in rising order, as days since 1970."""
    rows_by_day: Ints
    targets_by_day: Ints
    """Rows that have a target value."""
    sketches: Mapping[tuple[str, ...], Sketch] = field(default_factory=dict)
    """Of each key, and of the keys together."""
    words: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The values of each driver that is text."""
    beyond_flags: frozenset[str] = frozenset()
    """Numeric columns with a value other than 0 or 1."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Lines that hold no data, by kind."""

    @classmethod
    def merge(cls, parts: Sequence["Census"]) -> "Census":
        def joined(name: str) -> Ints:
            return np.concatenate([np.empty(0, np.int64), *(getattr(part, name) for part in parts)])

        days, place = np.unique(joined("days"), return_inverse=True)
        sketched, worded = {c for part in parts for c in part.sketches}, {c for part in parts for c in part.words}
        return cls(
            sum(part.rows for part in parts),
            sum(part.rows_without_id for part in parts),
            sum(part.units for part in parts),
            days,
            np.bincount(place, joined("rows_by_day")).astype(np.int64),
            np.bincount(place, joined("targets_by_day")).astype(np.int64),
            {c: Sketch.union([part.sketches[c] for part in parts if c in part.sketches]) for c in sketched},
            {c: frozenset().union(*(part.words.get(c, ()) for part in parts)) for c in worded},
            frozenset().union(*(part.beyond_flags for part in parts)),
            sum((part.skipped for part in parts), Counter()),
        )
