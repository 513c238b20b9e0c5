"""The planners' decisions: a log in SQLite or PostgreSQL, to which rows are only ever added."""

import datetime as dt
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sql
from sqlalchemy.schema import CreateTable

from engine import InputError, RunError
from engine.runtime.fingerprint import digest

Topic = Literal["order", "exception", "override", "correction", "promotion", "release"]
LONGEST_TEXT = 2000

_TABLE = sql.Table(
    "shelfcast_decisions",
    sql.MetaData(),
    sql.Column("id", sql.Integer, primary_key=True),
    *(sql.Column(name, sql.Text, nullable=False) for name in ("topic", "subject", "summary", "who", "why")),
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("origin", sql.Date, nullable=False),
    sql.Column("at", sql.DateTime(timezone=True), nullable=False),
    sql.Column("node", sql.JSON, nullable=False),
    sql.Column("details", sql.JSON(none_as_null=True)),
    # Optimistic locking: of two people who saw the same version, only one can add the next.
    sql.UniqueConstraint("subject", "version"),
)


@dataclass(frozen=True)
class LogEntry:
    topic: Topic
    subject: str
    """What is decided on, such as one line of one night. Its latest entry is the one that stands."""
    version: int
    """One more than that of the subject's entry which its author saw."""
    origin: dt.date
    """Of the run that its author saw."""
    node: dict[str, str]
    details: dict[str, Any] | None
    """None puts the subject back as it was published."""
    summary: str
    who: str = ""
    why: str = ""
    at: dt.datetime | None = None
    id: int | None = None

    @property
    def name(self) -> str:
        """Of its node."""
        return " · ".join(self.node.values()) or "Total"

    @property
    def when(self) -> str:
        """In the time zone of this machine."""
        assert self.at is not None
        return f"{self.at.replace(tzinfo=self.at.tzinfo or dt.UTC).astimezone():%Y-%m-%d %H:%M}"

    def __str__(self) -> str:
        return f"{self.summary} ({self.who}, {self.when}{': ' if self.why else ''}{self.why})"


class ConflictError(InputError):
    """Somebody else decided first. Nothing was saved."""

    def __init__(self, theirs: Sequence[LogEntry]) -> None:
        listed = "; ".join(f"{entry.name}: {entry}" for entry in theirs[:5])
        more = f"; and {len(theirs) - 5:,} more" if len(theirs) > 5 else ""
        super().__init__(f"Nothing was saved, because this has changed since you saw it. {listed}{more}.")
        self.theirs = theirs


def subject_of(topic: Topic, node: Mapping[str, str], *more: object) -> str:
    return digest(json.dumps([topic, sorted(node.items()), *map(str, more)]))


class DecisionLog:
    """Reading creates nothing, so a folder that nobody has decided on stays as it is."""

    def __init__(self, url: sql.URL, name: str) -> None:
        """`name` is what messages call it, with no password."""
        self._url, self._name, self._exists = url, name, False
        waiting = {"timeout": 30} if url.get_backend_name() == "sqlite" else {"connect_timeout": 10}
        try:
            self._engine = sql.create_engine(url, connect_args=waiting, pool_pre_ping=True, hide_parameters=True)
        except ImportError:
            raise InputError("Decisions in PostgreSQL need the extra: pip install 'shelfcast[serve]'.") from None

    def count(self) -> int:
        """It grows with every change, so it tells whether what was read is still current."""
        return next((row[0] for row in self._read(sql.select(sql.func.count()).select_from(_TABLE))), 0)

    def last_id(self) -> int:
        return next((row[0] or 0 for row in self._read(sql.select(sql.func.max(_TABLE.c.id)))), 0)

    def entries(self, **equal: Any) -> list[LogEntry]:
        """Oldest first. `equal` has values of any columns."""
        return [LogEntry(**row._mapping) for row in self._read(sql.select(_TABLE).filter_by(**equal).order_by("id"))]

    def latest(self, **equal: Any) -> dict[str, LogEntry]:
        """By subject, with those that were undone."""
        return {entry.subject: entry for entry in self.entries(**equal)}

    def standing(self, **equal: Any) -> list[LogEntry]:
        return sorted((e for e in self.latest(**equal).values() if e.details is not None), key=lambda e: e.id or 0)

    def undoing(self, entry: LogEntry) -> LogEntry:
        """The entry that puts back what stood before this one."""
        before = next(iter(self.entries(subject=entry.subject, version=entry.version - 1)), None)
        undone = replace(entry, version=entry.version + 1, details=None, summary=f"Undone: {entry.summary}", why="")
        if before is None or before.details is None:
            return undone
        return replace(undone, origin=before.origin, details=before.details, summary=f"Restored: {before.summary}")

    def add(self, entries: Sequence[LogEntry], who: str, why: str) -> None:
        """All of them or none, and on disk before it returns. `why` is for those that have no reason of their own."""
        # In one order, so that two batches cannot wait for each other.
        rows = [vars(entry) | signature(who, entry.why or why) for entry in sorted(entries, key=lambda e: e.subject)]
        if not rows:
            return
        with self._explained():
            self._create()
            try:
                with self._engine.begin() as connection:
                    connection.execute(_TABLE.insert(), [{k: row[k] for k in row if k != "id"} for row in rows])
            except sql.exc.IntegrityError:
                self._refuse_conflicts(entries)
                raise

    def _refuse_conflicts(self, entries: Sequence[LogEntry]) -> None:
        latest = self.latest(**({"subject": entries[0].subject} if len(entries) == 1 else {}))
        theirs = [latest[e.subject] for e in entries if e.subject in latest and latest[e.subject].version >= e.version]
        if theirs:
            raise ConflictError(theirs)

    def _create(self) -> None:
        try:
            if not self._exists:
                with self._engine.begin() as connection:
                    connection.execute(CreateTable(_TABLE, if_not_exists=True))
        except (sql.exc.IntegrityError, sql.exc.ProgrammingError):  # PostgreSQL's, if two people create it at once.
            if not sql.inspect(self._engine).has_table(_TABLE.name):
                raise
        self._exists = True

    def _read(self, query: sql.Select) -> Sequence[sql.Row]:
        if self._url.get_backend_name() == "sqlite" and not Path(str(self._url.database)).exists():
            return []
        with self._explained(), self._engine.connect() as connection:
            self._exists = self._exists or sql.inspect(connection).has_table(_TABLE.name)
            return connection.execute(query).all() if self._exists else []

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sql.exc.DBAPIError as error:
            raise RunError(f"The planners' decisions in {self._name} are out of reach: {error.orig}") from None


def signature(who: str, why: str) -> dict[str, Any]:
    if not who.strip():
        raise InputError("Give your name, so that others can see who changed this.")
    if (longest := max(len(who), len(why))) > LONGEST_TEXT:
        raise InputError(f"A name or a reason may have {LONGEST_TEXT:,} characters. Got {longest:,}.")
    who, why = (" ".join(text.replace("\0", " ").split()) for text in (who, why))
    return {"who": who, "why": why, "at": dt.datetime.now(dt.UTC)}
