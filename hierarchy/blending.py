"""Scores for blends of candidates, and the weights that balance those scores against a prior."""

import numpy as np

from hierarchy.evidence import ratio
from hierarchy.membership import Array

DOUBT = 0.05
"""The gain in score that one window must show to move the weights by one nat away from the prior."""


def error_products(errors: Array) -> Array:
    """From one level's errors, `(candidates, nodes, periods)`, a matrix `Q` such that a blend scores `sqrt(w'Qw)`.

    That is the sum of the nodes' root mean squared errors, to first order, over the same for a typical candidate. So
    large nodes count in proportion to their size, and every level scores about 1.
    """
    typical = np.sqrt(np.square(errors).sum(axis=2).mean(axis=0))
    weighted = (errors * np.sqrt(ratio(np.ones(1), typical * typical.sum()))[:, None]).reshape(len(errors), -1)
    return weighted @ weighted.T


def blend_weights(windows: list[Array], prior: Array) -> Array:
    """Minimise the windows' summed scores plus `DOUBT` times the divergence from the prior, by mirror descent.

    windows: each `(levels, candidates, candidates)`, from `error_products`.
    """
    if not windows:
        return prior
    products = np.concatenate(windows)
    doubt = DOUBT / len(windows)
    weights = prior
    for _ in range(500):
        pull = products @ weights
        slope = ratio(pull, np.sqrt(np.maximum(pull @ weights, 0))[:, None]).mean(axis=0)
        logits = (np.log(weights) + doubt * np.log(prior) - slope) / (1 + doubt)
        weights = np.maximum(np.exp(logits - logits.max()), 1e-12)
        weights /= weights.sum()
    return weights


def scores(windows: list[Array], blends: dict[str, Array]) -> dict[str, float]:
    """Each blend's error, averaged over windows and levels. A typical candidate scores 1."""
    if not windows:
        return {}
    products = np.concatenate(windows)
    return {name: round(float(np.sqrt(np.abs(products @ w @ w)).mean()), 4) for name, w in blends.items()}
