import numpy as np
from numpy import nan
from numpy.testing import assert_allclose

from engine.models.one_by_one import OneByOne
from engine.panel import Driver
from tests.models.panels import panel_of


class Moody(OneByOne):
    def forecast(self, series):
        return {1: [4, -1], 2: [4, nan], 3: [4, 1e6]}[series.filled[-1]]


def test_a_failed_or_runaway_fit_gives_up_that_series_alone():
    sales = [[9, 1], [9, 2], [9, 3], [9, 4], [0, 0], [7, 7], [nan, nan]]
    expected = [[4, 0], [nan, nan], [nan, nan], [nan, nan], [0, 0], [7, 7], [nan, nan]]
    assert_allclose(Moody().predict(panel_of(sales, 2)).mean, expected)


class CountsDrivers(OneByOne):
    uses_drivers = True

    def forecast(self, series):
        return np.full(series.timeline.horizon, series.drivers.shape[1])


def test_drivers_that_are_constant_rare_or_repeated_are_left_out():
    t = np.arange(102)[None]
    flags = {"useful": t % 3 == 0, "its opposite": t % 3 != 0, "always": t >= 0, "once": t == 50, "future": t > 99}
    drivers = {name: Driver("flag", values.astype(np.float32)) for name, values in flags.items()}
    assert_allclose(CountsDrivers().predict(panel_of(t[:, :100], 2, drivers=drivers)).mean, [[1, 1]])
