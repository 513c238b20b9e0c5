"""What becomes of a held night."""

import pickle
import sys

import polars as pl
import pytest

import engine
from engine.cli import main
from engine.runtime import history
from engine.runtime.files import as_path
from tests.pipeline.gate.chain import Chain, times


def in_cents(chain):
    chain.prices = times(chain.prices, "price", 100, pl.col("date") > Chain(back=1).origin)
    return chain


def test_a_held_night_changes_nothing_until_it_is_released(out):
    settings = {"run.reuse_models_days": 7, "run.keep": 1}
    before, cache = engine.open_run(out), sorted((out / ".shelfcast").rglob("*"))
    with pytest.raises(engine.RunError, match="shelfcast release") as held:
        in_cents(Chain(settings=settings)).run(out)
    assert pickle.loads(pickle.dumps(held.value)).reasons == held.value.reasons
    assert engine.open_run(out) == before
    assert history.finished(as_path(out)) == [before.folder]
    assert sorted((out / ".shelfcast").rglob("*")) == cache

    released = engine.release(out)
    assert released.folder == held.value.run.folder == engine.open_run(out).folder
    assert [fault["message"] for fault in released.manifest["released"]["reasons"]] == held.value.reasons
    with pytest.raises(engine.InputError, match="no held night"):
        engine.release(out)
    assert in_cents(Chain()).checks_failed(out) == {}


def test_an_earlier_night_is_held_and_a_later_one_leaves_nothing_to_release(out):
    assert list(Chain(back=20).checks_failed(out)) == ["earlier_night"]
    assert Chain().run(out).manifest["held"] == []
    with pytest.raises(engine.InputError, match="no held night"):
        engine.release(out)


def test_a_fault_in_one_series_flags_its_line_and_is_published(out):
    chain, one = Chain(), pl.col("store") == "t0"
    clean = chain.run(out).orders.collect()
    chain.prices = times(chain.prices, "price", 0.1, one, pl.col("sku") == "p1", pl.col("date") > chain.origin)
    chain.sales = times(chain.sales, "units", 1e11, one, pl.col("sku") == "p2", pl.col("date") == chain.origin)
    orders = chain.run(out).orders.collect()
    assert dict(orders.drop_nulls("reason")["sku", "reason"].rows()) == {"p1": "mistyped_price", "p2": "unusual_sale"}
    assert (orders["order"] - clean["order"]).abs().sum() < 0.05 * clean["order"].sum()


def test_the_command_ends_with_status_3_and_release_publishes(tmp_path, monkeypatch, capsys):
    def shelfcast(*words):
        monkeypatch.setattr(sys, "argv", ["shelfcast", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    options = ["--horizon", 1, "--out", tmp_path / "out", "--set", "forecast.models=naive", "--as-of", "2021-03-04"]
    times(Chain().sales, "units", 1000, pl.col("date") == Chain().origin).write_csv(tmp_path / "sales.csv")
    status, said = shelfcast("run", tmp_path / "sales.csv", *options)
    assert (status, "Check their unit" in said, (tmp_path / "out/latest").exists()) == (3, True, False)
    assert shelfcast("release", tmp_path / "out")[0] == 0
    assert "Held before publishing" in (tmp_path / "out/latest/report.html").read_text()
