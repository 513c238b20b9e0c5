"""The table of `network.sources`: which warehouse supplies which series."""

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.ids import describe, distinct
from engine.data.readers import open_table
from engine.job import Job


def read_sources(job: Job) -> pl.DataFrame | None:
    """The place, the other ids that it has, and last `source`. An empty id is any, and an empty source the supplier."""
    if job.network is None:
        return None
    table, location = open_table(job.network.sources, job.data), job.network.location
    ids = [name for name in dict.fromkeys([location, *job.data.keys, *job.data.attributes]) if table.has(name)]
    if not table.has("source") or not ids:
        raise InputError(
            f'{table.name}: network.sources needs the columns "{location}" and "source". '
            f"It has {', '.join(table.columns)}."
        )
    read = table.read(dict.fromkeys([*ids, "source"], "id"))
    columns = {location: pl.repeat(None, read.height, dtype=pl.String, eager=True)}
    columns |= {column.name: column.cast(pl.String).replace("", None) for column in read}
    rows = distinct([pl.DataFrame(columns)], list(columns))
    for row in np.flatnonzero(rows.drop("source").is_duplicated())[:1]:
        named = [name for name in ids if rows.get_column(name)[int(row)] is not None]
        one, other = (f'"{source}"' if source else "the supplier" for source in rows["source"].slice(int(row), 2))
        raise InputError(
            f"{table.name}: {describe(rows, row, named) or 'every series'} is supplied by both {one} and {other}. "
            "Keep one source, or add a column that says which products come from each."
        )
    return rows


def warehouses_of(sources: pl.DataFrame | None) -> list[str]:
    return [] if sources is None else sources["source"].drop_nulls().unique().sort().to_list()
