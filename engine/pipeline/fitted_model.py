"""All that a run learns from history, as one value. Reusing models is loading it."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.forecasting.calibration import Calibration
from engine.forecasting.ensemble import Members
from engine.forecasting.leaf_model import LeafModel
from engine.panel.arrays import Floats
from engine.panel.calendar import Band
from engine.runtime import Stored
from hierarchy import Evidence


@dataclass(frozen=True)
class Hindcasts:
    """Of some nodes, beside what happened. Reconciliation learns from them."""

    nodes: pl.DataFrame
    mean: Floats
    """`(nodes, windows, steps)`"""
    actual: Floats
    """The same shape. NaN where unobserved."""

    def evidence(self, nodes: pl.DataFrame, base: Floats, history_mean: Floats) -> Evidence:
        """Beside a base forecast, for nodes that may have changed since. A new node has NaN."""
        rows = np.arange(nodes.height) if nodes.equals(self.nodes) else find(nodes, self.nodes, nodes.columns)
        unknown = np.full((1, *self.mean.shape[1:]), np.nan, np.float32)
        mean, actual = (np.concatenate([array, unknown])[rows] for array in (self.mean, self.actual))
        return Evidence(np.ascontiguousarray(base), mean, actual, history_mean)


@dataclass(frozen=True)
class Refit:
    """The leaves' model as it would have been fitted at the first of some hindcast origins."""

    origins: list[int]
    """Lengths of history."""
    model: LeafModel


@dataclass(frozen=True)
class BandModel:
    """What the hindcasts of one band of steps taught. Mappings by level end with the leaves'."""

    band: Band
    origins: list[dt.date]
    weights: Mapping[str, Floats]
    """Of each level's ensemble."""
    trust: Mapping[str, float]
    """How far `auto` follows each level of aggregates away from the sum of its leaves. 1 if their errors are alike."""
    aggregate_members: Mapping[str, Members]
    """Empty with too little history for a hindcast. Their base rates then stand in."""
    calibrations: Mapping[str, Calibration]
    leaf_hindcasts: Mapping[int, Stored[Hindcasts]]
    """By shard."""
    aggregate_hindcasts: Stored[Hindcasts] | None
    """Neither is kept unless reconciliation learns from them."""
    reconciliation: dict[str, Any]
    """How it did on the hindcasts, for the manifest."""
    accuracy: pl.DataFrame | None
    """Sums of the hindcasts' errors by level, model and step."""

    def evidence(self, shard: int | None, nodes: pl.DataFrame, base: Floats, history_mean: Floats) -> Evidence:
        """Of a shard's leaves, or else of the aggregates."""
        if self.aggregate_hindcasts is None:
            return Evidence(np.ascontiguousarray(base), history_mean=history_mean)
        stored = self.aggregate_hindcasts if shard is None else self.leaf_hindcasts.get(shard)
        nothing = np.empty((0, len(self.origins), base.shape[1]), np.float32)
        return (stored.load() if stored else Hindcasts(nodes.clear(), nothing, nothing)).evidence(
            nodes, base, history_mean
        )


@dataclass(frozen=True)
class FittedModel:
    leaves: LeafModel
    bands: list[BandModel]
    importance: pl.DataFrame | None
    folder: str
    """Where the hindcasts are, in their store."""

    def calibrations(self, level: str) -> list[Calibration]:
        return [band.calibrations[level] for band in self.bands]

    def widened(self, factors: Mapping[str, float]) -> "FittedModel":
        """With some levels' variances multiplied."""

        def of(band: BandModel) -> dict[str, Calibration]:
            return {level: replace(old, widening=factors.get(level, 1)) for level, old in band.calibrations.items()}

        return replace(self, bands=[replace(band, calibrations=of(band)) for band in self.bands])
