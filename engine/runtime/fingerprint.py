"""What must be the same for earlier work to be reused: the code, its libraries and the settings."""

import hashlib
import importlib.metadata
import importlib.util
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from engine.job import Job
from engine.job.run import PLACEMENT

PACKAGES = ("engine", "hierarchy")
LIBRARIES = (
    *(
        "shelfcast",
        "polars",
        "pyarrow",
        "numpy",
        "scipy",
        "numba",
        "lightgbm",
        "holidays",
        "python-dateutil",
        "fastexcel",
    ),
    *("statsforecast", "mlforecast", "hierarchicalforecast", "scikit-learn", "xgboost", "xgboost-cpu"),
    *("coreforecast", "utilsforecast", "statsmodels", "pandas", "dtaidistance", "prophet", "cmdstanpy"),
    *("neuralforecast", "pytorch-lightning", "torch", "chronos-forecasting", "transformers"),
)


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hashed.update(len(data).to_bytes(8))
        hashed.update(data)
    return hashed.hexdigest()[:24]


@cache
def versions() -> dict[str, str]:
    """Of Python, and of the installed libraries that can change a result."""
    found = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            found[library] = importlib.metadata.version(library)
    return found


@cache
def code_fingerprint() -> str:
    """Changes with any edit to Shelfcast's source, and with its libraries' versions."""
    return digest(repr(versions()), *(source_fingerprint(package) for package in PACKAGES))


def job_code_fingerprint(job: Job) -> str:
    """The same, with the user's own models."""
    objects = (name.pickled() for name in job.forecast.model_objects)
    return digest(code_fingerprint(), *map(source_fingerprint, own_modules(job)), *objects)


def settings_fingerprint(job: Job) -> str:
    return digest(job.model_dump_json(exclude={"run": set(PLACEMENT)}))


def source_fingerprint(module: str) -> str:
    source = source_of(module)
    if source is None:
        return ""
    return digest(*(file.read_bytes() for file in (sorted(source.rglob("*.py")) if source.is_dir() else [source])))


def sources_to_ship(job: Job) -> list[str]:
    """What a cluster needs beyond installed libraries: Shelfcast itself, and the user's own models."""
    return [str(source) for module in (*PACKAGES, *own_modules(job)) if (source := source_of(module))]


def source_of(module: str) -> Path | None:
    """The folder of a top-level package, or the file of a lone module. It is not imported."""
    spec = importlib.util.find_spec(module)
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec.origin and spec.has_location else None


def own_modules(job: Job) -> list[str]:
    """The top-level modules of the user's own models."""
    return sorted(job.forecast.own_modules - set(PACKAGES))
