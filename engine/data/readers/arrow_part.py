"""Rows that a library hands over as Arrow: a file of a lake table, or a query."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from engine.data.readers import limits
from engine.data.readers.arrow_types import as_cells
from engine.data.readers.grid import RawRows


@dataclass(frozen=True)
class ArrowPart:
    name: str
    size: int
    """In bytes."""
    fingerprint: str
    columns: list[str]
    batches: Callable[[list[str]], Iterator[pa.RecordBatch]]
    """Of these columns. It must survive pickling."""
    typed = True
    usual_mark = "."

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        names, first = [self.columns[position] for position in positions], 1
        for table in large_tables(self.batches(list(dict.fromkeys(names))), limits.BATCH_ROWS):
            yield RawRows([as_cells(table[n], table.field(n)) for n in names], range(first, first + len(table)))
            first += len(table)


def large_tables(batches: Iterable[pa.RecordBatch], usual_rows: int) -> Iterator[pa.Table]:
    """Few and large, since each costs a fixed time downstream."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += len(batch)
        if rows >= usual_rows // 4:
            yield pa.Table.from_batches(held)
            held, rows = [], 0
    if rows:
        yield pa.Table.from_batches(held)
