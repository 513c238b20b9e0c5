import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from engine.forecasting.pricing import Factors, plan_table
from engine.forecasting.pricing.grouping import category_column, product_column
from engine.forecasting.pricing.spells import find_spells
from engine.forecasting.pricing.terms import choose_terms, usual_values
from engine.job.pricing import Pricing
from engine.panel import Driver
from tests.forecasting.pricing.shop import make_shop


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def plain_elasticities(shop, groups):
    """Maximum likelihood for each group of series, with no pooling between groups."""
    panel = shop.panel()
    terms = choose_terms(panel, ["promo"], Pricing())
    spells = find_spells(panel, shop.season, terms, usual_values(terms, panel))
    found = np.zeros((groups.max() + 1, 2))
    for _ in range(8):
        at = spells.likelihood(found[groups], np.ones(len(spells.series)), groups[spells.series], len(found))
        found += np.linalg.solve(at.information + 0.1 * np.eye(2), at.score[:, :, None])[:, :, 0]
    return found[groups, 0]


def level_times_factors(shop, panel, factors):
    """The forecast of a model that knows nothing but the recent level."""
    effects = shop.season * factors.price * factors.promotion
    recent = slice(shop.history - 84, shop.history)
    level = panel.sales[:, recent].sum(axis=1) / effects[:, recent].sum(axis=1)
    return level[:, None] * effects[:, shop.history :]


@pytest.mark.parametrize("rate", [0.3, 3.0])
def test_elasticities_beat_both_the_pooled_and_the_unpooled_estimate(rate):
    shop = make_shop(products=120, rate=rate)
    ours = rms(shop.factors().table["elasticity"].to_numpy() - shop.elasticity)
    assert ours < 0.85 * rms(plain_elasticities(shop, 0 * shop.product) - shop.elasticity)
    assert ours < 0.85 * rms(plain_elasticities(shop, shop.product) - shop.elasticity)


def test_standard_errors_cover_the_truth():
    shop = make_shop(products=300, stores=2)
    table = shop.factors().table
    errors = (table["elasticity"].to_numpy() - shop.elasticity) / table["elasticity_error"].to_numpy()
    assert 0.9 < np.mean(np.abs(errors) < 1.96) < 0.99


def test_very_slow_sellers_give_an_unbiased_elasticity_and_lift():
    shop = make_shop(products=600, rate=0.08)
    table = shop.factors().table
    assert table["elasticity"].mean() == pytest.approx(shop.elasticity.mean(), abs=0.15)
    assert table["lift:promo"].mean() == pytest.approx(shop.lift.mean(), rel=0.04)


def test_a_cut_of_40_percent_is_forecast_from_cuts_of_up_to_20():
    shop = make_shop(rate=10)
    shop.cut[:, shop.history :] = 0.4
    panel = shop.panel()
    forecast = level_times_factors(shop, panel, shop.factors(panel))
    ratio = np.bincount(shop.product, forecast.sum(axis=1)) / np.bincount(shop.product, shop.mean()[:, -14:].sum(1))
    assert abs(ratio.mean() - 1) < 0.04
    assert np.mean(np.abs(ratio - 1) < 0.15) > 0.85


def test_a_discount_given_as_a_driver_also_extrapolates():
    shop = make_shop(rate=10)
    shop.cut[:, shop.history :] = 0.35
    panel = shop.panel()
    panel = replace(panel, price=None, drivers={**panel.drivers, "off": Driver("number", shop.cut.astype("f4"))})
    forecast = level_times_factors(shop, panel, replace(shop.factors(panel), price=1))
    assert forecast.sum() == pytest.approx(shop.mean()[:, -14:].sum(), rel=0.15)


def test_a_trend_that_comes_with_rising_prices_is_not_taken_for_elasticity():
    shop = make_shop(rate=10)
    growth = np.linspace(1, 1.5, shop.cut.shape[1])
    shop.base *= growth**2
    shop.cut = 1 - (1 - shop.cut) * growth
    assert shop.factors().table["elasticity"].mean() == pytest.approx(shop.elasticity.mean(), abs=0.15)


