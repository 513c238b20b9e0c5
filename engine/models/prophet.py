"""Prophet: a piecewise trend, Fourier seasons and the drivers. It suits aggregates, not slow movers."""

import logging

import pandas as pd
import prophet

from engine.models.one_by_one import OneByOne, Series
from engine.panel.arrays import Floats

logging.getLogger("cmdstanpy").disabled = True  # It logs two lines for each fit, and resets its own level.
logging.getLogger("prophet").setLevel(logging.ERROR)


class Prophet(OneByOne):
    uses_drivers = True

    def forecast(self, series: Series) -> Floats:
        frame = pd.DataFrame(series.drivers).add_prefix("driver_")
        model = prophet.Prophet(uncertainty_samples=0)
        for name in frame.columns:
            model.add_regressor(name)
        frame["ds"] = series.timeline.starts.tail(len(frame)).to_numpy().astype("datetime64[ns]")
        periods = len(series.observed)
        model.fit(frame[:periods].assign(y=series.observed), algorithm="LBFGS", seed=0)
        return model.predict(frame[periods:])["yhat"].to_numpy()
