"""One shift shows in its parents, its children and on many nights. It should be one alert."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.evaluation.monitoring.alerts import Alert
from engine.evaluation.monitoring.tuning import TUNING
from engine.panel.arrays import Floats, Ints
from engine.results import Result


@dataclass(frozen=True)
class Causes:
    alerts: list[Alert]
    share: float
    """Of the whole forecast, under their nodes."""


def distinct_causes(shifts: Sequence[Alert], before: Sequence[Alert], run: Result) -> Causes:
    """Those that no stronger one explains. One that an alert from `before` explains is not new."""
    if not shifts:
        return Causes([], 0)
    before = [alert for alert in before if set(alert.node) <= set(run.ids)]
    volume, under = _leaves_under([*shifts, *before], run)

    def explains(sizes: Floats, alert: Alert) -> bool:
        rows = under[_key(alert)]
        gap = np.sign(alert.size) * sizes[rows] @ volume[rows]
        return bool(gap >= TUNING.explained * abs(alert.size) * volume[rows].sum())

    def strength(alert: Alert) -> tuple[bool, float, int]:
        """Size squared times volume is greatest for the node that holds all of a shift and nothing else."""
        score = alert.size**2 / (2 + alert.size) * volume[under[_key(alert)]].sum()
        return alert.kind == "break", float(f"{score:.3g}"), -len(alert.node)

    alerts, sizes = list[Alert](), np.zeros(len(volume))
    for alert in sorted(shifts, key=strength, reverse=True):
        if len(alerts) < TUNING.most_alerts and not explains(sizes, alert):
            sizes[under[_key(alert)]] = alert.size
            alerts.append(alert)
    for old in sorted(before, key=lambda alert: alert.since, reverse=True):
        known = np.zeros(len(volume))
        # At any size: a shift that has widened to twice the volume is news, but one that has deepened is not.
        for place, alert in enumerate(alerts):
            known[under[_key(old)]] = np.sign(old.size) * abs(alert.size)
            if explains(known, alert):
                alerts[place] = replace(alert, since=min(old.since, alert.since))
    return Causes(alerts, float(volume[sizes != 0].sum() / volume.sum()))


def _key(alert: Alert) -> tuple[tuple[str, str], ...]:
    return tuple(alert.node.items())


def _leaves_under(alerts: Sequence[Alert], run: Result) -> tuple[Floats, dict[tuple, Ints]]:
    """Each leaf's forecast total, and the leaves under each alert's node."""
    columns = list(dict.fromkeys(column for alert in alerts for column in alert.node))
    leaves = run.leaves({}).select(pl.selectors.by_name("_total", *columns)).collect()
    under = {}
    for key in set(map(_key, alerts)):
        rows = pl.int_range(leaves.height, dtype=pl.UInt32, eager=True)
        for place, (column, value) in enumerate(key):
            rows = rows.filter((leaves[column].gather(rows) if place else leaves[column]) == value)
        under[key] = rows.to_numpy()
    # Above zero, so that a node that has stopped selling still weighs something.
    return leaves["_total"].to_numpy().astype(float) + 1e-6, under