def test_promotions_that_sell_out_still_show_their_lift():
    shop = make_shop(rate=10)
    panel = shop.panel()
    in_stock = np.where(shop.promoted[:, : shop.history], 0.6, 1).astype(np.float32)
    table = shop.factors(replace(panel, sales=panel.sales * in_stock, in_stock=in_stock)).table
    assert table["lift:promo"].mean() == pytest.approx(shop.lift.mean(), rel=0.03)


def test_a_first_promotion_borrows_its_lift_from_the_category():
    shop = make_shop()
    never = shop.product < 8
    shop.promoted[never] = np.arange(shop.cut.shape[1]) >= shop.history
    lifts = shop.factors().promotion[never, -1]
    assert lifts == pytest.approx(np.linspace(1.2, 2.2, 4)[shop.product[never] % 4], rel=0.1)


def test_past_promotions_do_not_inflate_the_base_rate():
    shop = make_shop()
    shop.promoted[:, shop.history - 28 :] = np.arange(42) < 28
    panel = shop.panel()
    forecast = level_times_factors(shop, panel, shop.factors(panel))
    assert forecast.sum() == pytest.approx(shop.mean()[:, -14:].sum(), rel=0.03)


def test_a_product_outside_the_sample_gets_its_categorys_values_and_a_wider_error():
    shop = make_shop()
    panel = shop.panel()
    response = shop.fit(panel.take(shop.product > 1), series_lifts=False)
    strange = pl.when(pl.col("sku") == "p001").then(pl.lit("new")).otherwise("aisle").alias("aisle")
    table = response.factors(replace(panel, ids=panel.ids.with_columns(strange)), shop.season).table
    known = dict(response.tables()["elasticities"].select("name", "elasticity").iter_rows())
    assert table["elasticity"][[0, 3]].to_list() == [known["a0"], known[""]]
    assert table["elasticity_error"][3] > table["elasticity_error"][0] > table["elasticity_error"][6:].mean()


def test_stores_that_respond_differently_get_their_own_lifts():
    shop = make_shop(stores=6, rate=10)
    shop.lift *= np.random.default_rng(5).lognormal(0, 0.25, len(shop.lift))
    with_own, without = (shop.factors(series_lifts=on).table["lift:promo"].to_numpy() for on in (True, False))
    assert rms(np.log(with_own / shop.lift)) < 0.5 * rms(np.log(without / shop.lift))


def test_a_price_rise_never_raises_the_forecast_by_default():
    shop = make_shop()
    shop.elasticity[:] = 1.0
    assert shop.factors().table["elasticity"].max() <= 0


def test_the_business_can_bound_elasticities():
    elasticity = make_shop().factors(min_elasticity=-2.25, max_elasticity=-1.75).table["elasticity"]
    assert (elasticity.min(), elasticity.max()) == (-2.25, -1.75)
    with pytest.raises(ValueError, match="is above max_elasticity"):
        Pricing(min_elasticity=1)


def test_prices_that_do_nothing_give_factors_near_one_despite_long_unflagged_stockouts():
    shop = make_shop(products=200)
    shop.elasticity[:] = 0
    shop.base *= np.repeat(np.random.default_rng(1).random((600, 18)) > 0.2, 21, axis=1)
    assert np.abs(np.log(shop.factors().price)).mean() < 0.005


def test_prices_typed_in_the_wrong_unit_do_no_harm():
    shop = make_shop()
    panel = shop.panel()
    price = panel.price.copy()
    price[::5, 100] /= 100
    panel.sales[0, 84:140] = np.arange(84, 140) == 100
    panel.drivers["promo"].values[0, 90] = 1
    spoiled, clean = (shop.factors(p).table["elasticity"].to_numpy() for p in (replace(panel, price=price), panel))
    assert rms(spoiled - clean) < 0.15


