"""The base of models that learn nothing across series."""

from typing import Self

from engine.panel import Panel


class Local:
    """Each series is fitted on its own history inside `predict`, so the model is its own predictor."""

    def fit(self, panel: Panel) -> Self:
        return self
