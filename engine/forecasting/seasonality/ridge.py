"""Ridge regression of many series on one design, with each term's penalty learned from the data."""

import numpy as np

from engine.forecasting.tuning import SEASONALITY
from engine.panel.arrays import Floats, Ints


def fit_ridge(design: Floats, family: Ints, prior: Floats, weight: Floats, targets: Floats, share: Floats) -> Floats:
    """`(series, terms)`: posterior means, by MacKay's evidence updates.

    design `(periods, terms)`; family `(terms,)` indexes prior `(families,)`, the first guess at a coefficient's
    variance, which counts as one observation; weight `(periods,)`; targets `(series, periods)`, 0 where unobserved;
    share `(series,)`: how much of each series was observed. One eigendecomposition serves every series.
    """
    weighted = design * weight[:, None]
    gram, moments = design.T @ weighted, targets @ weighted
    squares, count = targets**2 @ weight, weight.sum()
    noise = (np.diff(targets, axis=1) ** 2).sum(axis=1) / (2 * len(weight)) + 1e-6
    variance = prior[family]
    for _ in range(SEASONALITY.ridge_rounds):
        scale = np.sqrt(variance)
        values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
        values = np.maximum(values, 0)
        rotated = (moments * scale) @ vectors
        inverse = 1 / (values + (noise / share**2)[:, None])
        solved = rotated * inverse
        coefficients = (solved @ vectors.T) * scale
        freedom = values * inverse
        residual = squares - (solved * (2 * rotated - solved * values)).sum(axis=1)
        noise = (np.maximum(residual, 0) + noise) / (np.maximum(count - freedom.sum(axis=1), 0) + 1) + 1e-6
        size, used = (coefficients**2).sum(axis=0), vectors**2 @ freedom.sum(axis=0)
        shared = (np.bincount(family, size) + prior) / (np.bincount(family, used) + 1)
        variance = (size + SEASONALITY.family_strength * shared[family]) / (used + SEASONALITY.family_strength)
    return coefficients
