"""What every model is: a specification that is fitted into a predictor, which returns a prediction."""

from dataclasses import dataclass
from typing import Protocol

from engine.panel import Panel
from engine.panel.arrays import Floats


@dataclass(frozen=True)
class Prediction:
    mean: Floats
    """`(series, horizon)`, never negative. A row of NaN gives a series up: it gets a fallback, which is counted."""
    variance: Floats | None = None
    """`(series, horizon)`, from a model with a distribution of its own. Calibration weighs it against real errors."""


class Predictor(Protocol):
    """Picklable, and safe to call from several threads."""

    def predict(self, panel: Panel) -> Prediction:
        """Forecast the `panel.timeline.horizon` periods after the origin.

        The panel may hold series that `fit` never saw, and may have a later origin. A series' forecast must not
        depend on which other series are in the panel, or on their order.
        """
        ...


class Model(Protocol):
    def fit(self, panel: Panel) -> Predictor:
        """Learn what series share, from a bounded sample in a fixed random order. A local model returns itself."""
        ...
