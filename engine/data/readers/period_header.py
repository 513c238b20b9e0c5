"""The header of a table with a column for each period, which may take two rows: years above weeks or months."""

import re
from collections.abc import Sequence
from itertools import pairwise

from engine.data.readers.dates import is_date

YEAR = re.compile(r"(?:19|20)\d\d")
NUMBERED = re.compile(r"(w|wk|week|kw|cw|woche|sem|semaine|semana)?\.? ?(\d\d?)", re.I)


def column_names(head: Sequence[Sequence[str]], at: int) -> tuple[list[str], int]:
    """The names, and the header's last row. `at` is the row that looks most like a header."""
    names = [cell.strip().removesuffix(" 00:00:00") for cell in head[at]]
    for last in range(max(at, 1), min(at + 2, len(head))):
        if joined := _with_years(head[last - 1], head[last]):
            names, at = joined, last
            break
    # Spreadsheets often leave the corner above the ids empty.
    if len(periods := [place for place, name in enumerate(names) if is_date(name)]) > 2:
        names[: periods[0]] = [name or f"column {place + 1}" for place, name in enumerate(names[: periods[0]])]
    return names, at


def _with_years(above: Sequence[str], below: Sequence[str]) -> list[str] | None:
    """A year holds until the next one, as a merged cell does."""
    names, above = [cell.strip() for cell in below], [cell.strip() for cell in (*above, *[""] * len(below))]
    first = next((place for place in range(len(names)) if YEAR.fullmatch(above[place])), len(names))
    numbered = {at: found for at in range(first, len(names)) if (found := NUMBERED.fullmatch(names[at]))}
    named = [at for at in range(first, len(names)) if names[at][:1].isalpha() and is_date(f"{names[at]} 2000")]
    numbers = [int(found[2]) for found in numbered.values()]
    counting = len(numbers) > 2 and all(b in (a + 1, 1) for a, b in pairwise(numbers))
    are_weeks = counting and (max(numbers) > 12 or all(found[1] for found in numbered.values()))
    if len(named) < 3 and not are_weeks and not (counting and max(numbers) == 12):
        return None
    year = before = 0
    for at in range(len(names)):
        number = int(numbered[at][2]) if at in numbered else 0
        year = int(above[at]) if YEAR.fullmatch(above[at]) else year + (0 < number < before)
        before = number or before * (not above[at])
        if at in numbered:
            names[at] = f"{year}-{'W' * are_weeks}{number:02}"
        else:
            names[at] = f"{names[at]} {year}" if at in named else names[at] or above[at] * (at < first)
    return names
