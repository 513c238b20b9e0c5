import datetime as dt
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks import datasets, suite
from benchmarks.__main__ import BENCHMARKS, PAGE, with_tables
from benchmarks.kept import Kept
from engine.job import load_job


def test_a_window_is_run_scored_and_set_beside_the_best_peer(tmp_path, monkeypatch, capsys):
    """Poisson sales, whose least possible RMSE and whose coverage are known."""
    dates, rate = pl.date_range(dt.date(1996, 1, 1), dt.date(2002, 12, 1), "1mo", eager=True), 4
    rows = pl.DataFrame({"part": np.arange(100).astype(str)}).join(dates.to_frame("date"), how="cross")
    rows = rows.with_columns(units=np.random.default_rng(0).poisson(rate, rows.height))
    rows.write_parquet(tmp_path / "spares" / "sales.parquet", mkdir=True)
    (tmp_path / "windows.csv").write_text("data,as_of,rmse_lightgbm,rmse_ets,wql_ets\nspares,2001-12-01,8,4,\n")
    monkeypatch.setitem(datasets.WINDOWS, "spares", [dt.date(2001, 12, 1)])
    result = suite.run(tmp_path, tmp_path, "spares", ['forecast.models=["smoothed"]'], measure_peers=False)
    assert result["windows"][0]["ratios"] == {"rmse": pytest.approx(rate**0.5 / 4, 0.1), "wql": None, "upper": None}
    assert result["coverage"]["Leaves 80%"] == pytest.approx(80, abs=6)
    assert result["coverage"]["Leaves 95%"] == pytest.approx(95, abs=4)

    Kept(tmp_path, "suite")["other"], Kept(tmp_path, "suite")["default"] = result, result | {"settings": ""}
    suite.report(list(Kept(tmp_path, "suite").values()))
    assert capsys.readouterr().out.count(f"| 1 | {result['windows'][0]['ratios']['rmse']:.3f} |") == 5


def test_data_sets_count_alike_however_many_windows_they_have():
    def result(name, *ratios):
        windows = [{"ours": {"seconds": 1.0}, "ratios": dict.fromkeys(suite.ERRORS, ratio)} for ratio in ratios]
        return {"data": name, "settings": "", "windows": windows, "coverage": dict.fromkeys(suite.COVERAGES, 80.0)}

    overall = suite.in_all(suite.by_data_set([result("pasta", 0.25), result("vn2", 0.5, 2.0, 1.0)]))
    assert overall["Windows", "rmse", "Worst window"].row(0) == pytest.approx((4, 0.5, 2))


@pytest.mark.parametrize("name", datasets.WINDOWS)
def test_every_data_set_has_a_valid_job_and_says_which_file_is_missing(name, tmp_path):
    assert load_job(Path(datasets.__file__).with_name(f"{name}.toml")).forecast.quantiles
    with pytest.raises(SystemExit, match=r"has no sales\.parquet"):
        datasets.data_job(tmp_path, name)


def test_tables_replace_only_their_own_place():
    page = "<!-- m5 -->\nold\n<!-- /m5 -->\n<!-- m5-accuracy -->\nkept\n<!-- /m5-accuracy -->"
    assert with_tables(page, "m5", r"new\1") == page.replace("old", "\nnew\\1\n")


def test_the_page_has_a_place_for_each_benchmark_or_lists_it():
    page = PAGE.read_text(encoding="utf-8")
    places = re.findall(r"<!-- ([\w-]+) -->\n.*?<!-- /\1 -->", page, re.DOTALL)
    listed = re.findall(r"`([\w-]+)`(?=, `| \|)", page.partition("| `NAME` |")[2])
    assert set(places) <= set(BENCHMARKS) <= {*places, *listed}
