"""Changes that the next run reads: override a forecast, correct history, and keep a promotion."""

from typing import Literal

import numpy as np
import polars as pl

from engine import InputError
from engine.forecasting.pricing.terms import Term
from engine.panel.arrays import Floats
from engine.report import figures
from engine.report.planning.log import LogEntry
from engine.report.planning.next_run import promotion_tables
from engine.report.planning.node import NodeView
from engine.report.planning.past import whole_past
from engine.report.planning.proposal import Proposal
from engine.report.planning.stretch import Stretch
from engine.report.words import about, change, count_of, exactly, percent, plain
from engine.results import Result

NEXT_RUN = "It takes effect in the next run. Tonight's orders stay as they are unless you amend them."
LARGEST = 1e12
MOST_SHARDS = 4


def override(stretch: Stretch, by: Literal["percent", "each", "total"], amount: float) -> Proposal:
    """A percentage follows each night's forecast. Units are fixed, and a total is spread as tonight's forecast is."""
    view, (periods, steps) = stretch.view, stretch.future()
    if not (-100 if by == "percent" else 0) <= amount <= LARGEST:
        raise InputError("A forecast cannot be negative. Give a change from -100%, or units from 0.")
    published, without = view.summed("mean"), view.summed("statistical")[steps]
    factor, noun = 1 + amount / 100 if by == "percent" else None, view.night.result.timeline.noun
    shape = without / without.sum() if without.sum() else np.full(len(without), 1 / len(without))
    after = without * factor if factor is not None else amount * (shape if by == "total" else np.ones(len(shape)))
    words = {
        "percent": change(amount / 100),
        "each": f"{exactly(amount)} a {noun}",
        "total": f"{exactly(amount)} in all",
    }
    scored = {"without": without.tolist(), "after": after.tolist()}
    entry, notes = stretch.entry("override", periods, f"Forecast overridden: {words[by]}", factor=factor, **scored)
    _refuse_contradictions(view, entry)
    moved = published.copy()
    moved[steps] = after
    effects = [("Forecast on these dates", about(published[steps].sum()), about(after.sum()))]
    effects += _orders_effect(view, np.divide(moved, published, out=np.ones_like(moved), where=published > 0))
    return Proposal([entry], effects, [*notes, NEXT_RUN], _compared(view, published, moved))


def correction(stretch: Stretch, value: float | None) -> Proposal:
    """`value` is for each series and period. None leaves the periods out."""
    view, timeline = stretch.view, stretch.view.night.result.timeline
    periods, sales = stretch.periods(0, timeline.history, "the history"), whole_past(stretch.view).sales
    if value is not None and not 0 <= value <= LARGEST:
        raise InputError("Give the units that should count, from 0, or nothing to leave these dates out.")
    words = "left out" if value is None else f"set to {exactly(value)} a {timeline.noun}"
    entry, notes = stretch.entry("correction", periods, f"History {words}", value=value)
    corrected, window = sales.copy(), timeline.calendar.usual_window
    corrected[periods] = np.nan if value is None else value * view.leaves.height
    around = slice(max(periods.start - window, 0), periods.stop + window)
    before, after = (pl.Series(values[around], nan_to_null=True) for values in (sales, corrected))
    means = pl.select(before=before, after=after).mean().row(0)
    effects = [
        ("Sales on these dates", about(np.nansum(sales[periods])), about(corrected[periods].sum())),
        (f"Average a {timeline.noun} around them", about(means[0]), about(means[1])),
    ]
    notes += [f"Each of the {view.leaves.height:,} series gets this value."] * (
        value is not None and view.leaves.height > 1
    )
    figure = figures.lines(timeline.dates[: timeline.history][around], {"Corrected": after, "Now": before})
    return Proposal([entry], effects, [*notes, NEXT_RUN], figure)


