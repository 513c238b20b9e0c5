"""Tables in a database, the `[output]` section, and URLs whose passwords must not be shown."""

import re
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, ValidationInfo, model_validator

VARIABLE = re.compile(r"\$\{(\w+)\}")
PASSWORD = re.compile(r"(://[^:/\s]*):(?!\d+/[^@]*\?)(.+)(?=@)")
"""Up to the last `@`, since people do not escape the ones in a password."""
SECRET_OPTION = re.compile(r"(?i)(?<=[?&])\w*(?:password|pwd|secret|token)=([^&]*)&?")
FILE_URL = re.compile(r"((?:sqlite|duckdb):///)(.+)")

OutputTable = Literal["forecast", "orders", "plan", "warehouse_orders", "warehouse_plan", "purchase_orders"]


def without_password(url: str) -> str:
    """A `${NAME}` in its place stays, as it gives nothing away."""
    url = PASSWORD.sub(lambda found: found[0] if VARIABLE.fullmatch(found[2]) else found[1], url)
    return SECRET_OPTION.sub(lambda found: found[0] if VARIABLE.fullmatch(found[1]) else "", url).rstrip("?&")


def _url(url: str, info: ValidationInfo) -> str:
    if not re.match(r"[A-Za-z][\w+]*://|\$\{\w+\}", url):
        raise ValueError('must be a URL such as "postgresql://user:${PASSWORD}@host/database" or "sqlite:///shop.db"')
    if (file := FILE_URL.fullmatch(url)) and not VARIABLE.match(file[2]):
        context = info.context or {}
        folder = Path.cwd() if url in context.get("from_working_directory", ()) else context.get("folder", Path.cwd())
        return file[1] + str((folder / Path(file[2]).expanduser()).absolute())
    return url


Url = Annotated[str, AfterValidator(_url), PlainSerializer(without_password, when_used="json"), Field(repr=False)]


class _Connected(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    url: Url
    """The database. `${NAME}` in it is read from the environment."""


class DatabaseTable(_Connected):
    table: str | None = Field(default=None, min_length=1)
    """A table or view, as `sales` or `mart.sales`, spelled as the database stores it."""
    query: str | None = Field(default=None, min_length=1)
    """One `SELECT`, in place of `table`."""
    restated_days: int = Field(default=14, ge=0, le=100_000)
    """Rows this recent are read again every night."""
    check_history: bool = True
    """Have the database count and sum the older rows each night, and read them again if that shows a change."""
    refresh_days: int = Field(default=28, ge=1, le=100_000)
    """All rows are read again once the dates have moved on this far."""

    @model_validator(mode="after")
    def _table_or_query(self) -> "DatabaseTable":
        if (self.table is None) == (self.query is None):
            raise ValueError("give either table or query beside url")
        return self


class Output(_Connected):
    tables: list[OutputTable] = Field(default_factory=lambda: list(get_args(OutputTable)), min_length=1)
    """The tables to load, of those that the run has."""
    db_schema: str | None = Field(default=None, min_length=1)
    """The schema that holds them, which must exist. By default, the connection's."""
    prefix: str = Field(default="", pattern=r"^\w*$", max_length=40)
    """Put before each table's name."""
    keep_days: int | None = Field(default=None, ge=0, le=100_000)
    """Delete the nights that are more than this many days before the one loaded. By default, all are kept."""
    _job_file: str | None = None

    @property
    def job_file(self) -> str | None:
        """Where a password that is written in `url` can be found again, since no run's folder holds it."""
        return self._job_file

    @model_validator(mode="after")
    def _note_the_job_file(self, info: ValidationInfo) -> "Output":
        if without_password(self.url) != self.url:
            self._job_file = (info.context or {}).get("file")
        return self
