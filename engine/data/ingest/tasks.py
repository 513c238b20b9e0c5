"""How a table's files are shared out among tasks: small ones are read together, and a large one in slices."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from engine.data.readers import Part
from engine.data.readers.files import PACKED
from engine.data.readers.slices import slices
from engine.runtime.fingerprint import digest

TASKS = 16
"""That a table is worth dividing into, to keep the cores evenly busy."""
FEWEST_FILES = 4
"""A file with more than one part in so many of its table's rows is cut into slices."""
FEWEST_ROWS, MOST_ROWS = 4_000_000, 32_000_000
"""Of a slice."""
MOST_FILES, GROUP_ROWS = 32, 2**27
"""The usual most in a group, all of which is read again when one of its files changes."""


def tasks(parts: Sequence[Part]) -> list[list[Part]]:
    total, usual = sum(map(likely_rows, parts)), median_low(map(likely_rows, parts)) if parts else 0
    # In powers of two, so that a new or restated file seldom changes the groups.
    files = min(MOST_FILES, 2 ** max(0, (len(parts) // TASKS).bit_length() - 1), GROUP_ROWS >> usual.bit_length())
    alone = {}
    for place, part in enumerate(parts):
        if (rows := likely_rows(part)) > min(total / FEWEST_FILES, GROUP_ROWS):
            alone[place] = slices(part, FEWEST_ROWS, MOST_ROWS, TASKS)
        elif rows > MOST_ROWS:
            alone[place] = [part]
    small = [part for place, part in enumerate(parts) if place not in alone]
    groups = [[each] for cut in alone.values() for each in cut] + _groups(small, files // 2)
    return sorted(groups, key=lambda group: group[0].name)


def _groups(parts: list[Part], reach: int) -> list[list[Part]]:
    """A group ends at a name whose hash is the lowest within `reach`, so a new or removed file changes few groups.

    The last files are in ever smaller groups, since that is where each night's file arrives.
    """
    if not reach:
        return [[part] for part in parts]
    hashes = [digest(part.name) for part in parts]
    ends = [0]
    ends += (
        at + 1 for at in range(reach, len(parts) - reach) if hashes[at] == min(hashes[at - reach : at + reach + 1])
    )
    return [parts[first:stop] for first, stop in pairwise(ends)] + _groups(parts[ends[-1] :], reach // 4)


def likely_rows(part: Part) -> int:
    """From its size, without opening it."""
    return part.size // (
        1 if re.search(r"\.(parq|pq)", part.name, re.I) else 4 if re.search(f"{PACKED}$", part.name) else 24
    )
