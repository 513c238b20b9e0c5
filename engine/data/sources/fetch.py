"""The start of a run: every table that could change under it, or is slow to reach, is fixed as a list of parts."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from upath import UPath

from engine import InputError
from engine.data.readers import open_table
from engine.data.readers.files import LeftOut, list_files
from engine.data.readers.layout import has, position
from engine.data.sources.connection import Database
from engine.data.sources.extract import Extract
from engine.data.sources.lakes import open_lake
from engine.data.sources.queries import Query
from engine.job import Job
from engine.job.data import ONLY_KEY, Data, plain_name
from engine.job.database import DatabaseTable
from engine.job.section import Fetched
from engine.job.sources import sources, with_sources
from engine.runtime import Progress, history
from engine.runtime.attempt import PRIVATE
from engine.runtime.files import as_path, files_under, is_local, remove_files, remove_folder
from engine.runtime.workspace import locked

EXTRACTS = f"{PRIVATE}/extracts"
DOWNLOADS = f"{PRIVATE}/downloads"


@contextmanager
def fetched(job: Job, out: str | Path | None = None, progress: Progress | None = None) -> Iterator[Job]:
    """The job with no database left to ask. Its rows are kept in `out` for the next night, if there is one."""
    with ExitStack() as stack:
        root = as_path(out or stack.enter_context(tempfile.TemporaryDirectory(prefix="shelfcast-")))
        found = dict(sources(job))
        databases = {setting: source for setting, source in found.items() if isinstance(source, DatabaseTable)}
        paths = {setting: source for setting, source in found.items() if isinstance(source, str)}
        downloads = None
        if any("://" in path for path in paths.values()) or (databases and not is_local(root)):
            downloads = stack.enter_context(_downloads(root))
        job = with_sources(job, {setting: _fixed(path, downloads) for setting, path in paths.items()})
        folders = {}
        if databases:
            with locked(root):
                # The sales come last, as the other tables tell which of their columns are needed.
                for done, setting in enumerate(sorted(databases, key="data.sales".__eq__)):
                    (progress or (lambda *_: None))("fetch", done, len(databases))
                    table, folder = _extracted(setting, databases[setting], job.data, root / EXTRACTS, downloads)
                    job, folders[folder] = with_sources(job, {setting: table}), table.name
                used = tuple(f"{folder.name}/" for folder in folders)
                remove_files(root / EXTRACTS, [n for n in files_under(root / EXTRACTS) if not n.startswith(used)])
            (progress or (lambda *_: None))("fetch", len(databases), len(databases))
        try:
            yield job
        except InputError as error:
            # The mend may be to an old row, in a way that no sum shows.
            if suspects := [f for f, name in folders.items() if name in str(error) or not history.finished(root)]:
                with locked(root):
                    for folder in suspects:
                        remove_folder(folder)
                    raise
            raise


def snapshots(job: Job) -> dict[str, Any]:
    """For the manifest: which version of each lake was read, and how much of each database table."""
    return {setting: source.facts for setting, source in sources(job) if isinstance(source, Fetched) and source.facts}


@contextmanager
def _downloads(root: UPath) -> Iterator[Path]:
    """Beside the runs if they are on a disk, where a cluster's nodes see it and the next run clears it."""
    parent = None
    if is_local(root):
        with locked(root):
            remove_folder(root / DOWNLOADS)
            (parent := Path((root / DOWNLOADS).path)).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="shelfcast-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _fixed(path: str, downloads: Path | None) -> str | Fetched:
    if snapshot := open_lake(path, downloads):
        return Fetched(path, snapshot.parts[0].name.partition("/")[0], snapshot.parts, facts=snapshot.facts)
    if "://" not in path:
        return path
    left_out: LeftOut = {}
    files = list_files(path, left_out, downloads)
    return Fetched(path, PurePath(path).name, files, left_out)


def _extracted(
    setting: str, source: DatabaseTable, data: Data, extracts: UPath, downloads: Path | None
) -> tuple[Fetched, UPath]:
    name = source.table or setting
    with Database(source.url, name).connected() as database:
        query = Query(database, source, ids=[*data.keys, *data.attributes])
        columns, date = query.schema.names, None
        if setting.startswith(("data.sales", "data.tables")) and has(columns, data.date):
            date = columns[position(name, columns, data.date)]
        if setting == "data.sales" and date and not data.series_in_columns:
            columns = _sales_columns(name, columns, data)
        extract = Extract(query, source, name, columns, date)
        folder = extracts / f"{setting}-{extract.key}".replace("[", "-").replace("]", "")
        files, facts = extract.update(folder)
    files = [replace(file, downloads=downloads) for file in files]
    given = source.model_dump(mode="json", exclude_unset=True)
    return Fetched(given, name, files, facts={"format": database.kind, **facts}), folder


def _sales_columns(name: str, columns: list[str], data: Data) -> list[str]:
    """Those that the job names, or that join another table. A missing one is named before any row is read."""
    for required in [key for key in data.keys if key != ONLY_KEY] + [data.target] * (not data.count_rows):
        position(name, columns, required)
    others = [column for table in data.tables for column in open_table(table, data).columns]
    wanted = set(map(plain_name, [*others, *(column for column, _ in data.roles)]))
    return [column for column in columns if plain_name(column) in wanted]
