"""Alerts, and the file that holds them."""

import datetime as dt
import json
from dataclasses import asdict, dataclass
from typing import Literal

from upath import UPath

from engine.evaluation.monitoring.tuning import TUNING
from engine.runtime.files import write_text

FILE = "alerts.json"

Kind = Literal["break", "bias", "error", "coverage", "overrides"]


@dataclass(frozen=True)
class Alert:
    kind: Kind
    severity: Literal["warning", "critical"]
    level: str
    node: dict[str, str]
    """Empty for the total, and for a finding about a whole level."""
    message: str
    size: float
    """Signed. For a break or a bias, how far sales were above the forecast, as a share of it."""
    since: str
    """The origin of the run that first raised it."""
    last_seen: str
    new: bool = True


@dataclass(frozen=True)
class Alerts:
    alerts: list[Alert]
    cleared: list[Alert]
    """Raised lately but not tonight. One that comes back is not new."""
    notes: list[str]

    def save(self, folder: UPath) -> None:
        write_text(json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n", folder / FILE)


def raised(
    kind: Kind, level: str, node: dict[str, str], message: str, size: float, least: float, origin: dt.date
) -> Alert:
    critical = abs(size) >= TUNING.critical * least
    day = str(origin)
    return Alert(kind, "critical" if critical else "warning", level, node, message, round(float(size), 4), day, day)


def remembered(folder: UPath) -> list[Alert]:
    """A run's alerts, and those that it had lately cleared."""
    saved = json.loads((folder / FILE).read_bytes())
    return [Alert(**fields) for fields in saved["alerts"] + saved["cleared"]]
