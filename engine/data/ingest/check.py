"""Validates a job's tables without forecasting, and says what is in them."""

import datetime as dt
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from engine.data.ingest.dataset import Dataset
from engine.data.ingest.findings import Findings
from engine.data.ingest.passes import ingest
from engine.job import Job
from engine.panel.timeline import Timeline
from engine.runtime import Progress, Workspace, open_workspace

ALWAYS_SHOWN = ("duplicate_rows_summed", "return_rows", "unmatched_ids", "missing_future_driver_values")


@dataclass(frozen=True)
class Check:
    series: int
    """How many there are."""
    timeline: Timeline
    """The periods: `frequency`, `dates`, `origin` and `future`."""
    horizon: int
    """The periods that a run writes. Orders may take the timeline further."""
    zero_share: float
    """The share of the observed periods that sold nothing."""
    findings: Findings
    """Each kind of repair, with its count and examples."""
    accounting: dict[str, Any]
    """Where every row and unit of the sales went."""
    notes: list[str]
    """What a run would say of this input, in sentences."""

    @property
    def counts(self) -> Counter[str]:
        """The same as a run records."""
        return self.findings.counts

    def lines(self) -> list[str]:
        """Plain text, which may hold the user's ids: print it without markup."""
        timeline, findings = self.timeline, self.findings
        counted = [findings.sentence(name) for name in sorted({*self.counts, *ALWAYS_SHOWN})]
        return [
            f"Series: {self.series:,}.",
            f"Frequency: {timeline.frequency}.",
            f"Dates: {timeline.first} to {timeline.origin} ({timeline.history:,} {timeline.noun}s), "
            f"then a forecast to {timeline.future[self.horizon - 1]}.",
            f"Zeros: {self.zero_share:.1%} of the observed periods.",
            *(f"{what.capitalize()}: {_entries(self.accounting[what])}." for what in ("rows", "units")),
            *counted,
            *(note for note in self.notes if note not in counted),
        ]


def check(
    job: Job,
    as_of: dt.date | None = None,
    horizon: int | None = None,
    progress: Progress | None = None,
    inspect: Callable[[Dataset, Workspace], list[str]] = lambda data, work: [],
) -> Check:
    """Raises the same `InputError` as a run would. `horizon` is for a job whose orders look past its forecast.

    `inspect` may look at the shards before they are removed, and returns more notes.
    """
    local = job.model_copy(update={"run": job.run.model_copy(update={"executor": "local"})})
    with (
        tempfile.TemporaryDirectory(prefix="shelfcast-") as folder,
        open_workspace(local, folder, "", progress) as work,
    ):
        data = ingest(local, work, as_of, horizon or job.forecast.horizon)
        notes = data.notes + inspect(data, work)
    return Check(
        data.series, data.timeline, job.forecast.horizon, data.zero_share, data.findings, data.accounting, notes
    )


def _entries(account: dict[str, float]) -> str:
    shown = {name: amount for name, amount in account.items() if amount or name in ("read", "used")}
    return ", ".join(f"{amount:,.12g} {name.replace('_', ' ')}" for name, amount in shown.items())
