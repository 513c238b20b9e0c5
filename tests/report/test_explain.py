import numpy as np
import polars as pl
import pytest

from engine import InputError
from engine.report.explain import explain
from engine.report.plot import plot

NODES = [
    ({}, range(12)),
    ({"aisle": "a1"}, [1, 4, 7, 10]),
    ({"brand": "b1"}, [1, 3, 5, 7, 9, 11]),
    ({"aisle": "a0", "brand": "b0"}, [0, 6]),
    ({"sku": "p0003", "aisle": "a0"}, [3]),
    ({"sku": "p0011"}, [11]),
]


def among(rows):
    return pl.col("sku").is_in([f"p{row:04}" for row in rows])


@pytest.mark.parametrize(("node", "rows"), NODES)
def test_the_steps_add_up_to_the_published_forecast_and_order(shop, node, rows):
    found = explain(shop, node)
    forecast = shop.forecast.filter(among(rows)).collect()["mean"].sum()
    order = shop.orders.filter(among(rows)).collect()["order"].sum()
    assert [found.forecast, found.steps["units"].sum()] == pytest.approx([forecast, forecast], rel=1e-5)
    assert [found.order, found.order_steps["units"].sum()] == pytest.approx([order, order], abs=1e-6)


@pytest.mark.parametrize("node", [node for node, _ in NODES])
def test_the_printed_figures_add_up_too(shop, node):
    for part in "\n".join(explain(shop, node).lines()).split("\n\n")[1:3]:
        *steps, end = (float(line.split()[-1].replace(",", "")) for line in part.splitlines())
        assert sum(steps) == pytest.approx(end, abs=1e-6)


def test_each_cause_shows_as_its_own_step(shop):
    overridden, full, held = (explain(shop, {"sku": sku}) for sku in ("p0003", "p0000", "p0011"))
    assert dict(overridden.steps.rows())["override"] == pytest.approx(overridden.forecast / 3, rel=1e-4)
    assert -6 < dict(overridden.order_steps.rows())["packs"] < 6
    assert dict(full.order_steps.rows())["above_target"] > 450
    assert dict(held.order_steps.rows())["held_back"] < -30
    assert "the inventory table does not have it" in held.lines()[-1]


def test_a_plot_has_the_published_bands_and_a_sum_of_leaves_has_none(shop, shop_job):
    published = shop.forecast.filter(level="aisle", aisle="a1").collect()
    drawn = [trace.y for trace in plot(shop, {"aisle": "a1"}).data[1:]]
    np.testing.assert_allclose(drawn, published["mean", "q0.025", "q0.975", "q0.1", "q0.9"].to_numpy().T, rtol=1e-5)

    sales, forecast = plot(shop, {"brand": "b1"}).data
    sold = shop_job.data.sales.filter(brand="b1").group_by("date").agg(pl.col("units").sum()).sort("date").tail(91)
    assert list(zip(sales.x, sales.y, strict=True)) == [(str(date), units) for date, units in sold.rows()]
    assert sum(forecast.y) == pytest.approx(explain(shop, {"brand": "b1"}).forecast, rel=1e-5)


def test_an_unknown_node_or_kind_of_file_is_refused(shop, tmp_path):
    with pytest.raises(InputError, match=r'sku=P0007.*such as "p0007"'):
        explain(shop, {"sku": "P0007"})
    with pytest.raises(InputError, match=r"\.html"):
        explain(shop, {}).save(tmp_path / "chart.png")
