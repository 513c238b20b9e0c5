"""The aggregates' own hindcasts and forecasts, level by level and in batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.forecasting.aggregates import LeafSums, aggregate_panel
from engine.forecasting.base_forecast import BaseForecast, base_forecast, whole_units
from engine.forecasting.ensemble import Members, fit_members, fit_weights, seconds_per_series, weigh, weighting_series
from engine.forecasting.tuning import ENSEMBLING, SAMPLING
from engine.forecasting.validation import ValidationSample
from engine.job.forecast import Forecast
from engine.models.contract import Prediction
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints
from engine.panel.calendar import Band
from engine.pipeline.fitted_model import BandModel, Hindcasts, Refit
from engine.pipeline.hindcast import LeafHindcasts
from engine.pipeline.survey import Context
from engine.runtime import Stored, Workspace

BATCH = 3000
"""Nodes in a task, unless their models are slow."""


@dataclass(frozen=True)
class AggregateHindcasts:
    members: dict[str, Members]
    """Of each level, fitted at the last origin."""
    weights: dict[str, Floats]
    trust: dict[str, float]
    hindcasts: Hindcasts
    """As reconciliation is given them."""
    history_mean: Floats
    validation: dict[str, ValidationSample]
    """Its `rank` is the node's row in the structure."""


@dataclass(frozen=True)
class _Nodes:
    """Some nodes of one level, at one or more origins."""

    level: str
    rows: Ints
    labels: pl.DataFrame
    sums: Sequence[LeafSums]
    like: Panel

    def panels(self) -> Iterator[Panel]:
        return (aggregate_panel(self.labels, sums, self.like) for sums in self.sums)


def hindcast_aggregates(
    context: Context, band: Band, refits: list[Refit], leaves: LeafHindcasts, like: Panel, work: Workspace
) -> AggregateHindcasts:
    """`like` is any panel of the run."""
    settings, slices, actual = context.job.forecast, context.structure.slices, leaves.aggregate_actual
    store = _Storing(context, leaves.sums, like, f"hindcast/{band.stop}")
    samples = {
        level: np.random.default_rng(0).permutation(np.arange(rows.start, rows.stop))[: SAMPLING.level_nodes]
        for level, rows in slices.items()
    }
    items = [store.put("sample", level, rows) for level, rows in samples.items()]
    stored_actual = context.scratch.put(f"hindcast/{band.stop}/actual", actual)
    runs = [len(refit.origins) for refit in refits]
    fits = dict(
        zip(slices, work.map("aggregates", _fit_level, items, settings, band, runs, stored_actual), strict=True)
    )

    mean, validation = np.empty_like(actual), {level: list[ValidationSample]() for level in slices}
    batches = work.map("aggregates", _hindcast_batch, store.batches(), band, fits, samples, stored_actual)
    for level, rows, means, sample in batches:
        mean[rows] = means
        validation[level].append(sample)
    trust = dict.fromkeys(slices, 1.0)
    for level, rows in samples.items() if context.job.hierarchy.method == "auto" else ():
        # `auto` weighs aggregates and leaves alike, so equal errors leave a forecast as it is.
        weight = fit_weights("stacked", np.array([mean[rows], leaves.bottom_up[rows]]), actual[rows])[0]
        trust[level] = min(2 * float(weight), ENSEMBLING.most_trust)
    return AggregateHindcasts(
        {level: members[-1] for level, (members, _) in fits.items()},
        {level: weights for level, (_, weights) in fits.items()},
        trust,
        Hindcasts(context.structure.nodes.fill_null(""), as_trusted(context, trust, mean, leaves.bottom_up), actual),
        leaves.sums[-1].sales.mean(axis=1),
        {level: ValidationSample.stack(parts) for level, parts in validation.items()},
    )