def test_factors_are_one_at_the_usual_price_with_no_promotion():
    shop = make_shop()
    factors = shop.factors()
    assert factors.price.dtype == factors.promotion.dtype == np.float32
    assert np.all(factors.price[shop.cut == 0] == 1)
    assert np.all(factors.promotion[~shop.promoted] == 1)


def test_a_series_factors_depend_on_neither_its_neighbours_nor_the_future():
    shop = make_shop(stores=20)
    shop.lift *= np.random.default_rng(5).lognormal(0, 0.25, len(shop.lift))
    panel = shop.panel()
    response = pickle.loads(pickle.dumps(shop.fit(panel)))
    whole = response.factors(panel, shop.season)
    for rows in (np.array([1100, 7, 31]), np.array([5])):
        part = response.factors(panel.take(rows).until(shop.history, 3), shop.season[:, :-11])
        assert part.price == pytest.approx(whole.price[rows, :-11], rel=1e-6)
        assert part.promotion == pytest.approx(whole.promotion[rows, :-11], rel=1e-6)


def test_the_fit_does_not_depend_on_the_order_of_series():
    shop = make_shop()
    panel = shop.panel()
    shuffled = panel.take(np.random.default_rng(0).permutation(len(panel)))
    tables = [shop.fit(p).tables()["elasticities"]["elasticity"].to_numpy() for p in (panel, shuffled)]
    assert tables[0] == pytest.approx(tables[1], abs=1e-5)


def test_each_kind_of_promotion_has_its_own_lift_and_a_new_kind_gets_the_common_one():
    shop = make_shop(rate=10)
    kind = np.random.default_rng(3).integers(1, 3, (180, 54)).repeat(7, axis=1) * shop.promoted
    shop.lift[:] = 1
    shop.base *= np.array([1, 1.3, 2.5])[kind]
    kind[:, -1] = 3
    drivers = {"deal": Driver("category", kind.astype(np.float32), ("leaflet", "stack", "television"))}
    factors = shop.factors(replace(shop.panel(), drivers=drivers))
    assert factors.table["lift:deal=leaflet"].mean() == pytest.approx(1.3, rel=0.05)
    assert factors.table["lift:deal=stack"].mean() == pytest.approx(2.5, rel=0.05)
    assert 1.3 < factors.promotion[:, -1].mean() < 2.5

    response = shop.fit(replace(shop.panel(), drivers=drivers))
    moved = Driver("category", (kind + (kind > 0)).astype(np.float32), ("app", *drivers["deal"].categories))
    later = replace(shop.panel(), drivers={"deal": moved})
    assert np.array_equal(response.updated(later).factors(later, shop.season).promotion, factors.promotion)


def test_a_numeric_driver_has_a_slope_and_is_neutral_where_unknown():
    shop = make_shop(rate=10)
    rng = np.random.default_rng(4)
    warmth = rng.normal(5, 6, (1, shop.cut.shape[1]))
    shop.base *= np.exp(0.03 * warmth)
    warmth[:, ::10] = np.nan
    warmth[:, -1] = 1e9
    panel = shop.panel()
    factors = shop.factors(replace(panel, drivers={**panel.drivers, "warmth": Driver("number", warmth.astype("f4"))}))
    assert factors.table["slope:warmth"].mean() == pytest.approx(0.03, rel=0.1)
    assert np.all(factors.promotion[:, ::10][~shop.promoted[:, ::10]] == 1)
    assert factors.promotion[:, -1].max() < 20


@pytest.mark.parametrize("history", [1, 2, 9, 364])
@pytest.mark.parametrize("series", [1, 12])
@pytest.mark.parametrize("cross_effects", [False, True])
def test_odd_series_get_finite_factors(history, series, cross_effects):
    shop = make_shop(products=4, history=history)
    panel = shop.panel()
    panel.sales[0], panel.sales[1], panel.sales[2], panel.sales[3, -1] = 0, 5, np.nan, 1e7
    panel.price[2, : history + 3], panel.price[4], panel.start[2] = np.nan, np.nan, history + 3
    factors = shop.factors(panel.take(slice(series)), cross_effects=cross_effects)
    assert np.all((factors.price > 0.01) & (factors.price < 100))
    assert np.all((factors.promotion > 0.01) & (factors.promotion < 100))
    assert np.isfinite(factors.table.to_numpy()).all()