def promotion(
    stretch: Stretch, discount: float | None, uplift: float | None, driver: tuple[str, str] | None
) -> Proposal:
    """Shares are in percent. `driver` is a driver's name with its label, which is empty for a flag."""
    from engine.results.what_if import what_if

    view, (periods, steps) = stretch.view, stretch.future()
    if not (discount or uplift or driver):
        raise InputError("Give a discount, a kind of promotion or an expected uplift.")
    if not 0 <= (discount or 0) < 100 or not -100 < (uplift or 0) <= 900:
        raise InputError("A discount is from 0 to under 100%, and an uplift is above -100% and at most 900%.")
    shares = {name: share / 100 for name, share in (("discount", discount), ("uplift", uplift)) if share}
    words = [f"{percent(share)} {name}" for name, share in shares.items()] + [" ".join(filter(None, driver or ()))]
    sets = shares | ({driver[0]: driver[1] or True} if driver else {})
    entry, notes = stretch.entry("promotion", periods, f"Promotion kept: {', '.join(filter(None, words))}", sets=sets)
    answer = what_if(view.night.result, promotion_tables([entry], view.night.result.ids)[0])

    own = answer.series.filter(True, *(pl.col(name) == value for name, value in view.node.items()))
    sums = own.select(pl.selectors.float().sum()).row(0, named=True)
    effects = [
        (plain(measure), about(sums[f"{measure}:planned"]), about(sums[f"{measure}:what_if"]))
        for measure in answer.totals["measure"]
        if f"{measure}:planned" in sums
    ]
    if others := answer.series.height - own.height:
        moved = float(answer.series["units:change"].sum()) - sums["units:change"]
        notes.append(f"Through {others:,} other series, sales change by {about(moved)} units more.")
    without, gained = view.summed("mean")[steps], sums["units:change"]
    assert entry.details is not None
    entry.details.update(without=without.tolist(), after=(without * (1 + gained / max(without.sum(), 1e-9))).tolist())
    span = count_of(view.night.result.horizon, view.night.result.timeline.noun)
    return Proposal([entry], effects, [f"Figures are over the forecast's {span}.", *answer.notes, *notes, NEXT_RUN])


def promotion_kinds(result: Result) -> list[tuple[str, str]]:
    """Each flag, and each label of a driver, whose lift the run has fitted."""
    terms = result.table("pricing_tables/terms")
    fitted = [] if terms is None else [Term(**row) for row in terms.collect().to_dicts()]
    return [(str(t.driver), t.label if t.kind == "label" else "") for t in fitted if t.kind in ("flag", "label")]


def _orders_effect(view: NodeView, ratio: Floats) -> list[tuple[str, str, str]]:
    """Only for a node in a few shards, since each takes a moment to order again."""
    from engine.results.what_if import orders_if_scaled

    night = view.night
    files = night.locate(view.leaves["row"].to_numpy())
    if not night.digest.has_orders or len(files) > MOST_SHARDS:
        return []
    now, after = np.sum([orders_if_scaled(night.result, file, rows, ratio) for file, rows in files.items()], axis=0)
    return [("What it would need to order tonight", exactly(now), exactly(after))]


def _refuse_contradictions(view: NodeView, new: LogEntry) -> None:
    """A part cannot be given more than its whole."""
    for old in view.night.log.standing(topic="override"):
        if old.node != new.node and set(old.node) <= set(view.night.result.ids):
            inside = old.node.items() <= view.shared.items()
            if inside or old.node.items() >= new.node.items():
                part, whole = (_by_date(entry) for entry in ((new, old) if inside else (old, new)))
                if any(units > whole.get(date, np.inf) * (1 + 1e-6) for date, units in part.items()):
                    raise InputError(
                        f"A part would get more than its whole. Undo the override of {old.name} first: {old}."
                    )


def _by_date(entry: LogEntry) -> dict[str, float]:
    assert entry.details is not None
    return dict(zip(entry.details["dates"], entry.details["after"], strict=True))


def _compared(view: NodeView, now: Floats, after: Floats) -> figures.Figure:
    return figures.lines(view.night.result.timeline.future[: len(now)], {"With the change": after, "Now": now})
