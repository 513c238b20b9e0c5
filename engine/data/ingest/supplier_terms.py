"""The table of `purchasing.terms`."""

import polars as pl

from engine import InputError
from engine.data.ingest.ids import distinct
from engine.data.readers import Kind, open_table
from engine.job import Job

TERMS = ("min_value", "min_units", "max_volume", "order_cost")


def read_supplier_terms(job: Job) -> pl.DataFrame | None:
    """The supplier, then `TERMS`, which are null where a cell is empty or 0. A row with no supplier is for the rest."""
    if job.purchasing is None or job.purchasing.terms is None:
        return None
    table, supplier = open_table(job.purchasing.terms, job.data), job.purchasing.supplier
    kinds: dict[str, Kind] = {name: "number" for name in TERMS if table.has(name)}
    if not kinds or not table.has(supplier):
        raise InputError(
            f'{table.name}: purchasing.terms needs the column "{supplier}" and any of {", ".join(TERMS)}. '
            f"It has {', '.join(table.columns)}."
        )
    read = table.read({supplier: "id", **kinds})
    empty = pl.repeat(None, read.height, dtype=pl.Float64, eager=True)
    columns = {
        name: read.get_column(name, default=empty).cast(pl.Float64).fill_nan(None).replace(0, None) for name in TERMS
    }
    rows = distinct(
        [pl.DataFrame({supplier: read[:, 0].cast(pl.String).replace("", None), **columns})], [supplier, *TERMS]
    )
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    for name in TERMS:
        for wrong in rows.filter((pl.col(name) < 0) | pl.col(name).is_infinite()).head(1).to_dicts():
            raise InputError(
                f'{table.name}: {supplier} "{wrong[supplier]}" has {wrong[name]:g} in "{name}", which must be a '
                "number from 0. Leave the cell empty if the supplier has no such term."
            )
    for name in rows[:, 0].filter(rows[:, 0].is_duplicated()).head(1):
        raise InputError(f'{table.name}: {supplier} "{name}" has two rows that differ. Keep one row for each supplier.')
    return rows
