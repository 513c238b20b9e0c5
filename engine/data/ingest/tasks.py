"""How a table's files are shared out among tasks: small ones are read together, and a large one in slices."""

import re
from collections.abc import Sequence

from engine.data.readers import Part
from engine.data.readers.files import PACKED
from engine.data.readers.slices import slices
from engine.runtime.fingerprint import digest

TASKS = 16
"""That a table is worth dividing into, to keep the cores evenly busy."""
FEWEST_FILES = 4
"""A file with more than one part in so many of its table's rows is cut into slices."""
FEWEST_ROWS, MOST_ROWS = 4_000_000, 32_000_000
"""Of a slice. The second is also the usual most of a group."""
MOST_FILES = 32
"""The usual most in a group, all of which is read again when one of them changes."""


def tasks(parts: Sequence[Part]) -> list[list[Part]]:
    """A group ends by the hash of a name, so that a new or removed file leaves the other groups as they were."""
    files = min(MOST_FILES, 2 ** max(0, (len(parts) // TASKS).bit_length() - 1))
    total = sum(map(likely_rows, parts))
    groups: list[list[Part]] = [[]]
    for part in parts:
        rows = likely_rows(part)
        if rows > total / FEWEST_FILES and len(cut := slices(part, FEWEST_ROWS, MOST_ROWS, TASKS)) > 1:
            groups += [*([each] for each in cut), []]
            continue
        groups[-1].append(part)
        # The size counts in powers of two, so that a restated file seldom moves an end.
        if int(digest(part.name)[:8], 16) / 2**32 < max(1 / files, 2 ** rows.bit_length() / MOST_ROWS):
            groups.append([])
    return [group for group in groups if group]


def likely_rows(part: Part) -> int:
    """From its size, without opening it."""
    return part.size // (
        1 if re.search(r"\.(parq|pq)", part.name, re.I) else 4 if re.search(f"{PACKED}$", part.name) else 24
    )
