"""Predict: the base forecast of every leaf and aggregate, from a fitted model and tonight's plans."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from engine.data.ingest import Dataset
from engine.forecasting.aggregates import LeafSums, sum_leaves
from engine.forecasting.assortment import lost_demand
from engine.forecasting.base_forecast import BaseForecast
from engine.forecasting.cleaning import one_offs, widened
from engine.forecasting.components import base_components
from engine.forecasting.exceptions import exceptions
from engine.forecasting.leaf_model import LeafModel
from engine.forecasting.pricing import plan_table
from engine.forecasting.pricing.rivals import RivalPrices
from engine.forecasting.residuals import residuals
from engine.models.features.history import sales_and_exposure
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.panel.calendar import Band
from engine.pipeline.aggregates import as_trusted, predict_aggregates
from engine.pipeline.fitted_model import BandModel, FittedModel
from engine.pipeline.history import keep_aggregates_history
from engine.pipeline.survey import Context, Survey
from engine.runtime import Stored, Workspace
from hierarchy import Evidence, Membership, Partial, Share, level_name, summarise
from hierarchy.methods import LEARN_FROM_ERRORS


@dataclass(frozen=True)
class ShardForecast:
    """The base forecast of one shard's leaves, over whole bands, and what its tables say of it."""

    shard: int
    membership: Membership
    base: BaseForecast
    evidence: list[Evidence]
    """For each band's reconciliation."""
    on_sale: Flags
    """`(series, steps)`"""
    components: Floats
    """`(series, components)`: each one summed over the job's horizon."""
    lost_demand: Floats
    """`(series,)`: recent demand that stock-outs turned away."""
    exception: pl.Series
    tables: dict[str, pl.DataFrame]
    """More tables for the run folder, by name."""


@dataclass(frozen=True)
class Forecasts:
    """Every node's base forecast. Lists by band are in the order of the bands."""

    leaves: list[Stored[ShardForecast]]
    shares: list[list[Stored[Share]]]
    """By band: each shard's share of the solve."""
    aggregates: BaseForecast | None
    aggregate_evidence: list[Evidence]
    """By band."""
    shown: Floats
    """`(aggregates, kept history)`: the share of demand that sales could show."""
    components: Floats
    """`(components, horizon)`, over all leaves."""
    counts: Counter[str]


@dataclass(frozen=True)
class _ShardSummary:
    forecast: Stored[ShardForecast]
    shares: list[Stored[Share]]
    sums: list[Partial]
    bottom_up: Partial
    residuals: dict[Band, Partial]
    components: Floats
    counts: Counter[str]


@dataclass
class _ShardsSoFar:
    sums: list[LeafSums]
    bottom_up: Floats
    residuals: dict[Band, Floats] = field(default_factory=dict)
    """Of the aggregates, where reconciliation learns from residuals."""
    forecasts: list[Stored[ShardForecast]] = field(default_factory=list)
    shares: list[list[Stored[Share]]] = field(default_factory=list)
    components: list[Floats] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, shard: _ShardSummary) -> None:
        for partial, total in zip(shard.sums, self.sums, strict=False):
            partial.add_to(total.values)
        shard.bottom_up.add_to(self.bottom_up)
        for band, partial in shard.residuals.items():
            partial.add_to(self.residuals.setdefault(band, np.zeros((len(self.bottom_up), partial.values.shape[1]))))
        self.forecasts.append(shard.forecast)
        self.shares.append(shard.shares)
        self.components.append(shard.components)
        self.counts += shard.counts


def predict(model: FittedModel, context: Context, survey: Survey, work: Workspace) -> Forecasts:
    timeline, nodes = context.dataset.timeline, context.structure.nodes.fill_null("")
    with work.stage("forecast"):
        leaves = model.leaves.with_plans(survey.sample, survey.predecessors, survey.links)
    leaves = _with_every_rivals_price(leaves, context, work)
    sums = [LeafSums.zeros(nodes.height, timeline.history, band.stop) for band in context.bands]
    total = _ShardsSoFar(sums, np.zeros((nodes.height, context.bands[-1].stop)))
    shards, shared = context.dataset.shards, (context, leaves, model.bands)
    total = work.fold("forecast", _predict_shard, shards, total, _ShardsSoFar.add, *shared)
    sums, bottom_up = total.sums, total.bottom_up

    keep_aggregates_history(sums[0], work)
    bases, evidence, history_mean = [], [], sums[0].sales.mean(axis=1)
    for fitted, of_band in zip(model.bands, sums, strict=True):
        bases += [predict_aggregates(context, fitted, of_band, survey.sample, work)] if nodes.height else []
        mean = bases[-1].mean if bases else np.empty((0, fitted.band.stop - fitted.band.start))
        mean = as_trusted(context, fitted.trust, mean, bottom_up[:, fitted.band.steps])
        if (errors := total.residuals.get(fitted.band)) is not None:
            evidence.append(Evidence(mean, history_mean=history_mean, residuals=np.where(errors == 0, np.nan, errors)))
        else:
            evidence.append(fitted.evidence(None, nodes, mean, history_mean))
    return Forecasts(
        total.forecasts,
        [list(of_band) for of_band in zip(*total.shares, strict=True)],
        BaseForecast.join(bases) if bases else None,
        evidence,
        sums[0].shown(timeline.calendar.kept_history),
        np.sum(total.components, axis=0),
        total.counts,
    )


