"""From sums to metrics."""

from collections.abc import Sequence

import polars as pl

from engine.models.registry import BASELINES

LABELS = ("level", "model", "origin", "demand_class", "step")
OF_DISTRIBUTIONS = ("pinball_loss", "weighted_pinball_loss", "inside_80", "inside_95")
"""Sums that are null for a model with only a mean."""


def merge(sums: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Add up the rows that agree on `by`. A sum of nothing but nulls stays null."""
    terms = pl.exclude(LABELS)
    return sums.group_by(by, maintain_order=True).agg(pl.when(terms.count() > 0).then(terms.sum()))


def figures(sums: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The metrics of each model, by any of `LABELS`. Without "step", they cover the whole horizon."""
    by = [label for label in by if label != "model"]
    sums = sums.with_columns(pl.lit(None, pl.Float64).alias(name) for name in OF_DISTRIBUTIONS if name not in sums)
    # Each fold and level counts alike, however much it sold.
    whole = pl.col("weight").filter(pl.col("step") == 0).sum().over("level", "model", "origin")
    sums = sums.with_columns((pl.col("weight", "weighted_root_error", "weighted_pinball_loss") / whole).fill_nan(0))
    merged = merge(sums.filter((pl.col("step") > 0) == ("step" in by)), [*by, "model"])
    table = merged.select(*by, "model", pl.col("count").cast(pl.Int64), **_metrics())
    return table.with_columns(_gain(baseline, by) for baseline in BASELINES)


def _metrics() -> dict[str, pl.Expr]:
    col = pl.col
    spread = col("squared_actual") - col("actual") ** 2 / col("count")
    varies = spread > 1e-12 * col("squared_actual")
    return {
        "mae": _ratio(col("absolute_error"), col("count")),
        "rmse": _ratio(col("squared_error"), col("count")).sqrt(),
        "mape": _ratio(col("relative_error"), col("sold")),
        "wape": _ratio(col("absolute_error"), col("actual")),
        "bias": _ratio(col("error"), col("actual")),
        "r2": pl.when(varies).then(1 - col("squared_error") / spread),
        "mase": _ratio(col("scaled_absolute_error"), col("scaled_series")),
        "rmsse": _ratio(col("scaled_root_error"), col("scaled_series")),
        "wrmsse": _ratio(col("weighted_root_error"), col("weight")),
        "pinball": _ratio(col("pinball_loss"), col("count")),
        "wql": _ratio(2 * col("pinball_loss"), col("actual")),
        "wspl": _ratio(col("weighted_pinball_loss"), col("weight")),
        "coverage_80": _ratio(col("inside_80"), col("count")),
        "coverage_95": _ratio(col("inside_95"), col("count")),
    }


def _gain(baseline: str, by: list[str]) -> pl.Expr:
    theirs = pl.col("rmse").filter(pl.col("model") == baseline).first()
    return (1 - _ratio(pl.col("rmse"), theirs.over(by) if by else theirs)).alias(f"gain_{baseline}")


def _ratio(above: pl.Expr, below: pl.Expr) -> pl.Expr:
    return pl.when(below > 0).then(above / below)