def test_with_no_price_and_no_drivers_there_is_nothing_to_fit_or_store():
    shop = make_shop(products=4)
    panel = replace(shop.panel(), price=None, drivers={})
    factors = shop.factors(panel)
    assert isinstance(factors, Factors)
    assert factors.price is factors.promotion is plan_table(panel, factors) is None
    assert shop.fit(panel).tables() == {}


@pytest.mark.parametrize(("products", "stores"), [(12, 40), (40, 12)])
@pytest.mark.parametrize("priced", [True, False])
def test_the_product_key_is_found_whichever_key_has_more_values(products, stores, priced):
    panel = make_shop(products, stores, history=60, categories=3).panel()
    panel = replace(panel, price=panel.price if priced else None)
    panel = replace(panel, ids=panel.ids.with_columns(region=pl.col("store").str.tail(1)))
    assert product_column(panel, Pricing()) == "sku"
    assert category_column(panel, "sku", Pricing()) == "aisle"


@pytest.mark.parametrize("products", [12, 100])
@pytest.mark.parametrize("spoilt", ["sales", "price", "number"])
def test_one_series_bad_cells_leave_the_other_products_effects_alone(products, spoilt):
    shop = make_shop(products=products, stores=2, rate=10)
    clean = shop.panel()
    heat = np.random.default_rng(0).normal(20, 3, clean.price.shape).astype(np.float32)
    clean = replace(clean, drivers={**clean.drivers, "heat": Driver("number", heat)})
    arrays = {"sales": clean.sales.copy(), "price": clean.price.copy(), "number": heat.copy()}
    arrays[spoilt][0, [-30, -100]] = 4006381333931
    drivers = {**clean.drivers, "heat": Driver("number", arrays["number"])}
    dirty = replace(clean, sales=arrays["sales"], price=arrays["price"], drivers=drivers)
    before, after = (shop.factors(panel).curves.coefficients[2:] for panel in (clean, dirty))
    assert np.abs(after - before).mean(axis=0) == pytest.approx([0, 0, 0], abs=0.04)


def test_a_driver_whose_effect_has_turned_round_is_left_out():
    shop = make_shop(products=40, stores=2, rate=20, history=1092)
    flag = np.random.default_rng(1).random((80, 37)).repeat(30, axis=1)[:, : shop.base.shape[1]] < 0.5
    shop.base *= np.where(flag, np.where(np.arange(flag.shape[1]) < 780, 3, 0.8), 1)
    panel = shop.panel()
    response = shop.fit(replace(panel, drivers={**panel.drivers, "advert": Driver("flag", flag.astype(np.float32))}))
    assert response.left_out == ("advert",)
    assert [term.name for term in response.own.terms] == ["price", "promo"]


def test_among_many_drivers_a_series_still_gets_its_own_lift_for_the_one_that_varies():
    shop, random = make_shop(products=10, stores=8, rate=30), np.random.default_rng(2)
    shop.lift *= random.lognormal(0, 0.3, len(shop.lift))
    flags = (random.random((8, *shop.base.shape)) < 0.1).astype(np.float32)
    shop.base *= 1.5 ** flags.sum(axis=0)
    panel = shop.panel()
    drivers = {f"flag{k}": Driver("flag", values) for k, values in enumerate(flags)} | dict(panel.drivers)
    table = shop.factors(replace(panel, drivers=drivers)).table
    assert np.abs(np.log(table["lift:promo"].to_numpy() / shop.lift)).mean() < 0.08
    assert table["lift:flag0"].mean() == pytest.approx(1.5, rel=0.05)
