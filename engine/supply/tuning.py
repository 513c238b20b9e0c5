"""Replenishment's tuned constants."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PolicyTuning:
    default_service_level: float = 0.95
    """For a series with neither costs nor a target: the level that buyers most often set."""
    later_cycles: tuple[int, ...] = (2, 4, 8, 16, 64)
    """Left-overs are followed to the ends of these review cycles. Doubling reaches a slow mover's in few steps."""
    pipeline_weight: float = 0.7
    pipeline_bound: float = 4
    """Both are fitted to exact and simulated lost-sales optima: see `costs.net_underage`."""
    bid_cuts: tuple[float, ...] = (float("inf"), 3.2, 2.5, 2, 1.6, 1.25, 1, 0.75, 0.5, 0.3, 0.15, 0)
    """An order is offered in steps, which end this many standard deviations below it. Further down, all units sell."""
    stopped_share: float = 1 / 20
    """A silent series forecast below this share of its old rate has stopped. A seasonal one is forecast above it."""
    large_stock: float = 1000
    large_stock_days: int = 18
    """Stock looks mistyped above `hold_above` times both: by default, 10,000 units and half a year's demand."""
    stale_days: int = 28
    """An order overdue for this long, and for twice its lead time, was not closed in the books, and is not coming."""
    paths: int = 32
    """Of the plan's simulation. They are stratified and add up to the forecast, so few are needed."""
    fresh_periods: int = 7
    last_weeks: int = 4
    """The plan takes noise from the first periods on sale, and demand past the forecast from the last weeks."""
    usual_order: float = 0.95
    """Of a cover's demand. Some is lost, and the order of a policy with a lean target can never reach all of it."""
    safety_time: float = 2
    """A safety stock lasts about this over the root of the rate, in periods. Demand that soon lowers it."""
    least_rate: float = 2**-10
    rate_grid: float = 2**0.5
    cost_grid: float = 2**0.5
    noise_grid: float = 1.2
    least_noise: float = 0.02
    """The ratios between the points at which the plan asks the policy. Each moves a safety stock by 5% at most."""
    surprises: int = 26
    """Weeks from which the correlation between stores is estimated. Half a year pins it down to about a quarter."""
    balance: float = 0.5
    """1 if a warehouse's shortfall could be spread evenly over its stores, and 0 if it fell on them by chance."""
    most_upstream: float = 0.9
    echelon_bound: float = 3
    echelon_stores: float = 2
    """A warehouse's holding cost is taken off its stores' own. For a single store that is exact, up to the first share.

    Several stores cannot pass stock between them, so it counts only up to the second times the difference between the
    two costs, and fades from the third number of stores on.
    """
    harmless_share: float = 0.5
    """Of its stores' safety stock: the shortfall from which a warehouse that skips a delivery loses their sales."""
    longest_forward_days: int = 365
    """No line is bought for longer than this to meet a supplier's minimum."""
    fewest_parts: int = 16
    part_series: int = 100_000
    """Series are regrouped by product into at least that many parts, of at most about this many."""
    block_series: int = 4000
    block_cells: int = 100_000
    """Series are decided in blocks of at most this many series, or checkpoints, which bounds memory."""


TUNING = PolicyTuning()
