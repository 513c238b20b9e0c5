"""Is a model's error really different from the job's own? A Diebold-Mariano test on the folds' paired errors."""

import datetime as dt
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from engine.panel.arrays import Floats

METRICS = ("rmse", "wape")
CONFIDENCE = 0.95
FEWEST_FOLDS = 1.5
"""Effective ones. With fewer, the interval is thousands of standard errors wide."""
ROUNDING = 1e-6
"""A relative difference below this is none."""
SCHEMA = {
    **dict.fromkeys(("level", "model", "metric"), pl.String),
    **dict.fromkeys(("change", "low", "high"), pl.Float64),
    "folds_better": pl.Int64,
    "verdict": pl.String,
}


def differences(by_fold: pl.DataFrame, own: str, firsts: Mapping[dt.date, int], horizon: int) -> pl.DataFrame:
    """`firsts` gives each origin's place in time. Series share their good and bad weeks, so a fold is one trial."""
    ours = by_fold.filter(model=own).select("level", "origin", *METRICS)
    paired = by_fold.filter(pl.col("model") != own).join(
        ours, ["level", "origin"], suffix="_own", maintain_order="left"
    )
    rows = []
    for (level, model), folds in paired.partition_by("level", "model", as_dict=True).items():
        for metric in METRICS:
            known = folds.drop_nulls([metric, f"{metric}_own"])
            theirs, base = known[metric].to_numpy(), known[f"{metric}_own"].to_numpy()
            if base.sum() > 0:
                gaps = (theirs - base) / base.mean()
                low, high = interval(gaps, [firsts[origin] for origin in known["origin"]], horizon)
                better = int((gaps < -ROUNDING).sum())
                rows.append((level, model, metric, gaps.mean(), low, high, better, _verdict(gaps, low, high)))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def interval(gaps: Floats, firsts: Sequence[int], horizon: int) -> tuple[float, float] | tuple[None, None]:
    """For the mean of `gaps`. Folds whose horizons overlap are taken to be correlated as much as they overlap."""
    from scipy.special import stdtrit

    overlap = np.maximum(1 - np.abs(np.subtract.outer(firsts, firsts)) / horizon, 0)
    effective = len(gaps) ** 2 / overlap.sum()
    if effective < FEWEST_FOLDS:
        return None, None
    reach = stdtrit(effective - 1, (1 + CONFIDENCE) / 2) * np.sqrt(gaps.var() / (effective - 1))
    return gaps.mean() - reach, gaps.mean() + reach


def _verdict(gaps: Floats, low: float | None, high: float | None) -> str:
    if np.abs(gaps).max() < ROUNDING:
        return "the same"
    if low is None or high is None:
        return "too few folds"
    return "better" if high < 0 else "worse" if low > 0 else "within noise"
