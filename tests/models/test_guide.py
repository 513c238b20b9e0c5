"""The example in docs/adding-a-model.md, as it is printed there."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import engine
from engine.models import checks, registry
from engine.panel.timeline import Timeline

GUIDE = (Path(__file__).parents[2] / "docs" / "adding-a-model.md").read_text(encoding="utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(block("python"), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield tomllib.loads(block("toml"))
    sys.modules.pop("my_models", None)


def test_the_example_passes_the_checks(settings):
    checks.check_model(registry.build(settings["forecast"]["models"][0]))


def test_the_example_runs_in_a_job(settings, tmp_path):
    dates = Timeline("daily", np.datetime64("2024-01-01").item(), 140, 0).dates
    sales = pl.DataFrame({"item": "a", "date": dates, "units": np.resize([10, 10, 10, 10, 10, 30, 30], 140)})
    settings["forecast"]["models"] = settings["forecast"]["models"][:1]
    job = settings | {"data": {"sales": sales, "keys": ["item"], "date": "date", "target": "units"}}
    forecast = engine.run(job, tmp_path / "out").forecast.filter(level="item").sort("date").collect()
    assert forecast["mean"][:7].to_list() == pytest.approx([10, 10, 10, 10, 10, 30, 30], rel=0.05)
