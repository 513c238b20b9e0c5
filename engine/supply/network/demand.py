"""What a warehouse's customers will ask of it, and how much of that can wait."""

from dataclasses import replace

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.forecasting.distribution.family import Distribution
from engine.panel.arrays import Floats
from engine.supply.flows import running
from engine.supply.network.shared_error import shared_correlation
from engine.supply.packs import Packs
from engine.supply.part import Partition
from engine.supply.plan.simulation import joined, nodes_of, simulate
from engine.supply.position import InventoryPosition
from engine.supply.reasons import CODES


def customers_orders(part: Partition, height: int, wanted: Floats, periods: int) -> Demand:
    """What its customers will order if it always has stock. The variance is that of the total up to its cover's end."""
    own, source = part.tiers[height].problem, part.customer_of(height)
    tiers = list(zip(part.tiers[:height], part.levels, part.slices, strict=False))
    nodes = joined(
        [nodes_of(lines, levels, lines.problem.supply, wanted[rows], periods) for lines, levels, rows in tiers]
    )
    window = own.schedule.end[source]
    nodes.arrival[part.gather("reason", height) == CODES["stopped_selling"]] = -1
    means = simulate(nodes._replace(window=window), np.flatnonzero(source >= 0))

    # The forecast's own variance over the window corrects that of the paths, as a control variate.
    variances = np.concatenate([lines.problem.demand.variance[:, : window.max()] for lines, _, _ in tiers])
    variances = variances * (np.arange(window.max()) < window[:, None])
    correlation = part.gather("problem.demand.correlation", height)
    forecast = (1 - correlation) * variances.sum(axis=1) + correlation * np.sqrt(variances).sum(axis=1) ** 2
    sampled = np.maximum(means.demand_variance, 1e-12)
    variance = means.order_variance + np.minimum(means.order_variance / sampled, 1) * (forecast - sampled)
    common = np.sqrt(np.minimum(variance, forecast))
    across = part.total(common, height) ** 2 - part.total(common**2, height)
    total = part.total(variance, height) + shared_correlation(part, height) * across

    mean = part.total(means.order, height)
    expected = running(mean)[np.arange(len(mean)), own.schedule.end]
    # With no order expected in that time, later ones are taken to be as uncertain as the sales behind them.
    sales, spread = (
        np.concatenate([getattr(t.problem.demand, m).sum(axis=1) for t, _, _ in tiers]) for m in ("mean", "variance")
    )
    dispersion = part.total(spread, height) / np.maximum(part.total(sales, height), 1e-9)
    dispersion = np.divide(total, expected, out=dispersion, where=expected > 0)
    return replace(own.demand, mean=mean.astype(np.float32), variance=(mean * dispersion[:, None]).astype(np.float32))


def buffer_of(part: Partition, height: int) -> Floats:
    """Stores that lose unmet demand make up only their safety stock afterwards. Other customers wait for it all."""
    buffers = []
    for lines, below in zip(part.tiers[:height], [None, *part.warehouses], strict=False):
        figures, terms = lines.figures, lines.problem.terms
        lot = Packs.of(terms, lines.problem.demand.whole).smallest * (figures.target_level > 0)
        safety = np.maximum(figures.target_level - figures.expected_demand, lot) * terms.carried
        buffers.append(safety + (below.buffer if below else 0 if terms.lost else np.inf))
    return part.total(np.concatenate(buffers), height)


def lost_before_arrival(supply: InventoryPosition, demand: Demand, before: Floats, buffer: Floats) -> Floats:
    """The demand that will be lost in the stores before an order can arrive, and so need not be bought."""
    gaps = np.where(before > 0, before - running(supply.arrivals()[:, : before.shape[1]])[:, 1:], -np.inf)
    worst = gaps.argmax(axis=1)[:, None]
    mean, variance = (
        np.take_along_axis(moment, worst, 1)[:, 0] for moment in (before, running(demand.variance)[:, 1:])
    )
    enough = np.minimum(
        mean - np.maximum(gaps.max(axis=1), -supply.on_hand * (mean == 0) - 1e12 * (mean > 0)) + buffer, 1e12
    )
    later = Distribution.fit(mean, variance, demand.whole).excess(enough)[1]
    return np.maximum(later, -supply.on_hand - buffer)
