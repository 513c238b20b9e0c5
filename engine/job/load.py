"""From a job file, a mapping and `--set` to a validated job."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from engine.errors import InputError
from engine.job.job import Job
from engine.job.section import listed

JobLike = Job | Mapping[str, Any] | str | Path


def load_job(job: JobLike, settings: Mapping[str, Any] | None = None) -> Job:
    """`settings` maps `section.key` to a value that replaces the job's. Its paths start at the working directory."""
    name, folder, sections = "the job", Path.cwd(), job
    if isinstance(job, str | Path):
        name, folder, sections = str(job), Path(job).parent, _read(Path(job))
    elif isinstance(job, Job):
        sections = job.model_dump(exclude_unset=True)
    merged = {key: dict(value) if isinstance(value, Mapping) else value for key, value in dict(sections).items()}  # type: ignore[arg-type]
    for setting, value in (settings or {}).items():
        section, _, key = setting.partition(".")
        if not key or not isinstance(merged.setdefault(section, {}), dict):
            raise InputError(f'A setting is written section.key=value, such as forecast.horizon=14. Got "{setting}".')
        merged[section][key] = value
    given = {str(item) for value in (settings or {}).values() for item in listed(value) if isinstance(item, str | Path)}
    try:
        return Job.model_validate(merged, context={"folder": folder, "from_working_directory": given})
    except ValidationError as error:
        raise InputError(f"{name}: " + "\n".join(map(_explain, error.errors()[:10]))) from None


def parse_setting(text: str) -> tuple[str, Any]:
    """`section.key=value`, where the value is TOML or bare text."""
    setting, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--set takes section.key=value, such as forecast.horizon=14. Got "{text}".')
    try:
        return setting.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return setting.strip(), value


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read the job file ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: a job file is TOML, which must be saved as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _explain(problem: Any) -> str:
    place = [str(part) for part in problem["loc"]]
    setting, message = ".".join(place), problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "missing":
        return f"{setting} is required."
    if problem["type"] == "extra_forbidden":
        known = _settings_beside(place[:-1])
        close = difflib.get_close_matches(place[-1], known, n=1)
        return f"{setting} is not a setting. " + (
            f"Did you mean {close[0]}?" if close else f"Known: {', '.join(known)}."
        )
    if isinstance(problem["input"], Mapping):
        return f"{setting}: {message}." if setting else f"{message}."
    return f"{setting}: {message[0].lower()}{message[1:]}. Got {problem['input']!r:.80}."


def _settings_beside(place: list[str]) -> list[str]:
    section: type[BaseModel] = Job
    for part in place:
        if part in section.model_fields:
            kind = section.model_fields[part].annotation
            section = next((k for k in (kind, *get_args(kind)) if hasattr(k, "model_fields")), section)  # type: ignore[assignment]
    return list(section.model_fields)
