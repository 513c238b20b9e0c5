"""The forecast's tuned constants, each with its reason. Those that depend on the frequency are in the `Calendar`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Sampling:
    """How much data each thing is learned from. More did not improve the forecast, and costs time in proportion."""

    series: int = 40_000
    """Whole series that the shared models are fitted on."""
    cells: int = 20_000_000
    """And at most this many periods of them in all, which bounds the fit's memory."""
    hindcast_cells: int = 400_000
    """Small panels get more hindcast origins, up to about this many forecasts."""
    weighting_series: int = 2000
    """Series whose hindcasts set the ensemble's weights."""
    weighting_seconds: float = 30
    """Slow models get fewer, so as to take about this long."""
    validation_rows: int = 12_000
    """Pairs of leaf and origin whose errors calibrate the leaves' quantiles."""
    level_nodes: int = 1500
    """Nodes of an aggregate level that fit its models and calibrate its quantiles."""
    calibration_cells: int = 6000
    """Errors that fit a level's seven variance parameters."""
    profile_series: int = 5000
    """Series that show how far a series' own weekday or month profile strays from its group's."""
    importance_series: int = 500
    """Series whose inputs are shuffled for the report's chart of what drives demand."""


@dataclass(frozen=True)
class Seasonality:
    prior_sd: Mapping[str, float] = field(
        default_factory=lambda: {
            "weekday": 0.2, "weekday_drift": 0.03, "fortnight": 0.007,
            "month": 0.03, "weekend_month": 0.015, "payday": 0.02, "banked_payday": 0.04,
            "year": 0.05, "year_detail": 0.015, "year_spikes": 0.12,
            "event": 0.15, "near_event": 0.06, "event_weekday": 0.05, "easter": 0.3, "fixed_date": 0.015,
            "drift": 0.1, "recent_drift": 0.03, "level": 3.0, "walk": 0.02,
        }
    )  # fmt: skip
    """First guesses at the size of each family's terms for a whole chain, on the log scale. The data revise them."""
    group_share: float = 1 / 3
    """A group departs from the chain by about this share of those."""
    most_groups: int = 5000
    """A finer grouping has too few sampled series in each group to learn from."""
    many_groups: int = 1000
    """A finer grouping, such as single products, learns no yearly terms until two years have been seen."""
    most_events: int = 100
    """Events with terms of their own. Past this the rarest are left out, which bounds the regression."""
    student_freedom: float = 3
    """Degrees of freedom of the chain's errors. Tails this heavy keep a storm from being learned."""
    ridge_rounds: int = 3
    """Updates of the penalties. With more, they go on to follow autocorrelated noise."""
    family_strength: float = 8
    """How many observations a term's family counts for. With fewer, single terms follow noise."""
    aggregate_profile_sd: float = 0.03
    """How far an aggregate's weekdays or months may differ from what its leaves' effects say."""


@dataclass(frozen=True)
class Ensembling:
    prior_windows: float = 1.5
    """A few windows make noisy stacked weights, so the inverse-error ones count as this many windows against them."""


@dataclass(frozen=True)
class Spikes:
    ratio: float = 10
    """A spike is more than this many times the series' next largest sale, and is learned as that much."""
    fewest_periods: int = 20
    """A shorter history cannot say what is usual."""


SAMPLING, SEASONALITY, ENSEMBLING, SPIKES = Sampling(), Seasonality(), Ensembling(), Spikes()
