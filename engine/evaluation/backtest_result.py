"""What a backtest found."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.panel.calendar import Frequency
from engine.results.display import as_html
from engine.runtime.files import as_path, write_parquet

TABLES = ("summary", "by_level", "by_horizon", "by_fold", "by_class", "differences", "sums")
HEADLINES = ("wape", "bias", "rmsse", "wrmsse", "wql", "coverage_80", "coverage_95", "gain_seasonal_naive")


@dataclass(frozen=True)
class Backtest:
    """Every table but `sums` has its own labels, then `model`, `count` (the periods scored) and the metrics.

    The models are "forecast" (the job's own), any extra ones, "current" (if it was given), "naive",
    "seasonal_naive" and "moving_average".
    The metrics are `mae`, `rmse`, `mape`, `wape`, `bias`, `r2`, `mase`, `rmsse`, `wrmsse`, `pinball`, `wql`, `wspl`,
    `coverage_80`, `coverage_95`, and `gain_naive`, `gain_seasonal_naive` and `gain_moving_average`. Shares are
    fractions, and a positive bias is a forecast that was too high. A metric that cannot be had is null, as those
    from `pinball` to `coverage_95` are for the three baselines. Levels run from the total down to the leaves.
    """

    summary: pl.DataFrame
    """A row per model: the mean over the levels of each metric that is free of units (not mae, rmse, pinball)."""
    by_level: pl.DataFrame
    """Labelled by `level`."""
    by_horizon: pl.DataFrame
    """By `level` and `step`, which counts periods from 1."""
    by_fold: pl.DataFrame
    """By `level` and `origin`, the date of the fold's last period of history."""
    by_class: pl.DataFrame
    """By `level` and `demand_class`: "smooth", "erratic", "intermittent", "lumpy", or "new" with no sale yet."""
    differences: pl.DataFrame
    """By `level`, `model` and `metric`: the `change` in error from the job's own as a share of it, its 95% interval
    from `low` to `high`, `folds_better`, and the `verdict` on that model."""
    sums: pl.DataFrame
    """What the others are made from, by all those labels. `engine.metrics.figures(sums, by)` gives any other cut."""
    origins: list[dt.date]
    """The last period of history of each fold."""
    horizon: int
    """The periods that each fold forecast."""
    frequency: Frequency
    """Of the periods."""
    window: int | None
    """The periods of history that each fold saw, or None for all."""
    series: int
    """How many there are."""
    notes: list[str]
    """What to bear in mind when reading the scores, in sentences."""

    def verdicts(self) -> list[str]:
        """For each other model, whether its RMSE on the leaves differs from the job's own by more than noise."""
        leaves, lines = self.differences.filter(level=self.by_level["level"][-1], metric="rmse"), []
        for model, change, low, high, verdict in leaves.select("model", "change", "low", "high", "verdict").rows():
            interval = "" if low is None else f" (95% interval {low:+.1%} to {high:+.1%})"
            lines.append(f"{model}: {verdict}. Its RMSE on the series is {change:+.1%} from the forecast's{interval}.")
        return lines

    def _repr_html_(self) -> str:
        scope = f"{self.series:,} {self.frequency} series, {self.horizon} periods ahead, {len(self.origins)} folds."
        own = self.by_level.filter(model=self.summary["model"][0])
        tables = {"Mean over the levels": self.summary[["model", *HEADLINES]], "By level": own[["level", *HEADLINES]]}
        return as_html("Backtest", [scope, *self.verdicts(), *self.notes], tables)

    def save(self, folder: str | Path) -> None:
        """Write each table as Parquet."""
        for name in TABLES:
            write_parquet(getattr(self, name), as_path(folder) / f"{name}.parquet")
