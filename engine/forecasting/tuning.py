"""The forecast's tuned constants, each with its reason. Those that depend on the frequency are in the `Calendar`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Sampling:
    """How much data each thing is learned from. More did not improve the forecast, and costs time in proportion."""

    series: int = 40_000
    """Whole series that the shared models are fitted on."""
    cells: int = 16_000_000
    """And at most this many periods of them in all, which bounds the fit's memory."""
    hindcast_series: int = 20_000
    """A job of more than `series` hindcasts only this many."""
    leaves_per_node: int = 100
    """An aggregate's errors then stand for the real one's where it has this many of them."""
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
    listed_run_up_days: int = 14
    """How long before an event in the job's own list its run-up may begin. `Calendar.lookahead` reads that far."""
    evidence_per_log_group: float = 3
    """Bonferroni's correction would add 2 to a squared z. Sales have heavier tails."""
    crowd: int = 3
    """A spike in this many series at once is the calendar's to explain."""
    aggregate_profile_sd: float = 0.03
    """How far an aggregate's weekdays or months may differ from what its leaves' effects say."""


@dataclass(frozen=True)
class Ensembling:
    prior_windows: float = 6
    """A few windows make noisy stacked weights, so the inverse-error ones count as this many windows against them."""
    leaf_sharpness: float = 8
    """The power of those inverse errors. Most of a leaf's error is noise, so a few percent more marks a poor model."""
    most_trust: float = 1.25
    """A level that beat its leaves' sum has its gap from them scaled up by at most this, which is an extrapolation."""


class SpikeTest(NamedTuple):
    """Gaps are ratios to the next largest sale. Deviations count them in the spacing that the series' tail predicts."""

    most: int = 3
    """A series with more large sales than this is lumpy, and keeps them."""
    fewest_periods: int = 15
    """Of history for each spike. A shorter one cannot say what is usual."""
    fewest_units: float = 6
    """Or as many of the smallest sale, if that is under 1."""
    gap: float = 2.5
    deviations: float = 5
    """A true Pareto tail passes this in one series of 150."""
    recent_gap: float = 1.7
    recent_deviations: float = 3
    """In the last week a wrong spike costs most, and a real step loses only days, so less evidence will do."""
    level_variance: float = 0.01
    """Such a spike leaves the level this much more uncertain, as a squared share."""
    absurd_gap: float = 200
    most_absurd: int = 16
    """No customer buys like that, so there may be more of these, and no effect need be known to tell."""
    promotion: float = 1.2
    promotion_gap: float = 10
    """Promotions differ in how well they go, so a period with that much planned lift needs this gap."""
    tail: int = 20
    """Largest sales that the tail is fitted to."""
    prior_tail: float = 0.5
    prior_count: float = 2
    """With few sales the tail is taken to be heavy: a Pareto index of 2, worth this many sales."""


class Windows(NamedTuple):
    most: int = 16
    """In one series or group. Christmas, Easter and a summer need about that."""
    evidence: float = 16.0
    """The squared t statistic needed. Noise passes it somewhere in about one series of 100."""
    fewest_sales: float = 25
    """In units of the dispersion. Fewer could not give that evidence."""
    least: float = 1.12
    """The smallest ratio of inside to outside that is looked for."""
    least_short: float = 1.4
    least_long: float = 3.0
    """And that is kept, for a fixed date's window of under a month, or more. The regression does milder ones better."""
    shrinkage: float = 8
    """The best of many windows looks stronger than it is, by about this much of its squared z statistic."""
    shortest_days: float = 1.0
    """Where the search begins. A window is then trimmed to its length, however short."""
    margin: float = 1.1
    """A feast must fit this much better than a fixed date or an earlier feast. Lunar feasts often move alike."""


class ShockTest(NamedTuple):
    deviations: float = 5
    """Of the change from year to year. Ordinary swings must stay in: they will come again, in some other week."""
    least: float = 0.26
    """And at least 30%, on the log scale."""
    most: int = 3
    """A group with more episodes of about that size is lumpy, or often out of stock, and keeps them."""
    background: float = 0.001
    """So does a grouping in which more than this share is in one at most times, unless they come in a crowd."""


class ShiftTest(NamedTuple):
    """A block is two weeks, or two periods if that is longer."""

    least: float = 1.3
    """The ratio of the levels. Smoothing follows a smaller step well enough."""
    deviations: float = 4.0
    """Of the change from block to block. A series whose level often swings must not be followed: it will swing back."""
    records: float = 1.8
    """And this many times the largest such change, since real changes have heavy tails."""
    blocks: int = 26
    fewest_blocks: int = 5
    """Of earlier history, that show those changes."""


SHIFTS = ShiftTest()
SAMPLING, SEASONALITY, ENSEMBLING = Sampling(), Seasonality(), Ensembling()
SPIKES, SHOCKS, GROUP_WINDOWS = SpikeTest(), ShockTest(), Windows()  # Named tuples, so that kernels can take them.
OWN_WINDOWS = Windows(most=8, least=1.3, least_short=1.3, least_long=1.3, shortest_days=7.0)
"""No regression follows a series' own windows, and there are millions of series to search."""
