import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import engine
from tests.data.sources.stores import sales

ROOT = Path(__file__).parents[1]


def test_the_example_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    nbclient = pytest.importorskip("nbclient")
    import nbformat

    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ".jupyter"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "docs" / "notebook.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    forecast, run, plot, explanation, backtest = (output["data"] for output in outputs if "data" in output)
    assert "q0.975" in forecast["text/html"]
    assert "LastFourWeeks" in run["text/html"]
    assert plot["application/vnd.plotly.v1+json"]["data"]
    assert "Why this forecast" in explanation["text/html"]
    assert "naive: worse" in backtest["text/html"]
    assert [output["text"] for output in outputs if "Warning" in output.get("text", "")] == []


def test_a_forecast_is_the_runs_table_in_the_kind_of_frame_given_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = sales(skus=["<b>a", "b"]).rename({"sku": "item", "date": "sold on", "units": "n"}).with_columns(other=1)
    options = {"models": "seasonal_naive", "quantiles": [0.9], "keys": "item", "target": "n"}
    found, pandas = (engine.forecast(frame, 3, **options) for frame in (rows.lazy(), rows.to_pandas()))
    with pytest.raises(engine.InputError, match="Did you mean target"):
        engine.forecast(rows, 3, tagret="n")
    assert not list(tmp_path.iterdir())
    assert isinstance(pandas, pd.DataFrame)
    assert_frame_equal(pl.from_pandas(pandas).cast({"date": pl.Date}), found)
    settings = {"forecast.models": "seasonal_naive", "forecast.quantiles": 0.9, "data.keys": "item", "data.target": "n"}
    run = engine.run(rows, horizon=3, settings=settings)
    assert_frame_equal(run.forecast.collect(), found)
    assert "<b>a" not in run._repr_html_() + engine.explain(run, {"item": "<b>a"})._repr_html_()
