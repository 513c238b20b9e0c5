"""Score every fold's runs against the truth: the leaves shard by shard, and then the aggregates that they sum to."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.data.ingest import Dataset
from engine.evaluation.backtest_current import CurrentByShard
from engine.evaluation.current import CURRENT
from engine.evaluation.past_runs import published_demand
from engine.forecasting.assortment.stockouts import lateness_evidence, pooled_stockouts, treat_stockouts
from engine.job.assortment import Stockouts
from engine.metrics.coverage import stable_uniforms
from engine.metrics.figures import BASELINES, LABELS, merge
from engine.metrics.outcomes import outcomes
from engine.metrics.past import CLASSES, Past
from engine.metrics.sums import coverage_cells, pinball_cells, point_cells, sum_cells
from engine.models import registry
from engine.panel import Panel
from engine.panel.arrays import Floats
from engine.panel.hashing import stable_hash
from engine.panel.timeline import Timeline
from engine.results import Result
from engine.runtime import Workspace
from hierarchy import Partial, Structure, level_name

BATCH = 10_000
"""Aggregates that are scored at once."""


@dataclass(frozen=True)
class Folds:
    firsts: list[int]
    """The period after each origin."""
    horizon: int
    window: int | None
    quantiles: list[float]
    runs: dict[tuple[str, int], Result]
    """By model and first period. The job's own come first."""
    current: CurrentByShard | None = None


def score(folds: Folds, dataset: Dataset, levels: list[list[str]], work: Workspace) -> pl.DataFrame:
    """The sums of `engine.metrics.sums`, by `LABELS`."""
    structure = Structure.from_leaves(map(dataset.ids, dataset.shards), levels)
    tables, totals = list[pl.DataFrame](), dict[str, Floats]()
    # The job's own settings for stock-outs are among the things that a backtest compares, so outcomes ignore them.
    stockouts = pooled_stockouts(work.map("score", _lateness, dataset.shards, dataset), Stockouts())
    for table, partials in work.map("score", _score_shard, dataset.shards, folds, dataset, structure, stockouts):
        tables = [merge(pl.concat([*tables, table], how="diagonal"), LABELS)]
        for name, partial in partials.items():
            if name not in totals:
                totals[name] = np.zeros((len(structure), partial.values.shape[1]), np.float32)
            partial.add_to(totals[name])
    for nodes in structure.slices.values():
        for start in range(nodes.start, nodes.stop, BATCH):
            rows = slice(start, min(start + BATCH, nodes.stop))
            sums = {name: values[rows] for name, values in totals.items()}
            panel = _aggregate_panel(structure.nodes[rows], sums, dataset.timeline)
            current = np.where(sums["covered"] > 0, sums["current"], np.nan) if folds.current else None
            tables.append(_score_nodes(folds, dataset, None, structure.nodes[rows], panel, sums["weights"], current))
    order = {
        "level": [*structure.slices, level_name(dataset.keys)],
        "demand_class": CLASSES,
        "model": [*dict.fromkeys(model for model, _ in folds.runs), CURRENT, *BASELINES],
    }
    level, demand_class, model = (pl.col(label).cast(pl.Enum(names)) for label, names in order.items())
    return merge(pl.concat(tables, how="diagonal"), LABELS).sort(level, model, "origin", demand_class, "step")


def _lateness(shard: int, dataset: Dataset) -> tuple[float, float]:
    return lateness_evidence(dataset.panel(shard))


def _score_shard(
    shard: int, folds: Folds, dataset: Dataset, structure: Structure, stockouts: Stockouts
) -> tuple[pl.DataFrame, dict[str, Partial]]:
    panel = dataset.panel(shard)
    labels = panel.ids[list(panel.keys)].with_columns(level=pl.lit(level_name(panel.keys)))
    weights = np.column_stack([_recent_value(panel, first, folds.horizon) for first in folds.firsts])
    current = None
    if folds.current:
        current = folds.current.means(shard, len(panel), folds.firsts, folds.horizon).reshape(len(panel), -1)
    table = _score_nodes(folds, dataset, shard, labels, panel, weights, current)
    if not len(structure):
        return table, {}
    membership = structure.locate(panel.ids)
    hidden = _hidden_demand(treat_stockouts(panel, stockouts)[0], folds.firsts[0])
    summed = {"sales": panel.sales, "weights": weights, **hidden}
    if current is not None:
        own = list(folds.runs.values())[: len(folds.firsts)]
        ours = np.hstack([published_demand(run, dataset, shard, labels, folds.horizon).mean for run in own])
        summed |= {"current": np.where(np.isnan(current), ours, current), "covered": np.isfinite(current) * 1.0}
    return table, {name: membership.sum(values) for name, values in summed.items()}


