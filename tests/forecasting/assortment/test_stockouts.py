from dataclasses import replace

import numpy as np
import pytest

from engine.forecasting.assortment import lost_demand, treat_stockouts
from engine.forecasting.assortment.stockouts import fit_stockouts
from engine.job.assortment import Stockouts
from engine.synthetic import Retailer
from tests.forecasting.assortment.panels import demand, panel_of

DETECT = Stockouts(detect=True)


@pytest.fixture(scope="module")
def often_empty():
    """Series that sell at least 2 a day, and are out of stock 30% of the time."""
    retailer = Retailer(600, 1, 730, out_of_stock=0.3)
    plan = retailer.plan(range(730))
    trade = retailer.trade(0, plan)
    rows = plan.listed.all(axis=1) & (trade.expected.mean(axis=1) >= 2)
    return panel_of(trade.sales[rows], in_stock=trade.in_stock[rows]), trade.demand[rows]


def exposure_rate(panel):
    return (panel.sales.sum(axis=1) / panel.in_stock.sum(axis=1)).mean()


@pytest.mark.parametrize(("flagged", "tolerance"), [(True, 0.03), (False, 0.1)])
def test_demand_is_recovered_when_three_days_in_ten_are_out_of_stock(often_empty, flagged, tolerance):
    panel, truth = often_empty
    treated, _ = treat_stockouts(panel if flagged else replace(panel, in_stock=None), DETECT)
    assert panel.sales.mean() < 0.72 * truth.mean()
    for estimate in (
        exposure_rate(treated),
        np.nanmean(treated.observed()),
        (panel.sales + lost_demand(treated)).mean(),
    ):
        assert estimate == pytest.approx(truth.mean(), rel=tolerance)


@pytest.mark.parametrize("mean_length", [1 / 0.7, 3, 10])
def test_unrecorded_stock_outs_of_any_length_are_found(mean_length):
    random = np.random.default_rng(0)
    truth = demand(random, random.uniform(2, 8, 60))
    out = np.zeros(truth.shape, bool)
    for day in range(1, 730):
        out[:, day] = random.random(60) < np.where(out[:, day - 1], 1 - 1 / mean_length, 0.3 / 0.7 / mean_length)
    treated, counts = treat_stockouts(panel_of(truth * ~out), DETECT)
    assert exposure_rate(treated) == pytest.approx(truth.mean(), rel=0.1)
    assert counts["stockouts_detected"] > 0


@pytest.mark.parametrize(("rate", "shape"), [(0.05, 6), (0.5, 1), (3, 0.3), (3, 6), (30, 2)])
def test_full_shelves_are_not_mistaken_for_empty_ones(rate, shape):
    treated, _ = treat_stockouts(panel_of(demand(np.random.default_rng(1), [rate] * 100, shape=shape)), DETECT)
    assert treated.in_stock.mean() > 0.97


def test_closed_weekdays_packs_and_regular_orders_are_not_stock_outs():
    random, day = np.random.default_rng(2), np.arange(730)
    weekdays_only = random.poisson(20, 730) * (day % 7 < 5)
    packs = 6 * random.poisson(1.2, 730)
    treated, _ = treat_stockouts(panel_of([weekdays_only, packs, 7 * (day % 7 == 0), 5 * (day % 5 == 0)]), DETECT)
    assert treated.in_stock.mean(axis=1).min() > 0.99


def test_a_lull_is_not_a_stock_out_whether_it_creeps_in_or_comes_back_each_year():
    day = np.arange(730)
    creeping, sudden = 3 * np.exp(2.5 * (np.cos(day / 58) - 1)), 5.0 * (abs(day % 364 - 200) > 50)
    treated, _ = treat_stockouts(panel_of(demand(np.random.default_rng(3), [creeping] * 20 + [sudden] * 20)), DETECT)
    assert treated.in_stock[:20].mean() > 0.9
    assert treated.in_stock[20:].mean() > 0.99


def test_a_short_silence_at_the_origin_is_a_stock_out_and_a_long_one_a_delisting():
    sales = demand(np.random.default_rng(4), [8, 8])
    sales[0, -10:] = sales[1, -60:] = 0
    treated, counts = treat_stockouts(panel_of(sales), DETECT)
    assert treated.in_stock[0, -10:].max() < 0.01
    assert treated.in_stock[1, -60:].min() == 1
    assert counts["series_taken_as_delisted"] == 1