def as_trusted(context: Context, trust: Mapping[str, float], own: Floats, bottom_up: Floats) -> Floats:
    """The aggregates' own forecasts, with each level's gap from the sum of its leaves scaled by its trust."""
    mean = own.copy()
    for level, rows in context.structure.slices.items():
        mean[rows] += (trust.get(level, 1) - 1) * (own[rows] - bottom_up[rows])
    return np.maximum(mean, 0)


def predict_aggregates(
    context: Context, model: BandModel, sums: LeafSums, like: Panel, work: Workspace
) -> BaseForecast:
    """The band's steps. A node with no history gets NaN, and follows its leaves."""
    batches = _Storing(context, [sums], like, f"aggregates/{model.band.stop}").batches()
    shared = (model.band, model.aggregate_members, model.weights)
    return BaseForecast.stack(list(work.map("aggregates", _predict_batch, batches, *shared)))


@dataclass(frozen=True)
class _Storing:
    context: Context
    sums: Sequence[LeafSums]
    like: Panel
    folder: str

    def put(self, name: str, level: str, rows: Ints) -> Stored[_Nodes]:
        labels, sums = self.context.structure.nodes[rows], [sums.take(rows) for sums in self.sums]
        nodes = _Nodes(level, rows, labels, sums, self.like.take(slice(2)))
        return self.context.scratch.put(f"{self.folder}/{name}-{rows[0]}", nodes)

    def batches(self) -> list[Stored[_Nodes]]:
        batches, settings = [], self.context.job.forecast
        for level, rows in self.context.structure.slices.items():
            seconds = seconds_per_series(settings.models_of(level), settings)
            count = -(-(rows.stop - rows.start) // int(np.clip(20 / seconds, 5, BATCH)))
            batches += [self.put("batch", level, part) for part in np.array_split(np.r_[rows], count)]
        return batches


def _fit_level(
    item: Stored[_Nodes], settings: Forecast, band: Band, runs: list[int], actual: Stored[Floats]
) -> tuple[list[Members], Floats]:
    """The members for each window, then those fitted at the last window; and their weights."""
    nodes = item.load()
    names, panels = settings.models_of(nodes.level), list(nodes.panels())
    members: list[Members] = []
    for windows in runs:
        members += [fit_members(names, settings, panels[len(members)])] * windows
    few = slice(weighting_series(names, settings, len(panels)))
    judged = ((fitted, panel.take(few)) for fitted, panel in zip(members, panels, strict=True))
    weights = weigh(names, settings.ensemble, judged, band, actual.load()[nodes.rows[few]])
    return [*members, members[-1] if runs[-1] == 1 else fit_members(names, settings, panels[-1])], weights


def _hindcast_batch(
    item: Stored[_Nodes],
    band: Band,
    fits: dict[str, tuple[list[Members], Floats]],
    samples: dict[str, Ints],
    stored_actual: Stored[Floats],
) -> tuple[str, Ints, Floats, ValidationSample]:
    nodes = item.load()
    (members, weights), actual = fits[nodes.level], stored_actual.load()[nodes.rows]
    mean, validation, chosen = np.empty_like(actual), [], np.isin(nodes.rows, samples[nodes.level])
    for place, panel in enumerate(nodes.panels()):
        hindcast = _base(panel, members[place].predict(panel, weights)[0], band)
        mean[:, place] = hindcast.mean
        validation.append(ValidationSample.of(panel, band, hindcast, actual[:, place], nodes.rows, chosen))
    return nodes.level, nodes.rows, mean, ValidationSample.stack(validation)


def _predict_batch(
    item: Stored[_Nodes], band: Band, members: dict[str, Members], weights: dict[str, Floats]
) -> BaseForecast:
    nodes = item.load()
    (panel,) = nodes.panels()
    if not members:
        return _base(panel, Prediction(np.full((len(panel), band.stop), np.nan)), band)
    return _base(panel, members[nodes.level].predict(panel, weights[nodes.level])[0], band)


def _base(panel: Panel, prediction: Prediction, band: Band) -> BaseForecast:
    return base_forecast(panel, prediction, whole_units(panel)).steps(band.steps)
