"""Single sales that are far out for a series' own tail and do not recur: a trade customer, a mistyped quantity."""

from typing import NamedTuple

import numpy as np

from engine.forecasting.seasonality.anchors import Anchors
from engine.forecasting.tuning import SPIKES, SpikeTest
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints, borrowing, kernel
from engine.panel.rows import Rows, as_rows, row_of


class Spikes(NamedTuple):
    """All `(spikes,)`."""

    rows: Ints
    periods: Ints
    learned: Floats
    """A typical peak of the series, which stands in for the sale."""

    def take(self, chosen: Flags) -> "Spikes":
        return Spikes(*(array[chosen] for array in self))


def find_spikes(panel: Panel, anchors: Anchors, effects: Floats | None) -> Spikes:
    """Without `effects`, `(series, periods)`, a real peak cannot be told from a bulk sale, so few count."""
    calendar, sales = panel.timeline.calendar, panel.sales
    scale = np.ones((1, sales.shape[1]), np.float32) if effects is None else effects
    spans = (calendar.usual_window, calendar.periods(7), calendar.periods(14, at_least=2))
    found = np.array(_find(as_rows(sales), as_rows(scale), effects is None, spans, SPIKES)).reshape(-1, 3)
    spikes = Spikes(found[:, 0].astype(np.int64), found[:, 1].astype(np.int64), found[:, 2].astype(np.float32))
    return spikes.take(~_recurring(sales, spikes, anchors, calendar.periods(3, at_least=calendar.year > 12)))


def _recurring(sales: Floats, spikes: Spikes, anchors: Anchors, leeway: int) -> Flags:
    """Another year has a sale of the same order, on the same date or as far from a moving feast."""
    recurs, rows, periods = np.zeros(len(spikes.rows), bool), spikes.rows[:, None, None], spikes.periods + 0.5
    enough = np.maximum(0.4 * sales[spikes.rows, spikes.periods], 1.5 * spikes.learned)[:, None, None]
    for at, lowest, highest, _ in zip(*anchors, strict=True) if len(recurs) else ():
        at = at[np.isfinite(at)]
        for position in at:
            near = np.flatnonzero((position + lowest <= periods) & (periods <= position + highest))
            alike = (periods[near, None] - position + at[at != position]).astype(int)[:, :, None]
            alike = alike + np.arange(-leeway, leeway + 1)
            inside = (alike >= 0) & (alike < sales.shape[1])
            recurs[near] |= (inside & (sales[rows[near], alike * inside] >= enough[near])).any(axis=(1, 2))
    return recurs


@kernel
def _find(sales: Rows, effects: Rows, absurd_only: bool, spans: tuple[int, int, int], test: SpikeTest) -> list[float]:
    """Each spike's row, period and stand-in, in turn."""
    history, found = sales.shape[1], [0.0][:0]
    cleared, recent = np.empty(history, np.float32), max(history - 3 * spans[0], 0)
    for row in range(sales.shape[0]):
        y, e = row_of(sales, row), row_of(effects, row)
        largest, smallest = _extremes(y)
        # Counts are coarse: a 4 among 1s is no surprise.
        if largest < (test.absurd_gap * smallest if absurd_only else test.fewest_units * min(smallest, 1)):
            continue
        for t in range(history):
            cleared[t] = (y[t] if y[t] > 0 else np.float32(0)) / max(e[t], np.float32(0.3))
        top = _extremes(cleared)[0]
        suspect = _stands_out(cleared, top / test.absurd_gap, test.most_absurd)
        if not absurd_only and not suspect:
            recent_top = _extremes(cleared[recent:])[0]
            gap = test.recent_gap if _extremes(cleared[-spans[1] :])[0] == recent_top else test.gap
            suspect = _stands_out(cleared, top / test.gap, test.most)
            suspect |= _stands_out(cleared[recent:], recent_top / gap, test.most)
        if suspect:
            periods, learned = _outliers(y, cleared, absurd_only, spans, test)
            for period, units in zip(periods, learned):  # noqa: B905
                found.extend([float(row), float(period), min(units * max(e[period], 0.3), y[period])])
    return found


