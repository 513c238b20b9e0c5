"""The earlier origins from which a run forecasts what it has already seen, to learn its own errors."""

from dataclasses import dataclass, replace

import numpy as np

from engine.panel import Panel
from engine.panel.arrays import Flags, Floats
from engine.panel.timeline import Timeline

CELLS = 400_000
"""Small panels get more origins, up to about this many forecasts."""


def hindcast_origins(timeline: Timeline, series: int) -> tuple[int, ...]:
    """Lengths of history, earliest first. With little history the windows overlap, or end past the origin."""
    history, horizon = timeline.history, timeline.horizon
    count = int(np.clip(CELLS // (series * horizon), 2, 6))
    span = min(count * horizon, max(history // 6, min(2 * horizon, history // 3)))
    if not span:
        return ()
    steps_back = np.linspace(span, min(horizon, (span + 1) // 2), count).round().astype(int)
    return tuple(sorted({history - int(back) for back in steps_back}))


@dataclass(frozen=True)
class Views:
    """One set of series as it stood at each hindcast's origin, and as it stands now."""

    earlier: list[Panel]
    final: Panel

    def take(self, rows: Flags | slice) -> "Views":
        return Views([panel.take(rows) for panel in self.earlier], self.final.take(rows))

    def outcomes(self) -> Floats:
        """`(series, origins, horizon)`: the demand that followed each origin. NaN where unobserved or not yet past."""
        horizon, observed = self.final.timeline.horizon, self.final.observed()
        actual = np.full((len(self.final), len(self.earlier), horizon), np.nan, np.float32)
        for window, panel in enumerate(self.earlier):
            seen = observed[:, panel.timeline.history :][:, :horizon]
            actual[:, window, : seen.shape[1]] = seen
        return actual


def view(panel: Panel, history: int, effects: Floats) -> Panel:
    """The panel at an earlier origin, with `effects`, `(series, periods)`, that were fitted no later."""
    return replace(panel, effects=effects).until(history, panel.timeline.horizon)
