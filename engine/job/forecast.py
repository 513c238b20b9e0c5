"""The `[forecast]`, `[calendar]` and `[hierarchy]` sections."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from engine.job.section import Section, Source

Quantile = Annotated[float, Field(gt=0, lt=1)]


class Forecast(Section):
    horizon: int = Field(ge=1, le=1000, strict=True)
    quantiles: Annotated[list[Quantile], Field(max_length=99), AfterValidator(lambda given: sorted(set(given)))] = (
        Field(default_factory=lambda: [0.025, 0.1, 0.5, 0.9, 0.975])
    )


class Hierarchy(Section):
    levels: list[list[str]] = Field(default_factory=lambda: [[]], max_length=50)
    method: Literal["auto", "bottom_up", "mint_shrink"] = "auto"
    overrides: Source | None = None
