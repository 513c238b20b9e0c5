"""The finished runs in a folder: `runs/<name>/`, and `latest`, which points at one of them."""

import json
import re
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from upath import UPath

from engine import InputError
from engine.runtime.files import (
    MANIFEST,
    PARTIAL,
    files_under,
    is_link,
    is_local,
    make_durable,
    remove_files,
    write_text,
)

RUN_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{6}")
CONTENTS = ".contents"
"""Lists the files that a run wrote, which are the only ones that pruning removes."""
HELD_KEPT = 3
"""Held runs are counted apart, so that they never push out a published one."""


def new_name() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}.{now.microsecond // 1000:03d}Z-{uuid.uuid4().hex[:6]}"


def latest_name(root: UPath) -> str | None:
    """None when there is no run yet. A `latest` that is someone else's is refused."""
    link = root / "latest"
    if not is_link(link) and (not link.exists() or (link.is_dir() and not any(link.iterdir()))):
        return None
    try:
        name = json.loads((link / MANIFEST).read_bytes())["run"]
    except (OSError, ValueError, KeyError, TypeError):
        name = link.resolve().name if is_link(link) else None
    if not RUN_NAME.fullmatch(str(name)):
        raise InputError(f"{link} exists, and is not a Shelfcast run. Move it, or choose another --out.")
    return str(name)


def finished(root: UPath) -> list[UPath]:
    """The runs that were published: the latest first, then from new to old."""
    newest = latest_name(root)
    runs = [run for run in _runs(root) if (run / MANIFEST).exists() and (run.name == newest or not is_held(run))]
    if newest and _is_real_folder(root / "latest"):
        return [root / "latest", *(run for run in runs if run.name != newest)]
    return sorted(runs, key=lambda run: run.name != newest)


def is_held(run: UPath) -> bool:
    try:
        return bool(json.loads((run / MANIFEST).read_bytes())["held"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def waiting(root: UPath) -> UPath | None:
    """The newest run, if it is held."""
    newest = next((run for run in _runs(root) if (run / MANIFEST).exists()), None)
    return newest if newest and is_held(newest) and newest.name > (latest_name(root) or "") else None


def seal(run: UPath, manifest: dict[str, Any]) -> None:
    """Write the manifest, after which the run counts as finished."""
    remove_files(run, [name for name in files_under(run) if name.endswith(PARTIAL)])
    make_durable(run, written := files_under(run))
    write_text(json.dumps(written), run / CONTENTS)
    write_manifest(run, manifest)


def write_manifest(run: UPath, manifest: dict[str, Any]) -> None:
    write_text(json.dumps(manifest, indent=2, ensure_ascii=False, default=_plain) + "\n", run / MANIFEST)


def make_latest(root: UPath, run: UPath) -> UPath:
    """Switch `latest` in one step. Returns where the run now is."""
    link = root / "latest"
    if not is_local(root):
        (link / MANIFEST).write_bytes((run / MANIFEST).read_bytes())
        return run
    # Relative, so that the folder can be moved. It is valid once it has been renamed.
    new_link = run.with_name(f".latest{PARTIAL}")
    new_link.unlink(missing_ok=True)
    try:
        new_link.symlink_to(Path("runs", run.name), target_is_directory=True)
        replacement, place = new_link, run
    except OSError:  # This file system has no links, so the run itself becomes `latest`.
        replacement, place = run, link
    if _is_real_folder(link):
        _retire(root)
    elif place == link:
        link.unlink(missing_ok=True)
    try:
        replacement.replace(link)
    except PermissionError:  # Windows cannot rename onto a link to a folder.
        if not is_link(link):
            raise
        link.unlink()
        replacement.replace(link)
    return place


def prune(root: UPath, keep: int | None = None) -> None:
    """With no `keep`, only held runs go. Those also go once they are older than every published run."""
    published, runs = finished(root)[:keep], _runs(root)
    oldest = min(latest_name(root) or "", *(run.name for run in published)) if published else ""
    held = [run for run in runs if run.name > oldest and is_held(run)][:HELD_KEPT]
    for run in runs:
        if run not in published and run not in held:
            _remove(run)


def _remove(run: UPath) -> None:
    with suppress(FileNotFoundError, ValueError):  # With no readable list, nothing is known to be ours.
        written = set(json.loads((run / CONTENTS).read_bytes()))
        # The manifest goes first and the list last, so that a run that is half removed is finished off next time.
        for names in ([MANIFEST], written.intersection(files_under(run)), [CONTENTS]):
            remove_files(run, names)


def _runs(root: UPath) -> list[UPath]:
    folder = root / "runs"
    runs = [run for run in folder.iterdir() if RUN_NAME.fullmatch(run.name)] if folder.is_dir() else []
    return sorted((run for run in runs if not is_link(run)), key=lambda run: run.name, reverse=True)


def _is_real_folder(link: UPath) -> bool:
    """As `latest` is after a copy that follows links."""
    return is_local(link) and link.is_dir() and not link.is_symlink()


def _retire(root: UPath) -> None:
    link, name = root / "latest", latest_name(root)
    if name is None:
        link.rmdir()
        return
    place = root / "runs" / name
    _remove(place)  # The copy holds this run twice.
    if place.exists():  # With files that are not ours.
        place.rename(place.with_name(f"{name}-copy-{uuid.uuid4().hex[:6]}"))
    link.rename(place)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as JSON's; dates and paths as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
