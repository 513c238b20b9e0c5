"""Rows whose series and date are also in another file of their table, as when an export is sent again."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.data.ingest.codes import read_only
from engine.data.ingest.folding import Walk
from engine.panel.arrays import Floats, Ints, kernel

PLACE = {"table": pl.String, "file": pl.String, "other_file": pl.String, "date": pl.Date}
NO_OVERLAPS = pl.DataFrame(schema={**PLACE, "rows": pl.Int64, "equal_rows": pl.Int64, "units": pl.Float64})


def find_overlaps(role: str, walk: Walk, day: Ints, units: Floats, file: Ints, names: Sequence[str]) -> pl.DataFrame:
    """`day`, `units` and `file` are `(rows,)`. A row with no units repeats nothing."""
    earlier, units = np.full(len(day), -1, np.int32), read_only(units, np.float32)
    if len(day):
        date, file = read_only(day - day.min(), np.int32), read_only(file, np.int32)
        _mark(walk.edges, walk.order, walk.rows.bounds, date, units, file, earlier)
    row = np.flatnonzero(earlier >= 0)
    other, named = earlier[row], pl.Series(names)
    rows = pl.DataFrame(
        {
            "file": np.maximum(file[row], file[other]),
            "other_file": np.minimum(file[row], file[other]),
            "date": day[row],
            "equal_rows": units[row] == units[other],
            "units": units[row].astype(float),
        }
    )
    sums = rows.group_by("file", "other_file", "date").agg(pl.len().alias("rows"), pl.col("equal_rows", "units").sum())
    sums = sums.with_columns(table=pl.lit(role), **{side: named.gather(sums[side]) for side in ("file", "other_file")})
    return sums.select(NO_OVERLAPS.columns).cast(NO_OVERLAPS.schema)


def summed(overlaps: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if not (found := [frame for frame in overlaps if frame.height]):
        return NO_OVERLAPS
    return pl.concat(found).group_by(*PLACE).sum().sort(*PLACE)


@kernel
def _mark(edges: Ints, order: Ints, bounds: Ints, date: Ints, units: Floats, file: Ints, earlier: Ints) -> None:
    """Gives each row the group's first row of that date, if that is in another file."""
    seen, first = np.full(date.max() + 1, -1, np.int32), np.zeros(date.max() + 1, np.int32)
    for group in range(len(edges) - 1):
        for label in order[edges[group] : edges[group + 1]]:
            for row in range(bounds[label], bounds[label + 1]):
                if np.isnan(units[row]):
                    continue
                if seen[date[row]] != group:
                    seen[date[row]], first[date[row]] = group, row
                elif file[first[date[row]]] != file[row]:
                    earlier[row] = first[date[row]]
