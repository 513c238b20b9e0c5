"""Models by name. Nothing heavy is imported until a model is built."""

import importlib
import importlib.util
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from engine import InputError
from engine.models.objects import ModelObject, named

if TYPE_CHECKING:
    from engine.models.contract import Model


@dataclass(frozen=True)
class Entry:
    target: str
    """`module:Class`, under `engine.models`."""
    seconds: float
    """CPU time to forecast one series of two years of days. Good to a factor of a few."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """What makes the class this model. A job cannot change these."""
    extra: str | None = None


EXTRAS = {"xgboost": "xgboost", "prophet": "prophet", "neural": "neuralforecast", "chronos": "chronos"}
"""The package that each optional extra brings."""

BASELINES = ("naive", "seasonal_naive", "moving_average")
"""Every accuracy table sets these beside the forecast."""

CATALOGUE = {
    "lightgbm": Entry("boosted:Boosted", 1e-4),
    "lag_lightgbm": Entry("boosted:Lagged", 3e-4),
    "smoothed": Entry("smoothed:Smoothed", 1e-5),
    "base_rate": Entry("smoothed:BaseRate", 5e-6),
    "naive": Entry("baselines:Naive", 1e-6),
    "seasonal_naive": Entry("baselines:SeasonalNaive", 1e-6),
    "moving_average": Entry("baselines:MovingAverage", 3e-6),
    "ets": Entry("ets:Ets", 2e-5),
    "theta": Entry("theta:Theta", 2e-5),
    "sarima": Entry("statistical:Sarima", 0.1, {"uses_drivers": False}),
    "sarimax": Entry("statistical:Sarima", 0.15, {"uses_drivers": True}),
    "arma": Entry("statistical:Arma", 5e-3),
    "auto_arima": Entry("statistical:AutoArima", 1.0),
    "auto_ets": Entry("statistical:AutoEts", 0.1),
    "mstl": Entry("statistical:Mstl", 0.05),
    "croston": Entry("statistical:Intermittent", 5e-5, {"method": "croston"}),
    "sba": Entry("statistical:Intermittent", 5e-5, {"method": "sba"}),
    "tsb": Entry("statistical:Intermittent", 5e-5, {"method": "tsb"}),
    "adida": Entry("statistical:Intermittent", 5e-5, {"method": "adida"}),
    "imapa": Entry("statistical:Intermittent", 1e-4, {"method": "imapa"}),
    "recursive_lightgbm": Entry("recursive:Recursive", 5e-4, {"regressor": "lightgbm"}),
    "xgboost": Entry("recursive:Recursive", 5e-4, {"regressor": "xgboost"}, extra="xgboost"),
    "random_forest": Entry("recursive:Recursive", 1e-3, {"regressor": "random_forest"}),
    "ridge": Entry("recursive:Recursive", 3e-4, {"regressor": "ridge"}),
    "lasso": Entry("recursive:Recursive", 3e-4, {"regressor": "lasso"}),
    "quantile_regression": Entry("quantile_regression:QuantileRegression", 3e-4),
    "prophet": Entry("prophet:Prophet", 0.05, extra="prophet"),
    "lstm": Entry("neural:Neural", 5e-4, {"network": "lstm"}, extra="neural"),
    "deepar": Entry("neural:Neural", 5e-4, {"network": "deepar"}, extra="neural"),
    "chronos": Entry("chronos:Chronos", 0.3, extra="chronos"),
}


def check(model: Any) -> str:
    """The name of a built-in model that can run here, of `package.module:Class`, or of an object. Imports nothing."""
    if isinstance(name := named(model), ModelObject):
        return name
    module, _, attribute = name.partition(":")
    if attribute.isidentifier() and all(part.isidentifier() for part in module.split(".")):
        return name
    if name not in CATALOGUE:
        raise InputError(
            f'There is no model "{name}". Choose from {", ".join(CATALOGUE)}, '
            'or name your own as "package.module:Class".'
        )
    extra = CATALOGUE[name].extra
    if extra and importlib.util.find_spec(EXTRAS[extra]) is None:
        raise InputError(
            f'The model "{name}" needs the "{extra}" extra. '
            f'In the Shelfcast folder, run `uv sync --extra {extra}` or `pip install ".[{extra}]"`.'
        )
    return name


def build(name: str, parameters: Mapping[str, Any] | None = None) -> "Model":
    """`parameters` is this model's table of `forecast.parameters`."""
    if isinstance(name := check(name), ModelObject):
        return _adapted(name, parameters or {})
    if entry := CATALOGUE.get(name):
        kind = _load(f"engine.models.{entry.target}")
        return _configured(name, kind, entry.arguments, parameters) if parameters else kind(**entry.arguments)
    try:
        model = _load(name)(**(parameters or {}))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f'The model "{name}" cannot be built: {error}. Its module must be installed or on PYTHONPATH, '
            f'and its class must need no arguments but those under [forecast.parameters."{name}"].'
        ) from error
    if not hasattr(model, "fit"):
        raise InputError(f'The model "{name}" has no `fit` method. See docs/adding-a-model.md.')
    return model


def seconds_per_series(name: str, parameters: Mapping[str, Any] | None = None) -> float:
    """For estimates before a run. A user's model may state its own cost in an attribute of this name."""
    if not isinstance(name, ModelObject) and (entry := CATALOGUE.get(name)):
        return entry.seconds
    return float(getattr(build(name, parameters), "seconds_per_series", 0.0))


def _adapted(name: ModelObject, parameters: Mapping[str, Any]) -> "Model":
    from engine.models.adapters import as_model

    try:
        return as_model(name, name.given(**parameters) if name.is_factory else name.given)
    except TypeError as error:
        raise InputError(f'The model "{name}" cannot be built, or cannot be pickled: {error}.') from error


def _configured(name: str, kind: Any, arguments: dict[str, Any], parameters: Mapping[str, Any]) -> "Model":
    """A built-in model's parameters are its dataclass's fields, and those of the library's learner that it wraps."""
    own = [part.name for part in fields(kind) if part.name not in (*arguments, "learner")] if is_dataclass(kind) else []
    wrapped = kind(**arguments).learner_parameters() if hasattr(kind, "learner_parameters") else []
    known, setting = [*own, *wrapped], f"forecast.parameters.{name}"
    if strangers := [parameter for parameter in parameters if parameter not in known]:
        mend = f"Choose from {', '.join(known)}" if known else f'"{name}" has none'
        raise InputError(f"{setting}.{strangers[0]} is not a parameter. {mend}.")
    values = arguments | {key: value for key, value in parameters.items() if key in own}
    values["learner"] = {key: value for key, value in parameters.items() if key not in own}
    try:
        # Strict, so that `true` is no number. Only from JSON does a strict dataclass take a mapping.
        return TypeAdapter(kind).validate_json(json.dumps(values, default=str), strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").rstrip(". \n")
        if not problem["loc"]:
            raise InputError(f"{setting}: {reason}.") from None
        raise InputError(f"{setting}.{problem['loc'][0]}: {reason}. Got {problem['input']!r:.80}.") from None


def _load(target: str) -> Any:
    module, _, attribute = target.partition(":")
    return getattr(importlib.import_module(module), attribute)
