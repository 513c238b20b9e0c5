"""When each series really began, and whether that was a launch."""

from dataclasses import dataclass, replace

import numpy as np

from engine.forecasting.assortment.windows import window
from engine.panel import Panel
from engine.panel.arrays import Ints


@dataclass(frozen=True)
class Youth:
    """Which series were launched, and how their first periods are counted."""

    step: int
    """Periods in a step of a launch curve."""
    steps: int
    young: int
    """Periods until the models have all the weight."""
    unit: float
    """The size of a small sale. It scales the noise of counts to any unit of measure."""
    starts_with_a_sale: bool
    """Rows exist only where something sold, so a start is a first sale and not a listing."""

    @property
    def span(self) -> int:
        return self.step * self.steps

    def launched(self, panel: Panel, rows: Ints) -> Ints:
        """Those of `rows` that are known to have begun inside the timeline."""
        start, history = panel.start[rows], panel.timeline.history
        late = start >= min(self.step, history)
        rows, start = rows[late], start[late]
        if not self.starts_with_a_sale:
            return rows
        sales, exposure = window(panel, rows, start, self.span)
        # Had it been on sale all along at its present rate, the silence before its first sale would be implausible.
        missed = (sales.sum(axis=1) / self.unit - 1) / np.maximum(exposure.sum(axis=1), 1) * start
        return rows[(sales[:, 0] == 0) | (missed > 8)]

    def from_first_stock(self, panel: Panel) -> Panel:
        """A series that was listed before it was ever in stock starts when the goods arrive.

        One that is out of stock for a while at the start of the timeline is still old.
        """
        if panel.in_stock is None:
            return panel
        history, start = panel.timeline.history, panel.start.copy()
        rows = np.flatnonzero(start < history)
        rows = rows[panel.in_stock[rows, start[rows]] == 0]
        stocked = (panel.in_stock[rows] > 0) & (panel.sales[rows] >= 0)
        first = np.where(stocked.any(axis=1), stocked.argmax(axis=1), start[rows])
        start[rows] = np.where((start[rows] >= self.step) | (first >= self.young), first, start[rows])
        return replace(panel, start=start)


def fit_youth(panel: Panel, young_days: int) -> Youth:
    history = panel.timeline.history
    young, step = panel.timeline.calendar.periods(young_days, at_least=4), panel.timeline.calendar.periods(7)
    late = np.flatnonzero((panel.start >= step) & (panel.start < history))
    opens_selling = panel.sales[late, panel.start[late]] > 0
    recent = panel.sales[:, -2 * step - 2 :]
    unit = float(np.quantile(recent[recent > 0], 0.1)) if (recent > 0).any() else 1.0
    steps = int(np.ceil(1.5 * young / step))
    return Youth(step, steps, young, unit, bool(len(late) and opens_selling.mean() > 0.95))