@borrowing
def _extremes(values: Floats) -> tuple[float, float]:
    """The largest and the smallest positive value. Those are in the order of their bits, and integers vectorise."""
    bits, infinity = values.view(np.int32), np.int32(0x7F800000)
    largest, smallest = np.int32(0), infinity
    for place in range(len(bits)):
        positive = (bits[place] > 0) & (bits[place] < infinity)
        largest = max(largest, bits[place] if positive else np.int32(0))
        smallest = min(smallest, bits[place] if positive else infinity)
    return np.int32(largest).view(np.float32), np.int32(smallest).view(np.float32)  # type: ignore[return-value]


@borrowing
def _stands_out(values: Floats, limit: float, most: int) -> bool:
    """A quick screen: no more than `most` values are above `limit`, and some positive ones are not."""
    near = others = np.float32(0)
    for place in range(len(values)):
        near, others = near + np.float32(values[place] > np.float32(limit)), others + np.float32(values[place] > 0)
    return bool(near <= most and others > near)


@kernel
def _largest(values: Floats, count: int) -> Ints:
    """Where the `count` largest values are, from the largest down."""
    places = np.empty(count + 1, np.int64)
    for new in range(len(values)):
        rank = min(new, count)
        while rank and values[places[rank - 1]] < values[new]:
            places[rank], rank = places[rank - 1], rank - 1
        places[rank] = new
    return places[:count]


@kernel
def _outliers(
    y: Floats, cleared: Floats, absurd_only: bool, spans: tuple[int, int, int], test: SpikeTest
) -> tuple[Ints, Floats]:
    """A gap among the largest sales that a Pareto tail (Hill's estimator, on those below it) cannot explain."""
    (block, week, fortnight), selling, observed = spans, np.flatnonzero(cleared), (y >= 0).sum()
    ordinary = cleared[_largest(cleared, min(test.most_absurd + 1, max(len(selling) // 4, 3) + 1, len(selling)))[-1]]
    bounded = np.minimum(cleared, ordinary)
    mean = bounded.sum() / observed
    # Against the level of its own time, so that a series that has shrunk is not judged by what it once sold.
    level = np.empty(len(y) // block + 1)
    for place in range(len(level)):
        near = slice(max(place - 1, 0) * block, (place + 2) * block)
        level[place] = 0.3 + 0.7 * bounded[near].sum() / max((y[near] >= 0).sum(), 1) / mean
    level = (level ** min(len(selling) / observed * 2, 1))[selling // block]
    offset = 4 * min(cleared[selling].min(), (bounded**2).sum() / bounded.sum() - mean)
    scores = cleared[selling] / level + max(offset, 0)
    order = _largest(scores, min(test.most_absurd + test.tail, len(scores)))
    top, periods = np.log(scores[order]), selling[order]
    for count in range(min(test.most_absurd, len(top) - 1, observed // 4), 0, -1):
        tail = top[count : count + min(test.tail, max(len(selling) // 4, 4))]
        heaviness = ((tail - tail[-1]).sum() + test.prior_count * test.prior_tail) / (len(tail) - 1 + test.prior_count)
        gap, fresh = top[count - 1] - top[count], periods[:count].min() >= len(y) - week
        least, scale = (test.recent_gap, test.recent_deviations) if fresh else (test.gap, test.deviations)
        lasting = count >= fortnight and periods[:count].min() == len(y) - count
        likely = not absurd_only and count <= min(test.most, observed // test.fewest_periods) and not lasting
        if gap > max(np.log(test.absurd_gap), scale * heaviness) or (
            likely and gap > max(np.log(least), scale * heaviness)
        ):
            return periods[:count], (np.exp(tail.mean()) - max(offset, 0)) * level[order[:count]]
    return periods[:0], top[:0]
