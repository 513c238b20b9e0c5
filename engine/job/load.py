"""From a job file, a mapping and `--set` to a validated job."""

import csv
import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from engine import InputError
from engine.job.database import DatabaseTable, without_password
from engine.job.job import Job
from engine.job.section import listed

JobLike = Job | Mapping[str, Any] | str | Path


def load_job(job: JobLike, settings: Mapping[str, Any] | None = None) -> Job:
    """`settings` maps `section.key` to a value that replaces the job's. Its paths start at the working directory."""
    name, folder = "the job", Path.cwd()
    sections: Mapping[str, Any]
    if isinstance(job, str | Path):
        name, folder, sections = str(job), Path(job).parent, _read(Path(job))
    else:
        sections = job.model_dump(exclude_unset=True) if isinstance(job, Job) else job
    merged = with_settings(sections, settings or {})
    items = [item for value in (settings or {}).values() for item in listed(value)]
    items += [item.get("url") for item in items if isinstance(item, Mapping)]
    given = {str(item) for item in items if isinstance(item, str | Path)}
    file = str(Path(job).absolute()) if isinstance(job, str | Path) else None
    try:
        return Job.model_validate(merged, context={"file": file, "folder": folder, "from_working_directory": given})
    except ValidationError as error:
        raise InputError(f"{name}: " + "\n".join(map(_explain, error.errors()[:10]))) from None


def with_settings(sections: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a job's sections, with each `section.key` of `settings` in its place."""
    merged = dict(sections)
    for setting, value in settings.items():
        *tables, key = next(csv.reader([setting or "."], delimiter="."))  # A name with dots in it is quoted.
        place = merged
        for name in tables:
            if not isinstance(inner := place.get(name, {}), Mapping):
                raise InputError(f'"{setting}" cannot be set, because {name} is not a table.')
            place[name] = dict(inner)
            place = place[name]
        if not tables or not key:
            raise InputError(f'A setting is written section.key=value, such as forecast.horizon=14. Got "{setting}".')
        place[key] = value
    return merged


def parse_setting(text: str) -> tuple[str, Any]:
    """`section.key=value`, where the value is TOML or bare text."""
    setting, equals, value = text.partition("=")
    shown = without_password(text)
    if not equals:
        raise InputError(f'--set takes section.key=value, such as forecast.horizon=14. Got "{shown}".')
    try:
        return setting.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        if value.startswith("[") and value.endswith("]"):
            example = f'{setting}=["a", "b"]'
            raise InputError(
                f"--set {shown}: text in a list needs quotes, which the shell may have removed. "
                f"Write --set '{example}'."
            ) from None
        return setting.strip(), value


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read the job file ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: a job file is TOML, which must be saved as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        escape = "hex value" in str(error) or "Unescaped" in str(error)
        mend = r" Put a path with backslashes in single quotes, as in 'C:\data\sales.csv'." if escape else ""
        raise InputError(f"{path}: not valid TOML: {error}.{mend}") from None


def _explain(problem: Any) -> str:
    place = [str(part) for part in problem["loc"] if part != "[key]"]
    setting, message = ".".join(place), problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "missing":
        return f"{setting} is required."
    if problem["type"] == "extra_forbidden":
        return f"{setting} is not a setting. {_what_was_meant(place)}"
    if isinstance(problem["input"], Mapping) or hasattr(problem["input"], "columns"):
        return f"{message}." if message.startswith(setting and f"{setting}.") else f"{setting}: {message}."
    got = "" if place[-1] == "url" else f" Got {without_password(repr(problem['input'])):.80}."
    return f"{setting}: {message[0].lower()}{message[1:]}.{got}"


def _what_was_meant(place: list[str]) -> str:
    if homes := [section for section in Job.model_fields if place[-1] in _settings_beside([section])]:
        return f"It belongs under [{homes[0]}]."
    known = _settings_beside(place[:-1])
    close = difflib.get_close_matches(place[-1], known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Known: {', '.join(known)}."


def _settings_beside(place: list[str]) -> list[str]:
    section: type[BaseModel] = Job
    for part in place:
        if part in section.model_fields:
            kind = section.model_fields[part].annotation
            kinds = [DatabaseTable] if "DatabaseTable" in repr(kind) else (kind, *get_args(kind))
            section = next((k for k in kinds if hasattr(k, "model_fields")), section)  # type: ignore[assignment]
    return list(section.model_fields)
