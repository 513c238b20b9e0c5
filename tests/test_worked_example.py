"""docs/example.md and the recipes, carried out as they are printed, but with a cheaper model and fewer origins."""

import datetime as dt
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

import engine
from engine.cli import main
from engine.job import load_job
from tests.panels import CHEAP_MODELS
from tests.test_docs import ROOT, blocks

DOCS = ROOT / "docs"
STEP = re.compile(r"`([\w/]+\.csv)`(?:(?!\n\n).)*\n\n```csv\n(.*?)```|```(sh|console)\n(.*?)```", re.DOTALL)
"""A table with the file that it goes in, or some commands."""


def follow(page, patch):
    """Does what a page says, and returns the exit status of each `shelfcast` command."""
    patch.setattr("engine.api.load_job", lambda job, settings: load_job(job, CHEAP_MODELS | dict(settings)))
    statuses = []
    for file, table, kind, commands in STEP.findall((DOCS / page).read_text(encoding="utf-8")):
        if file and page.startswith("recipes"):
            add_rows(Path(file), table)
        for line in re.findall(r"^\$ (.*)" if kind == "console" else "^(.+)", commands, re.MULTILINE):
            patch.setattr(sys, "argv", shlex.split(re.sub(r"(--folds|--rounds) \d+", r"\1 1", line)))
            match sys.argv:
                case ["cp", "-r", source, copy]:
                    shutil.copytree(ROOT / source, copy)
                case ["cd", folder]:
                    patch.chdir(folder)
                case ["cat", name]:
                    assert Path(name).read_text().splitlines()[0] in commands
                case ["python", script, *_]:
                    del sys.argv[0]
                    runpy.run_path(script, run_name="__main__")
                case [command, *_]:
                    assert command == "shelfcast"
                    with pytest.raises(SystemExit) as stop:
                        main()
                    statuses.append(stop.value.code)
    return statuses


def add_rows(file, table):
    header, rows = table.split("\n", 1)
    text = file.read_text() if file.exists() else f"{header}\n"
    assert text.startswith(f"{header}\n")
    file.write_text(text + rows)


def steps(**node):
    return dict(engine.explain("out", node).steps.rows())


def daily_means(**node):
    return engine.open_run("out").forecast.filter(**node).sort("date").collect()["mean"]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("example"))
        assert set(follow("example.md", patch)) == {0}
        return Path.cwd()


@pytest.fixture
def grocery(example, tmp_path, monkeypatch):
    """Where the example ends."""
    monkeypatch.chdir(shutil.copytree(example, tmp_path / "grocery", symlinks=True))
    return monkeypatch


def test_the_page_shows_the_job_and_the_plans_as_they_are():
    assert "\n".join(blocks(DOCS / "example.md", "toml")) == (DOCS / "example/job.toml").read_text()
    assert set(blocks(DOCS / "example.md", "csv")) <= {file.read_text() for file in DOCS.glob("example/plans/*")}


def test_the_example_ends_in_purchase_orders_that_meet_the_minimums_and_the_offer(grocery):
    bought = pl.read_csv("purchase_orders.csv")
    values = bought.group_by("po", "supplier").agg(pl.sum("cost"))
    values = values.join(pl.read_csv("plans/supplier_terms.csv"), on="supplier")
    assert values["supplier"].n_unique() == 3
    assert (values["cost"] >= values["min_value"]).all()
    assert ((bought["supplier"] == "Dairy Farm") == (bought["store"] != "DC")).all()
    assert "added_for_minimum" in bought["reason"]
    assert bought.filter(sku="cola")["order"].item() > 1.3 * 7 * 15 * 3.1  # A usual week of the three stores.
    assert engine.open_run("out").table("monitoring") is not None


def test_a_promotion_that_is_kept_sells_what_was_tried(grocery):
    before = engine.open_run("out")
    assert follow("recipes/promotion.md", grocery) == [0, 0, 0]
    tried, kept = engine.what_if(before, "offer.csv").totals.filter(measure="units"), steps(sku="coffee")
    assert kept["price"] + kept["promotion"] == pytest.approx(tried["change"].item(), rel=0.15)
    assert tried["change"].item() == pytest.approx(7 * 8 * 3.1 * (0.75**-2 * 1.3 - 1), rel=0.3)


def test_a_launch_takes_over_from_what_is_delisted(grocery):
    yoghurt = daily_means(sku="yoghurt", store="Leeds")[1:].sum()
    assert follow("recipes/launch-and-delist.md", grocery) == [0, 0, 0]
    assert daily_means(sku="yoghurt", store="Leeds")[1:].sum() == daily_means(sku="kefir", store="Leeds")[0] == 0
    assert daily_means(sku="kefir", store="Leeds").sum() == pytest.approx(0.8 * yoghurt, rel=0.2)
    ordered = dict(engine.open_run("out").orders.filter(store="Leeds").collect()["sku", "order"].rows())
    assert ordered["yoghurt"] == 0 < min(ordered["kefir"], ordered["oat-milk"])


def test_a_faulty_night_is_held_and_the_mended_one_is_published(grocery, capsys):
    assert follow("recipes/held-night.md", grocery) == [3, 0, 0]
    assert "is held and was not exported" in capsys.readouterr().out
    assert engine.open_run("out").timeline.origin == dt.date(2026, 3, 4)


def test_the_current_system_is_scored_and_its_orders_are_played(grocery):
    assert follow("recipes/current-system.md", grocery) == [0, 0, 0]
    errors = dict(pl.read_parquet("backtest/summary.parquet")["model", "rmsse"].rows())
    assert errors["forecast"] < errors["current"]
    assert "actual orders" in Path("replay/replay.html").read_text(encoding="utf-8")
