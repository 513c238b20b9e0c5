"""The fast paths, each against a slow and obvious reference."""

import numpy as np
import pytest

from engine.forecasting.assortment import lost_demand
from engine.forecasting.pricing.curves import Curves
from engine.forecasting.pricing.terms import PRICE, Term
from engine.forecasting.seasonality.anchors import place_anchors
from engine.forecasting.seasonality.events import shopping_feasts
from engine.forecasting.seasonality.window_grid import sum_stretches, window_grid
from engine.forecasting.seasonality.window_tests import deviance, window_sums
from engine.job.forecast import Holidays
from engine.models.features.history import observed_cells
from engine.models.smoothed import Smoothed
from engine.models.theta import Theta
from tests.panels import panel_of

VIEWS = {
    "whole": lambda array: array,
    "cut": lambda array: array[1::2, 3:-2],
    "reversed": lambda array: array[::-1, ::-1],
    "transposed": lambda array: array.T,
    "one row for all": lambda array: np.broadcast_to(array[2], array.shape),
    "float64": lambda array: array.astype(float),
    "no series": lambda array: array[:0],
}


@pytest.mark.parametrize("view", VIEWS)
def test_kernels_read_any_view_of_a_matrix(view):
    random = np.random.default_rng(0)
    sales = VIEWS[view](np.where(random.random((9, 40)) < 0.2, np.nan, random.poisson(2, (9, 40))).astype(np.float32))
    effects = VIEWS[view](random.random((9, 40), np.float32))
    expected = np.nan_to_num(sales), effects * np.isfinite(sales)
    np.testing.assert_array_equal(observed_cells(sales, effects, None), expected)


def test_the_smoothed_model_is_theta_on_sales_cleared_of_their_effects():
    random = np.random.default_rng(1)
    level = np.exp(np.cumsum(random.normal(0, 0.05, (150, 200)), axis=1) + random.normal(0, 2, (150, 1)))
    effects = random.uniform(0.5, 2, (150, 228)).astype(np.float32)
    sales = np.where(random.random(level.shape) < 0.1, np.nan, random.poisson(level * effects[:, :200]))
    sales[np.arange(200) < np.append(random.integers(0, 200, 140), np.arange(191, 201))[:, None]] = np.nan
    sales[0] = 0
    reference = Theta(seasonal=False).predict(panel_of(sales / effects[:, :200])).mean * effects[:, 200:]
    found = Smoothed().predict(panel_of(sales, effects=effects)).mean
    # Rounding may choose the other of two smoothing constants that fit equally well.
    assert np.isclose(found, reference, 1e-3, 1e-4, equal_nan=True).all(axis=1).mean() > 0.97
    assert not found[0].any() and np.isnan(found[-1]).all()


@pytest.mark.parametrize(("frequency", "history"), [("daily", 800), ("weekly", 130), ("monthly", 40)])
def test_the_grid_sums_each_window_as_a_direct_search_would(frequency, history):
    panel = panel_of(np.ones((1, history)), 1, frequency)
    anchors = place_anchors(shopping_feasts(panel, Holidays()), panel.timeline)
    grid = window_grid(anchors, history, panel.timeline.calendar.periods_in_year, 7 if frequency == "daily" else 1)
    amounts = np.pad(np.random.default_rng(2).random((2, history)), ((0, 0), (1, 1)))
    (sold, due), totals = amounts.cumsum(axis=1), np.zeros((2, len(grid.periods) + 1))
    sum_stretches(sold, due, grid, totals)
    positions = anchors.positions.repeat(np.diff(grid.firsts), axis=0)
    direct = [window_sums(sold, due, at, *edges) for at, edges in zip(positions, grid.edges, strict=True)]
    np.testing.assert_allclose(np.diff(totals[:, grid.bounds]).T, direct, atol=1e-9)


def test_the_bound_on_the_deviance_never_hides_a_better_window():
    for y, e in np.random.default_rng(3).uniform(0, 100, (500, 2)):
        exact = 2 * (y * np.log(y / e) + (100 - y) * np.log((100 - y) / (100 - e)))
        assert deviance(y, e, 100.0, 100.0, 0.999 * exact) == pytest.approx(exact)


def test_recent_lost_demand_is_the_end_of_the_whole_history_of_it():
    random = np.random.default_rng(4)
    in_stock = (random.random((20, 600)) > 0.2).astype(np.float32)
    in_stock[0, 200:] = 0
    panel = panel_of(random.poisson(5 * in_stock), in_stock=in_stock)
    np.testing.assert_allclose(lost_demand(panel, first=550), lost_demand(panel)[:, 550:], rtol=0.01)


REFERENCES = {
    PRICE: lambda values, usual: np.log((values / usual).clip(0.25, 4)),
    Term("x", "flag", "x"): lambda values, usual: values > 0,
    Term("x=b", "label", "x", 2): lambda values, usual: values == 2,
    Term("x", "linear", "x", low=1, high=7, unit=2): lambda values, usual: (values.clip(1, 7) - usual) / 2,
    Term("x", "log", "x", low=1, high=7, unit=2): lambda values, usual: np.log(values.clip(1, 7) / usual) / 2,
}


@pytest.mark.parametrize("term", REFERENCES, ids=lambda term: term.kind)
def test_a_factor_is_the_exponential_of_its_coefficient_times_its_term(term):
    values = np.random.default_rng(5).choice(np.float32([np.nan, 0, 1, 2, 3, 30]), (3, 40)).repeat(2, axis=1)
    usual, coefficients = np.float32([[2], [3], [np.nan]]), np.float32([[-1], [0.5], [0.2]])
    expected = np.nan_to_num(REFERENCES[term](values, usual) * 1.0)
    np.testing.assert_allclose(term.of(values, usual), expected, atol=1e-6)
    factor = Curves((term,), coefficients, usual).total({term.driver: values})
    np.testing.assert_allclose(factor, np.exp(coefficients * expected), rtol=1e-5)
