"""What does not recur is left out or bounded, and what is real stays."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import engine
from engine.forecasting.cleaning import one_offs
from engine.panel import Driver
from tests.forecasting.shops import FREQUENCIES, Shop, misplaced
from tests.panels import MONDAY, job_of, long_table, panel_of

D = dt.date


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize(("series", "hit", "factor"), [(20, 20, 0.2), (200, 200, 3), (20, 1, 0.1)])
def test_a_lockdown_last_spring_and_not_the_one_before_is_no_season(frequency, series, hit, factor):
    shop = Shop(frequency, D(2020, 2, 29), series)
    shop.daily[:hit, shop.during((D(2019, 3, 20), D(2019, 5, 31)))] *= factor
    found, truth, prepared = shop.forecast()
    assert misplaced(found[:hit], truth[:hit]) < (0.05 if hit > 1 else 0.15)
    assert prepared.left_out[:hit, shop.timeline.dates.search_sorted(D(2019, 4, 1))].all()
    assert not prepared.left_out[hit:].any()
    listed = one_offs(panel_of(np.ones(prepared.left_out.shape), frequency=frequency), prepared).filter(kind="shock")
    assert listed["sales"].to_list() == prepared.left_out[:hit].sum(axis=1).tolist()


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_a_refit_that_has_just_ended_leaves_the_level_alone(frequency):
    shop = Shop(frequency, D(2020, 6, 30))
    shop.daily[:, shop.during((D(2020, 4, 1), D(2020, 5, 31)))] *= 0.3
    found, truth, _ = shop.forecast()
    assert found[:, :3].sum() == pytest.approx(truth[:, :3].sum(), rel=0.06)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize("series", [3, 300])
@pytest.mark.parametrize("ago", [1, 11])
def test_a_bulk_sale_hardly_moves_its_series_and_is_listed(frequency, series, ago):
    shop = Shop(frequency, D(2021, 8, 31), series)
    sales = shop.draw()
    sales[0] = sales[1]
    sales[0, -ago] = 12 * sales[1].mean()
    found, _, prepared = shop.forecast(sales)
    np.testing.assert_allclose(found[0], found[1], rtol=0.12)
    listed = one_offs(prepared.panel, prepared).filter(sku="p0000")
    assert listed["date"].to_list() == [shop.timeline.dates[shop.timeline.history - ago]]


@pytest.mark.parametrize("cells", [2, 12, 150])
def test_bad_cells_stay_in_their_series(cells):
    shop = Shop("daily", D(2019, 4, 30), 60)
    sales = shop.draw()
    clean = shop.forecast(sales)[0]
    sales = sales.copy()
    sales[0, shop.random.permutation(sales.shape[1])[:cells]] = 4006381333931
    dirty = shop.forecast(sales)[0]
    assert np.abs(dirty - clean)[1:].sum() < 0.03 * clean[1:].sum()
    assert cells > 16 or dirty[0].sum() == pytest.approx(clean[0].sum(), rel=0.15)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@pytest.mark.parametrize(("rate", "hit", "factor"), [(30, 5, 5), (30, 5, 0.3), (0.5, 300, 0.5)])
def test_a_lasting_step_is_followed_after_two_weeks_or_periods(frequency, rate, hit, factor):
    shop = Shop(frequency, D(2020, 6, 28), 300, rate)
    shop.daily[:hit, shop.during((D(2020, 5, 1) if frequency == "monthly" else D(2020, 6, 15), D(2030, 1, 1)))] *= (
        factor
    )
    found, truth, _ = shop.forecast()
    assert found[:hit, :4].sum() == pytest.approx(truth[:hit, :4].sum(), rel=0.15)


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_lumpy_demand_keeps_its_lumps(frequency):
    shop = Shop(frequency, D(2023, 6, 30), 300)
    shape = (300, shop.timeline.history)
    chance = 0.02 if frequency == "daily" else 0.15
    sales = shop.random.poisson(0.3, shape) + (shop.random.random(shape) < chance) * shop.random.geometric(
        1 / 60, shape
    )
    assert np.nansum(shop.forecast(sales.astype(np.float32))[2].panel.sales) > 0.97 * sales.sum()


def test_a_rare_promotion_keeps_its_lift():
    shop = Shop("daily", D(2019, 6, 30), 40)
    promotion = np.zeros(shop.daily.shape, np.float32)
    promotion[np.arange(40)[:, None], shop.random.integers(shop.timeline.history, size=(40, 2))] = 1
    promotion[:, shop.timeline.history + 3] = 1
    shop.daily *= 1 + 7 * promotion
    found, truth, prepared = shop.forecast(drivers={"promotion": Driver("flag", promotion)})
    assert found[:, 3].sum() == pytest.approx(truth[:, 3].sum(), rel=0.15)
    assert len(prepared.spikes.rows) < 3


def test_a_one_off_is_reported_and_a_planner_can_overrule_it(tmp_path):
    units, day = np.random.default_rng(0).poisson(9, (4, 120)), MONDAY + dt.timedelta(119)
    units[0, -1] = 200
    job = job_of(long_table(units), forecast__models=["base_rate"])
    run = engine.run(job, tmp_path / "as it is")
    assert run.table("one_offs").select("sku", "kind", "date", "sales").collect().rows() == [
        ("p0000", "spike", day, 200)
    ]
    assert run.leaves({"sku": "p0000"}).collect()["_exception"].item() == "spike"
    assert "200" in "".join(engine.explain(run, {"sku": "p0000"}).notes)
    kept = pl.DataFrame({"sku": ["p0000"], "date": [day], "value": [200]})
    assert engine.run(job, tmp_path / "confirmed", settings={"data.corrections": kept}).table("one_offs") is None
