"""Tier by tier from the stores up: share out each warehouse's stock, see what will be asked of it, and order."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.forecasting.distribution.demand import Demand
from engine.forecasting.distribution.family import Distribution
from engine.panel.arrays import Floats
from engine.supply.chain import Chain
from engine.supply.costs import promised
from engine.supply.flows import running
from engine.supply.holds import check_records
from engine.supply.limits import Bids, Claims, allocate, make_bids
from engine.supply.lines import Lines, decide_lines
from engine.supply.network.echelon import induced_service_level
from engine.supply.network.shared_error import shared_correlation
from engine.supply.packs import Packs
from engine.supply.part import Part, Warehouses
from engine.supply.plan.levels import reorder_levels
from engine.supply.plan.simulation import joined, nodes_of, simulate
from engine.supply.position import InventoryPosition
from engine.supply.reasons import CODES
from engine.supply.rows import stack_rows, take_rows
from engine.supply.tuning import TUNING

Bidder = Callable[[Lines, Claims], Bids]


def plan_tiers(part: Part, chain: Chain) -> Part:
    """Gives every warehouse its order, and every node its later reorder levels."""
    for height in range(len(part.tiers)):
        if height:
            wanted = part.gather("order", height)
            part = _with_orders(share_out(part, height), height, wanted, chain)
        else:
            part = replace(part, levels=[reorder_levels(part.tiers[0].problem, chain.timeline, chain.periods)])
    return part


def stock_claims(part: Part) -> Claims:
    """Of every node, on its warehouse's stock on hand. A warehouse whose stock is unknown cuts no order."""
    recorded = [np.where(each.recorded.unknown, np.inf, each.recorded.on_hand) for each in part.warehouses]
    on_hand = np.concatenate([np.zeros(len(part.tiers[0])), *recorded, [np.inf]])[part.source]
    group = np.concatenate([lines.key for lines in part.tiers])[part.source]
    return Claims.of(group, np.isfinite(on_hand) * 1.0, np.nan_to_num(on_hand, posinf=0), "warehouse_short")


def share_out(part: Part, height: int, bidder: Bidder = make_bids) -> Part:
    """Cuts the orders on the warehouses of one tier to what they have."""
    own, source = part.warehouses[height - 1].recorded, part.customer_of(height)
    short = np.append(part.total(part.gather("order", height), height) > own.on_hand, False)[source]
    if not short.any():
        return part
    claims = take_rows(stock_claims(part), np.arange(len(source)))
    claims = replace(claims, weight=claims.weight * short[:, None])
    tiers = zip(part.tiers[:height], part.slices, strict=False)
    return part.changed(allocate(stack_rows([bidder(lines, take_rows(claims, np.r_[rows])) for lines, rows in tiers])))


def _with_orders(part: Part, height: int, wanted: Floats, chain: Chain) -> Part:
    """`wanted` is what the nodes below asked for tonight."""
    lines, recorded = part.tiers[height], part.warehouses[height - 1].recorded
    demand, buffer = _customers_orders(part, height, wanted, chain.periods), _buffer(part, height)
    problem = replace(lines.problem, demand=demand)
    sent, arrival = part.total(part.gather("order", height), height), problem.schedule.arrival
    before = running(demand.mean)[:, 1:] * (np.arange(chain.periods) < arrival[:, None])
    # With no record of its stock, the plan takes it to have enough until an order can arrive.
    recorded = replace(
        recorded, on_hand=np.where(recorded.unknown, np.ceil(sent + before.max(axis=1)), recorded.on_hand)
    )
    net = replace(recorded, on_hand=np.where(recorded.unknown, 0, recorded.on_hand) - part.total(wanted, height))
    lost = _lost_before_arrival(net, demand, before, buffer)
    receipts = net.receipts.copy()
    receipts[np.arange(len(lines)), arrival] += lost
    problem = replace(problem, supply=replace(net, receipts=receipts))

    induced = ~promised(problem.terms)
    level = np.where(induced, _service_level(part, height, demand), problem.terms.service_level)
    problem = replace(problem, terms=replace(problem.terms, service_level=level))
    lines = decide_lines(lines.ids, lines.key, problem)
    lines = replace(lines, reason=np.where(induced & (lines.reason == CODES["pack_size"]), 0, lines.reason))
    lines = check_records(chain.stock.model_copy(update={"limits": chain.warehouse_limits}), lines)

    levels = reorder_levels(problem, chain.timeline, chain.periods)
    still_lost = np.minimum(
        lost[:, None], (before.max(axis=1, keepdims=True) - before) * (np.arange(chain.periods) < arrival[:, None])
    )
    levels = replace(levels, level=(levels.level - still_lost).astype(np.float32))
    warehouses = [*part.warehouses[: height - 1], Warehouses(recorded, buffer), *part.warehouses[height:]]
    return replace(part.with_tier(height, lines), warehouses=warehouses, levels=[*part.levels, levels])


