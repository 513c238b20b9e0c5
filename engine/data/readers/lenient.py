"""Small tables that people type, in which a cell that cannot be read costs only its row."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from engine.data.readers.cells import BadCell, Kind, convert
from engine.data.readers.grid import spelled_out
from engine.data.readers.layout import position
from engine.data.readers.table import Part, as_column

MOST_SLIPS = 20
"""In one column of a batch. With more, it is the column that is wrong."""


def lenient_batches(part: Part, kinds: Mapping[str, Kind]) -> Iterator[tuple[pl.DataFrame, list[int], dict[int, str]]]:
    """Each batch, the file's numbers of its rows, and what is wrong with some of them, by their place in the batch."""
    grid = part.conventions.layout.open(part.name, part.origin)
    for rows in grid.rows([position(part.name, grid.columns, column) for column in kinds], Counter()):
        columns, problems = [], dict[int, str]()
        for (name, kind), cells in zip(kinds.items(), rows.cells, strict=True):
            for slips_left in range(MOST_SLIPS, -1, -1):
                try:
                    columns.append(as_column(convert(cells, kind, name, part.conventions)).alias(name))
                    break
                except BadCell as bad:
                    if not slips_left:
                        part.convert(rows, cells, name, kind)  # Raises, in the usual words.
                    problems[bad.index] = f'"{name}" {bad.problem}'
                    cells = spelled_out(cells).clone().scatter(bad.index, None)
        yield pl.DataFrame(columns), list(rows.numbers), problems
