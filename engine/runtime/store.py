"""A folder of named values that the driver and its tasks share."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

from upath import UPath

from engine.runtime.files import PARTIAL, files_under, is_local, remove_files, writing
from engine.runtime.fingerprint import digest

Value = TypeVar("Value")


@dataclass(frozen=True)
class Stored(Generic[Value]):
    """A handle to a value in a store. It is small, so stages pass it between them in place of the value."""

    path: UPath

    def load(self) -> Value:
        with self.path.open("rb") as file:
            return pickle.load(file)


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
        with writing(self.folder / name) as file:
            pickle.dump(value, file, protocol=pickle.HIGHEST_PROTOCOL)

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
        if self.has(f"{folder}/result"):
            return self.load(f"{folder}/result")
        result = make()
        self.save(f"{folder}/result", result)
        return result

    def remove_unkept(self) -> None:
        """Half-written files go too, which a killed run may have left in a folder that is kept."""
        marks = set(files_under(self.marks))

        def is_kept(name: PurePosixPath) -> bool:
            return name.suffix != PARTIAL and any(digest(str(entry)) in marks for entry in (name, *name.parents))

        remove_files(self.folder, [name for name in self.names() if not is_kept(PurePosixPath(name))])
