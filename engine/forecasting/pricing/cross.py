"""Fit cannibalisation and halo: what rivals' prices explain of the demand that a product's own effects leave."""

import numpy as np
import polars as pl

from engine.forecasting.pricing.candidates import candidate_pairs
from engine.forecasting.pricing.grouping import place_columns, places
from engine.forecasting.pricing.own import OwnEffects
from engine.forecasting.pricing.pooling import times
from engine.forecasting.pricing.rivals import RivalPrices, Rivals, price_moves, sum_by
from engine.forecasting.pricing.spells import block_starts, telling_sales
from engine.job.data import Data
from engine.job.pricing import Pricing
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints

_CELLS_AT_ONCE = 4_000_000
_OWN_TERMS = 2


def fit_rivals(panel: Panel, season: Floats, own: OwnEffects, settings: Pricing, data: Data | None) -> Rivals | None:
    """None when no rival's price has a clear effect."""
    starts = block_starts(panel)
    window = slice(starts[0], panel.timeline.history)
    product = places(panel.ids[own.products.name], own.products)
    sold, expected, own_logs = _totals(panel, season, own, product, window, starts - starts[0])
    moves = price_moves(panel, own.products)[:, window]
    products = _describe(panel, own, product, window).with_columns(moves=pl.Series(np.ptp(moves, axis=1) > 1e-3))
    pairs = candidate_pairs(products, own.products.name, settings, data)
    if pairs.is_empty():
        return None

    row = places(pairs["product"], own.products)
    slot = np.arange(len(row)) - np.searchsorted(row, row)
    rivals = np.full((len(own.products), slot.max() + 1), -1)
    rivals[row, slot] = places(pairs["rival"], own.products)
    limit = settings.cross_share * np.abs(own.coefficients[: len(rivals), 0])
    found = np.zeros(rivals.shape)
    chosen = np.flatnonzero((rivals[:, 0] >= 0) & (limit > 0))
    at_once = max(1, _CELLS_AT_ONCE // (moves.shape[1] * rivals.shape[1]))
    for first in range(0, len(chosen), at_once):
        rows = chosen[first : first + at_once]
        design = np.concatenate([own_logs[rows], moves[rivals[rows]] * (rivals[rows] >= 0)[:, :, None]], axis=1)
        found[rows] = _elasticities(sold[rows], expected[rows], design, starts - starts[0], limit[rows])

    effects = pairs.with_columns(elasticity=pl.Series(found[row, slot], dtype=pl.Float32))
    effects = effects.filter(pl.col("elasticity") != 0)
    names = effects["rival"].unique().sort().alias(own.products.name)
    if not len(names):
        return None
    place = place_columns(panel.ids, own.products.name, panel.keys)
    return Rivals(effects, names, place, RivalPrices.of(panel, names, place), settings.cross_share)


def _totals(
    panel: Panel, season: Floats, own: OwnEffects, product: Ints, window: slice, starts: Ints
) -> tuple[Floats, Floats, Floats]:
    """By product and period: sales, expected sales, and `(products, 2, periods)` mean log own factors."""
    curves, _ = own.curves(panel, season)
    plan = {term.driver: term.source(panel)[:, window] for term in curves.terms}
    sales, expected = telling_sales(panel, season, window)
    factors = [np.ones_like(sales) if f is None else f for f in (curves.price(plan), curves.promotion(plan))]
    expected = expected * factors[0] * factors[1]
    level = np.add.reduceat(sales, starts, axis=1) / np.maximum(np.add.reduceat(expected, starts, axis=1), 1e-9)
    expected *= np.repeat(level, np.diff(starts, append=sales.shape[1]), axis=1)
    sold, total = (sum_by(product, len(own.products), values) for values in (sales, expected))
    logs = [sum_by(product, len(own.products), expected * np.log(f)) / np.maximum(total, 1e-9) for f in factors]
    return sold, total, np.stack(logs, axis=1)


def _describe(panel: Panel, own: OwnEffects, product: Ints, window: slice) -> pl.DataFrame:
    """A row for each of `own.products`: `product`, `category` and `revenue`."""
    assert panel.price is not None
    revenue = np.nansum(panel.sales[:, window] * panel.price[:, window], axis=1, dtype=np.float64)
    category = "" if own.categories is None else panel.ids[own.categories.name]
    series = pl.DataFrame({"product": own.products.gather(product), "category": category, "revenue": revenue})
    return series.group_by("product").agg(pl.max("category"), pl.sum("revenue")).sort("product")


def _elasticities(sold: Floats, expected: Floats, design: Floats, starts: Ints, limit: Floats) -> Floats:
    """`(products, rivals)`, from a `design` of `(products, own terms + rivals, periods)`.

    The lasso chooses the rivals, and least squares gives their full size, which is then scaled to within the limit.
    """
    from sklearn.linear_model import lars_path_gram

    grams, targets, variances = _moments(sold, expected, design, starts)
    found = np.zeros(targets.shape)
    for gram, target, variance, row in zip(grams, targets, variances, found, strict=True):
        if not len(moved := np.flatnonzero(gram.diagonal() > 1e-6)):
            continue
        # In standard errors. Among rivals with no effect, even the largest seldom reaches it.
        penalty = np.sqrt(2 * np.log(10 * max(len(moved), 2)) * variance)
        spread = np.sqrt(gram.diagonal()[moved])
        correlation = gram[np.ix_(moved, moved)] / np.outer(spread, spread) + 1e-6 * np.eye(len(moved))
        path = lars_path_gram(target[moved] / spread, correlation, n_samples=1, alpha_min=penalty, method="lasso")[2]
        chosen = moved[path[:, -1] != 0]
        row[chosen] = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], target[chosen], rcond=1e-6)[0]
    return found * np.minimum(limit / np.maximum(np.abs(found).sum(axis=1), 1e-12), 1)[:, None]


