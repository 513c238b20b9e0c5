"""The `[data]` section: where the sales are, and what their columns mean."""

from typing import Literal

from pydantic import Field

from engine.job.section import Section, Source
from engine.timeline import Frequency


class Data(Section):
    sales: Source
    tables: list[Source] = Field(default_factory=list)
    keys: list[str]
    date: str
    target: str
    attributes: list[str] = Field(default_factory=list)
    price: str | None = None
    drivers: list[str] = Field(default_factory=list)
    in_stock: str | None = None
    missing_rows: Literal["zero", "unknown"] = "zero"
    frequency: Frequency | None = None
    week_start: Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] = "monday"
    lifecycle: Source | None = None
    """Some or all of the keys, with any of `listed`, `delisted`, `closed_from` and `closed_to`."""
