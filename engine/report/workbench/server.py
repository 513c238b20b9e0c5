"""Serve the workbench until the process is stopped."""

import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import waitress
from upath import UPath

from engine import InputError
from engine.report.planning.night import OpenNight
from engine.report.workbench.address import Address
from engine.report.workbench.app import make_app
from engine.report.workbench.grid import LISTS, pages_of
from engine.report.workbench.guard import Guard
from engine.report.workbench.nights import Nights
from engine.report.workbench.node_page import node_page
from engine.results import Result

TOKEN_VARIABLE = "SHELFCAST_TOKEN"
SHORTEST_TOKEN = 16
LARGEST_REQUEST = 100 << 20
"""In bytes. Only a workbook comes near it."""


def serve(
    folder: str | Path,
    host: str,
    port: int,
    names: Sequence[str],
    user_header: str | None,
    release: Callable[[UPath], Result],
    announce: Callable[[str], None],
) -> None:
    """`announce` is given the link to open, once the server is listening."""
    given = os.environ.get(TOKEN_VARIABLE)
    if given is not None and len(given) < SHORTEST_TOKEN:
        raise InputError(
            f"{TOKEN_VARIABLE} must have at least {SHORTEST_TOKEN} characters. Unset it to get a random one."
        )
    guard = Guard(given or secrets.token_urlsafe(24), host, tuple(names), user_header)
    nights = Nights(folder, release)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another with --port.") from None
    with listener:
        nights.log.count()  # A database that is out of reach shows now, and not at the first click.
        threading.Thread(target=_prepare, args=(nights.night(None),), daemon=True).start()
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits its turn.
        app = make_app(nights, guard).server
        server = waitress.create_server(app, sockets=[listener], threads=4, max_request_body_size=LARGEST_REQUEST)
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        # A token that was given is a secret of the caller's, and stays out of logs.
        announce(f"http://{shown}:{listener.getsockname()[1]}/?token={f'${TOKEN_VARIABLE}' if given else guard.token}")
        server.run()


def _prepare(night: OpenNight) -> None:
    """Do the slow first-time work while the planner's browser is still starting."""
    for page in pages_of(night):
        LISTS[page](night)
    node_page(night, Address("forecast", night.name))
