"""The `[forecast]`, `[holidays]` and `[hierarchy]` sections."""

from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PlainSerializer, PlainValidator, model_validator

from engine.job.section import Section, Source, listed
from engine.models import registry
from engine.models.objects import MAIN, ModelObject, told_apart
from hierarchy.methods import Method


def _a_list_of_columns(level: Any) -> Any:
    if isinstance(level, str):
        raise ValueError('a level is a list of its own. Write [["a"], ["b"]] for two levels, or [["a", "b"]] for one')
    return level


def _recorded(name: str, info: Any) -> Any:
    return name.recorded if isinstance(name, ModelObject) and info.mode == "json" else name


Model = Annotated[str, PlainValidator(registry.check), PlainSerializer(_recorded)]
Models = Annotated[list[Model], Field(min_length=1, max_length=12), BeforeValidator(listed), AfterValidator(told_apart)]
Quantiles = Annotated[
    list[Annotated[float, Field(gt=0, lt=1)]],
    Field(max_length=99),
    BeforeValidator(listed),
    AfterValidator(lambda given: sorted(set(given))),
]
Level = Annotated[list[str], BeforeValidator(_a_list_of_columns)]


class Forecast(Section):
    horizon: int = Field(ge=1, le=1000, strict=True)
    """The number of periods to forecast."""
    quantiles: Quantiles = Field(default_factory=lambda: [0.025, 0.1, 0.5, 0.9, 0.975])
    """The quantiles to write beside the mean."""
    effort: Literal["standard"] = "standard"
    """There is no higher effort: more models and refits took several times as long, and were no more accurate."""
    models: Models = Field(default_factory=lambda: ["lightgbm", "smoothed"])
    """The leaves' models. Unless they are named, a small job gets more."""
    aggregate_models: Models = Field(default_factory=lambda: ["smoothed"])
    """The models for every level above the leaves."""
    level_models: dict[str, Models] = Field(default_factory=dict)
    """Other models for single levels of aggregates, by the level's name."""
    ensemble: Literal["simple", "inverse_error", "stacked"] = "stacked"
    """How several models are weighted: equally, by the inverse of their errors, or by stacking."""
    refits: int = Field(default=1, ge=1, le=12)
    """Earlier origins at which the models are fitted again, for the hindcasts."""
    seasonal_hindcasts: bool = False
    """Also hindcast the coming periods as they were a year ago, given three years of history. Small jobs do so."""
    parameters: dict[Model, dict[str, JsonValue]] = Field(default_factory=dict)
    """Each model's own, by the model's name."""

    @model_validator(mode="after")
    def _parameters_suit_their_models(self) -> "Forecast":
        # A user's model is left to `check_models`: reading a job must not run their code.
        for name, parameters in self.parameters.items():
            if name in registry.CATALOGUE:
                registry.build(name, parameters)
        return self

    def models_of(self, level: str) -> list[str]:
        """Of a level of aggregates."""
        return self.level_models.get(level, self.aggregate_models)

    def check_models(self) -> None:
        """Builds the user's own models, so that a mistake in one shows before any data is read."""
        for name in chain(self.every_model, self.parameters):
            if isinstance(name, ModelObject) or name not in registry.CATALOGUE:
                registry.build(name, self.parameters.get(name))

    @property
    def every_model(self) -> list[str]:
        return list(chain(self.models, self.aggregate_models, *self.level_models.values()))

    @property
    def model_objects(self) -> list[ModelObject]:
        return [name for name in self.every_model if isinstance(name, ModelObject)]

    @property
    def own_modules(self) -> set[str]:
        """The top-level modules in which the user's own models are written."""
        named = {name.partition(":")[0].partition(".")[0] for name in self.every_model if ":" in name}
        return (named | {name.own_module or MAIN for name in self.model_objects}) - {MAIN}


class Holidays(Section):
    country: str | None = None
    """An ISO 3166 code, such as `US`. Its public holidays become events."""
    regions: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list, max_length=100)
    """Codes of that country's regions, whose holidays are added."""


class Hierarchy(Section):
    levels: list[Level] = Field(default=[[]], max_length=50)
    """The aggregates to forecast, each a list of keys and attributes. `[]` is the total."""
    method: Method = "auto"
    """How the levels are reconciled, so that they add up."""
    middle: str | None = None
    """The level that middle-out keeps, by name."""
    overrides: Annotated[list[Source], BeforeValidator(listed)] | None = None
    """A row of a later table replaces an earlier table's for the same node and period."""