def _with_every_rivals_price(model: LeafModel, context: Context, work: Workspace) -> LeafModel:
    """A rival's series in the same store is seldom in the sample, or in the same shard."""
    if (rivals := model.effects.response.rivals) is None:
        return model
    dataset = context.dataset
    prices = list(work.map("forecast", _rival_prices, dataset.shards, dataset, rivals.names, rivals.place))
    response = replace(model.effects.response, rivals=rivals.with_all_prices(prices))
    return replace(model, effects=replace(model.effects, response=response))


def _rival_prices(shard: int, dataset: Dataset, names: pl.Series, place: list[str]) -> RivalPrices:
    return RivalPrices.of(dataset.panel(shard, extended=True), names, place)


def _predict_shard(shard: int, context: Context, model: LeafModel, bands: list[BandModel]) -> _ShardSummary:
    job, read, timeline = context.job, context.dataset.panel(shard, extended=True), context.dataset.timeline
    prepared, membership, keys = model.preprocess(read), context.structure.locate(read.ids), read.ids[job.data.keys]
    bases, evidence, sums, notes, summed_errors = [], [], [], [], {}
    for fitted in bands:
        band = fitted.band
        panel = prepared.panel.until(timeline.history, band.stop)
        base, analogues, counts = model.predict(panel, band, fitted.weights[level_name(job.data.keys)])
        notes.append((analogues, counts))
        bases.append(base.steps(band.steps))
        sums += [sum_leaves(panel, base.mean, membership)] if len(context.structure) else []
        history_mean = sales_and_exposure(panel)[0].mean(axis=1)
        if _learns_from_residuals(context, fitted):
            errors = residuals(panel, band, context.dataset.series)
            evidence.append(Evidence(bases[-1].mean, history_mean=history_mean, residuals=errors))
            summed_errors[band] = membership.sum(errors)
        else:
            evidence.append(fitted.evidence(shard, keys, bases[-1].mean, history_mean))

    base, (analogues, counts) = BaseForecast.join(bases), notes[0]
    components = base_components(prepared, model.effects, base, job.forecast.horizon)
    plans = plan_table(read.until(timeline.history, timeline.horizon), prepared.factors.pricing)
    found = one_offs(read, prepared)
    tables = {"pricing": plans, "analogues": analogues, "one_offs": found}
    counts += Counter(
        spikes_capped=int((found["kind"] == "spike").sum()), shocks_left_out=int((found["kind"] == "shock").sum())
    )
    forecast = ShardForecast(
        shard,
        membership,
        widened(base, prepared),
        evidence,
        panel.on_sale(timeline.history),
        components.sum(axis=2).T,
        _lost_demand(read, panel),
        exceptions(panel, prepared),
        {name: table for name, table in tables.items() if table is not None and table.height},
    )
    shares = [
        context.scratch.put(f"share/{place}/{shard}", summarise(job.hierarchy.method, membership, of_band))
        for place, of_band in enumerate(evidence)
    ]
    stored = context.scratch.put(f"forecast/{shard}", forecast)
    return _ShardSummary(
        stored,
        shares,
        sums,
        membership.sum(base.mean),
        summed_errors,
        components.sum(axis=1, dtype=float),
        prepared.counts + counts,
    )


def _learns_from_residuals(context: Context, fitted: BandModel) -> bool:
    """Reconciliation needs every node's errors, and only a sample was hindcast."""
    sampled = bool(fitted.origins) and not fitted.leaf_hindcasts
    return sampled and context.job.hierarchy.method in LEARN_FROM_ERRORS and len(context.structure) > 0


def _lost_demand(read: Panel, treated: Panel) -> Floats:
    first = max(read.timeline.history - read.timeline.calendar.kept_history, 0)
    # Imputing leaves no `in_stock`, and shows as sales above those recorded.
    if treated.in_stock is None and not (treated.sales[:, first:] > read.sales[:, first:]).any():
        return np.zeros(len(read), np.float32)
    return np.maximum(lost_demand(treated, read.sales, first), 0).sum(axis=1)
