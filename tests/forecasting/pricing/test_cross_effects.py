from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from engine import InputError
from engine.forecasting.pricing.baskets import bought_together
from engine.forecasting.pricing.rivals import RivalPrices
from tests.forecasting.pricing.shop import make_shop

# Products whose numbers differ by a multiple of 4 share an aisle.
SUBSTITUTES = {(0, 4): 0.8, (4, 0): 0.7, (1, 9): 0.9, (2, 14): 0.6}
COMPLEMENTS = {(5, 6): -0.7, (8, 3): -0.8}


def shop_with(effects, **sizes):
    shop = make_shop(**{"products": 32, "stores": 12, "rate": 15, "history": 728} | sizes)
    for (product, rival), elasticity in effects.items():
        shop.base[shop.product == product] *= (1 - shop.cut[shop.product == rival]) ** elasticity
    return shop


def found(response):
    rows = response.tables().get("cross_effects", pl.DataFrame()).iter_rows()
    return {(int(product[1:]), int(rival[1:])): elasticity for product, rival, elasticity in rows}


def till_lines(pairs, baskets=3000):
    rng = np.random.default_rng(0)
    lines = [(b, int(p)) for b in range(baskets) for p in rng.choice(32, 2)]
    lines += [(b, rival) for b, p in lines for product, rival in pairs if p == product and rng.random() < 0.5]
    return pl.DataFrame([(str(b), f"p{p:03}") for b, p in lines], schema=["receipt", "sku"], orient="row")


def assert_recovered(response, planted):
    effects = found(response)
    assert {pair: effects.get(pair) for pair in planted} == pytest.approx(planted, abs=0.2)
    mistaken = [abs(size) for pair, size in effects.items() if pair not in planted]
    assert len(mistaken) <= 4, "of more than 200 candidates"
    assert max(mistaken, default=0) < 0.35


def test_substitutes_are_found_within_the_category():
    assert_recovered(shop_with(SUBSTITUTES).fit(cross_effects=True), SUBSTITUTES)


def test_complements_in_other_categories_are_found_from_till_lines(tmp_path):
    till_lines(COMPLEMENTS).write_csv(tmp_path / "lines.csv")
    response = shop_with(SUBSTITUTES | COMPLEMENTS).fit(baskets=tmp_path / "lines.csv", basket="receipt")
    assert_recovered(response, SUBSTITUTES | COMPLEMENTS)


def test_complements_are_found_from_a_list():
    pairs = pl.DataFrame({"sku": ["p005", "p008", "p010", "gone"], "rival": ["p006", "p003", "p011", "p001"]})
    assert_recovered(shop_with(COMPLEMENTS).fit(pairs=pairs), COMPLEMENTS)


def test_a_list_of_ids_that_the_sales_lack_is_refused():
    with pytest.raises(InputError, match=r'pricing.pairs: no "sku" in it, such as "5"'):
        shop_with({}).fit(pairs=pl.DataFrame({"sku": ["5"], "rival": ["6"]}))


def test_cross_effects_stay_below_the_own_effect():
    shop = shop_with({(0, 4): 1.5, (0, 8): 1.5, (0, 12): -1.5})
    shop.elasticity[shop.product == 0] = -1.0
    panel = shop.panel()
    response = shop.fit(panel, cross_effects=True)
    effects, factors = found(response), response.factors(panel, shop.season)
    assert effects[0, 4] > 0 > effects[0, 12]
    total = sum(abs(size) for (product, _), size in effects.items() if product == 0)
    assert np.all(total * factors.cross_strength[:12] <= 0.9001 * -factors.table["elasticity"][:12].to_numpy())


def test_a_rival_that_is_cut_at_the_same_time_does_not_hide_the_own_elasticity():
    shop = shop_with({})
    shop.cut[shop.product == 4, :500] = shop.cut[shop.product == 0, :500]
    shop.base[shop.product == 0] *= (1 - shop.cut[shop.product == 4]) ** 1.0
    alone, joint = (abs(shop.factors(cross_effects=on).table["elasticity"][0] - shop.elasticity[0]) for on in (0, 1))
    assert joint < alone / 2


def test_a_rivals_cut_reaches_a_shard_that_lacks_the_rival_and_a_later_run():
    shop = shop_with(SUBSTITUTES)
    shop.cut[:, shop.history :] = 0
    panel = shop.panel()
    response = shop.fit(panel, cross_effects=True)
    shard = panel.take(shop.product == 0)
    assert response.factors(shard, shop.season).price[:, -1] == pytest.approx(1)

    price = panel.price.copy()
    price[shop.product == 4, -1] *= 0.7
    later = response.updated(replace(panel, price=price))
    assert later.factors(shard, shop.season).price[:, -1] == pytest.approx(0.7**0.8, rel=0.06)


def test_a_rivals_cut_in_one_store_acts_in_that_store_whether_or_not_the_sample_has_it():
    shop = shop_with(SUBSTITUTES)
    shop.cut[:, shop.history :] = 0
    cut = (shop.product == 4) & (shop.ids["store"] == "s2").to_numpy()
    shop.cut[cut, -1] = 0.3
    panel = shop.panel()
    response, shard = shop.fit(panel, cross_effects=True), panel.take(shop.product == 0)
    truth = np.where(shard.ids["store"] == "s2", 0.7 ** found(response)[0, 4], 1)
    assert truth.min() == pytest.approx(0.7**0.8, rel=0.06)
    assert response.factors(shard, shop.season).price[:, -1] == pytest.approx(truth, rel=1e-3)

    rivals = response.updated(panel.take(~cut)).rivals
    shards = [panel.take(rows) for rows in (cut, shop.product == 31, ~cut & (shop.product != 31))]
    rivals = rivals.with_all_prices([RivalPrices.of(own, rivals.names, rivals.place) for own in shards])
    assert replace(response, rivals=rivals).factors(shard, shop.season).price[:, -1] == pytest.approx(truth, rel=1e-3)


def test_a_single_store_may_have_a_shard_with_no_rival():
    shop = shop_with(SUBSTITUTES, stores=1, rate=100)
    panel = shop.panel()
    rivals, strength = shop.fit(panel, cross_effects=True).rivals, np.ones(32)
    shards = [RivalPrices.of(own, rivals.names, rivals.place) for own in (panel.take(slice(0)), panel)]
    assert rivals.with_all_prices(shards).factor(panel, strength) == pytest.approx(rivals.factor(panel, strength))


def test_basket_analysis_counts_pairs_and_cuts_the_long_tail():
    lines = till_lines([(5, 6)]).rename({"receipt": "basket", "sku": "product"})
    rare = pl.DataFrame({"basket": ["1", "1", "2", "2"], "product": ["x", "y", "x", "y"]})
    pairs = bought_together(pl.concat([lines, lines, rare]), 5)
    with_5, with_6 = (set(lines.filter(pl.col("product") == p)["basket"]) for p in ("p005", "p006"))
    assert pairs.select("product", "rival").rows() == [("p005", "p006"), ("p006", "p005")]
    assert pairs["together"][0] == len(with_5 & with_6)
    assert pairs["lift"][0] == pytest.approx(len(with_5 & with_6) * 3000 / len(with_5) / len(with_6))
    assert bought_together(rare, 5).is_empty()
