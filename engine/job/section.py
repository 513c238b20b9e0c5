"""What the sections of a job have in common."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def listed(value: Any) -> Any:
    """One name, path or number stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def locate(path: str | Path, folder: Path) -> str:
    """An absolute path, or the URL as it was."""
    return str(path) if "://" in str(path) else str((folder / Path(path).expanduser()).absolute())


def _source(value: Any, info: ValidationInfo) -> str | pl.DataFrame:
    if isinstance(value, str | Path) and str(value):
        context = info.context or {}
        from_command = str(value) in context.get("from_working_directory", ())
        return locate(value, Path.cwd() if from_command else context.get("folder", Path.cwd()))
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return value.lazy().collect()
    if type(value).__module__.startswith("pandas"):
        return _from_pandas(value)
    raise ValueError("must be a path, or a Polars or pandas frame")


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


Source = Annotated[
    str | pl.DataFrame,
    PlainValidator(_source),
    PlainSerializer(lambda source: source if isinstance(source, str) else "<frame>", when_used="json"),
]
"""A table: an absolute path or URL (a file, folder or glob), or a frame."""
