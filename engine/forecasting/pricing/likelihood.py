"""The Poisson likelihood of spells, with each block's level profiled out."""

from dataclasses import dataclass

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel


@dataclass(frozen=True)
class Likelihood:
    score: Floats
    """`(groups, terms)`: the slope of the log likelihood."""
    information: Floats
    """`(groups, terms, terms)`: its curvature."""
    misfit: Floats
    """`(blocks,)`: Pearson's chi-squared. A sale where almost none was expected has a bounded part."""


@kernel
def accumulate(
    terms: Floats,
    sales: Floats,
    exposure: Floats,
    edges: Ints,
    series: Ints,
    coefficients: Floats,
    weights: Floats,
    groups: Ints,
    score: Floats,
    information: Floats,
    misfit: Floats,
) -> None:
    """Given a block's total, its spells' sales are multinomial."""
    size, longest = terms.shape[1], 0
    for block in range(len(series)):
        longest = max(longest, edges[block + 1] - edges[block])
    share, centre, centred = np.empty(longest), np.empty(size), np.empty(size)
    for block in range(len(series)):
        first, count = np.uint64(edges[block]), np.uint64(edges[block + 1] - edges[block])
        own, group, weight = np.uint64(series[block]), np.uint64(groups[block]), weights[block]
        total = expected = squares = 0.0
        for place in range(count):
            effect = 0.0
            for k in range(size):
                effect += coefficients[own, k] * terms[first + place, k]
            share[place] = exposure[first + place] * np.exp(min(max(effect, -20.0), 20.0))
            total, expected = total + sales[first + place], expected + share[place]
        for place in range(count):
            share[place] *= total / expected
            squares += (sales[first + place] - share[place]) ** 2 / max(share[place], sales[first + place] / 10)
        misfit[block] = squares
        if not weight:
            continue
        centre[:] = 0.0
        for place in range(count):
            for k in range(size):
                centre[k] += share[place] / total * terms[first + place, k]
        for place in range(count):
            spell = first + place
            for j in range(size):
                centred[j] = share[place] * (terms[spell, j] - centre[j])
            for k in range(size):
                # Centring one side is enough. The other is measured from the first spell, and is mostly zero.
                if terms[spell, k] != terms[first, k]:
                    apart = weight * (np.float64(terms[spell, k]) - terms[first, k])
                    score[group, k] += (sales[spell] - share[place]) * apart
                    for j in range(size):
                        information[group, k, j] += apart * centred[j]
