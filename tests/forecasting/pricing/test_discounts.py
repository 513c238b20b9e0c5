from dataclasses import replace

import numpy as np
import pytest

from engine.models.boosted import Boosted
from engine.models.features.discounts import discount_sign
from engine.panel import Driver
from tests.forecasting.pricing.shop import make_shop
from tests.panels import panel_of

OFF = np.array([[0, 0, 0, 0.1, 0.3, np.nan, 0, 0]], np.float32)


@pytest.mark.parametrize(
    ("name", "values", "sign"),
    [
        ("discount", OFF, 1),
        ("Discount %", 100 * OFF, 1),
        ("pctOff", -100 * OFF, -1),
        ("markdown_amount", 0.9 + OFF / 2, 1),
        ("discount", 1 - OFF, -1),
        ("SHARE_PAID", 100 - 100 * OFF, -1),
        ("amount_paid", 7 - OFF, 0),
        ("rival_discount", OFF, 0),
        ("days_since_markdown", 10 * OFF, 0),
        ("base_price", 1 - OFF, 0),
        ("rain", OFF, 0),
    ],
)
def test_a_discount_is_known_by_its_name_and_its_direction_by_its_values(name, values, sign):
    assert discount_sign(panel_of(np.ones((1, 7)), 1, drivers={name: Driver("number", values)}), name) == sign


@pytest.mark.parametrize("written", [lambda cut: cut, lambda cut: 1 - cut], ids=["share off", "share paid"])
def test_a_deeper_discount_never_lowers_the_forecast_of_goods_marked_down_when_sales_are_low(written):
    shop = make_shop(products=16, stores=2, rate=20)
    cleared = shop.product < 4
    shop.elasticity[cleared] = 3

    def planned(cut):
        shop.cut[:, shop.history :] = cut
        panel = shop.panel()
        discount = Driver("number", written(shop.cut).astype(np.float32))
        return replace(panel, price=None, drivers={**panel.drivers, "discount": discount})

    response, panels = shop.fit(planned(0)), [planned(cut) for cut in (0, 0.1, 0.2, 0.4)]
    panels = [replace(panel, effects=shop.season * response.factors(panel, shop.season).promotion) for panel in panels]
    trees = Boosted(rows=8000, num_iterations=30).fit(panels[0])
    means = np.array([trees.predict(panel).mean for panel in panels])
    assert (means[1:] >= means[:-1] * 0.99999).all()
    lifts = panels[2].effects[:, -1] / panels[0].effects[:, -1]
    assert lifts[cleared] == pytest.approx(1)
    assert np.mean(lifts[~cleared] / 0.8 ** shop.elasticity[~cleared]) == pytest.approx(1, abs=0.1)