def _customers_orders(part: Part, height: int, wanted: Floats, periods: int) -> Demand:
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


def _buffer(part: Part, height: int) -> Floats:
    """Stores that lose unmet demand make up only their safety stock afterwards. Other customers wait for it all."""
    buffers = []
    for lines, below in zip(part.tiers[:height], [None, *part.warehouses], strict=False):
        figures, terms = lines.figures, lines.problem.terms
        lot = Packs.of(terms, lines.problem.demand.whole).smallest * (figures.target_level > 0)
        safety = np.maximum(figures.target_level - figures.expected_demand, lot) * terms.carried
        buffers.append(safety + (below.buffer if below else 0 if terms.lost else np.inf))
    return part.total(np.concatenate(buffers), height)


def _lost_before_arrival(supply: InventoryPosition, demand: Demand, before: Floats, buffer: Floats) -> Floats:
    """The demand that will be lost in the stores before an order can arrive, and so need not be bought."""
    gaps = np.where(before > 0, before - running(supply.arrivals()[:, : before.shape[1]])[:, 1:], -np.inf)
    worst = gaps.argmax(axis=1)[:, None]
    mean, variance = (
        np.take_along_axis(moment, worst, 1)[:, 0] for moment in (before, running(demand.variance)[:, 1:])
    )
    enough = np.minimum(
        mean - np.maximum(gaps.max(axis=1), -supply.on_hand * (mean == 0) - 1e12 * (mean > 0)) + buffer, 1e12
    )
    return Distribution.fit(mean, variance, demand.whole).excess(enough)[1]


def _service_level(part: Part, height: int, demand: Demand) -> Floats:
    """Its customers' costs are averaged, each by the size of its uncertainty."""
    own, source = part.tiers[height].problem, part.customer_of(height)
    spread = part.gather("figures.deviation", height) + 1e-9

    def average(values: Floats) -> Floats:
        return part.total(values * spread, height) / part.total(spread, height)

    holding, cover = np.nan_to_num(own.terms.overage_cost, nan=1), own.schedule.cover
    covers, theirs = part.gather("problem.schedule.cover", height), part.gather("problem.terms.overage_cost", height)
    held = np.where(np.arange(len(source)) < len(part.tiers[0]) * (not part.tiers[0].problem.terms.carried), 1, covers)
    upstream = part.gather("problem.terms.upstream_holding", height)
    theirs = theirs - upstream
    overage = np.where(np.isnan(theirs), holding[source], theirs)
    underage = average(part.gather("figures.underage", height) * overage / np.nan_to_num(theirs, nan=1))
    # An underage cost of its own weighs the stores' lost sales up or down.
    underage *= np.nan_to_num(
        own.terms.underage_cost / average(part.gather("problem.terms.underage_cost", height)), nan=1
    )
    balanced, apart = part.total(spread, height), np.sqrt(part.total(spread**2, height))
    pooled = balanced**TUNING.balance * apart ** (1 - TUNING.balance) * np.minimum(cover / average(covers), 1)
    deviation = np.sqrt(running(demand.variance)[np.arange(len(cover)), own.schedule.end]) + 1e-9
    passed_on = holding * np.minimum(average(covers), cover) - average(upstream * held)
    return induced_service_level(
        holding * cover, passed_on, np.maximum(underage, 1e-12), average(overage * held), pooled / deviation
    )
