"""The checks must catch the faults that they are there for."""

import numpy as np
import pytest

from engine.models import checks
from engine.models.baselines import MovingAverage
from engine.models.contract import Prediction
from engine.models.local import Local


def average(panel):
    return MovingAverage().predict(panel).mean


class Remembers(Local):
    """Keeps the longest history that it has seen."""

    longest = None

    def fit(self, panel):
        return Remembers()

    def predict(self, panel):
        if self.longest is None or panel.timeline.history > self.longest.timeline.history:
            self.longest = panel
        return Prediction(average(self.longest))


class PoolsTheShard(Local):
    def predict(self, panel):
        return Prediction(0.9 * average(panel) + 0.1 * average(panel).sum() / max(average(panel).size, 1))


class FavoursTheFirstRow(Local):
    def predict(self, panel):
        return Prediction(average(panel) + (np.arange(len(panel)) == 0)[:, None])


class WritesToItsInput(Local):
    def predict(self, panel):
        np.nan_to_num(panel.sales, copy=False)


class HoldsALambda(Local):
    def __init__(self):
        self.predict = lambda panel: Prediction(average(panel))


class DividesByTheMean(Local):
    def predict(self, panel):
        return Prediction(np.where(average(panel) == 0, np.inf, average(panel)))


class GivesEverythingUp(Local):
    def predict(self, panel):
        return Prediction(average(panel) * np.nan)


@pytest.mark.parametrize(
    ("model", "check", "message"),
    [
        (Remembers, checks.does_not_look_ahead, "after the origin"),
        (PoolsTheShard, checks.ignores_sharding_and_threads, "other series"),
        (FavoursTheFirstRow, checks.ignores_row_order, "row order"),
        (WritesToItsInput, checks.forecasts_ordinary_series, "read-only"),
        (HoldsALambda, checks.survives_pickling, "lambda"),
        (DividesByTheMean, checks.survives_degenerate_series, "finite"),
        (GivesEverythingUp, checks.forecasts_ordinary_series, "given up"),
    ],
)
def test_a_faulty_model_is_caught(model, check, message):
    with pytest.raises(Exception, match=message):
        check(checks.Trial(model()))
