"""Files on a disk or in an object store, written so that they are whole or absent."""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl
from upath import UPath

from engine import InputError
from engine.runtime.checksums import is_recording, record_written

MANIFEST = "manifest.json"
PARTIAL = ".partial"


def as_path(place: str | Path | UPath) -> UPath:
    """An absolute path, which means the same to every worker."""
    if "://" not in str(place):
        return UPath(Path(str(place)).expanduser().absolute())
    try:
        # Other processes write to the same folders, so a remembered listing would be out of date.
        path = UPath(place, use_listings_cache=False)
        _ = path.fs
    except (ImportError, ValueError) as error:
        raise InputError(f"{place}: {error}. For s3:// paths, install shelfcast[s3].") from None
    return UPath(path.path) if path.protocol in ("file", "local") else path


def is_local(path: UPath) -> bool:
    return not path.protocol


@contextmanager
def writing(path: UPath, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A binary file that appears at `path` only once it is whole. Missing folders are made.

    One that is not `durable` may be damaged by a power cut, so it is for files that are checked before they are reused.
    A task's files are all checked, so a task never waits for the disk: its run does, before it is sealed.
    """
    with _renamed_when_whole(path, durable) if is_local(path) else _uploaded_when_whole(path) as file:
        yield file
    record_written(path)


@contextmanager
def _uploaded_when_whole(path: UPath) -> Iterator[IO[bytes]]:
    upload: Any = path.fs.open(path.path, "wb", autocommit=False)
    try:
        with upload:
            yield upload
    except BaseException:
        upload.discard()
        raise
    upload.commit()


@contextmanager
def _renamed_when_whole(path: UPath, durable: bool) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(path.path).with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                if not is_recording():
                    os.fsync(file.fileno())
                elif hasattr(os, "posix_fadvise"):  # On Linux, this starts the writing and returns.
                    with suppress(OSError):
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        partial.replace(path.path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(text: str, path: UPath) -> None:
    with writing(path) as file:
        file.write(text.encode())


def write_parquet(frame: pl.DataFrame, path: UPath, **options: Any) -> None:
    """`options` are those of `DataFrame.write_parquet`."""
    with writing(path) as file:
        frame.write_parquet(file, **options)


def scan_parquet(folder: UPath) -> pl.LazyFrame:
    """One Parquet file, or all those under a folder in order of name."""
    names = [name for name in files_under(folder) if name.endswith(".parquet")]
    paths = [(folder / name).path for name in names] or [folder.path]
    if is_local(folder):
        return pl.scan_parquet(paths, glob=False, hive_partitioning=False)
    import pyarrow.dataset

    # Through the path's own file system, so that reads find their endpoint and credentials where writes do.
    return pl.scan_pyarrow_dataset(pyarrow.dataset.dataset(paths, filesystem=folder.fs, format="parquet"))


def files_under(folder: UPath) -> list[str]:
    """Sorted paths from the folder, with forward slashes. None if it does not exist."""
    prefix = folder.path.rstrip("/") + "/"
    return sorted(name.removeprefix(prefix) for name in folder.fs.find(folder.path) if name.startswith(prefix))


def is_link(path: UPath) -> bool:
    return is_local(path) and path.is_symlink()


def remove_files(folder: UPath, names: Iterable[str]) -> None:
    """Remove these files, and the folders that this leaves empty, `folder` included."""
    paths = [folder / name for name in names]
    if not is_local(folder):
        # One by one, since the bulk call would take brackets in a name for a pattern.
        _at_once(folder.fs.rm_file, [path.path for path in paths])
        return
    _at_once(lambda path: path.unlink(missing_ok=True), paths)
    for parent, _, _ in os.walk(folder.path, topdown=False):
        with suppress(OSError):
            Path(parent).rmdir()


def make_durable(folder: UPath, names: Iterable[str]) -> None:
    """Wait until these files would outlast a power cut. In an object store they already would."""

    def sync(path: UPath) -> None:
        with path.open("r+b" if os.name == "nt" else "rb", buffering=0) as file:
            os.fsync(file.fileno())

    _at_once(sync, [folder / name for name in names] if is_local(folder) else [])


def _at_once(wait_for: Callable[[Any], object], paths: Sequence[Any]) -> None:
    """A disk or a store answers many requests in little more time than one."""
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(wait_for, paths))


def remove_folder(folder: UPath) -> None:
    remove_files(folder, files_under(folder))


def latest(out: str | Path | UPath) -> UPath:
    """The folder of the last complete run in `out`, which later runs do not change. A run's own folder is accepted."""
    root = as_path(out)
    for folder in (root / "latest", root):
        if not (folder / MANIFEST).is_file():
            continue
        if is_local(folder):
            return folder.resolve()
        # An object store has no links: there, `latest` holds only the manifest, which names its run.
        if folder.name == "latest":
            return folder.parent / "runs" / json.loads((folder / MANIFEST).read_bytes())["run"]
        return folder
    if any(name.endswith(f"/{MANIFEST}") for name in files_under(root / "runs")):
        raise InputError(f"{out} has no published run. If its night was held, `shelfcast release` publishes it.")
    raise InputError(f"{out} holds no finished run. Give the folder that `shelfcast run --out` wrote.")
