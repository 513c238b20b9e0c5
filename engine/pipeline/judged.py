"""A sample of hindcasts beside what then happened: the evidence for calibration and the accuracy table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.forecasting.estimate import Estimate
from engine.forecasting.hindcasts import Views
from engine.metrics.figures import BASELINES
from engine.models import registry
from engine.panel.arrays import Flags, Floats


@dataclass(frozen=True)
class Judged:
    """A row for each series and origin."""

    hindcasts: Estimate
    actual: Floats
    """`(rows, horizon)`"""
    baselines: Floats
    """`(rows, BASELINES, horizon)`"""
    draw: Floats
    """`(rows,)`: orders the rows, whatever shards they came from."""

    @staticmethod
    def stack(parts: Sequence["Judged"]) -> "Judged":
        draw = np.concatenate([part.draw for part in parts])
        order = np.argsort(draw, kind="stable")
        actual, baselines = (
            np.concatenate([part.actual for part in parts]),
            np.concatenate([part.baselines for part in parts]),
        )
        return Judged(
            Estimate.stack([part.hindcasts for part in parts]).take(order), actual[order], baselines[order], draw[order]
        )


def judge(views: Views, hindcasts: Sequence[Estimate], draw: Floats, chosen: Flags) -> Judged:
    """The `chosen` series at every earlier origin. `draw` is `(series,)`."""
    views, horizon = views.take(chosen), views.final.timeline.horizon
    windows = len(views.earlier)
    baselines = np.zeros((windows, len(views.final), len(BASELINES), horizon), np.float32)
    for window, panel in enumerate(views.earlier if chosen.any() else []):
        for place, name in enumerate(BASELINES):
            baselines[window, :, place] = registry.build(name).fit(panel).predict(panel).mean
    rows = Estimate.stack([estimate.take(chosen & bool(windows)) for estimate in hindcasts])
    actual = views.outcomes().swapaxes(0, 1).reshape(-1, horizon)
    return Judged(rows, actual, baselines.reshape(-1, len(BASELINES), horizon), np.tile(draw[chosen], windows))
