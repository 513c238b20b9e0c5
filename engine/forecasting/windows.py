"""The earlier origins from which a run forecasts what it has already seen, to learn its own errors."""

from collections.abc import Sequence

import numpy as np

from engine.forecasting.tuning import SAMPLING
from engine.job.forecast import Forecast
from engine.panel.arrays import Floats
from engine.panel.calendar import Band
from engine.panel.timeline import Timeline


def hindcast_origins(history: int, band: Band, series: int) -> list[int]:
    """Lengths of history, earliest first. With little history the windows overlap, or end past the origin."""
    count = int(np.clip(SAMPLING.hindcast_cells // (max(series, 1) * band.stop), 2, 6))
    span = min(count * band.stop, max(history // 6, min(2 * band.stop, history // 3)))
    steps_back = np.linspace(span, min(band.stop, (span + 1) // 2), count).round().astype(int)
    return sorted({history - int(back) for back in steps_back if back > band.start})


def refit_schedule(timeline: Timeline, band: Band, series: int, settings: Forecast) -> list[list[int]]:
    """Runs of origins. The models are refitted at the first of each run, and forecast from all of it."""
    origins, year_ago, seasonal = hindcast_origins(timeline.history, band, series), timeline.history - timeline.year, []
    # The fit of a year ago must itself have seen the season twice, or its errors would be another model's.
    if settings.seasonal_hindcasts and year_ago >= 2 * timeline.year and origins and year_ago + band.stop < origins[0]:
        seasonal, origins = [[year_ago - band.stop // 2, year_ago]], origins[-4:]
    return seasonal + [run.tolist() for run in np.array_split(np.array(origins), settings.refits) if len(run)]


def outcomes(observed: Floats, origins: Sequence[int], band: Band) -> Floats:
    """`(series, origins, steps)`: what followed each origin in `observed`, `(series, history)`. NaN past its end."""
    actual = np.full((len(observed), len(origins), band.stop - band.start), np.nan, np.float32)
    for window, origin in enumerate(origins):
        seen = observed[:, origin:][:, band.steps]
        actual[:, window, : seen.shape[1]] = seen
    return actual
