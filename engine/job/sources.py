"""Every table that a job names, found by the settings' types so that a new one cannot be forgotten."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import BaseModel

from engine.job.section import Source

Part = TypeVar("Part", bound=BaseModel)

NOT_INPUTS = ("monitor.",)
"""No forecast depends on these, and a fault in one stops no run."""


def sources(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, Source]]:
    """By their settings: `data.sales`, `data.tables[0]`, `stock.inventory`."""
    for name, declared in get_type_hints(type(section), include_extras=True).items():
        value = getattr(section, name) if name in type(section).model_fields and prefix not in NOT_INPUTS else None
        if isinstance(value, list) and _holds_source(declared):
            yield from ((f"{prefix}{name}[{place}]", source) for place, source in enumerate(value))
        elif value is not None and _holds_source(declared):
            yield prefix + name, value
        elif isinstance(value, BaseModel):
            yield from sources(value, f"{prefix}{name}.")


def with_sources(section: Part, new: Mapping[str, Source], prefix: str = "") -> Part:
    changes: dict[str, Any] = {}
    for name, value in section:
        setting = prefix + name
        if setting in new:
            changes[name] = new[setting]
        elif any(other.startswith(f"{setting}[") for other in new):
            changes[name] = [new.get(f"{setting}[{place}]", source) for place, source in enumerate(value)]
        elif any(other.startswith(f"{setting}.") for other in new):
            changes[name] = with_sources(value, new, f"{setting}.")
    return section.model_copy(update=changes)


def _holds_source(declared: Any) -> bool:
    return declared == Source or any(map(_holds_source, get_args(declared)))
