"""Run folders written by hand, whose forecasts are exactly as right or wrong as a test wants."""

import json
import shutil

import numpy as np
import polars as pl

from engine.evaluation.monitoring import monitor
from engine.job.monitor import Monitor
from engine.results import open_run
from engine.runtime.files import as_path, write_parquet
from tests.evaluation.monitoring.nights import date
from tests.panels import MONDAY

SERIES, DAYS, RATE = 120, 100, 20.0
CATEGORY = np.arange(SERIES) % 4
SUMMING = np.vstack([np.ones(SERIES), np.arange(4)[:, None] == CATEGORY, np.eye(SERIES)])


def poisson(factor=1.0, seed=0):
    return np.random.default_rng(seed).poisson(RATE * factor, (SERIES, DAYS)).astype(float)


class Folder:
    def __init__(self, root, keep=1):
        self.root, self.keep, self.runs, self.written = as_path(root), keep, [], 0

    def night(self, day, sales, mean=RATE, statistical=None, variance=RATE, shown=1.0, horizon=5, key="sku"):
        """Publish `mean` for each leaf, having seen `sales` up to `day`. Returns the alerts."""
        self.written += 1
        folder = self.root / str(self.written)
        labels = {
            "level": ["total"] + ["category"] * 4 + [key] * SERIES,
            key: [None] * 5 + [f"p{row}" for row in range(SERIES)],
            "category": [None, *(f"c{place}" for place in [*range(4), *CATEGORY])],
        }
        recent, size = np.s_[:, max(day - 90, 0) : day + 1], SUMMING.sum(axis=1)
        figures = {"mean": mean * size, "sd": np.sqrt(variance * size)}
        figures |= {} if statistical is None else {"statistical": statistical * size}
        nodes = pl.DataFrame(labels).with_columns(
            _history=np.vstack([SUMMING[:5] @ np.nan_to_num(sales), sales])[recent].astype(np.float32),
            _shown=(SUMMING @ (shown * np.isfinite(sales)) / size[:, None])[recent].astype(np.float32),
            _total=figures["mean"] * horizon,
            _correlation=0.0,
            _whole=True,
        )
        forecast = pl.DataFrame({name: np.repeat(row, horizon).astype(np.float32) for name, row in figures.items()})
        write_parquet(nodes, folder / "nodes" / "all.parquet")
        write_parquet(forecast, folder / "forecast" / "all.parquet")
        levels = {"total": ([], 1), "category": (["category"], 4), key: ([key], SERIES)}
        data = {"keys": [key], "attributes": ["category"], "target": "units"}
        manifest = {
            "settings": {"data": data, "forecast": {"horizon": horizon}},
            "timeline": {"frequency": "daily", "first": str(MONDAY), "history": day + 1, "horizon": horizon},
            "levels": {name: {"columns": columns, "nodes": count} for name, (columns, count) in levels.items()},
        }
        (folder / "manifest.json").write_text(json.dumps(manifest))
        alerts = monitor(open_run(folder), self.runs, Monitor())
        self.runs.insert(0, folder)
        for pruned in self.runs[self.keep :]:
            shutil.rmtree(pruned)
        del self.runs[self.keep :]
        return alerts

    def news(self, days, sales, **night):
        """The new alerts of several nights, each as `(date, alert)`."""
        alerts = [(date(day), alert) for day in days for alert in self.night(day, sales, **night) if alert.new]
        assert self.file["notes"] == []
        return alerts

    @property
    def scores(self):
        return open_run(self.runs[0]).table("monitoring").collect()

    @property
    def file(self):
        return json.loads((self.runs[0] / "alerts.json").read_bytes())
