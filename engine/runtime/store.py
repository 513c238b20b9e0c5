"""A folder of named values that the driver and its tasks share."""

import io
import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from upath import UPath

from engine.runtime.checksums import Checksums, checksum, record, recording
from engine.runtime.files import PARTIAL, as_path, files_under, is_local, remove_files, writing
from engine.runtime.fingerprint import digest

Value = TypeVar("Value")


@dataclass(frozen=True)
class Stored(Generic[Value]):
    """A handle to a value in a store. It is small, so stages pass it between them in place of the value."""

    path: UPath

    def load(self) -> Value:
        with self.path.open("rb") as file:
            return pickle.load(file)


def stored_in(value: Any) -> list[UPath]:
    """The files of all the handles that a value holds, at any depth."""
    paths: list[UPath] = []

    class Finder(pickle.Pickler):
        def persistent_id(self, item: Any) -> bool | None:
            if isinstance(item, Stored):
                paths.append(item.path)
            return True if isinstance(item, Stored | np.ndarray | pl.DataFrame) else None

    Finder(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return paths


def array_bytes(value: Any) -> int:
    """The size of all the arrays that a value holds, found without copying them."""
    arrays: list[pickle.PickleBuffer] = []
    pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return sum(memoryview(array).nbytes for array in arrays)


class _SparingPickler(pickle.Pickler):
    """Keeps only the shape of an array of zeros, as the models' own variance usually is."""

    def reducer_override(self, item: Any) -> Any:
        is_floats = type(item) is np.ndarray and item.dtype.kind == "f" and item.flags.writeable
        if is_floats and item.size and not item.flat[0] and not item.any():
            return np.zeros, (item.shape, item.dtype)
        return NotImplemented


@dataclass(frozen=True)
class Store:
    """Names may contain slashes. Values are pickles, so the folder must be as trusted as the code."""

    folder: UPath
    marks: UPath
    """Where `keep` leaves its marks, since tasks on other machines call it too."""

    def path(self, name: str) -> UPath:
        """A place to write to directly, best through `engine.runtime.files`. Its parent folder exists."""
        path = self.folder / name
        if is_local(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def within(self, folder: str) -> "Store":
        return Store(self.folder / folder, self.marks)

    def put(self, name: str, value: Value) -> Stored[Value]:
        self.save(name, value)
        return Stored(self.folder / name)

    def save(self, name: str, value: Any) -> None:
        with writing(self.folder / name, durable=False) as file:
            _SparingPickler(file, pickle.HIGHEST_PROTOCOL).dump(value)

    def load(self, name: str) -> Any:
        return Stored[Any](self.folder / name).load()

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def names(self) -> list[str]:
        return files_under(self.folder)

    def keep(self, name: str) -> None:
        """Spare this entry, or everything under it, when the run finishes."""
        if is_local(self.marks):
            self.marks.mkdir(parents=True, exist_ok=True)
        (self.marks / digest(str(PurePosixPath(name)))).write_bytes(b"")

    def remembered(self, folder: str, make: Callable[[], Value]) -> Value:
        """What `make` returned, now or in an earlier run. It may write files in `folder`, which is kept."""
        self.keep(folder)
        found = self.load_checked(f"{folder}/result")
        return (found or self.make_checked(f"{folder}/result", make))[0]

    def make_checked(self, name: str, make: Callable[[], Value]) -> tuple[Value, Checksums]:
        """Saves what `make` returns, with checksums of the files that it writes."""
        with recording() as files:
            value = make()
        self.save_checked(name, value, files)
        return value, files

    def load_checked(self, name: str, *, with_files: bool = True) -> tuple[Any, Checksums] | None:
        """The value and its files. None if any of them is missing or damaged."""
        try:
            data = memoryview((self.folder / name).read_bytes())
            if len(data) <= 4 or zlib.crc32(data[4:]) != int.from_bytes(data[:4]):
                return None
            value, inside, outside = pickle.loads(data[4:])
            files = {str(self.folder / file): mark for file, mark in inside.items()} | outside
            if with_files and any(checksum(as_path(file)) != mark for file, mark in files.items()):
                return None
        except FileNotFoundError:
            return None
        record(files)
        return value, files

    def save_checked(self, name: str, value: Any, files: Checksums) -> None:
        """The store's own files are named from its folder, so that it can be moved."""
        prefix = f"{self.folder / '_'}".removesuffix("_")
        inside = {file.removeprefix(prefix): mark for file, mark in files.items() if file.startswith(prefix)}
        outside = {file: mark for file, mark in files.items() if not file.startswith(prefix)}
        data = pickle.dumps((value, inside, outside), protocol=pickle.HIGHEST_PROTOCOL)
        with writing(self.folder / name, durable=False) as file:
            file.write(zlib.crc32(data).to_bytes(4))
            file.write(data)

    def remove_unkept(self) -> None:
        """Half-written files go too, which a killed run may have left in a folder that is kept."""
        marks = set(files_under(self.marks))

        def is_kept(name: PurePosixPath) -> bool:
            return name.suffix != PARTIAL and any(digest(str(entry)) in marks for entry in (name, *name.parents))

        remove_files(self.folder, [name for name in self.names() if not is_kept(PurePosixPath(name))])
