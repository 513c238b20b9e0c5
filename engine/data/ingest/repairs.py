"""The gaps that were found, in the two forms that outlive ingestion: masks for the shards, and words for the user."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.data.ingest.findings import Findings
from engine.data.ingest.gaps import Gaps
from engine.data.ingest.ids import find
from engine.panel.arrays import Flags, Floats
from engine.panel.timeline import Timeline

MOST_NAMED = 5


@dataclass(frozen=True)
class Repairs:
    chain: Flags
    """`(history,)`: unobserved in every series."""
    outlets: pl.DataFrame
    """One column, with the outlets that need repairs of their own. Named as in the ids, if they have it."""
    unobserved: Flags
    """`(outlets, history)`"""
    zeros: Flags
    """`(outlets, history)`: regular closing days that have no rows."""
    holidays: Flags
    """`(extended horizon,)`: closed in every series."""

    @classmethod
    def of(cls, gaps: Gaps, outlets: pl.Series, gaps_are_unobserved: bool) -> "Repairs":
        zeros = gaps.closed_weekdays & gaps_are_unobserved
        needed = np.flatnonzero((gaps.own | zeros).any(axis=1))
        return cls(gaps.chain, outlets.gather(needed).to_frame(), gaps.own[needed], zeros[needed], gaps.holidays)

    def apply(self, sales: Floats, ids: pl.DataFrame, alive: Flags | None) -> None:
        """Changes `sales`, which is `(series, history)`. `alive` has that shape, and is needed if there are zeros."""
        if self.outlets.height:
            outlet = find(ids, self.outlets, [name for name in self.outlets.columns if name in ids.columns])
            series = np.flatnonzero(outlet >= 0)
            own = sales[series]
            if alive is not None:
                own[self.zeros[outlet[series]] & alive[series] & _observed_nearby(own)] = 0
            own[self.unobserved[outlet[series]]] = np.nan
            sales[series] = own
        sales[:, self.chain] = np.nan


def _observed_nearby(sales: Floats) -> Flags:
    """A series that is unobserved all week must not be seen only on its closing days."""
    observed = ~np.isnan(sales)
    nearby = observed.copy()
    for lag in (1, 2, 3):
        nearby[:, lag:] |= observed[:, :-lag]
        nearby[:, :-lag] |= observed[:, lag:]
    return nearby


def explain(gaps: Gaps, outlets: pl.Series, timeline: Timeline, findings: Findings) -> list[str]:
    """Plain notes, with the counts added to `findings`."""
    noun, notes = timeline.noun, []

    def note(name: str, flags: Flags, sentence: str) -> None:
        if not flags.any():
            return
        stretches = _stretches(np.atleast_2d(flags), outlets if flags.ndim == 2 else None, timeline)
        more = f" and {len(stretches) - MOST_NAMED:,} more" if len(stretches) > MOST_NAMED else ""
        findings.add(name, np.count_nonzero(flags), stretches)
        notes.append(sentence.replace("{}", "; ".join(stretches[:MOST_NAMED]) + more))

    aside = "left out, and not learned as low demand"
    note("partial_periods", gaps.partial, f"The sales cover only part of the {noun} of {{}}. It is {aside}.")
    closed = f"The whole chain sold almost nothing on {{}}. That is taken as a closure or as missing data: {aside}."
    note("chain_closures", gaps.closures, closed)
    half = f"The last {noun} looks half loaded ({{}}): it is far below the usual. It is {aside}."
    note("half_loaded_periods", gaps.half_loaded, half)
    note("half_loaded_periods", gaps.half_loaded_feeds, half)
    missing = f"Sales stop for {{}}. That is taken as a missing feed or a short closure: {aside}."
    note("missing_feeds", gaps.feeds, f"{missing} Put a closure that will last in data.lifecycle.")
    if (holidays := gaps.holidays[: timeline.horizon]).any():
        dates = ", ".join(map(str, timeline.future.filter(holidays)))
        findings.add("yearly_closures_ahead", holidays.sum(), [dates])
        notes.append(f"No sales are forecast for {dates}: the chain was closed on that date in every past year.")
    return notes


def _stretches(flags: Flags, outlets: pl.Series | None, timeline: Timeline) -> list[str]:
    """Each run of flagged periods in words, the latest first."""
    outlet, edges = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
    found = []
    for place, first, stop in zip(outlet[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True):
        dates = str(timeline.dates[first]) + (f" to {timeline.dates[stop - 1]}" if stop - first > 1 else "")
        found.append((-stop, dates if outlets is None else f'{outlets.name} "{outlets[place]}" on {dates}'))
    return [text for _, text in sorted(found)]
