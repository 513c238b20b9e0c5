"""Our own numerical routines, each beside the library call that it stands in for: CPU time on one core.

python -m benchmarks.solvers
"""

import time
from collections.abc import Callable

import lightgbm
import numpy as np
import polars as pl
from scipy import sparse, stats
from scipy.sparse.linalg import LinearOperator, cg
from threadpoolctl import threadpool_limits

from benchmarks.tables import show
from engine.forecasting.distribution import Demand, quantiles
from engine.forecasting.pricing.pooling import pool
from engine.models.forest import Forest
from hierarchy import Membership
from hierarchy.linear import Gram, solve_gaps

Pair = tuple[Callable[[], object], Callable[[], object]]
RANDOM = np.random.default_rng(0)


def trees() -> Pair:
    """80 trees on 200,000 rows | LightGBM's `predict`"""
    rows = RANDOM.normal(size=(200_000, 30)).astype(np.float32)
    data = lightgbm.Dataset(rows[:20_000], rows[:20_000].sum(axis=1))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 80)
    forest, columns = Forest.of(booster), rows.T.copy()
    return lambda: forest.score(columns), lambda: booster.predict(rows, num_threads=1)


def count_quantiles() -> Pair:
    """Five quantiles of 28,000 counts | SciPy's `nbinom.ppf`"""
    mean, levels = RANDOM.lognormal(0, 2, (1000, 28)), np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    demand = Demand(mean, 2 * mean, np.zeros(1000), np.ones(1000, bool))
    return lambda: quantiles(demand, list(levels)), lambda: stats.nbinom.ppf(levels[:, None, None], mean, 0.5)


def mixed_model() -> Pair:
    """REML for the elasticities of 600 products | statsmodels' `MixedLM`"""
    import statsmodels.api as sm

    category, product = np.arange(600) // 20, np.arange(12_000) // 20
    slopes, x = RANDOM.normal(-2, 0.7, 30)[category] + RANDOM.normal(0, 0.4, 600), RANDOM.normal(0, 1, 12_000)
    y = slopes[product] * x + RANDOM.normal(0, 1, 12_000)
    rows = pl.DataFrame({"y": y, "x": x, "product": product, "category": category[product]}).to_pandas()
    effects = {"groups": "category", "re_formula": "0 + x", "vc_formula": {"product": "0 + C(product):x"}}
    sums = np.bincount(product, x * x)[:, None, None], np.bincount(product, x * y)[:, None]
    return (
        lambda: pool(*sums, category, np.array([1e8]), np.ones((2, 1)), rounds=30),
        lambda: sm.MixedLM.from_formula("y ~ 0 + x", rows, **effects).fit(),
    )


def conjugate_gradients() -> Pair:
    """Reconciling 28 periods of 300,000 leaves | SciPy's `cg`, period by period"""
    product, store = np.divmod(np.arange(300_000, dtype=np.int32), 100)
    gram = Gram(Membership(np.stack([0 * store, 1 + store, 101 + product])), RANDOM.lognormal(0, 1, 300_000))
    variance, size = gram.diagonal, len(gram.diagonal)
    gaps, inverse = RANDOM.normal(size=(size, 28)) * variance[:, None], sparse.diags_array(1 / variance)
    system = LinearOperator((size, size), lambda x: gram @ x + variance * x, dtype=float)
    return (
        lambda: solve_gaps(gram, variance, np.empty((size, 0)), gaps, 1e-6),
        lambda: [cg(system, gap, rtol=1e-6, M=inverse) for gap in gaps.T],
    )


def seconds(work: Callable[[], object]) -> float:
    work()  # Compilation is paid once.
    began = time.process_time()
    work()
    return time.process_time() - began


def main() -> None:
    rows = []
    with threadpool_limits(1):
        for case in (trees, count_quantiles, mixed_model, conjugate_gradients):
            (work, library), (ours, theirs) = str(case.__doc__).split(" | "), map(seconds, case())
            times = {"Ours, ms": round(ours * 1e3), "Library, ms": round(theirs * 1e3)}
            rows.append({"Work": work, "Library call": library, **times, "Times faster": round(theirs / ours, 1)})
    show("Our routines against library calls", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
