"""Where the table lies in a sheet or a text file: below any title, and without the rows that hold no data."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from engine.data.readers.dates import is_date
from engine.data.readers.grid import RawRows
from engine.job.data import plain_name

FOOT_ROWS = 20
TOTAL = re.compile(r"(grand |overall )?(totals?|totaal|totale|sum|summe|gesamt|gesamtergebnis|total g\w+):?", re.I)


def known_names(row: Sequence[str], known: Collection[str]) -> int:
    return len(set(map(plain_name, row)).intersection(known))


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def find_header(head: Sequence[Sequence[str]], known: Collection[str]) -> int:
    """The first row that is nearly as full as any, unless another has more of the `known` column names."""
    widths = [filled(row) for row in head]
    names = [known_names(row, known) for row in head]
    first_full = next(at for at, width in enumerate(widths) if width >= 0.75 * max(widths))
    # One known name is weak evidence: a title may read "Sales", and a product may be called "item".
    rivals = [at for at in range(len(head)) if names[at] >= 2 or (names[at] and at < first_full and widths[at] > 2)]
    return max([first_full, *rivals], key=lambda at: names[at])


def data_rows(
    frames: Iterable[tuple[pl.DataFrame, np.ndarray | range]],
    header: Sequence[str],
    positions: Sequence[int],
    counts: Counter[str],
    to_the_end: bool = True,
) -> Iterator[RawRows]:
    """Leaves out empty rows, repeated headers, and totals and notes at the foot. `frames` come with row numbers."""
    held: list[RawRows] = []  # the foot of the table, if nothing follows
    for frame, numbers in frames:
        frame, numbers = _without_filler(frame, numbers, header, counts)
        end = frame.height
        while end > max(0, frame.height - FOOT_ROWS) and _is_foot(frame.row(end - 1), header):
            end -= 1
        cells = [frame.to_series(at) for at in positions]
        if end:
            yield from held
            held = []
            yield RawRows([column[:end] for column in cells], numbers[:end])
        if end < frame.height:
            held.append(RawRows([column[end:] for column in cells], numbers[end:]))
    if not to_the_end:
        yield from held
    elif held:
        counts["footer_rows_skipped"] += sum(len(rows.numbers) for rows in held)


def _without_filler(
    frame: pl.DataFrame, numbers: np.ndarray | range, header: Sequence[str], counts: Counter[str]
) -> tuple[pl.DataFrame, np.ndarray | range]:
    # A look at one column clears nearly every batch.
    at = max(at for at, name in enumerate(header) if name or at == 0)
    probe = frame.to_series(at)
    if not probe.has_nulls() and (probe.dtype != pl.String or not _may_be_filler(probe, header[at])):
        return frame, numbers
    text = frame.with_columns(cs.string().str.strip_chars(" \t\r\xa0\x1a\ufeff").replace("", None))
    empty = text.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    repeats = np.ones(frame.height, bool)
    for column, name in zip(text.get_columns(), header, strict=False):
        if name and repeats.any():
            repeats &= (column.cast(pl.String) == name).fill_null(True).to_numpy()
    counts.update(+Counter(empty_rows_skipped=int(empty.sum()), repeated_headers_skipped=int((repeats & ~empty).sum())))
    kept = ~(empty | repeats)
    return frame.filter(kept), np.asarray(numbers)[kept]


def _may_be_filler(probe: pl.Series, name: str) -> bool:
    return bool((probe < "!").any() or (probe == name).any())


def _is_foot(row: Sequence[object], header: Sequence[str]) -> bool:
    """A note on its own, or a label such as "Total" and then numbers. A product called Total has a date."""
    cells = [text for cell in row if cell is not None and (text := str(cell).strip())]
    if len(cells) == 1 and filled(header) > 2 and row[0] is not None:
        return not is_date(cells[0]) and not re.fullmatch(r"[\w./-]+", cells[0])
    if not cells or not TOTAL.fullmatch(cells[0]) or any(is_date(cell) for cell in cells[1:]):
        return False
    undated = len(cells) < filled(header) or any(map(is_date, header))
    return undated and not any(re.search(r"[^\W\d]", cell) for cell in cells[1:])
