"""What reconciliation is told of some nodes: base forecasts, and errors from tonight or an earlier night."""

import numpy as np
import polars as pl

from engine.forecasting.estimate import Estimate
from engine.forecasting.hindcasts import Views
from engine.forecasting.seasonality.groups import Grouping
from engine.models.features.history import sales_and_exposure
from engine.pipeline.survey import Context
from hierarchy import Evidence


def evidence_of(estimates: list[Estimate], views: Views) -> Evidence:
    """`estimates` are from each hindcast's origin, then the origin."""
    means = np.stack([estimate.mean for estimate in estimates], axis=1)
    history_mean = sales_and_exposure(views.final)[0].mean(axis=1)
    base, hindcast = np.ascontiguousarray(means[:, -1]), np.ascontiguousarray(means[:, :-1])
    return Evidence(base, hindcast, views.outcomes(), history_mean)


def across_nights(context: Context, name: str, nodes: pl.DataFrame, evidence: Evidence) -> Evidence:
    """Where models are reused: store tonight's hindcasts or, with none, fetch the stored ones. New nodes get NaN."""
    if context.errors is None:
        return evidence
    if context.origins:
        context.cache.save(f"{context.errors}/{name}", (nodes, evidence.hindcast, evidence.actual))
        return evidence
    known, *stored = context.cache.load(f"{context.errors}/{name}")
    rows = Grouping(known).locate(nodes)
    hindcast, actual = (np.concatenate([array, np.full_like(array[:1], np.nan)])[rows] for array in stored)
    return Evidence(evidence.base, hindcast, actual, evidence.history_mean)