def test_weekly_and_fractional_sales_are_judged_too():
    sales = np.random.default_rng(5).gamma(5, 0.1, 150)
    sales[70:76] = 0
    treated, _ = treat_stockouts(panel_of(sales, frequency="weekly"), DETECT)
    assert np.flatnonzero(treated.in_stock[0] < 0.5).tolist() == list(range(70, 76))


def test_zeros_stand_unless_detection_is_asked_for():
    treated, counts = treat_stockouts(panel_of([9, 8] * 50 + [0] * 10 + [9]), Stockouts())
    assert treated.in_stock is None and not counts
    assert not lost_demand(treated).any()


@pytest.mark.parametrize("met", [0.5, 0.9])
def test_each_series_shows_how_much_demand_half_a_day_meets(met):
    random = np.random.default_rng(6)
    half = random.random((30, 365)) < 0.3
    panel = panel_of(random.poisson(10 * np.where(half, met, 1)), in_stock=np.where(half, 0.5, 1).astype(np.float32))
    treated, counts = treat_stockouts(panel, Stockouts())
    assert treated.in_stock[half].mean() == pytest.approx(met, abs=0.02)
    assert counts == {"periods_partly_in_stock": half.sum()}
    assert treat_stockouts(panel, Stockouts(part_periods="proportional"))[0].in_stock[half].mean() == 0.5


@pytest.mark.parametrize("met", [0.5, 0.9])
def test_slow_movers_show_together_what_none_shows_alone(met):
    random = np.random.default_rng(7)
    half = random.random((1000, 200)) < 0.05
    panel = panel_of(random.poisson(np.where(half, met, 1)), in_stock=np.where(half, 0.5, 1).astype(np.float32))
    treated, _ = treat_stockouts(panel, fit_stockouts(panel, Stockouts()))
    assert treated.in_stock[half].mean() == pytest.approx(met, abs=0.08)


def test_lost_demand_follows_the_effects_and_skips_closed_days():
    effects = np.ones((1, 68), np.float32)
    effects[0, 20] = 3
    sales, in_stock = np.full((1, 40), 4.0), np.ones((1, 40), np.float32)
    sales[0, 20:23], in_stock[0, 20:23] = [0, np.nan, 3], [0, 0, 0.75]
    lost = lost_demand(panel_of(sales, in_stock=in_stock, effects=effects))
    np.testing.assert_allclose(lost[0], [0] * 20 + [12, 0, 1] + [0] * 17, rtol=1e-5)


def test_the_three_methods_tell_of_the_same_lost_demand(often_empty):
    panel, _ = often_empty
    masked, flagged, imputed = (
        treat_stockouts(panel, Stockouts(method=name))[0] for name in ("mask", "flag", "impute")
    )
    assert imputed.in_stock is None
    np.testing.assert_array_equal(flagged.drivers["out of stock"].values[:, :730], 1 - masked.in_stock)
    assert not flagged.drivers["out of stock"].values[:, 730:].any()
    np.testing.assert_allclose(lost_demand(flagged), lost_demand(masked), atol=1e-3)
    np.testing.assert_allclose(lost_demand(imputed, panel.sales), lost_demand(masked), atol=1e-3)


@pytest.mark.parametrize("flagged", [True, False])
def test_a_series_is_treated_alike_in_any_company(often_empty, flagged):
    panel = often_empty[0] if flagged else replace(often_empty[0], in_stock=None)
    rows = np.array([7, 2])
    together, alone = (treat_stockouts(each, DETECT)[0] for each in (panel, panel.take(rows)))
    np.testing.assert_array_equal(together.in_stock[rows], alone.in_stock)


@pytest.mark.parametrize("sales", [[0] * 30, [np.nan] * 30, [5], [np.nan] * 29 + [2], [1e9] * 30, [0] * 30 + [1, 158]])
def test_odd_series_are_left_as_they_are(sales):
    treated, _ = treat_stockouts(panel_of(sales), DETECT)
    assert (treated.in_stock == 1).all() and not lost_demand(treated).any()
