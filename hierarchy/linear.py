"""The one linear system behind MinT and `auto`, solved in bounded time with no matrix larger than the leaves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hierarchy.evidence import ratio
from hierarchy.membership import Array, Membership

MAX_ITERATIONS = 500


class Gram:
    """`A diag(weights) A'`, where `A` sums the leaves into the aggregates, kept in the factors of `Summing`."""

    def __init__(self, membership: Membership, weights: Array) -> None:
        cells = membership.summing.cells
        self.rollup = membership.summing.rollup
        self.core = sparse.csr_array(cells @ sparse.diags_array(weights) @ cells.T)
        self.diagonal = self.rollup @ self.core.diagonal()

    def __matmul__(self, values: Array) -> Array:
        return self.rollup @ (self.core @ (self.rollup.T @ values))


@dataclass(frozen=True)
class Solved:
    multipliers: Array
    """`(aggregates, periods)`"""
    iterations: int
    converged: bool


def solve_gaps(gram: Gram, variance: Array, factors: Array, gaps: Array, tolerance: float) -> Solved:
    """Solve `(diag(variance) + gram + factors factors') x = gaps` by conjugate gradients, all periods at once.

    variance: `(aggregates,)`, positive. factors: `(aggregates, rank)`. gaps: `(aggregates, periods)`.
    """
    # Duplicate nodes that both claim to be exact would make the system singular.
    variance = np.maximum(variance, 1e-10 * gram.diagonal)
    precondition = _with_factors(_sparse_inverse(gram, variance), factors)
    solution, residual = np.zeros_like(gaps), gaps.copy()
    direction = precondition(residual)
    size = _dots(residual, direction)
    goal = tolerance**2 * size
    for iteration in range(MAX_ITERATIONS):
        if not (unsolved := size > goal).any():
            return Solved(solution, iteration, converged=True)
        image = gram @ direction
        image += variance[:, None] * direction
        if factors.size:
            image += factors @ (factors.T @ direction)
        step = ratio(size * unsolved, _dots(direction, image))
        solution += step * direction
        residual -= step * image
        smoothed = precondition(residual)
        size, before = _dots(residual, smoothed), size
        direction *= ratio(size * unsolved, before)
        direction += smoothed
    return Solved(solution, MAX_ITERATIONS, converged=False)


def _sparse_inverse(gram: Gram, variance: Array) -> Callable[[Array], Array]:
    """An approximate inverse of `diag(variance) + gram`."""
    if (gram.diagonal <= 20 * variance).all():  # This bounds the condition number by 1 + 20 times the levels.
        return lambda values: values / variance[:, None]
    # Without the links between crossed levels the matrix is close to a forest. For a tree this inverse is exact.
    nested = gram.rollup @ sparse.diags_array(gram.core.diagonal()) @ gram.rollup.T
    return factorise(nested + sparse.diags_array(variance))


def factorise(matrix: sparse.csr_array) -> Callable[[Array], Array]:
    """A solver for a positive definite matrix. Nested sums give little fill when the emptiest rows go first."""
    from scipy.sparse.linalg import splu

    order = np.argsort(np.diff(matrix.indptr), kind="stable")
    factored = splu(matrix[order][:, order].tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
    back = np.argsort(order)
    return lambda values: np.ascontiguousarray(factored.solve(values[order])[back])


def _with_factors(inverse: Callable[[Array], Array], factors: Array) -> Callable[[Array], Array]:
    """From the inverse of `M`, that of `M + factors factors'`, by Woodbury's identity."""
    if not factors.size:
        return inverse
    solved = inverse(factors)
    strength, axes = np.linalg.eigh(factors.T @ solved)
    half = solved @ (axes / np.sqrt(1 + np.maximum(strength, 0)))
    return lambda values: inverse(values) - half @ (half.T @ values)


def _dots(left: Array, right: Array) -> Array:
    return np.einsum("np,np->p", left, right)
