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

    def cost_and_slope(weights: Array) -> tuple[float, Array]:
        pull, surprise = products @ weights, np.log(weights / prior)
        score = np.sqrt(np.abs(pull @ weights))
        return score.mean() + doubt * weights @ surprise, ratio(pull, score[:, None]).mean(axis=0) + doubt * surprise

    weights, step = prior, 1.0
    cost, slope = cost_and_slope(weights)
    for _ in range(1_000):
        trial = np.maximum(weights * np.exp(step * (slope.min() - slope)), 1e-12)
        trial /= trial.sum()
        trial_cost, trial_slope = cost_and_slope(trial)
        if trial_cost > cost + 1e-14:
            step /= 2
        elif np.abs(trial - weights).max() < 1e-10 * step:
            break
        else:
            weights, cost, slope, step = trial, trial_cost, trial_slope, min(1.2 * step, 1 / doubt, 20)
    return weights


def scores(windows: list[Array], blends: dict[str, Array]) -> dict[str, float]:
    """Each blend's error, averaged over windows and levels. A typical candidate scores 1."""
    if not windows:
        return {}
    products = np.concatenate(windows)
    return {name: round(float(np.sqrt(np.abs(products @ w @ w)).mean()), 4) for name, w in blends.items()}
