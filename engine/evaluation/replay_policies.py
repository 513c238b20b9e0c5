"""The policies that a replay plays, and one night's orders under each."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from engine.evaluation.replay_rounds import Round, Script
from engine.evaluation.replay_rules import RULES, TUNING, fair_bids, from_own_shipments, order_up_to, rule_level
from engine.panel.arrays import Floats
from engine.supply.holds import check_against_sales
from engine.supply.night import first_lines, steps, take_steps
from engine.supply.part import Partition

OURS, OWN_SHIPMENTS, CURRENT = "shelfcast", "own_shipments", "current"


@dataclass(frozen=True)
class Policy:
    name: str
    """Ours; a simple rule; our store orders with warehouses that forecast their own shipments; or the actual orders."""
    stores: float | None = None
    """A rule's multiple or safety factor, or a service level in place of the job's own targets."""
    warehouses: float | None = None
    """Their safety factor, if they forecast their own shipments."""


def policies_of(script: Script) -> list[Policy]:
    """Ours comes first."""
    policies = [Policy(name) for name in (OURS, *RULES, *([CURRENT] if script.actual_orders is not None else ()))]
    factors = TUNING.warehouse_factors if script.chain.sources else (None,)
    policies += [Policy(OURS, quantile) for quantile in script.quantiles]
    policies += [Policy("periods_of_cover", *pair) for pair in product(TUNING.covers, factors)]
    policies += [Policy("safety_stock", *pair) for pair in product(TUNING.factors, factors)]
    return policies + [Policy(OWN_SHIPMENTS, None, factor) for factor in factors if factor is not None]


def place_orders(
    policy: Policy, round_: Round, part: Partition, recent: tuple[Floats, Floats], shipments: list[Floats]
) -> Partition:
    """`part` has the policy's own stock. `recent` is the leaves' moving average and its standard deviation."""
    chain, leaves = round_.chain, part.tiers[0]
    if policy.name in RULES:
        leaves = order_up_to(leaves, rule_level(policy.name, policy.stores, leaves.problem, *recent))
    else:
        problem = leaves.problem
        if policy.stores is not None:
            level = np.full(len(leaves), policy.stores)
            problem = replace(problem, terms=replace(problem.terms, service_level=level, fill_rate=level * np.nan))
        leaves = check_against_sales(first_lines(chain, leaves.ids, problem), round_.panel)
    part = part.with_tier(0, leaves)
    if policy.name == OURS:
        return take_steps(part, chain, steps(chain, plan=False))
    usual = steps(
        chain,
        plan=False,
        bidder=fair_bids,
        warehouses=lambda part, _: from_own_shipments(part, shipments, policy.warehouses),
    )
    return take_steps(part, chain, usual)
