import json
import shutil

import numpy as np
import polars as pl
import pytest

import engine
from engine.pipeline import nightly as pipeline
from engine.report import write_report
from engine.report.planning.night import OpenNight
from engine.results import open_run
from tests.panels import job_of, long_table
from tests.report import chain
from tests.report.pages import MARKUP

SKUS = [f"p{row:04}" for row in range(12)]


@pytest.fixture(scope="session")
def shop_job():
    """Sku k sells about 3(k + 1) a day at a price of 2. p0011 is not in the inventory, and p0010 has no stock."""
    rates = 3 * np.arange(1, 13)[:, None] * np.tile([0.8, 0.8, 0.9, 1, 1.2, 1.4, 0.9], 20)
    sales = long_table(np.random.default_rng(0).poisson(rates), price=2.0)
    row = pl.col("sku").str.slice(1).cast(int)
    sales = sales.with_columns(aisle=pl.format("a{}", row % 3), brand=pl.format("b{}", row % 2))
    inventory = pl.DataFrame({"sku": SKUS[:11], "on_hand": [500, *[9 * (k + 1) for k in range(1, 10)], 0]})
    return job_of(
        sales,
        data__price="price",
        data__attributes=["aisle", "brand"],
        hierarchy__levels=[[], ["aisle"]],
        hierarchy__overrides=pl.DataFrame({"sku": ["p0003"], "factor": [1.5]}),
        forecast__models=["smoothed"],
        stock__inventory=inventory,
        stock__underage_cost=1.0,
        stock__overage_cost=0.1,
        stock__lead_time=2,
        stock__pack_size=6,
    )


@pytest.fixture(scope="session")
def shop(shop_job, tmp_path_factory):
    return pipeline.run(shop_job, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def marked_up(tmp_path_factory):
    """Markup in the ids, a column's name, a note and an alert."""
    sales = long_table(np.random.default_rng(1).poisson(5, (len(MARKUP), 70)))
    sales = sales.with_columns(pl.col("sku").replace_strict(SKUS[: len(MARKUP)], MARKUP))
    sales = sales.with_columns(pl.col("sku").alias("<i>group"), pl.lit("x").alias("row"))
    job = job_of(
        sales,
        data__attributes=["<i>group", "row"],
        hierarchy__levels=[[], ["<i>group"]],
        forecast__models=["smoothed"],
        stock__service_level=0.9,
        stock__inventory=pl.DataFrame({"sku": MARKUP, "on_hand": 0}),
    )
    folder = shutil.copytree(
        pipeline.run(job, tmp_path_factory.mktemp("run")).folder, tmp_path_factory.mktemp("a") / "b"
    )
    alerts = [{"kind": "bias", "severity": "warning", "node": {"sku": text}, "message": text} for text in MARKUP]
    (folder / "alerts.json").write_text(json.dumps({"alerts": alerts}))
    result = open_run(folder)
    result.manifest["notes"] += MARKUP
    write_report(result)
    return result


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    return engine.run(chain.job(), tmp_path_factory.mktemp("chain"), as_of=chain.FIRST).folder.parent.parent


@pytest.fixture
def out(first_night, tmp_path):
    """A folder with the chain's first night, and no decisions yet."""
    return shutil.copytree(first_night, tmp_path / "out", symlinks=True)


@pytest.fixture
def night(out):
    return OpenNight(open_run(out))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        pytest.skip("there is no Chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
