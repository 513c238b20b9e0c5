"""Ridge regression of many series on one design, with each family's penalty learned from the data."""

import numpy as np

from engine.arrays import Floats, Ints

ROUNDS = 4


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
    variance = prior
    for _ in range(ROUNDS):
        scale = np.sqrt(variance[family])
        values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
        values = np.maximum(values, 0)
        rotated = (moments * scale) @ vectors
        inverse = 1 / (values + (noise / share**2)[:, None])
        solved = rotated * inverse
        coefficients = (solved @ vectors.T) * scale
        freedom = values * inverse
        residual = squares - (solved * (2 * rotated - solved * values)).sum(axis=1)
        noise = (np.maximum(residual, 0) + noise) / (np.maximum(count - freedom.sum(axis=1), 0) + 1) + 1e-6
        used = np.bincount(family, vectors**2 @ freedom.sum(axis=0), len(prior))
        variance = (np.bincount(family, (coefficients**2).sum(axis=0), len(prior)) + prior) / (used + 1)
    return coefficients
