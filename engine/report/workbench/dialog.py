"""The one dialog in which every change is made: fill in the form, see the effect, give a reason and save."""

import getpass
import json
from contextlib import suppress
from typing import Any

from dash import ALL, Dash, Input, Output, State, ctx, dcc, html, no_update, set_props

from engine import InputError, RunError
from engine.report.planning.log import ConflictError, signature, subject_of
from engine.report.planning.night import OpenNight
from engine.report.planning.proposal import Proposal
from engine.report.words import count_of, day
from engine.report.workbench import parts
from engine.report.workbench.actions import ACTIONS, Question, Target
from engine.report.workbench.guard import Guard
from engine.report.workbench.nights import Nights

Draft = dict[str, Any]
"""What the open dialog is for: its `action`, `run` and `target`."""
MOST_NOTES = 12
_FIELDS = ({"field": ALL}, "value"), ({"file": ALL}, "contents")


def dialog(guard: Guard) -> html.Div:
    signed_in = guard.signed_in()
    name = signed_in or ""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        name = getpass.getuser() if guard.is_private and signed_in is None else name
    who = dcc.Input(name, id="who", disabled=signed_in is not None, persistence=signed_in is None)
    buttons = [
        html.Button("Cancel", id="cancel", className="button"),
        html.Button("Save", id="save", className="button primary"),
    ]
    body = [
        html.Div(id="form"),
        html.Div(id="effect"),
        html.Div([html.Label(["Why", dcc.Input(id="why")]), html.Label(["Your name", who])], className="fields reason"),
        html.Div(id="refusal"),
        html.Div(buttons, className="acts"),
    ]
    return html.Div(
        [dcc.Store("draft"), dcc.Store("saved"), html.Dialog(body, id="dialog"), html.Div(id="toast", role="status")]
    )


def register_dialog(app: Dash, nights: Nights, guard: Guard) -> None:
    @app.callback(
        [Output("draft", "data"), Output("form", "children"), Output("why", "value"), Output("refusal", "children")],
        Input({"action": ALL, "target": ALL}, "n_clicks"),
        [State({"grid": ALL}, "selectedRows"), State("run", "data")],
        prevent_initial_call=True,
    )
    def begin(clicks: list, selections: list, run: str) -> Any:
        if len(ctx.triggered) != 1 or not ctx.triggered[0]["value"]:  # A new page has brought its buttons.
            return no_update
        name, given = ctx.triggered_id["action"], ctx.triggered_id["target"]
        target = json.loads(bytes.fromhex(given)) if given else {"rows": selections[0]}
        if not target.get("rows", True):
            set_props("toast", {"children": parts.toast("Select one or more rows first.")})
            return no_update
        action, night = ACTIONS[name], nights.night(target.get("run", run))
        fields = html.Div(list(map(_field, action.questions(night, target))), className="fields")
        form = [html.H2(action.title), html.P(_about(night, target), className="note"), fields]
        return {"action": name, "run": night.name, "target": target, "clicks": clicks}, form, "", None

    @app.callback(
        Output("effect", "children"),
        [Input("draft", "data"), *(Input(*field) for field in _FIELDS)],
        running=[(Output("effect", "className"), "working", "")],
        prevent_initial_call=True,
    )
    def preview(draft: Draft | None, *_: Any) -> Any:
        if not draft:
            return None
        try:
            night, proposal = _propose(nights, draft, ctx.inputs_list[1:])
        except (InputError, RunError) as error:
            return html.P(str(error), className="note")
        notes = [
            *proposal.notes[:MOST_NOTES],
            *[f"And {len(proposal.notes) - MOST_NOTES:,} more."] * (len(proposal.notes) > MOST_NOTES),
        ]
        if night.origin < (latest := nights.latest().timeline.origin):
            notes.insert(
                0, f"This is the night of {day(night.origin)}. That of {day(latest)} has been published since."
            )
        table = parts.table(["Effect", "Now", "After"], proposal.effects) if proposal.effects else None
        return [table, parts.chart(proposal.figure, "small") if proposal.figure else None, parts.notes(notes)]

    @app.callback(
        Output("saved", "data"),
        [Input("save", "n_clicks"), Input("why", "n_submit")],
        [State("draft", "data"), State("who", "value"), State("why", "value"), *(State(*field) for field in _FIELDS)],
        running=[(Output("save", "disabled"), True, False)],
        prevent_initial_call=True,
    )
    def save(clicks: int, enters: int, draft: Draft, who: str | None, why: str | None, *_: Any) -> Any:
        try:
            author, (night, proposal) = guard.author(who), _propose(nights, draft, ctx.states_list[3:])
            if ACTIONS[draft["action"]].needs_reason and not all(
                (why or entry.why).strip() for entry in proposal.entries
            ):
                raise InputError("Say why, so that others can follow it.")
            if draft["action"] == "release_night":
                signature(author, why or "")  # Refused before the night is out, and not after.
                nights.release(night.result.folder)
            nights.log.add(proposal.entries, author, why or "")
        except (InputError, RunError) as error:
            again = isinstance(error, ConflictError) and draft["action"] not in ("undo", "load")
            if again:
                set_props(
                    "draft", {"data": draft | {"target": _as_it_stands(nights.night(draft["run"]), draft["target"])}}
                )
            message = str(error) + " Save again to replace that with yours." * again
            set_props("refusal", {"children": parts.banner(message, severity="critical")})
            return no_update
        set_props("draft", {"data": None})
        set_props("toast", {"children": parts.toast(f"Saved {count_of(len(proposal.entries), 'change')}.")})
        return night.log.count()

    app.clientside_callback(parts.in_browser("showDialog"), Input("draft", "data"))
    app.clientside_callback(parts.in_browser("closeDialog"), Input("cancel", "n_clicks"), prevent_initial_call=True)


