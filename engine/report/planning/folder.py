"""Where the runs of one job and the planners' decisions on them are."""

from contextlib import suppress
from typing import TYPE_CHECKING

from upath import UPath

from engine import InputError
from engine.results import Result
from engine.runtime.files import is_local

if TYPE_CHECKING:
    from engine.report.planning.log import DecisionLog

DECISIONS = "decisions.sqlite"


def root_of(result: Result) -> UPath:
    """The folder that `run --out` was given, or the run's own if it has been copied out of that."""
    folder = result.folder
    return (
        folder.parent.parent if folder.parent.name == "runs" else folder.parent if folder.name == "latest" else folder
    )


def url_of(result: Result) -> str | None:
    return result.manifest["settings"].get("run", {}).get("decisions")


def has_log(root: UPath, url: str | None) -> bool:
    """Without one, a run or an export need not load the database's libraries."""
    return url is not None or (is_local(root) and (root / DECISIONS).exists())


def open_log(root: UPath, url: str | None) -> "DecisionLog":
    """`url` is the job's `run.decisions`."""
    from sqlalchemy import URL, exc, make_url

    from engine.data.sources.connection import expanded
    from engine.report.planning.log import DecisionLog

    if url is None and not is_local(root):
        raise InputError(f"{root} is not on a disk, so it cannot hold the planners' decisions. Set run.decisions.")
    if url is None:
        return DecisionLog(URL.create("sqlite", database=(root / DECISIONS).path), str(root / DECISIONS))
    with suppress(exc.ArgumentError):
        if (given := make_url(expanded(url, "run.decisions"))).get_backend_name() in ("postgresql", "postgres"):
            return DecisionLog(given.set(drivername="postgresql+psycopg"), url)
    raise InputError(f"run.decisions must be a URL such as postgresql://user:${{PASSWORD}}@host/database. Got {url}.")
