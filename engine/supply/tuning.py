"""The order policy's tuned constants."""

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
    block_cells: int = 100_000
    """Series are decided in blocks of about this many checkpoints, which bounds memory."""


TUNING = PolicyTuning()
