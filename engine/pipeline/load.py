"""Load: a night's tables go into the database of `[output]`, in one transaction."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import polars as pl
import pyarrow as pa
from upath import UPath

from engine import InputError
from engine.data.sources.connection import Database
from engine.job import load_job
from engine.job.database import Output, without_password
from engine.results import Result
from engine.runtime.files import files_under, scan_parquet

ORIGIN = "origin"
BATCH_ROWS = 2**17
SQL_TYPES = {
    pl.String: "TEXT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Date: "DATE",
    pl.Boolean: "BOOLEAN",
}


@contextmanager
def loading(run: Result, output: Output | None) -> Iterator[None]:
    """Replaces the night's rows, and commits if the block ends well. Until then, readers see what was there."""
    if output is None:
        yield
        return
    with Database(output.url, "output.url").connected(writing=True) as database:
        for name in dict.fromkeys(output.tables):
            _replace_night(database, output, run, name)
        yield
        with database.explained():
            database.connection.commit()


def output_of(run: Result) -> Output | None:
    """Of a run that was held. Its manifest has no password, so one that the job file spells is read from there."""
    if not (settings := run.manifest["settings"].get("output")):
        return None
    if file := run.manifest.get("job_file"):
        with suppress(InputError):
            if (now := load_job(file).output) and without_password(now.url) == settings["url"]:
                settings = settings | {"url": now.url}
    return Output.model_validate(settings)


def _replace_night(database: Database, output: Output, run: Result, name: str) -> None:
    table, night, folder = output.prefix + name, run.timeline.origin, run.folder / name
    target, origin = database.quoted(output.db_schema, table), database.quoted(ORIGIN)
    files = [folder / file for file in files_under(folder) if file.endswith(".parquet")]
    existing = _columns(database, output.db_schema, table)
    is_ours = {ORIGIN, *run.keys} <= set(existing)
    if files and existing and not is_ours:
        raise InputError(
            f'{database.shown}: already has a table "{table}" that lacks one of the columns {ORIGIN}, '
            f"{', '.join(run.keys)}, so it is not this job's. Set output.prefix or output.db_schema."
        )
    if is_ours:
        old = f" OR {origin} < '{night - dt.timedelta(output.keep_days)}'" if output.keep_days is not None else ""
        database.execute(f"DELETE FROM {target} WHERE {origin} = '{night}'{old}")
    if not files:
        return
    schema = _rows(files[0], night).collect_schema()
    new = [
        f"{database.quoted(column)} {SQL_TYPES[type(kind)]}"
        for column, kind in schema.items()
        if column not in existing
    ]
    if not existing:
        database.execute(f"CREATE TABLE {target} ({', '.join(new)})")
    for column in new if existing else []:
        database.execute(f"ALTER TABLE {target} ADD COLUMN {column}")
    _append(database, output.db_schema, table, files, night)
    if not existing and database.kind in ("postgresql", "sqlite"):
        database.execute(f"CREATE INDEX IF NOT EXISTS {database.quoted(f'{table}_{ORIGIN}')} ON {target} ({origin})")


def _columns(database: Database, schema: str | None, table: str) -> list[str]:
    """Empty if there is no such table. A query that failed would end PostgreSQL's transaction."""
    name = table.replace("'", "''")
    if database.kind == "sqlite":
        return database.table(f"SELECT name FROM pragma_table_info('{name}')").column(0).to_pylist()
    within = "current_schema()" if schema is None else "'{}'".format(schema.replace("'", "''"))
    sql = f"SELECT column_name FROM information_schema.columns WHERE table_name = '{name}' AND table_schema = {within}"
    return database.table(sql.replace("column_name", "CAST(column_name AS TEXT)", 1)).column(0).to_pylist()


def _rows(file: UPath, night: dt.date) -> pl.LazyFrame:
    """In the widest types, which no later night can outgrow."""
    kinds = pl.selectors
    widened = (kinds.float().cast(pl.Float64).fill_nan(None), kinds.integer().cast(pl.Int64))
    others = ~(kinds.numeric() | kinds.date() | kinds.boolean())
    rows = scan_parquet(file).with_columns(*widened, others.cast(pl.String))
    return rows.select(pl.lit(night).alias(ORIGIN), pl.all())


def _append(database: Database, schema: str | None, table: str, files: list[UPath], night: dt.date) -> None:
    # Bulk loading converts nothing, and the table's owner may have changed a type or added a column.
    columns = database.table(f"SELECT * FROM {database.quoted(schema, table)} LIMIT 0").schema
    for file in files:
        rows = _rows(file, night).collect()
        if database.kind == "duckdb":  # It takes columns by their position.
            rows = rows.select(name if name in rows else pl.lit(None).alias(name) for name in columns.names)
        arrow = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
        if database.kind != "sqlite":
            arrow = pa.table({name: _cast(arrow[name], columns.field(name), database, table) for name in rows.columns})
        with database.explained(), database.connection.cursor() as cursor:
            cursor.adbc_ingest(table, arrow.to_reader(BATCH_ROWS), mode="append", db_schema_name=schema)


def _cast(values: pa.ChunkedArray, column: pa.Field, database: Database, table: str) -> pa.ChunkedArray:
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return values.cast(column.type)
    raise InputError(
        f'{database.shown}: the type of "{column.name}" in {table} cannot hold the run\'s values. '
        f"Change it to {SQL_TYPES[type(pl.Series(values[:0]).dtype)]}."
    )
