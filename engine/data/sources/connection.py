"""A connection to a database through ADBC, which moves rows as Arrow. Its errors name the cause and no password."""

import importlib
import importlib.util
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from engine import InputError, RunError
from engine.job.database import FILE_URL, PASSWORD, SECRET_OPTION, VARIABLE, without_password

POSTGRESQL_OPTIONS = {"connect_timeout": 30, "keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
"""By itself, libpq waits for hours on a host that has gone silent."""
BACKTICKS = ("mysql", "bigquery", "databricks")
USERS_FAULT = re.compile(
    r"SQLSTATE: (0A|22|23|25|28|3D|3F|42)|authentication failed|no password supplied|does not exist|permission denied"
    r"|syntax error|no such (table|column|function)|not a (valid DuckDB )?database|(Parser|Binder|Catalog) Error"
    r"|\bURI\b|invalid (connection option|\w+ value|percent-encoded)",
    re.I,
)
"""What trying again would not mend. The drivers give no code for a failure to connect, nor SQLite for any."""


class Database:
    def __init__(self, url: str, name: str) -> None:
        """`name` is the table or setting that messages begin with."""
        self.shown = f"{name} ({without_password(url)})"
        self._url = expanded(url, self.shown)
        scheme, _, self._place = self._url.partition("://")
        self.kind = re.sub(r"^postgres$", "postgresql", scheme.partition("+")[0].lower())
        self.connection: Any = None
        if not self._place or not self.kind.isidentifier():
            raise InputError(f'{self.shown}: is not a URL such as "postgresql://user@host/database".')
        if importlib.util.find_spec("adbc_driver_manager") is None:
            raise InputError(
                f'{self.shown}: databases need the "sql" extra. '
                'In the Shelfcast folder, run `uv sync --extra sql` or `pip install ".[sql]"`.'
            )

    @property
    def address(self) -> str:
        """Tells one database from another."""
        return without_password(self._url)

    @contextmanager
    def connected(self, *, writing: bool = False) -> Iterator["Database"]:
        """One transaction, which is rolled back unless it was committed."""
        with self.explained():
            self.connection = self._connect(writing)
        try:
            yield self
        finally:
            with suppress(Exception):  # It may be gone already, and then the reason is being raised.
                self.connection.close()

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self.explained(), self.connection.cursor() as cursor:
            cursor.execute(sql)
            yield from cursor.fetch_record_batch()

    def table(self, sql: str) -> pa.Table:
        with self.explained(), self.connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetch_arrow_table()

    def execute(self, sql: str) -> None:
        with self.explained(), self.connection.cursor() as cursor:
            cursor.adbc_statement.set_sql_query(sql)
            cursor.adbc_statement.execute_update()

    def quoted(self, *names: str | None) -> str:
        """A name, or a schema's and a table's, as SQL."""
        mark = "`" if self.kind in BACKTICKS else '"'
        return ".".join(mark + name.replace(mark, 2 * mark) + mark for name in names if name)

    @contextmanager
    def explained(self) -> Iterator[None]:
        from adbc_driver_manager import Error

        try:
            yield
        except (Error, pa.ArrowException, OSError) as error:
            text = str(error)
            for secret in _secrets(self._url):
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
            fault = USERS_FAULT.search(text)
            text = re.sub(r"^[A-Z_]+: (\[\w+\] )?|\n(LINE \d+:|Query was:|\s*\^).*", "", text, flags=re.S)
            cause = " ".join(text.split())[:400].rstrip(".")
            if fault:
                raise InputError(f"{self.shown}: {cause}.") from None
            raise RunError(f"{self.shown}: {cause}. Run again once the database is available.") from None

    def _connect(self, writing: bool) -> Any:
        url = f"{self.kind}://{self._place}"
        if self.kind == "postgresql":
            options = "&".join(f"{name}={value}" for name, value in POSTGRESQL_OPTIONS.items() if name not in url)
            url += ("&" if "?" in url else "?") + options if options else ""
        if file := FILE_URL.fullmatch(url):
            url = file[2]
            if not (Path(url).parent.is_dir() if writing else Path(url).is_file()):
                raise InputError(f"{self.shown}: no such {'folder' if writing else 'file'}. Check the path.")
        elif self.kind in ("sqlite", "duckdb"):
            raise InputError(f"{self.shown}: write {self.kind}:///relative/path, or {self.kind}:////absolute/path.")
        if importlib.util.find_spec(f"adbc_driver_{self.kind}") is None:
            package = "duckdb" if self.kind == "duckdb" else f"adbc-driver-{self.kind}"
            raise InputError(f'{self.shown}: there is no ADBC driver for "{self.kind}" here. Install {package}.')
        driver = importlib.import_module(f"adbc_driver_{self.kind}.dbapi")
        if self.kind == "sqlite":
            self.connection = driver.connect(f"{Path(url).absolute().as_uri()}?mode={'rwc' if writing else 'ro'}")
            self.table("PRAGMA busy_timeout = 30000")
            return self.connection
        return driver.connect(url)


def expanded(url: str, shown: str) -> str:
    """With the environment's values, and a password escaped as a URL needs it."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise InputError(f"{shown}: the environment variable {found[1]} is not set.")
        before, after = url[: found.start()], url[found.end() :]
        within = ("://" in before and "@" in after) or before.endswith("=")
        return quote(os.environ[found[1]], safe="") if within else os.environ[found[1]]

    def escaped(found: re.Match[str]) -> str:
        return f"{found[1].replace('@', '%40')}:{quote(unquote(found[2]), safe='')}"

    return PASSWORD.sub(escaped, VARIABLE.sub(value, url))


def _secrets(url: str) -> list[str]:
    written = [found[2] for found in PASSWORD.finditer(url)] + SECRET_OPTION.findall(url)
    return [form for secret in written if secret for form in (secret, unquote(secret))]
