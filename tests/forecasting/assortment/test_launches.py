import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from engine import InputError
from engine.forecasting.assortment import fit_launches, read_links, wanted
from engine.forecasting.assortment.predecessors import fit_predecessors
from engine.job.assortment import Launches
from engine.job.data import Data
from tests.forecasting.assortment.panels import panel_of

DAYS = 300
KEYS = ("sku", "store")
DATA = Data(sales=pl.DataFrame(), keys=list(KEYS), date="date", target="units")


def chain(products=120, stores=6, own=0.4, seed=0):
    """Old series whose rate is category x price^-1 x product x store. Returns sales, the rest of a panel, rates."""
    random = np.random.default_rng(seed)
    product, store = np.divmod(np.arange(products * stores), stores)
    price = random.lognormal(1, 0.5, products)[product]
    rate = np.where(product % 2, 40, 8) / price * random.lognormal(0, own, products)[product] * (0.5 + store / 4)
    ids = {
        "sku": [f"p{p}" for p in product],
        "store": [f"s{s}" for s in store],
        "category": [f"c{p % 2}" for p in product],
    }
    prices = np.repeat(price[:, None], DAYS + 28, axis=1).astype(np.float32)
    return (
        random.poisson(rate[:, None], (len(rate), DAYS)).astype(float),
        {"ids": ids, "keys": KEYS, "price": prices},
        rate,
    )


def launcher_of(panel, settings):
    launcher = fit_launches(panel, settings)
    return replace(launcher, predecessors=fit_predecessors(panel, read_links(settings, DATA), launcher.youth.young))


def blended(panel, mean=np.nan, **settings):
    """`mean` goes to the series with no history, and 1 to the others."""
    given = np.where((panel.start >= panel.timeline.history)[:, None], mean, np.ones((len(panel), 28)))
    return launcher_of(panel, Launches(**settings)).blend(panel, given)


def log_error(forecast, truth):
    return np.abs(np.log(forecast / truth)).mean()


def test_a_new_product_borrows_from_its_category_price_and_store():
    sales, described, rate = chain(own=0.1)
    sales[:120] = np.nan
    launched = blended(panel_of(sales, **described))
    assert log_error(launched.mean[:120, 0], rate[:120]) < 0.15
    assert (launched.mean[120:] == 1).all() and not launched.level_variance[120:].any()
    assert launched.analogues.row(0) == ("p0", "s0", "peers", "category = c0, store = s0", 1.0)
    assert not launched.counts


def test_a_new_store_borrows_from_the_same_products_elsewhere_and_is_surer_for_it():
    sales, described, rate = chain(own=0.8)
    sales[2::6] = sales[:6] = np.nan
    launched = blended(panel_of(sales, **described))
    assert log_error(launched.mean[8::6, 0], rate[8::6]) < 0.25
    assert launched.level_variance[8] < launched.level_variance[0] / 2


def test_doubt_covers_the_real_error_of_new_products():
    sales, described, rate = chain(products=500, stores=2, own=0.6)
    sales[:300] = np.nan
    launched = blended(panel_of(sales, **described))
    error = np.mean((rate[:300] / launched.mean[:300, 0] - 1) ** 2)
    assert 0.7 * error < launched.level_variance[:300].mean() < 2 * error


def test_weight_moves_to_the_models_and_doubt_falls_as_sales_arrive():
    sales, described, _ = chain()
    shares, variances = [], []
    for age in (0, 7, 21, 42, 56):
        young = sales.copy()
        young[:6, : DAYS - age] = np.nan
        panel = panel_of(young, **described)
        launcher = fit_launches(panel, Launches())
        low, high = (launcher.blend(panel, np.full((len(panel), 28), given)) for given in (1.0, 2.0))
        shares.append(high.mean[0, 0] - low.mean[0, 0])
        variances.append(low.level_variance[0])
    assert shares[0] == 0 and shares[-1] == 1 and shares == sorted(shares)
    assert variances[-1] == 0 and variances == sorted(variances, reverse=True)


def test_a_week_of_strong_sales_outweighs_the_peers():
    sales, described, _ = chain()
    sales[0] = [np.nan] * (DAYS - 7) + [100] * 7
    assert 60 < blended(panel_of(sales, **described)).mean[0, 0] < 110


def rising_and_fading():
    """200 past launches, then 20 that are three weeks old. Even rows build up, and odd rows fade."""
    random = np.random.default_rng(1)
    start = np.append(random.integers(10, 200, 200), [DAYS - 21] * 20)
    age = np.arange(DAYS + 28) - start[:, None]
    rate = 20 * (1 + np.where(np.arange(220) % 2, 2, -0.9)[:, None] * np.exp(-age.clip(0) / 25))
    return panel_of(np.where(age >= 0, random.poisson(rate), np.nan)[:, :DAYS]), rate[:, DAYS:]


def test_a_young_series_follows_the_launches_that_it_resembles():
    panel, future = rising_and_fading()
    matched, common = (fit_launches(panel, Launches(analogues=count)).blend(panel, future) for count in (16, 0))
    assert log_error(matched.mean[200:], future[200:]) < 0.75 * log_error(common.mean[200:], future[200:])
    pairs = matched.analogues.filter(analogue_kind="launch").select(pl.col("sku", "analogue").str.slice(1).cast(int))
    assert pairs.height == 20 * 16 and (pairs["sku"] % 2 == pairs["analogue"] % 2).all()


