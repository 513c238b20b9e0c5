"""The price model's tuned constants, each with its reason. Those that depend on the frequency are in the `Calendar`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PriceModel:
    price_ratio: float = 4.0
    """A price further than this from the usual one is a clearance or a slip, and is not fitted."""
    largest_factor: float = 50.0
    """Neither the price nor the drivers move demand further than this, up or down."""
    labels: int = 8
    """Labels of a driver that get a lift of their own. The rest share the driver's lift."""
    log_spread: float = 0.3
    """A positive number that moves by smaller ratios than this is like a price, and acts through its logarithm."""
    prior_sd: tuple[float, float] = (2.0, 1.0)
    """How large an elasticity, and a log lift, may be thought to be before any data are seen."""
    variance_limits: tuple[float, float] = (1e-4, 1.0)
    """A wider scatter of elasticities or log lifts comes from accidents, such as restocking as the price moves."""
    blocks: int = 20
    """Of history. Older ones count for little, and cost as much."""
    spells: int = 8_000_000
    """Bounds the fit's memory."""
    variance_cells: int = 2_500_000
    """Series times terms squared, from which the variance between series is found. This too bounds the memory."""
    prior_spells: float = 10
    """The typical dispersion counts as this many of a series' own spells."""
    wild_block: float = 3
    """A block that fits this many times worse than its series does gets a dispersion of its own."""
    series_terms: int = 6
    """The most terms in which a series may depart from its product. More cost time by their square."""
    series_sd: float = 0.03
    """If a product's series differ by less in every term, a pass over their histories would change next to nothing."""
    longest_step: float = 1.5
    """Far from the answer, a full Newton step on an exponential overshoots."""
    outlying_block: float = 30
    """A block this many times larger or worse fitted than nine in ten has a bad cell, and says nothing of the rest."""
    validation_series: int = 2000
    validation_windows: int = 8
    harm: float = 0.01
    """A driver is left out if it adds this share to the error of past forecasts, beyond two standard errors."""
    smallest_effect: float = 0.02
    """A fitted effect that moves demand by a smaller share is as good as none."""
    seen_margin: float = 1.1
    """A price further than this beyond all that a series has had is an extrapolation."""
    basket_support: int = 10
    basket_lift: float = 2.0
    """Products go together if they share `basket_support` baskets, and this many times what chance would give."""


PRICING = PriceModel()
