"""How much evidence holds a night."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GateSettings:
    fewest_series: int = 5
    """A fault in fewer series is their own, and is repaired or flagged there."""
    majority: float = 0.5
    """A feed is faulty when more than this share of its series show the same fault. Promotions touch fewer."""

    sales_factor: float = 5
    """A sale is out of scale this far from the series' usual one. Christmas Eve and its like stay under it."""
    price_factor: float = 2.4
    """A price is out of scale this far from the last one. Half price, or double, is a plan."""
    beyond_record: float = 1.5
    """Either must also lie this far outside all that the series has known, so that a yearly peak is no news."""
    pack_factors: tuple[int, ...] = (4, 5, 6)
    """Cases, dozens and grams make every quantity a multiple of one of these."""
    copy_factors: tuple[int, ...] = (2, 3)
    """So do rows that came twice or three times. No unit is this small, so it counts only if some rows do repeat."""
    coincidence: float = 1e-7
    """The chance of that, below which it is no accident in thousands of stores."""

    shift_factor: float = 4
    """The typical stock, past sale or total forecast does not move this much in one night."""
    order_factor: float = 10
    """Nor does the typical open order, which varies more, with the suppliers that are due."""
    lost_share: float = 0.25
    """Of the series, or of their rows in a table: more than a range review takes away in one night."""
    repeated_share: float = 0.9
    """With this share of equal quantities, rows for the same series and dates are copies."""

    late_days: int = 5
    """A stop in the sales this long is more than a long weekend, or a storm. An up-to-date run allows none."""
    moving_feast_days: int = 35
    """A closure is expected this close to the date of one in an earlier year. Easter moves by as much."""
    stale_inventory_days: int = 14
    """Some shops send their stock once a week, and may miss a week."""
    inventories_remembered: int = 60
    """So that one restored from last month's backup is recognised."""

    rows_merged_at_once: int = 100_000
    """Of the shards' counts by outlet and period. They take about 10 MB."""


SETTINGS = GateSettings()
