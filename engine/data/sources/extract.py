"""A database table as Parquet files in the run's folder. Old days are kept there, so a night reads only recent ones."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from engine.data.readers.files import File
from engine.data.sources.extract_files import SUM_SCALE, ExtractWriter, row_hashes, summed_columns
from engine.data.sources.queries import Query
from engine.job.database import DatabaseTable
from engine.panel.arrays import Floats, Ints
from engine.runtime import Store, code_fingerprint
from engine.runtime.checksums import checksum
from engine.runtime.files import files_under, remove_files
from engine.runtime.fingerprint import digest

RECORD = "record"
LABELS_WATCHED = 2**17
"""The combinations of text that are remembered: those with the smallest hashes."""
SUM_TOLERANCE = 1e-7
"""Relative, for a sum too large for a float to hold exactly, such as that of barcodes."""


@dataclass(frozen=True)
class Settled:
    """The rows before `cutoff`, which are not read again while nothing shows that they have changed."""

    cutoff: dt.date
    refreshed: dt.date
    """The cutoff of the last night that read every row."""
    files: list[str]
    sums: Floats
    later_labels: Ints
    """Hashes of the combinations of text, such as the ids, in the rows from the cutoff on."""


@dataclass(frozen=True)
class Extract:
    query: Query
    source: DatabaseTable
    name: str
    columns: list[str]
    date: str | None
    """Without one, all rows are read every night."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(map(self.query.schema.field, self.columns))

    @property
    def key(self) -> str:
        return digest(code_fingerprint(), self.query.database.address, self.query.relation, str(self.schema), self.name)

    def update(self, folder: UPath) -> tuple[list[File], dict[str, object]]:
        """The table's files, and what the manifest says of them."""
        store = Store(folder, folder)
        before, _ = store.load_checked(RECORD) or (None, {})
        cutoff = self._cutoff(before)
        if before and not (cutoff and self._still_holds(before, cutoff)):
            before = None
        settled, recent, rows, vanished = self._read(folder, before, cutoff)
        if vanished:
            before = None  # An id was renamed or removed, and probably in the old rows too.
            settled, recent, rows, _ = self._read(folder, None, cutoff)
        (folder / RECORD).unlink(missing_ok=True)
        kept = {name: name for name in (settled.files if settled else [])} | recent
        remove_files(folder, set(files_under(folder)) - set(kept))
        store.save_checked(RECORD, settled, {str(folder / name): checksum(folder / name) for name in kept})
        files = [File(folder / name, self.name, (folder / name).stat().st_size, mark) for name, mark in kept.items()]
        return files, {"rows_read": rows, "read_from": before and str(before.cutoff)}

    def _cutoff(self, before: Settled | None) -> dt.date | None:
        """None where the dates cannot be compared in SQL."""
        if not self.date:
            return None
        latest = [f"max({self.query.database.quoted(self.date)})"]
        (last,) = self.query.row(latest, f"WHERE {self._compared('>=', before.cutoff)}" if before else "")
        if before and not last.is_valid:
            return self._cutoff(None)
        with suppress(ValueError, OverflowError):
            # Rows past today are plans, which change.
            day = min(dt.date.fromisoformat(str(last.as_py())[:10]), dt.date.today())
            return day - dt.timedelta(self.source.restated_days - 1)
        return None

    def _still_holds(self, before: Settled, cutoff: dt.date) -> bool:
        if cutoff < before.cutoff or (cutoff - before.refreshed).days >= self.source.refresh_days:
            return False
        if not self.source.check_history:
            return True
        sums = ["count(*)"]
        for column in summed_columns(self.schema):
            name = self.query.selected(column)
            number = f"CASE WHEN {name} THEN 1 ELSE 0 END" if self.schema.field(column).type == pa.bool_() else name
            sums.append(f"sum(floor(CAST({number} AS DOUBLE PRECISION) * {SUM_SCALE}))")
        found = [value.as_py() or 0 for value in self.query.row(sums, f"WHERE {self._compared('<', before.cutoff)}")]
        tolerance = SUM_TOLERANCE * (np.abs(before.sums) >= 2**53)
        return bool(np.isclose(found, before.sums, rtol=tolerance, atol=0, equal_nan=True).all())

    def _read(
        self, folder: UPath, before: Settled | None, cutoff: dt.date | None
    ) -> tuple[Settled | None, dict[str, str], int, bool]:
        """In one query. After the settled rows come the files of the others, each with a fingerprint that ignores the
        rows' order; the number of rows read; and whether one of last night's labels has vanished."""
        undated = f"{self.query.database.quoted(self.date)} IS NULL"
        where = f"WHERE {self._compared('>=', before.cutoff)} OR {undated}" if before else ""
        text = [field.name for field in self.schema if field.type == pa.string() and field.name != self.date]
        later, contents = np.zeros(0, np.uint64), 0
        unseen = before.later_labels if before else later
        with ExtractWriter(folder, self.schema) as old, ExtractWriter(folder, self.schema) as new:
            for batch in self.query.batches(self.columns, where):
                if len(unseen):
                    unseen = np.setdiff1d(unseen, row_hashes(batch, text))
                if cutoff:
                    is_old = pc.less(batch[self.date], self._boundary(cutoff)).fill_null(False)
                    if is_old.true_count:
                        old.write(batch.filter(is_old))
                        batch = batch.filter(pc.invert(is_old))
                if len(batch):
                    new.write(batch)
                    later = np.union1d(later, row_hashes(batch, text if cutoff else []))[:LABELS_WATCHED]
                    contents = (contents + int(row_hashes(batch).sum())) % 2**64
            if not new.names:
                new.write(pa.RecordBatch.from_pylist([], self.schema))
        recent = {name: f"{contents}:{place}:{self.key}" for place, name in enumerate(new.names)}
        rows = int(old.sums[0] + new.sums[0])
        if not cutoff:
            return None, recent, rows, False
        base = before or Settled(cutoff, cutoff, [], np.zeros(1), later)
        files, sums = base.files + old.names, base.sums + old.sums
        return replace(base, cutoff=cutoff, files=files, sums=sums, later_labels=later), recent, rows, len(unseen) > 0

    def _boundary(self, day: dt.date) -> pa.Scalar:
        """The start of the day, as the date column spells it."""
        kind = self.schema.field(self.date).type
        if pa.types.is_integer(kind):
            return pa.scalar(int(f"{day:%Y%m%d}"))
        return pa.scalar(day).cast(pa.timestamp("us", "UTC") if getattr(kind, "tz", None) else kind)

    def _compared(self, operator: str, day: dt.date) -> str:
        value = self._boundary(day).as_py()
        literal = value if isinstance(value, int) else f"'{value}'"
        return f"{self.query.database.quoted(self.date)} {operator} {literal}"