def _recent_value(panel: Panel, first: int, horizon: int) -> Floats:
    """`(series,)`: the takings of one horizon up to the origin, or the units where the job has no price."""
    recent = np.s_[:, max(first - horizon, 0) : first]
    return np.nansum(panel.sales[recent] * (1 if panel.price is None else panel.price[recent]), axis=1, dtype=float)


def _hidden_demand(panel: Panel, first: int) -> dict[str, Floats]:
    """`(series, history)`: each leaf's usual rate while on sale, and the part of it that sales could not show."""
    shown = np.isfinite(panel.sales) * (np.float32(1) if panel.in_stock is None else panel.in_stock)
    recent = np.s_[:, max(first - panel.timeline.calendar.kept_history, 0) :]
    rate = np.nansum(panel.sales[recent], axis=1) / np.maximum(shown[recent].sum(axis=1), 1)
    expected = np.maximum(rate, np.float32(1e-6))[:, None] * panel.on_sale()
    return {"expected": expected, "hidden": expected * (1 - shown)}


def _aggregate_panel(nodes: pl.DataFrame, sums: dict[str, Floats], timeline: Timeline) -> Panel:
    expected = sums["expected"]
    shown = np.where(expected > 0, 1 - sums["hidden"] / np.maximum(expected, 1e-20), 0)
    start = (expected > 0).argmax(axis=1).astype(np.int32)
    return Panel(timeline, tuple(nodes.columns), nodes.fill_null(""), sums["sales"], start, shown)


def _score_nodes(
    folds: Folds,
    dataset: Dataset,
    shard: int | None,
    labels: pl.DataFrame,
    truth: Panel,
    weights: Floats,
    current: Floats | None,
) -> pl.DataFrame:
    """A shard's leaves, or without one, some aggregates of one level.

    `weights` is `(nodes, folds)`. `current` is `(nodes, folds x horizon)`, and nothing is scored where it is NaN.
    """
    hashes, tables = stable_hash(labels), []
    for place, (first, weight) in enumerate(zip(folds.firsts, weights.T, strict=True)):
        ahead = np.arange(first, first + folds.horizon)
        shown = np.ones(1) if truth.in_stock is None else truth.in_stock[:, ahead]
        actual = outcomes(truth.sales[:, ahead], shown, np.full(len(truth), shard is not None))
        before = replace(truth, drivers={}).until(first, folds.horizon)
        past, cells = Past.of(before.observed()), {}
        if current is not None:
            theirs = current[:, place * folds.horizon : (place + 1) * folds.horizon]
            actual = np.where(np.isnan(theirs), np.nan, actual)
            cells[CURRENT] = point_cells(theirs, actual)
        for (model, start), run in folds.runs.items():
            if start == first:
                demand = published_demand(run, dataset, shard, labels, folds.horizon)
                cells[model] = point_cells(demand.mean, actual) | pinball_cells(demand, actual, folds.quantiles)
                cells[model] |= coverage_cells(demand, actual, stable_uniforms(hashes, ahead))
        cells |= {model: point_cells(mean, actual) for model, mean in _baselines(before, folds.window).items()}
        fold = {"level": pl.lit(labels["level"][0]), "origin": pl.lit(before.timeline.origin)}
        tables += [sum_cells(terms, past, weight).with_columns(model=pl.lit(m), **fold) for m, terms in cells.items()]
    return pl.concat(tables, how="diagonal")


def _baselines(panel: Panel, window: int | None) -> dict[str, Floats]:
    """With no history, they forecast nothing."""
    history = panel.timeline.history
    if window is not None:
        panel = replace(panel, sales=np.where(np.arange(history) >= history - window, panel.sales, np.float32("nan")))
    return {name: np.nan_to_num(registry.build(name).fit(panel).predict(panel).mean) for name in BASELINES}