def test_a_launch_is_forecast_alike_in_any_company_and_after_pickling():
    panel, future = rising_and_fading()
    launcher, rows = fit_launches(panel, Launches()), np.array([211, 3, 204])
    together = launcher.blend(panel, future)
    alone = pickle.loads(pickle.dumps(launcher)).blend(panel.take(rows), future[rows])
    np.testing.assert_array_equal(alone.mean, together.mean[rows])
    np.testing.assert_array_equal(alone.level_variance, together.level_variance[rows])


def test_a_new_product_follows_its_effects_and_is_zero_before_its_start_and_when_closed():
    sales, described, _ = chain()
    sales[0] = np.nan
    panel = panel_of(sales, **described)
    effects, closed = np.ones(panel.price.shape, np.float32), np.zeros(panel.price.shape, bool)
    effects[0, DAYS + 10], closed[0, DAYS + 20], panel.start[0] = 2, True, DAYS + 5
    mean = blended(replace(panel, effects=effects, closed=closed), mean=1e9).mean[0]
    assert not mean[:5].any() and mean[20] == 0
    assert mean[10] == pytest.approx(2 * mean[9]) and 0 < mean[9] < 100


def test_a_series_listed_long_before_its_first_stock_is_young():
    sales, described, _ = chain()
    in_stock = np.ones(sales.shape, np.float32)
    in_stock[0, :-3] = sales[0, :-3] = in_stock[1] = sales[1] = 0
    launched = blended(panel_of(sales, in_stock=in_stock, **described))
    assert np.flatnonzero(launched.level_variance).tolist() == [0]


def test_series_are_old_at_the_start_of_a_short_timeline():
    sales = np.full((5, 20), 3.0)
    sales[0, :2] = np.nan
    launched = blended(panel_of(sales))
    assert (launched.mean == 1).all() and launched.analogues.is_empty()


def test_in_till_lines_a_slow_movers_first_sale_is_not_a_launch():
    random = np.random.default_rng(2)
    sales = random.poisson(np.repeat([5, 0.01], 100)[:, None], (200, DAYS)).astype(float)
    sales[0, :-10], sales[100] = 0, np.arange(DAYS) == DAYS - 10
    sales[sales.cumsum(axis=1) == 0] = np.nan
    launched = blended(panel_of(sales[~np.isnan(sales).all(axis=1)]))
    assert launched.level_variance[0] > 0 and launched.level_variance[100] == 0


@pytest.mark.parametrize("frequency", ["daily", "weekly", "monthly"])
@pytest.mark.parametrize("sales", [[[np.nan] * 9], [[0] * 9, [np.nan] * 9], [[2], [np.nan]], [[np.nan] * 8 + [0]] * 2])
def test_forecasts_are_finite_with_next_to_nothing_to_borrow_from(sales, frequency):
    launched = blended(panel_of(sales, frequency=frequency))
    assert np.isfinite(launched.mean).all() and np.isfinite(launched.level_variance).all()
    assert (launched.mean >= 0).all() and launched.mean.max() < 5


def test_a_successor_takes_over_its_predecessors_last_rate_from_another_shard(tmp_path):
    sales, described, rate = chain()
    sales[:6], sales[6:12, -40:] = np.nan, 0
    (tmp_path / "links.csv").write_text("sku,predecessor,share\np0,p1,0.5\n")
    settings, panel = Launches(predecessors=tmp_path / "links.csv"), panel_of(sales, **described)
    assert np.flatnonzero(wanted(panel.ids, read_links(settings, DATA))).tolist() == list(range(6, 12))
    launcher = launcher_of(panel.take(slice(6, None)), settings)
    launched = launcher.blend(panel.take(slice(6)), np.full((6, 28), np.nan))
    np.testing.assert_allclose(launched.mean[:, 0], rate[6:12] / 2, rtol=0.15)
    assert launched.analogues.row(5) == ("p0", "s5", "predecessor", "p1", 0.5)


def test_a_store_may_have_a_predecessor_and_an_unknown_one_is_counted():
    sales, described, rate = chain()
    sales[::6] = np.nan
    links = pl.DataFrame({"sku": [None, "p3"], "store": ["s0", None], "predecessor": ["s5", "mistyped"]})
    launched = blended(panel_of(sales, **described), predecessors=links)
    assert log_error(launched.mean[::6, 0], rate[5::6]) < 0.05
    assert launched.counts["predecessors_without_sales"] == 1


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ({"sku": ["p0"], "old": ["p1"]}, 'needs a key column .* and "predecessor"'),
        ({"sku": ["p0"], "store": ["s0"], "predecessor": ["p1"]}, "exactly one of sku, store"),
        ({"sku": ["p0"], "predecessor": ["p1"], "share": [-1]}, "share"),
        ({"sku": ["p0", "p0"], "predecessor": ["p1", "p1"], "share": [1, 2]}, "two shares"),
    ],
)
def test_a_wrong_table_of_predecessors_is_refused(links, message):
    with pytest.raises(InputError, match=message):
        read_links(Launches(predecessors=pl.DataFrame(links)), DATA)
