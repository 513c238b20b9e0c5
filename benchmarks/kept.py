"""Results that are kept in the work folder, so that a table can be measured a row at a time."""

import json
from pathlib import Path
from typing import Any


class Kept(dict[str, Any]):
    """`FOLDER/results/NAME.json`, which is written at every assignment."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path = folder / "results" / f"{name}.json"
        super().__init__(self._read())

    def __setitem__(self, key: str, value: Any) -> None:
        self.update(self._read() | {key: value})
        self._path.parent.mkdir(parents=True, exist_ok=True)
        (draft := self._path.with_suffix(".part")).write_text(json.dumps(self, indent=1))
        draft.replace(self._path)

    def _read(self) -> dict[str, Any]:
        return json.loads(self._path.read_text()) if self._path.exists() else {}
