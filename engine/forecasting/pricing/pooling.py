"""A linear mixed model for coefficients: overall + category + product.

It takes each product's data as a Gaussian likelihood, so its cost does not depend on the length of history.
Likelihoods are passed up the tree and estimates down it, which is exact. Variances are fitted by REML.
"""

from dataclasses import dataclass

import numpy as np

from engine.forecasting.pricing.tuning import PRICING
from engine.panel.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimates:
    mean: Floats
    """`(groups, terms)`"""
    covariance: Floats
    """`(groups, terms, terms)`"""

    def take(self, rows: Ints) -> "Estimates":
        return Estimates(self.mean[rows], self.covariance[rows])


@dataclass(frozen=True)
class Pooled:
    overall: Estimates
    categories: Estimates
    products: Estimates
    variances: Floats
    """`(2, terms)`: between categories, and between the products of a category."""


def pool(
    information: Floats, weighted: Floats, category: Ints, prior: Floats, variances: Floats, rounds: int
) -> Pooled:
    """Improve `variances` for some rounds, and give the estimates that follow from them.

    A product's log likelihood is `weighted @ b - b @ information @ b / 2`, with `information` `(products, terms,
    terms)`. `category` is `(products,)`. `prior` `(terms,)` is the variance of the overall coefficients about 0.
    """
    everything = np.zeros(category.max() + 1, np.int64)
    nothing = Estimates(np.zeros((1, len(prior))), np.zeros((1, len(prior), len(prior))))
    while True:
        products = _Groups(information, weighted, variances[1])
        categories = _Groups(*products.summed(category), variances[0])
        top = _Groups(*categories.summed(everything), prior).given(nothing)
        middle = categories.given(top.take(everything))
        if (rounds := rounds - 1) < 0:
            return Pooled(top, middle, products.given(middle.take(category)), variances)
        better = [categories.better_variance(top.take(everything)), products.better_variance(middle.take(category))]
        variances = np.array(better)


def shrinkage(information: Floats, variance: Floats) -> Floats:
    """`(groups, terms, terms)`: the share of a parent's coefficients that each group keeps, `(I + D H)^-1`."""
    matrix = np.eye(len(variance)) + variance[:, None] * information
    return 1 / matrix if len(variance) == 1 else np.linalg.inv(matrix)


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("gij,gj->gi", matrices, vectors)


class _Groups:
    """Groups that scatter about their parents with a diagonal `variance`, and what each says about its parent."""

    def __init__(self, information: Floats, weighted: Floats, variance: Floats) -> None:
        self.variance = variance
        self.kept = shrinkage(information, variance)
        self.information = information @ self.kept
        self.weighted = times(self.kept.swapaxes(1, 2), weighted)

    def summed(self, parent: Ints) -> tuple[Floats, Floats]:
        def by_parent(values: Floats) -> Floats:
            sums = [np.bincount(parent, column) for column in values.reshape(len(values), -1).T]
            return np.stack(sums, axis=1).reshape(-1, *values.shape[1:])

        return by_parent(self.information), by_parent(self.weighted)

    def given(self, parents: Estimates) -> Estimates:
        covariance = self.kept * self.variance + self.kept @ parents.covariance @ self.kept.swapaxes(1, 2)
        return Estimates(parents.mean + self.variance * self._surprise(parents), covariance)

    def better_variance(self, parents: Estimates) -> Floats:
        """MacKay's update: scale by the surprise seen over the surprise expected. Its fixed point is REML's."""
        seen = np.sum(self._surprise(parents) ** 2, axis=0)
        spent = np.einsum("gij,gji->i", self.information @ parents.covariance, self.information)
        expected = np.einsum("gii->i", self.information) - spent
        ratio = np.divide(seen, expected, out=np.ones_like(seen), where=expected > 1e-9)
        return np.clip(self.variance * ratio, *PRICING.variance_limits)

    def _surprise(self, parents: Estimates) -> Floats:
        return self.weighted - times(self.information, parents.mean)
