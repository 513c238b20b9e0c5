"""A large file or frame as slices of rows, which can be read side by side."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from engine.data.readers.delimited import Delimited
from engine.data.readers.files import LOCAL, File, reading
from engine.data.readers.grid import Reshaped
from engine.data.readers.table import Part
from engine.data.readers.text import UNPACKERS, encoding_of

LINE_BYTES = 32
"""Of a usual row of text."""
PLAIN_LINES = 50
"""A text file is cut only before this many lines that are whole rows, and so not inside a quoted cell."""


def slices(part: Part, fewest_rows: int, most_rows: int, count: int) -> list[Part]:
    """About `count` slices, as far as the bounds on their rows allow. Packed and remote files stay whole."""

    def cuts(rows: int) -> np.ndarray:
        return np.linspace(0, rows, max(1, round(rows / np.clip(rows / count, fewest_rows, most_rows))) + 1).astype(int)

    origin = part.origin
    if isinstance(origin, pl.DataFrame):
        return [replace(part, origin=origin[a:b], whole=part) for a, b in pairwise(cuts(origin.height).tolist())]
    if not isinstance(origin, File) or origin.path.protocol not in LOCAL or origin.size < fewest_rows / 8:
        return [part]
    grid = part.conventions.layout.open(part.name, origin)
    while isinstance(grid, Reshaped):
        grid = grid.grid
    if metadata := getattr(grid, "metadata", None):
        ends = np.cumsum([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)])
        edges = [0, *(np.searchsorted(ends, cuts(metadata.num_rows)[1:-1]) + 1).tolist(), len(ends)]
    elif isinstance(grid, Delimited) and _can_seek(grid):
        edges = [
            0,
            *(_row_start(grid, int(row) * LINE_BYTES) for row in cuts(origin.size // LINE_BYTES)[1:-1]),
            origin.size,
        ]
    else:
        return [part]
    spans = pairwise(sorted(set(edges)))
    return [
        replace(part, origin=replace(origin, span=span, fingerprint=f"{origin.fingerprint}{span}"), whole=part)
        for span in spans
    ]


def _can_seek(grid: Delimited) -> bool:
    return (
        grid.file.path.suffix.lower() not in UNPACKERS
        and len("\n".encode(grid.encoding or encoding_of(grid.file))) == 1
    )


def _row_start(grid: Delimited, offset: int) -> int:
    """The start of the next line, or 0 if that may not be the start of a row."""
    with reading(grid.file.name, "CSV"), grid.file.path.open("rb") as stream:
        stream.seek(offset)
        first, *lines = stream.read(2**20).split(b"\n", PLAIN_LINES + 1)[:-1] or [b""]
    separator, width = grid.separator.encode(), len(grid.columns)
    whole = all(line.count(b'"') % 2 == 0 and line.count(separator) >= width - 1 for line in lines)
    return offset + len(first) + 1 if whole and len(lines) == PLAIN_LINES else 0
