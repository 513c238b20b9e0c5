"""Batched ETS against statsforecast's AutoETS: CPU time per series, and error out of sample.

python -m benchmarks.ets DATA [--series N] [--windows N]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.samples import job_panel, sampled_job
from benchmarks.tables import show
from engine.models import registry
from engine.panel import Panel
from engine.panel.arrays import Floats

DATA = ("m5", "tourism")


def measure(name: str, panel: Panel, origins: list[int], horizon: int) -> tuple[Floats, float]:
    """The forecasts `(origins, series, horizon)`, and the CPU seconds for each series."""
    predictor = registry.build(name).fit(panel)
    predictor.predict(panel.until(origins[0], horizon).take(slice(2)))  # Imports and compilation are paid once.
    began = time.process_time()
    means = np.array([predictor.predict(panel.until(origin, horizon)).mean for origin in origins])
    return means, (time.process_time() - began) / len(origins) / len(panel)


def compare(data: Path, name: str, series: int, windows: int) -> dict:
    panel = job_panel(sampled_job(data, name, series))
    horizon = panel.timeline.horizon
    origins = [panel.timeline.history - horizon * window for window in range(1, windows + 1)]
    actual = np.array([panel.sales[:, origin : origin + horizon] for origin in origins])
    naive = np.ma.stack(
        [np.ma.masked_invalid(np.diff(panel.sales[:, :origin]) ** 2).mean(axis=1) for origin in origins]
    )
    (ours, our_time), (theirs, their_time) = (measure(model, panel, origins, horizon) for model in ("ets", "auto_ets"))
    # Where AutoETS fails the series is left out, but a failure of ours would show as NaN.
    scored = np.isfinite(theirs + actual).all(axis=2) & (naive.filled(0) > 0)
    our_errors, their_errors = (((mean - actual) ** 2).mean(axis=2)[scored] for mean in (ours, theirs))
    our_rmsse, their_rmsse = (np.sqrt(errors / naive.data[scored]).mean() for errors in (our_errors, their_errors))
    return {
        "data": name,
        "forecasts": scored.sum(),
        "ours, µs": our_time * 1e6,
        "AutoETS, µs": round(their_time * 1e6),
        "times faster": round(their_time / our_time),
        "our RMSSE": our_rmsse,
        "AutoETS RMSSE": their_rmsse,
        "RMSSE ratio": our_rmsse / their_rmsse,
        "RMSE ratio": np.sqrt(our_errors.sum() / their_errors.sum()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds m5 and tourism")
    parser.add_argument("--series", type=int, default=320, help="of each data set, at most")
    parser.add_argument("--windows", type=int, default=2, help="consecutive horizons at the end of the data")
    given = parser.parse_args()
    with threadpool_limits(1):
        rows = [compare(given.data, name, given.series, given.windows) for name in DATA]
    show("Batched ETS against AutoETS, on one core", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
