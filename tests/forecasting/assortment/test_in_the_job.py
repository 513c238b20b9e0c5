"""The whole job on a generated retailer. Every variant faces the same demand, so they differ only by its treatment."""

import polars as pl
import pytest

from engine.job import load_job
from engine.pipeline.nightly import run
from engine.synthetic import Retailer, write_retailer

SIZE = (1200, 2, 300)
"""With a fifth of the products, chance alone moves the fast movers' total by 2.4% between the variants."""
KEYS = ["sku", "store"]


def forecast(folder, out_of_stock, settings=None):
    """The leaves' forecasts beside their expected demand."""
    job = load_job(write_retailer(folder / "shop", *SIZE, out_of_stock=out_of_stock), settings)
    leaves = run(job, folder / "out", report=False).forecast.filter(level="sku/store").collect()
    return leaves.cast(dict.fromkeys(KEYS, pl.String)).join(Retailer(*SIZE).truth(), on=[*KEYS, "date"])


def fast_movers(frame):
    return frame.filter(pl.mean("expected").over(KEYS) >= 2)


@pytest.fixture(scope="module")
def full_shelves(tmp_path_factory):
    return forecast(tmp_path_factory.mktemp("full"), 0)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [({}, 0.03), ({"stockouts.method": "flag"}, 0.03), ({"data.in_stock": None, "stockouts.detect": True}, 0.1)],
)
def test_three_days_in_ten_out_of_stock_hardly_move_the_forecast(tmp_path, full_shelves, settings, tolerance):
    censored = fast_movers(forecast(tmp_path, 0.3, settings))
    assert censored["mean"].sum() == pytest.approx(fast_movers(full_shelves)["mean"].sum(), rel=tolerance)


def test_a_coming_product_is_forecast_from_its_first_day_and_not_before(full_shelves):
    coming = full_shelves.join(Retailer(*SIZE).catalogue.filter(pl.col("listed") >= SIZE[2]), on="sku", how="semi")
    assert coming["sku"].n_unique() == 12
    assert ((coming["mean"] > 0) == (coming["expected"] > 0)).all()
