"""Everything that a planner can do: the fields of its form, and the proposal that their values make."""

import base64
import datetime as dt
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine import InputError
from engine.report.planning import adjustments
from engine.report.planning.amendments import Amendment, amend, mark_done
from engine.report.planning.log import LogEntry, subject_of
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.planning.proposal import Proposal
from engine.report.planning.stretch import Stretch
from engine.report.planning.typed_amendments import read_amendments
from engine.report.words import day

Target = Mapping[str, Any]
"""What a button acts on: `rows` of a grid, or a `node` and the last entry that had been `seen`, or a `run`."""
Values = Mapping[str, Any]


@dataclass(frozen=True)
class Question:
    name: str
    label: str
    kind: str
    """"number", "date", "choice" or "file"."""
    value: Any = None
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Action:
    title: str
    propose: Callable[[OpenNight, Target, Values], Proposal]
    questions: Callable[[OpenNight, Target], Sequence[Question]] = lambda night, target: ()
    needs_reason: bool = True


def _on_lines(action: str) -> Callable[[OpenNight, Target, Values], Proposal]:
    def propose(night: OpenNight, target: Target, values: Values) -> Proposal:
        # Two exceptions may be of one line.
        lines = {repr(row["_line"]): row for row in target["rows"]}.values()
        return amend(
            night, [Amendment(row["_line"], row["_version"], action, _number(values, "order")) for row in lines]
        )

    return propose


def _ask_order(night: OpenNight, target: Target) -> list[Question]:
    first, *others = target["rows"]
    return [
        Question(
            "order", "Units to order" + " on each line" * bool(others), "number", None if others else first["_order"]
        )
    ]


def _done(night: OpenNight, target: Target, values: Values) -> Proposal:
    return mark_done(night, [(row["_line"], row["kind"], row["_marked"]) for row in target["rows"]])


def _undo(night: OpenNight, target: Target, values: Values) -> Proposal:
    entries = [entry for row in target["rows"] for entry in night.log.entries(id=row["_entry"])]
    if any(entry.topic == "release" for entry in entries):
        raise InputError("A night that has been released stays published.")
    if len({entry.subject for entry in entries}) < len(entries):
        raise InputError("Two of these changes are to the same thing. Undo the later one first.")
    return Proposal(list(map(night.log.undoing, entries)), notes=[f"{entry.name}: {entry}" for entry in entries])


def _ask_dates(night: OpenNight, periods: slice) -> list[Question]:
    dates = night.result.timeline.dates[periods]
    return [Question("from", "From", "date", str(dates[0])), Question("to", "To", "date", str(dates[-1]))]


def _ask_next_week(night: OpenNight) -> list[Question]:
    timeline = night.result.timeline
    return _ask_dates(
        night, slice(timeline.history, timeline.history + min(timeline.calendar.week, night.result.horizon))
    )


def _ask_override(night: OpenNight, target: Target) -> list[Question]:
    ways = {"percent": "Change by %", "each": f"Units a {night.result.timeline.noun}", "total": "Units in all"}
    return [
        *_ask_next_week(night),
        Question("by", "How", "choice", "percent", ways),
        Question("amount", "Amount", "number"),
    ]


def _override(night: OpenNight, target: Target, values: Values) -> Proposal:
    if (amount := _number(values, "amount")) is None:
        raise InputError("Give an amount.")
    return adjustments.override(_stretch(night, target, values), values["by"], amount)


def _ask_correction(night: OpenNight, target: Target) -> list[Question]:
    timeline = night.result.timeline
    value = Question("value", f"Units a {timeline.noun} (empty: leave out)", "number")
    return [*_ask_dates(night, slice(timeline.history - 1, timeline.history)), value]


def _correct(night: OpenNight, target: Target, values: Values) -> Proposal:
    return adjustments.correction(_stretch(night, target, values), _number(values, "value"))


def _ask_promotion(night: OpenNight, target: Target) -> list[Question]:
    kinds = {
        json.dumps(driver): ": ".join(filter(None, driver)) for driver in adjustments.promotion_kinds(night.result)
    }
    questions = _ask_next_week(night)
    questions += [Question("discount", "Discount, %", "number")] if night.digest.money == "value" else []
    questions += [Question("uplift", "Uplift, % (empty: as learned)", "number")]
    return questions + (
        [Question("driver", "Kind", "choice", next(iter(kinds)), kinds | {"null": "None"})] if kinds else []
    )


def _promote(night: OpenNight, target: Target, values: Values) -> Proposal:
    shares, driver = (
        (_number(values, "discount"), _number(values, "uplift")),
        json.loads(values.get("driver") or "null"),
    )
    return adjustments.promotion(_stretch(night, target, values), *shares, driver)


def _release_night(night: OpenNight, target: Target, values: Values) -> Proposal:
    reasons = [reason["message"] for reason in night.result.manifest.get("held", [])]
    summary = f"Released the night of {day(night.origin)}"
    entry = LogEntry("release", subject_of("release", {}, night.name), 1, night.origin, {}, {"held": reasons}, summary)
    return Proposal([entry], notes=[*reasons, "Its orders become the latest ones. This cannot be undone."])


def _load(night: OpenNight, target: Target, values: Values) -> Proposal:
    if not values.get("workbook"):
        raise InputError("Choose a workbook in which you have typed over some orders.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "workbook.xlsx"
        path.write_bytes(base64.b64decode(values["workbook"].partition(",")[2]))
        try:
            return read_amendments(night, str(path))
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from None


def _stretch(night: OpenNight, target: Target, values: Values) -> Stretch:
    try:
        first, last = (dt.date.fromisoformat(values[end] or "") for end in ("from", "to"))
    except ValueError:
        raise InputError("Give the first and the last day.") from None
    return Stretch(NodeView(night, target["node"]), first, last, target["seen"])


def _number(values: Values, name: str) -> float | None:
    """Read here and not by the browser, which would pass on what it cannot read as an empty box."""
    text = "" if values.get(name) is None else str(values[name]).strip().removesuffix("%")
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError(
            f'"{text}" is not a number. Write it with a decimal point and no separators, as 1200.5.'
        ) from None


ACTIONS = {
    "amend": Action("Amend the order", _on_lines("amend"), _ask_order),
    "hold": Action("Hold the order", _on_lines("hold")),
    "release": Action("Release the order", _on_lines("release")),
    "done": Action("Mark done", _done, needs_reason=False),
    "undo": Action("Undo", _undo, needs_reason=False),
    "override": Action("Override the forecast", _override, _ask_override),
    "correct": Action("Correct the history", _correct, _ask_correction),
    "promote": Action("Try a promotion", _promote, _ask_promotion),
    "release_night": Action("Release the night", _release_night),
    "load": Action("Load amendments", _load, lambda night, target: [Question("workbook", "Workbook", "file")]),
}
