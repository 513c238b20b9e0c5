"""The `[forecast]`, `[holidays]` and `[hierarchy]` sections."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from engine.job.section import Section, Source
from engine.models import registry
from hierarchy.methods import Method

Models = Annotated[list[Annotated[str, AfterValidator(registry.check)]], Field(min_length=1, max_length=12)]
Quantile = Annotated[float, Field(gt=0, lt=1)]


class Forecast(Section):
    horizon: int = Field(ge=1, le=1000, strict=True)
    quantiles: Annotated[list[Quantile], Field(max_length=99), AfterValidator(lambda given: sorted(set(given)))] = (
        Field(default_factory=lambda: [0.025, 0.1, 0.5, 0.9, 0.975])
    )
    models: Models = Field(default_factory=lambda: ["lightgbm", "smoothed", "base_rate"])
    """The leaves' models."""
    aggregate_models: Models = Field(default_factory=lambda: ["smoothed"])
    level_models: dict[str, Models] = Field(default_factory=dict)
    """Other models for single levels of aggregates, by the level's name."""
    ensemble: Literal["simple", "inverse_error", "stacked"] = "stacked"


class Holidays(Section):
    country: str | None = None
    regions: list[str] = Field(default_factory=list, max_length=100)


class Hierarchy(Section):
    levels: list[list[str]] = Field(default=[[]], max_length=50)
    method: Method = "auto"
    middle: str | None = None
    """The level that middle-out keeps, by name."""
    overrides: Source | None = None
