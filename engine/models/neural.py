"""neuralforecast's LSTM and DeepAR, trained across the series of the sample."""

import logging
import threading
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MSE, DistributionLoss
from neuralforecast.models import LSTM, DeepAR
from pydantic import PositiveInt

from engine.models import inputs
from engine.models.contract import Prediction, Predictor
from engine.panel import Panel
from engine.panel.arrays import Floats

for _name in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=_name)

CELLS = 2_000_000

_LOCK = threading.Lock()
"""One call at a time: a network keeps its state on itself, its seeds are global, and PyTorch uses every core."""


@dataclass(frozen=True)
class Neural:
    network: Literal["lstm", "deepar"]
    steps: PositiveInt = 400

    def fit(self, panel: Panel) -> Predictor:
        sample, yearly = inputs.training_sample(panel, CELLS), inputs.spans_two_years(panel.timeline)
        # Each batch needs a series with two observations close enough to lie in one window.
        observed = np.isfinite(inputs.recent(sample)[0])
        sample = sample.take(np.flatnonzero((observed[:, 1:] & observed[:, :-1]).any(axis=1)))
        if not len(sample):
            return inputs.NothingLearned()
        past, future = _frames(sample, yearly, panel.timeline.horizon)
        with _LOCK:
            forecaster = NeuralForecast([self._build(panel, future.columns[2:])], freq=1)
            forecaster.fit(past)
        forecaster.dataset = None  # The sample need not travel to every shard with the weights.
        return NeuralPredictor(forecaster, yearly, has_variance=self.network == "deepar")

    def _build(self, panel: Panel, covariates: list[str]) -> Any:
        horizon = panel.timeline.horizon
        shape = {"h": horizon, "input_size": panel.timeline.calendar.lookback, "futr_exog_list": covariates}
        training = {"max_steps": self.steps, "val_check_steps": self.steps, "learning_rate": 0.005, "num_lr_decays": 3}
        windows = {"batch_size": 8, "windows_batch_size": 128, "start_padding_enabled": True}
        scaling = {"scaler_type": "identity", "gradient_clip_val": 1.0}
        quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
        common = shape | training | windows | scaling | quiet | {"alias": "mean", "devices": 1}
        if self.network == "lstm":
            return LSTM(loss=MSE(), encoder_n_layers=1, encoder_hidden_size=48, decoder_hidden_size=48, **common)
        loss = DistributionLoss("Normal", level=[], return_params=True)
        size = {"lstm_n_layers": 1, "lstm_hidden_size": 48, "lstm_dropout": 0.0}
        return DeepAR(loss=loss, h_train=horizon, trajectory_samples=1, **size, **common)


@dataclass(frozen=True)
class NeuralPredictor:
    forecaster: NeuralForecast
    yearly: bool
    has_variance: bool

    def predict(self, panel: Panel) -> Prediction:
        return inputs.predict_in_batches(panel, 2048, self._predict, self.has_variance)

    def _predict(self, panel: Panel) -> Prediction:
        # A network predicts in whole blocks of the horizon that it was trained for.
        horizon, block = panel.timeline.horizon, self.forecaster.h
        steps = -(-horizon // block) * block
        past, future = _frames(panel, self.yearly, steps)
        with _LOCK:
            forecast = self.forecaster.predict(past, futr_df=future, h=steps).sort("unique_id", "ds")
        centre, spread = _scale(inputs.recent(panel)[0])

        def in_units(column: str) -> Floats:
            return forecast[column].to_numpy().reshape(len(panel), -1)[:, :horizon] * spread

        return Prediction(centre + in_units("mean"), in_units("mean-scale") ** 2 if self.has_variance else None)


def _scale(history: Floats) -> tuple[Floats, Floats]:
    """Each `(series, 1)`. A series that never varied has no spread, so it is forecast to stay as it is."""
    centre = inputs.known_mean(history)
    return centre, np.sqrt(inputs.known_mean((history - centre) ** 2))


def _frames(panel: Panel, yearly: bool, steps: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The standardised past, and the covariates of the next `steps` periods. Past the horizon they stand still."""
    history, window = inputs.recent(panel)
    origin, beyond = history.shape[1], ((0, 0), (0, steps - panel.timeline.horizon))
    columns = inputs.covariates(panel, yearly)
    named = {f"x{index}": np.pad(column[:, window], beyond, "edge") for index, column in enumerate(columns)}
    centre, spread = _scale(history)
    sales = np.nan_to_num((inputs.fill_gaps(history) - centre) / np.where(spread > 0, spread, 1))
    past = inputs.long_frame({"y": sales, "available_mask": np.isfinite(history), **named}, len(panel), range(origin))
    return past, inputs.long_frame(named, len(panel), range(origin, origin + steps))