def _moments(sold: Floats, expected: Floats, design: Floats, starts: Ints) -> tuple[Floats, Floats, Floats]:
    """The rivals' normal equations, clear of the level and of the own terms, and the variance of the errors."""
    surprise = (sold - expected) / np.maximum(expected, 1e-9)
    columns = np.concatenate([design, surprise[:, None]], axis=1)
    weights = expected[:, None]
    level = np.add.reduceat(columns * weights, starts, axis=2) / np.add.reduceat(weights + 1e-12, starts, axis=2)
    columns = (columns - np.repeat(level, np.diff(starts, append=sold.shape[1]), axis=2)) * np.sqrt(weights)
    mine, others = columns[:, :_OWN_TERMS], columns[:, _OWN_TERMS:]
    others = others - others @ mine.swapaxes(1, 2) @ _inverse(mine @ mine.swapaxes(1, 2)) @ mine
    rivals, surprise = others[:, :-1], others[:, -1]
    gram, target = rivals @ rivals.swapaxes(1, 2), times(rivals, surprise)

    errors = surprise - times(rivals.swapaxes(1, 2), times(_inverse(gram), target))
    freedom = np.sum(expected > 0, axis=1) - len(starts) - design.shape[1]
    independent = np.sum(errors**2, axis=1) / np.maximum(freedom, 1)
    # Prices hold for many periods, so errors that also last are easily mistaken for their effect. Blocks show that.
    by_block = np.add.reduceat(rivals * errors[:, None], starts, axis=2)
    lasting = np.sum(by_block**2, axis=(1, 2)) / (np.einsum("pii->p", gram) + 1e-9)
    variance = np.maximum(independent, lasting * len(starts) / max(len(starts) - 1, 1))
    return gram * (freedom >= design.shape[1])[:, None, None], target, variance


def _inverse(gram: Floats) -> Floats:
    return np.linalg.inv(gram + 1e-9 * (1 + np.einsum("pii->p", gram))[:, None, None] * np.eye(gram.shape[1]))
