import numpy as np
from numpy import nan
from numpy.testing import assert_allclose

from engine.models.baselines import MovingAverage, Naive, SeasonalNaive
from tests.models.panels import panel_of


def test_naive_repeats_the_last_observation_and_gives_up_without_one():
    assert_allclose(Naive().predict(panel_of([[1, 5, nan], [nan, nan, nan]], 2)).mean, [[5, 5], [nan, nan]])


def test_seasonal_naive_goes_back_another_week_past_a_gap():
    sales = [1, 2, 3, 4, 5, 6, 7, 8, nan, 10]
    assert_allclose(SeasonalNaive().predict(panel_of(sales, 8)).mean, [[4, 5, 6, 7, 8, 2, 10, 4]])


def test_seasonal_naive_uses_the_last_observation_for_days_never_seen():
    assert_allclose(SeasonalNaive().predict(panel_of([3, 9], 7)).mean, [[9, 9, 9, 9, 9, 3, 9]])


def test_the_moving_average_passes_over_stock_outs():
    panel = panel_of([100, 2, 4, 0, 6], 1, in_stock=np.float32([[1, 1, 1, 0, 1]]))
    assert_allclose(MovingAverage(3).predict(panel).mean, [[4]])
