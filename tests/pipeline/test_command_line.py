import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from engine.cli import main
from tests.panels import long_table

JOB = '[data]\nsales = "sales.parquet"\nkeys = ["sku"]\ndate = "date"\ntarget = "units"\n[forecast]\nhorizon = 7\n'


@pytest.fixture
def shelfcast(tmp_path, monkeypatch, capsys):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/job.toml").write_text(JOB)
    long_table(np.random.default_rng(0).poisson(4, (3, 60))).write_parquet(tmp_path / "shop/sales.parquet")
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["shelfcast", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_a_run_says_what_it_did_and_takes_settings(shelfcast, tmp_path):
    status, said = shelfcast("run", "shop/job.toml", "--set", "forecast.horizon=3", "--set", "stock.service_level=0.9")
    assert status == 0
    assert "3 daily series and 1 aggregate " in said
    assert "nothing is taken to be on hand" in said
    assert "\nResults are in " in said  # scripts/nightly.sh looks for it.
    assert pl.read_parquet(tmp_path / "out/latest/forecast/*.parquet").height == 4 * 3
    assert (tmp_path / "out/latest/report.html").stat().st_size > 0
    assert shelfcast("export", "out")[0] == 0
    assert pl.read_csv(tmp_path / "orders.csv")["sku"].to_list() == ["p0000", "p0001", "p0002"]


def test_a_path_given_with_set_starts_at_the_working_directory(shelfcast, tmp_path):
    long_table(np.ones((1, 30))).write_parquet(tmp_path / "sales.parquet")
    assert "1 daily series" in shelfcast("run", "shop/job.toml", "--set", "data.sales=sales.parquet")[1]


def test_a_sales_file_needs_only_a_horizon(shelfcast, caplog):
    assert "--horizon" in shelfcast("run", "shop/sales.parquet")[1]
    assert shelfcast("run", "shop/sales.parquet", "--horizon", "5")[0] == 0
    assert "units" in caplog.text


def test_init_writes_a_job_that_checks_and_never_overwrites_one(shelfcast):
    assert shelfcast("init", "shop/sales.parquet")[0] == 0
    assert shelfcast("check", "job.toml")[0] == 0
    assert shelfcast("init", "shop/sales.parquet")[0] == 2


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("job.toml", JOB.replace("horizon", "horizn"), "Did you mean horizon?"),
        ("job.toml", JOB.replace("7", "0"), "forecast.horizon"),
        ("job.toml", JOB + "[hierarchy]\nlevels = [['aisle']]", '"aisle"'),
        ("job.toml", JOB + "models = ['magic']", '"magic"'),
        ("job.toml", JOB.replace('"units"', '"qty"'), "qty"),
        ("job.toml", "[data", "not valid TOML"),
        ("sales.parquet", "PAR1 cut off", "sales.parquet"),
        ("sales.parquet", "", "sales.parquet"),
    ],
)
def test_wrong_input_exits_2_names_the_cause_and_spares_the_last_run(shelfcast, tmp_path, file, text, message):
    shelfcast("run", "shop/job.toml")
    before = json.loads((tmp_path / "out/latest/manifest.json").read_text())
    (tmp_path / "shop" / file).write_text(text)
    status, said = shelfcast("run", "shop/job.toml")
    assert status == 2
    assert message in said
    assert json.loads((tmp_path / "out/latest/manifest.json").read_text()) == before


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.horizon=3", "belongs under [forecast]"),
        ("data.keys=[sku,store]", "needs quotes"),
        ('hierarchy.levels=["sku"]', '[["a"], ["b"]]'),
        ("holidays.country=XX", "XX"),
        ("holidays.regions=CA", "needs holidays.country"),
        ("pricing.product=upc", 'pricing.product names "upc"'),
        ("data.keys=analogue", 'Write "Analogue"'),
        ("launches.predecessors=gone.csv", "gone.csv"),
        ("hierarchy.overrides=shop/sales.parquet", "value, total or factor"),
    ],
)
def test_check_refuses_a_setting_that_would_stop_a_run(shelfcast, setting, message):
    status, said = shelfcast("check", "shop/job.toml", "--set", setting)
    assert (status, message in said) == (2, True)


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("sku,factor,,\np0000,1.2,,\n", 0, "Series: 3"),
        ("sku,factor\np0000,1.2\np0001,+20%\n", 2, 'row 3: "factor" is "+20%"'),
        ("sku,value,factor\np0000,3,2\n", 2, "row 2: give exactly one"),
    ],
)
def test_check_reads_the_overrides(shelfcast, tmp_path, text, status, message):
    (tmp_path / "plan.csv").write_text(text)
    got, said = shelfcast("check", "shop/job.toml", "--set", "hierarchy.overrides=plan.csv")
    assert (got, message in said) == (status, True)


def test_a_windows_path_in_double_quotes_is_explained(shelfcast, tmp_path):
    (tmp_path / "shop/job.toml").write_text(JOB.replace("sales.parquet", r"C:\data\sales.csv"))
    assert "single quotes" in shelfcast("check", "shop/job.toml")[1]


def test_a_wrong_place_or_name_for_a_result_exits_2(shelfcast):
    shelfcast("run", "shop/job.toml", "--set", "stock.service_level=0.9")
    for line, message in {
        "export out --out shop": "shop: cannot write",
        "export out --out orders.xls": ".csv or .xlsx",
        "paths out --out shop/job.toml/paths.parquet": "cannot write",
        "paths out --out paths.csv": ".parquet",
        "explain out --chart shop/job.toml/why.html": "cannot write",
        "explain out sku=p0000 sku=p0001": "one node",
        "backtest shop/job.toml --out shop/job.toml": "is a file",
        "replay shop/job.toml --out shop/job.toml": "is a file",
        "init shop/sales.parquet --out job.txt": ".toml",
    }.items():
        status, said = shelfcast(*line.split())
        assert (status, message in said) == (2, True), line


def test_random_damage_to_a_job_file_never_ends_in_a_traceback(shelfcast, tmp_path):
    random = np.random.default_rng(0)
    whole = (JOB + "quantiles = [0.5]\n[hierarchy]\nlevels = [[]]\n[stock]\nlead_time = 2\n").encode()
    for _ in range(200):
        start, length = random.integers(len(whole)), random.integers(6)
        noise = bytes(random.choice(list(b'[]"=,.-09e \n\\\x00\xff*'), random.integers(3)).tolist())
        (tmp_path / "shop/job.toml").write_bytes(whole[:start] + noise + whole[start + length :])
        assert shelfcast("check", "shop/job.toml")[0] in (0, 2)


def test_help_loads_no_heavy_library():
    code = "import sys, engine.cli; print(*sorted({'numpy', 'polars', 'pydantic', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
