"""Everything that depends on whether periods are days, weeks or months. Lengths are in periods unless named."""

from dataclasses import dataclass
from typing import Literal

Frequency = Literal["daily", "weekly", "monthly"]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True, order=True)
class Band:
    """Steps ahead that are fitted, reconciled and calibrated together: `start + 1` to `stop`."""

    start: int
    stop: int

    @property
    def steps(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class Calendar:
    frequency: Frequency
    noun: str
    """What one period is called."""
    offset: str
    """One period as a Polars duration."""
    days: float
    """In a period, on average."""
    week: int
    """Periods back to the same weekday: 1 where periods have no weekday."""
    season: int
    """The shortest seasonal cycle."""
    year: int
    """Periods back to the same point of last year, keeping the weekday."""
    band_ends: tuple[int, ...]
    """The last step of the first bands. Each later band is as long as all before it."""

    short_window: int
    """The shortest rolling window. The others are multiples of it."""
    usual_window: int
    """What a planner calls recent: the moving average, the suggested horizon, and how long a fault must last."""
    kept_history: int
    """What a run keeps of each node's sales, for its charts and for monitoring."""
    trend_window: int
    """The report smooths over this, which is enough to hide the shortest cycle."""
    rule_window: int
    """The average that the replay's simple ordering rules use, as buyers commonly set it."""
    longest_gap: int
    """An outlet that is silent for longer was shut, and its feed was not just missing."""
    longest_silence: int
    """The same, for a silence that has not ended yet."""

    half_lives: tuple[float, ...]
    """Of the smoothed rates, from the last few periods to most of a year or more."""
    event_lags: tuple[int, ...]
    """Periods after an event that get a term of their own. Shoppers stock up before it more than they catch up."""
    holy_week: range
    """Periods after Easter Sunday that get one."""
    seasonal_years: int
    """How far back the seasonal index looks. Coarser periods need more years for as many observations."""
    knot_spacing: int
    """Between the bends of the level's random walk. Closer bends would take the season for level."""
    profile_half_life: int | None
    """Of the evidence for a series' own weekday or month profile. 52 weeks are too many slots for one series."""
    order_cycles: tuple[int, ...]
    """How often standing orders commonly come."""
    price_block: int
    """A series' level is taken as constant over this, so that only price moves within it count as evidence."""
    price_half_life: float
    """In such blocks. Responses drift, so evidence counts half after a year. Months are few, and get three."""

    training_years: int
    """How far back the default LightGBM draws its rows."""
    context: int
    """History that other libraries' models read. Older periods cost time and say little."""
    lookback: int
    """A neural network's input window."""
    lags: tuple[int, ...]
    """Of the recursive models."""
    rolling_windows: tuple[int, ...]
    """Of the recursive models. The second sets their base rate."""
    quantile_windows: tuple[int, ...]
    """Of quantile regression. The second sets its base rate."""

    def __reduce__(self) -> str:
        """There is one of each, also after pickling, so that `is` compares them."""
        return self.frequency.upper()

    @property
    def periods_in_year(self) -> float:
        return 365.25 / self.days

    @property
    def lookahead(self) -> int:
        """How far past a period its effects must see, to know that it is in the run-up to an event."""
        return self.periods(21, at_least=2)

    def periods(self, days: int, at_least: int = 1) -> int:
        return max(at_least, round(days / self.days))

    def bands(self, horizon: int) -> list[Band]:
        """The bands that cover a horizon. They are the same for every horizon, so a step's forecast is too."""
        ends = [0]
        while ends[-1] < horizon:
            ends.append(next((end for end in self.band_ends if end > ends[-1]), 2 * ends[-1]))
        return list(map(Band, ends, ends[1:]))

    def reach(self, horizon: int) -> int:
        """Future periods of prices and drivers that forecasting `horizon` periods reads."""
        return self.bands(max(horizon, 1))[-1].stop + self.lookahead


# fmt: off
DAILY = Calendar(
    "daily", "day", "d", days=1, week=7, season=7, year=364, band_ends=(28, 91),
    short_window=7, usual_window=28, kept_history=91, trend_window=7, rule_window=28,
    longest_gap=42, longest_silence=14,
    half_lives=(1.5, 4, 10, 24, 60, 200), event_lags=(-2, -1, 1), holy_week=range(-4, 2), seasonal_years=5,
    knot_spacing=14, profile_half_life=365, order_cycles=(7, 14, 28), price_block=56, price_half_life=6.5,
    training_years=3, context=1100, lookback=56, lags=(1, 2, 7, 14, 21, 28), rolling_windows=(7, 28, 91),
    quantile_windows=(7, 28, 91, 364),
)
WEEKLY = Calendar(
    "weekly", "week", "w", days=7, week=1, season=52, year=52, band_ends=(4, 13),
    short_window=2, usual_window=13, kept_history=65, trend_window=13, rule_window=13,
    longest_gap=6, longest_silence=2,
    half_lives=(0.5, 1.5, 3, 6, 15, 50), event_lags=(-1, 1), holy_week=range(-1, 2), seasonal_years=6,
    knot_spacing=4, profile_half_life=None, order_cycles=(2, 3, 4), price_block=13, price_half_life=4,
    training_years=4, context=260, lookback=52, lags=(1, 2, 3, 4, 52), rolling_windows=(4, 13, 52),
    quantile_windows=(2, 8, 26, 52),
)
MONTHLY = Calendar(
    "monthly", "month", "mo", days=365.25 / 12, week=1, season=12, year=12, band_ends=(3, 12),
    short_window=1, usual_window=12, kept_history=36, trend_window=12, rule_window=6,
    longest_gap=1, longest_silence=1,
    half_lives=(0.5, 1.5, 3, 6, 12, 36), event_lags=(), holy_week=range(1), seasonal_years=16,
    knot_spacing=6, profile_half_life=120, order_cycles=(2, 3, 6), price_block=12, price_half_life=3,
    training_years=15, context=240, lookback=24, lags=(1, 2, 3, 12, 24), rolling_windows=(3, 12, 24),
    quantile_windows=(3, 12, 24, 60),
)
# fmt: on
CALENDARS = {calendar.frequency: calendar for calendar in (DAILY, WEEKLY, MONTHLY)}
