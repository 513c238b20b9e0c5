from dataclasses import replace

import numpy as np
import pytest

from engine.models import checks, registry
from engine.panel import Driver
from tests.models.panels import panel_of


def cases(names):
    optional = {name for name in names if registry.CATALOGUE[name].extra not in (None, "xgboost")}
    return [pytest.param(name, marks=[pytest.mark.extras] if name in optional else []) for name in names]


def build(name, steps=5):
    """With shorter training and searches than the defaults, to keep the tests quick."""
    model = registry.build(name)
    shorter = {"lstm": {"steps": steps}, "deepar": {"steps": steps}, "auto_arima": {"highest_order": 0}}
    return replace(model, **shorter[name]) if name in shorter else model


@pytest.mark.parametrize("frequency", checks.FREQUENCIES)
@pytest.mark.parametrize("name", cases(registry.CATALOGUE))
def test_every_model_passes_the_common_checks(name, frequency):
    checks.check_model(build(name), [frequency])


@pytest.fixture(scope="module")
def promoted():
    """Sales that double on random promotion days and rise by half at weekends, and their true future mean."""
    random = np.random.default_rng(0)
    promotion = (random.random((20, 214)) < 0.2).astype(np.float32)
    truth = random.uniform(20, 200, (20, 1)) * (1 + promotion) * np.resize([1, 1, 1, 1.5, 1.5, 1, 1], 214)
    return panel_of(random.poisson(truth)[:, :200], 14, drivers={"promotion": Driver("flag", promotion)}), truth[
        :, 200:
    ]


GLOBAL = ["recursive_lightgbm", "xgboost", "random_forest", "ridge", "lasso", "quantile_regression", "lstm", "deepar"]


@pytest.mark.parametrize("name", cases([*GLOBAL, "sarimax", "prophet", "chronos"]))
def test_models_with_drivers_put_promotions_and_weekends_on_the_right_days(name, promoted):
    panel, truth = promoted
    mean = build(name, steps=200).fit(panel.take(slice(3, None))).predict(panel.take(slice(3))).mean
    assert np.abs(mean / truth[:3] - 1).mean() < 0.12


@pytest.mark.parametrize("name", cases(["quantile_regression", "deepar", "chronos"]))
def test_probabilistic_models_give_about_the_true_variance(name):
    sales = np.random.default_rng(0).normal(100, 10, (20, 200))
    panel = panel_of(sales, 7)
    prediction = build(name, steps=100).fit(panel).predict(panel.take(slice(4)))
    assert prediction.mean.mean() == pytest.approx(100, rel=0.03)
    assert prediction.variance.mean() == pytest.approx(100, rel=0.35)


@pytest.mark.parametrize("name", ["seasonal_naive", "ets", "theta", "sarima", "auto_arima", "auto_ets", "mstl"])
def test_seasonal_models_keep_the_phase_after_a_late_start_and_gaps(name):
    truth = np.resize([50.0, 60, 70, 80, 120, 150, 40], 128)
    sales = np.random.default_rng(0).normal(truth, 1)[:118]
    sales[:17] = sales[40] = np.nan
    panel = panel_of(sales, 10)
    assert registry.build(name).fit(panel).predict(panel).mean[0] == pytest.approx(truth[118:], rel=0.1)


@pytest.mark.parametrize("name", ["sarima", "mstl", "ets"])
def test_weekly_models_find_the_year(name):
    truth = 100 + 50 * np.sin(2 * np.pi * np.arange(186) / 52.18)
    panel = panel_of(np.random.default_rng(0).normal(truth, 4)[:160], 26, "weekly")
    assert np.abs(registry.build(name).fit(panel).predict(panel).mean[0] - truth[160:]).mean() < 8


@pytest.mark.parametrize(("name", "rate"), [("croston", 2), ("sba", 1.9), ("tsb", 2.3), ("adida", 2), ("imapa", 2.1)])
def test_intermittent_models_find_the_rate_and_do_not_count_gaps(name, rate):
    sales = np.concatenate([[0, 0, 0, 8] * 20, [np.nan] * 30, [0, 0, 0, 8] * 2])
    assert registry.build(name).predict(panel_of(sales, 3)).mean[0] == pytest.approx([rate] * 3, rel=0.02)


@pytest.mark.extras
def test_chronos_says_how_to_mend_weights_that_cannot_be_loaded(monkeypatch, tmp_path):
    from engine import RunError

    monkeypatch.setenv("SHELFCAST_CHRONOS", str(tmp_path))
    with pytest.raises(RunError, match="set SHELFCAST_CHRONOS"):
        registry.build("chronos").predict(panel_of([1, 2, 3], 2))
