"""The rows of a database table or query, with the types that the readers know."""

import csv
import uuid
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from engine.data.readers.arrow_part import ArrowPart
from engine.data.sources.connection import Database
from engine.job.data import plain_name
from engine.job.database import DatabaseTable


class Query:
    def __init__(self, database: Database, source: DatabaseTable, ids: Collection[str] = ()) -> None:
        """`ids` are the columns whose decimals keep every digit."""
        self.database = database
        if source.query:
            self.relation = f"({source.query.strip().rstrip(';')}\n) AS source"
        else:
            self.relation = database.quoted(*next(csv.reader([source.table or ""], delimiter=".")))
        self._sent = database.table(f"SELECT * FROM {self.relation} LIMIT 0").schema
        if database.kind == "sqlite":
            self._sent = self._sqlite_schema()
        exact = set(map(plain_name, ids))
        self.schema = pa.schema((field.name, _type(field, plain_name(field.name) in exact)) for field in self._sent)

    def batches(self, columns: Sequence[str], where: str = "") -> Iterator[pa.RecordBatch]:
        sql = f"SELECT {', '.join(map(self.selected, columns))} FROM {self.relation} {where}"
        skip = 0
        if self.database.kind == "sqlite":
            # Its driver takes a column's type from the first rows, so a row that shows every type goes first.
            examples = {pa.string(): "''", pa.float64(): "0.5", pa.int64(): "0"}
            sql, skip = f"SELECT {', '.join(examples[self.schema.field(c).type] for c in columns)} UNION ALL {sql}", 1
        for batch in self.database.batches(sql):
            with self.database.explained():
                arrays = [self._typed(array, name) for array, name in zip(batch.slice(skip), columns, strict=True)]
            yield pa.record_batch(arrays, names=list(columns))
            skip = 0

    def row(self, expressions: Sequence[str], where: str = "") -> list[pa.Scalar]:
        """Of aggregates."""
        found = self.database.table(f"SELECT {', '.join(expressions)} FROM {self.relation} {where}")
        return [column[0] for column in found.columns]

    def selected(self, column: str) -> str:
        """As SQL, in a type that the driver can send."""
        name, field = self.database.quoted(column), self._sent.field(column)
        if self.database.kind == "sqlite" and field.type != pa.int64():
            return f"CAST({name} AS {'TEXT' if field.type == pa.string() else 'REAL'})"
        if _is_money(field):  # It would come in cents.
            return f"CAST({name} AS NUMERIC)"
        return f"CAST({name} AS TEXT)" if _is_opaque(field) and not _is_numeric(field) else name

    def _typed(self, array: pa.Array, column: str) -> pa.Array:
        array, wanted = getattr(array, "storage", array), self.schema.field(column).type
        if wanted == pa.string() and _is_numeric(self._sent.field(column)):
            return pc.replace_substring_regex(array, r"\.0+$", "")
        return array.cast(wanted)

    def _sqlite_schema(self) -> pa.Schema:
        """There each cell has a type of its own. A column gets the widest."""
        ranks = "CASE typeof({}) WHEN 'null' THEN 0 WHEN 'integer' THEN 0 WHEN 'real' THEN 1 ELSE 2 END"
        widest = self.row([f"coalesce(max({ranks.format(self.database.quoted(n))}), 0)" for n in self._sent.names])
        kinds = [(pa.int64(), pa.float64(), pa.string())[rank.as_py()] for rank in widest]
        return pa.schema(zip(self._sent.names, kinds, strict=True))


def _is_opaque(field: pa.Field) -> bool:
    """A type that Arrow lacks, such as a UUID or PostgreSQL's `numeric`."""
    return isinstance(field.type, pa.BaseExtensionType)


def _is_numeric(field: pa.Field) -> bool:
    """It comes as text."""
    return getattr(field.type, "type_name", "") == "numeric" or _is_money(field)


def _is_money(field: pa.Field) -> bool:
    return (field.metadata or {}).get(b"POSTGRESQL:type") == b"money"


def _type(field: pa.Field, is_id: bool) -> pa.DataType:
    if _is_numeric(field) and not is_id:
        return pa.float64()
    return pa.string() if _is_opaque(field) or pa.types.is_dictionary(field.type) else field.type


def as_part(source: DatabaseTable) -> ArrowPart:
    """For a table that is read once, outside a run's input: each reading asks the database again."""
    name = source.table or "the query"
    with Database(source.url, name).connected() as database:
        columns = Query(database, source).schema.names
    return ArrowPart(name, 0, uuid.uuid4().hex, columns, partial(_batches, source, name))


def _batches(source: DatabaseTable, name: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with Database(source.url, name).connected() as database:
        yield from Query(database, source).batches(columns)