def _propose(nights: Nights, draft: Draft, fields: list[list[dict]]) -> tuple[OpenNight, Proposal]:
    values = {next(iter(field["id"].values())): field.get("value") for group in fields for field in group}
    night = nights.night(draft["run"])
    return night, ACTIONS[draft["action"]].propose(night, draft["target"], values)


def _as_it_stands(night: OpenNight, target: Target) -> Target:
    """Once a planner has been told of a conflict, they have seen the other's change."""
    if "rows" not in target:
        return {**target, "seen": night.log.last_id()}
    versions = {subject: entry.version for subject, entry in night.log.latest().items()}
    return {
        "rows": [
            row
            | {"_version": versions.get(subject_of("order", row["_line"], night.origin), 0)}
            | {"_marked": versions.get(subject_of("exception", row["_line"] | {"_kind": row.get("kind", "")}), 0)}
            for row in target["rows"]
        ]
    }


def _about(night: OpenNight, target: Target) -> str:
    if "run" in target:
        return f"The night of {day(night.origin)}"
    if "node" in target:
        return " · ".join(target["node"].values()) or "Total"
    first, *others = target["rows"]
    return (
        count_of(len(target["rows"]), "row") if others or "_line" not in first else " · ".join(first["_line"].values())
    )


def _field(question: Question) -> Any:
    identity: Any = {"field": question.name}
    if question.kind == "file":
        return dcc.Upload(
            "Drop a workbook here, or click to choose one", id={"file": question.name}, accept=".xlsx", className="drop"
        )
    if question.kind == "choice":
        options: Any = [{"value": value, "label": label} for value, label in question.options.items()]
        return html.Div(
            [question.label, dcc.RadioItems(options, question.value, id=identity, inline=True)], className="choice"
        )
    kind: Any = "date" if question.kind == "date" else "text"
    value = f"{question.value:.15g}" if isinstance(question.value, int | float) else question.value
    return html.Label(
        [question.label, dcc.Input(value, type=kind, id=identity, autoComplete="off", debounce=0.4 * (kind == "text"))]
    )
