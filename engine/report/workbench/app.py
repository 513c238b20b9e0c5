"""The app: its routes, and the callbacks that draw a page and fill its grid."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import flask
from dash import ALL, MATCH, Dash, Input, Output, State, ctx, dcc, html, no_update, set_props

from engine import InputError, RunError
from engine.report.page import ASSETS
from engine.report.planning.workbook import as_table, with_stamps, write_sheets, write_workbook
from engine.report.workbench import pages
from engine.report.workbench.address import Address
from engine.report.workbench.dialog import dialog, register_dialog
from engine.report.workbench.grid import LISTS, block, find_listing
from engine.report.workbench.guard import Guard
from engine.report.workbench.nights import Nights
from engine.report.workbench.node_page import node_page, stock_plan
from engine.report.workbench.parts import banner, in_browser, toast
from engine.supply.export import write_rows

NEWS_EVERY_MS = 30_000
_PAGES = {"": pages.today, "forecast": node_page}
_LOCATION = ("location", "pathname"), ("location", "search")


def make_app(nights: Nights, guard: Guard) -> Dash:
    app = Dash(
        __name__,
        title="Shelfcast",
        update_title=None,
        assets_folder=str(Path(__file__).with_name("assets")),
        external_stylesheets=["/page.css"],
        suppress_callback_exceptions=True,
        enable_mcp=False,
        on_error=_own_up,
    )
    app.layout = lambda: html.Div(
        [
            dcc.Location("location"),
            dcc.Store("run"),
            dcc.Store("address"),
            dcc.Store("narrow"),
            dcc.Interval("clock", NEWS_EVERY_MS),
            html.Nav(html.Div(id="menu")),
            html.Main([html.Div(id="news"), html.Div(id="page")]),
            dialog(guard),
        ]
    )
    _register_pages(app, nights, guard)
    register_dialog(app, nights, guard)
    _register_routes(app.server, nights, guard, list(app.csp_hashes()))
    return app


def _own_up(error: Exception) -> None:
    """The page would otherwise stay as it was, with no word."""
    if not isinstance(error, InputError | RunError):
        logging.getLogger("shelfcast").error("The workbench could not answer.", exc_info=error)
    message = str(error) if isinstance(error, InputError | RunError) else "That failed. The server's output says why."
    set_props("toast", {"children": toast(message)})


def _register_pages(app: Dash, nights: Nights, guard: Guard) -> None:
    @app.callback(
        [Output(name, "children") for name in ("page", "menu")] + [Output(name, "data") for name in ("run", "address")],
        [*(Input(*part) for part in _LOCATION), Input("saved", "data"), Input("narrow", "data")],
        State("run", "data"),
        running=[(Output("page", "className"), "working", "")],
    )
    def draw(path: str, query: str, _: Any, is_narrow: bool, run: str | None) -> Any:
        given, is_refresh = Address.parse(path, query), ctx.triggered_id == "saved"
        if is_refresh and given.page in LISTS:  # The grid refreshes itself, and keeps its place.
            return no_update
        try:
            night = nights.night(run if is_refresh else given.run)
            address = Address(given.page, night.name, given.node, given.options, is_narrow)
            page = html.Div(_PAGES.get(address.page, pages.list_page)(night, address), key=str(address))
        except (InputError, RunError) as error:
            return pages.trouble(str(error)), html.B("Shelfcast"), None, None
        return page, pages.menu(night, address), night.name, [address.page, address.query]

    @app.callback(
        Output("news", "children"), [Input("address", "data"), Input("clock", "n_intervals"), Input("saved", "data")]
    )
    def tell(address: list[str] | None, *_: Any) -> Any:
        looking = banner("You can look but not save. To save, open the link that “shelfcast serve” printed.")
        return [
            *(pages.news(nights, Address.parse(*address)) if address else []),
            None if guard.may_change() else looking,
        ]

    @app.callback(
        [Output({"grid": MATCH}, "getRowsResponse"), Output({"grid": MATCH, "part": "totals"}, "children")],
        Input({"grid": MATCH}, "getRowsRequest"),
        State("address", "data"),
    )
    def fill(request: dict[str, Any] | None, given: list[str]) -> Any:
        if not request:
            return no_update
        try:
            address = Address.parse(*given)
            return block(nights.night(address.run), address, request)
        except (InputError, RunError) as error:
            return {"rowData": [], "rowCount": 0}, str(error)

    @app.callback(Output({"plan": MATCH}, "children"), Input({"plan": MATCH}, "id"), State("address", "data"))
    def plan(_: Any, given: list[str]) -> Any:
        address = Address.parse(*given)
        return stock_plan(nights.night(address.run), address)

    app.clientside_callback(in_browser("isNarrow"), Output("narrow", "data"), Input("location", "href"))
    app.clientside_callback(in_browser("pinNight"), Input("address", "data"))
    app.clientside_callback(in_browser("search"), Input({"search": ALL}, "value"), prevent_initial_call=True)
    app.clientside_callback(in_browser("recordGrid"), Input({"grid": ALL}, "getRowsRequest"), prevent_initial_call=True)
    app.clientside_callback(in_browser("refreshGrid"), Input("saved", "data"), prevent_initial_call=True)


def _register_routes(server: flask.Flask, nights: Nights, guard: Guard, scripts: list[str]) -> None:
    server.before_request_funcs.setdefault(None, []).insert(0, guard.admit)
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(scripts)}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; font-src 'self' data:; frame-ancestors 'none'"
    )

    @server.after_request
    def restrict(response: flask.Response) -> flask.Response:
        response.headers.setdefault("Content-Security-Policy", policy)
        response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"})
        return response

    @server.errorhandler(InputError)
    @server.errorhandler(RunError)
    def refuse(error: Exception) -> flask.Response:
        return flask.Response(f"{error}\n", 400 if isinstance(error, InputError) else 503, mimetype="text/plain")

    @server.get("/page.css")
    def style() -> flask.Response:
        return flask.send_file(ASSETS / "page.css")

    @server.get("/report")
    def report() -> flask.Response:
        path = nights.night(flask.request.args.get("run")).result.folder / "report.html"
        # The page has a policy of its own. The sandbox keeps it from the workbench's cookie.
        headers = {"Content-Security-Policy": "sandbox allow-scripts"}
        return flask.Response(path.read_bytes(), headers=headers) if path.exists() else flask.abort(404)

    @server.get("/download/<page>.<any(csv, xlsx):kind>")
    def download(page: str, kind: str) -> flask.Response:
        address = Address.parse(page, flask.request.query_string.decode())
        night, file = nights.night(address.run), tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        if page == "workbook":
            write_workbook(night, file, address.node)
        else:
            listing, query = find_listing(night, address)
            rows = query.rows(listing, query.matches(listing))
            if kind == "csv":
                write_rows(as_table(night, listing, rows, []).lazy(), file)
            else:
                write_sheets({page: with_stamps(night, listing, rows, [])}, file)
        file.seek(0)
        return flask.send_file(file, as_attachment=True, download_name=f"{page}-{night.origin}.{kind}")
