"""What the sections of a job have in common."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
)

from engine.job.database import DatabaseTable

DATABASE_URL = re.compile(r"(?i)(postgres|sqlite|duckdb|mysql|mssql|oracle|snowflake|bigquery|redshift)[\w+]*://")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def listed(value: Any) -> Any:
    """One name, path or number stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def locate(path: str | Path, folder: Path) -> str:
    """An absolute path, or the URL as it was."""
    return str(path) if "://" in str(path) else str((folder / Path(path).expanduser()).absolute())


class Fetched:
    """A table as it was when the run began: `engine.data.sources.fetch` makes it, and the readers take it."""

    def __init__(
        self,
        given: str | dict[str, Any],
        name: str,
        parts: Sequence[Any],
        left_out: Mapping[str, list[str]] | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        """`given` is the setting as the manifest shows it, and `facts` say which version was read."""
        self.given, self.name, self.parts, self.left_out, self.facts = given, name, parts, left_out or {}, facts


def _source(value: Any, info: ValidationInfo) -> "Source":
    if isinstance(value, DatabaseTable | Fetched):
        return value
    if isinstance(value, Mapping):
        return DatabaseTable.model_validate(value, context=info.context)
    if isinstance(value, str) and DATABASE_URL.search(value):
        raise ValueError('a table in a database is written { url = "...", table = "..." }, or with query for table')
    if isinstance(value, str | Path) and str(value):
        context = info.context or {}
        from_command = str(value) in context.get("from_working_directory", ())
        return locate(value, Path.cwd() if from_command else context.get("folder", Path.cwd()))
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return value.lazy().collect()
    if type(value).__module__.startswith("pandas"):
        return _from_pandas(value)
    raise ValueError("must be a path, a database's { url, table }, or a Polars or pandas frame")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """An index that does more than number the rows becomes columns, unless the frame has them already."""
    if frame.ndim == 2 and not frame.columns.is_unique:
        raise ValueError(f'the frame has two columns called "{frame.columns[frame.columns.duplicated()][0]}"')
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    columns = {}
    for name, column in frame.items():
        if str(column.dtype).startswith("period"):
            column = column.dt.to_timestamp()
        # Objects may be of mixed types. As text, they are read as a CSV's cells would be.
        columns[str(name)] = pl.from_pandas(column.astype("string") if column.dtype == object else column)
    return pl.DataFrame(columns)


def _written(source: "Source", info: SerializationInfo) -> Any:
    if isinstance(source, DatabaseTable):
        return source.model_dump(mode=info.mode, exclude_unset=True)
    if info.mode == "python" or isinstance(source, str):
        return source
    return source.given if isinstance(source, Fetched) else "<frame>"


Source = Annotated[str | pl.DataFrame | DatabaseTable | Fetched, PlainValidator(_source), PlainSerializer(_written)]
"""A table: an absolute path or URL (a file, folder, glob or lake table), one in a database, or a frame."""


def as_source(table: Any) -> Source:
    """A table that is given outside a job."""
    return TypeAdapter(Source, config={"arbitrary_types_allowed": True}).validate_python(table)
