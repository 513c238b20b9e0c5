"""Fit own prices and drivers on a sample: a Poisson regression with partly pooled coefficients."""

import numpy as np
import polars as pl

from engine.forecasting.pricing.grouping import category_column, codes, product_column
from engine.forecasting.pricing.noise import Overdispersion, fit_noise, overconfidence
from engine.forecasting.pricing.own import OwnEffects, limited_step
from engine.forecasting.pricing.pooling import Estimates, Pooled, pool, times
from engine.forecasting.pricing.spells import Spells, find_spells
from engine.forecasting.pricing.terms import Term, usual_values
from engine.forecasting.pricing.tuning import PRICING
from engine.job.pricing import Pricing
from engine.panel import Panel
from engine.panel.arrays import Floats, Ints

_MAX_STEPS = 12
_SETTLED = 0.01


def fit_own_effects(panel: Panel, season: Floats, terms: tuple[Term, ...], settings: Pricing) -> OwnEffects:
    product_key = product_column(panel, settings)
    category_key = category_column(panel, product_key, settings)
    product = codes(panel.ids[product_key])
    labels = panel.ids[category_key] if category_key else pl.repeat("", len(panel), eager=True)
    category = np.zeros(product.max() + 1, np.int64)
    np.maximum.at(category, product, codes(labels))
    used, category = np.unique(category, return_inverse=True)

    spells = find_spells(panel, season, terms, usual_values(terms, panel), _blocks(panel, terms))
    scale = np.array([PRICING.prior_sd[term.kind != "price"] for term in terms])
    pooled, noise, weights = _regress(spells, product, category, scale)
    between_series = np.zeros(len(terms))
    if settings.series_lifts and len(category) < len(panel):
        between_series = _series_variance(spells, pooled.products.mean[product], weights).clip(0, scale**2 / 4)

    # A stranger takes its category's estimate, or else the overall one, and is as uncertain as its peers are varied.
    levels = [(pooled.products, np.zeros(len(terms))), (pooled.categories, pooled.variances[1])]
    if category_key:
        levels.append((pooled.overall, pooled.variances.sum(axis=0)))
    estimates = Estimates(
        np.concatenate([level.mean for level, _ in levels]),
        np.concatenate([level.covariance + np.diag(unseen) for level, unseen in levels]),
    )
    products = panel.ids[product_key].unique().sort()
    categories = labels.unique().sort().gather(used) if category_key else None
    bounds = (settings.min_elasticity, settings.max_elasticity)
    return OwnEffects(terms, products, categories, estimates, between_series, noise, bounds)


def _blocks(panel: Panel, terms: tuple[Term, ...]) -> int:
    """A number such as the temperature makes every period a spell, so a large sample then looks less far back."""
    if all(term.is_switch or term.kind == "price" for term in terms):
        return PRICING.blocks
    return int(np.clip(PRICING.spells // (len(panel) * panel.timeline.calendar.price_block), 4, PRICING.blocks))


def _regress(spells: Spells, product: Ints, category: Ints, scale: Floats) -> tuple[Pooled, Overdispersion, Floats]:
    """Newton's method, in which each step is a linear mixed model. Also gives the blocks' weights."""
    coefficients = np.zeros((len(category), len(scale)))
    variances = np.tile(scale**2 / 16, (2, 1))
    halves = product[spells.series] + len(category) * (spells.age % 2)
    misfit = spells.misfit(coefficients[product])
    for _ in range(_MAX_STEPS):
        noise = fit_noise(spells, misfit)
        weights = noise.weights(spells, misfit)
        found = spells.likelihood(coefficients[product], weights, halves, 2 * len(category))
        misfit, inflation = found.misfit, overconfidence(found, scale)
        information, score = (np.add(*np.split(part, 2)) / inflation for part in (found.information, found.score))
        weighted = score + times(information, coefficients)
        pooled = pool(information, weighted, category, scale**2, variances, rounds=3)
        variances = pooled.variances
        step = limited_step(pooled.products.mean - coefficients)
        coefficients = coefficients + step
        if np.sqrt(np.mean(step**2)) < _SETTLED and np.abs(step).max() < 10 * _SETTLED:
            break
    return pooled, noise, weights


def _series_variance(spells: Spells, coefficients: Floats, weights: Floats) -> Floats:
    """`(terms,)`: how far the series of one product differ for good.

    What a series' odd and even blocks agree on cannot be noise: their scores' product has the mean `H_odd D H_even`.
    """
    series = min(len(coefficients), PRICING.variance_cells // spells.terms.shape[1] ** 2 + 1)
    spells = spells.head(series)
    halves = spells.likelihood(
        coefficients, weights[: len(spells.age)], spells.series + series * (spells.age % 2), 2 * series
    )
    even, odd = halves.information[:series], halves.information[series:]
    trust = 1 / (1 + 0.05 * np.einsum("sii->si", even + odd)) ** 2  # Or the largest sellers alone would decide.
    agreed = np.sum(trust * halves.score[:series] * halves.score[series:], axis=0)
    expected = np.einsum("si,sij,sij->ij", trust, even, odd)
    return np.linalg.solve(expected + np.eye(len(agreed)), agreed)
