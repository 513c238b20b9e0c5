"""Who may look and who may change: the Host check, the token and the planner's name."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

import flask
from werkzeug import Response

from engine import InputError

TOKEN_HEADER = "X-Shelfcast-Token"
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Guard:
    token: str
    host: str = "127.0.0.1"
    """The address that the server listens on."""
    names: tuple[str, ...] = ()
    """Host names that it answers to, besides that address and this machine's own."""
    user_header: str | None = None
    """Where a sign-in proxy puts the planner's name."""

    @property
    def is_private(self) -> bool:
        """Only this machine's own users can reach it, so they may look without the token."""
        is_loopback = self.host == "localhost" or _is_loopback(self.host)
        return is_loopback and not self.names

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, and one machine may serve several folders."""
        return f"shelfcast-{flask.request.environ['SERVER_PORT']}"

    def admit(self) -> Response | None:
        """Before each request. The Host check keeps out a web page that points its own name at this address."""
        request = flask.request
        if urlsplit(f"//{request.host}").hostname not in (*_LOCAL_NAMES, self.host, *map(str.lower, self.names)):
            return _refusal(400, "The workbench does not answer to this name. Add it with --allow-host.")
        if request.method != "GET" and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            return _refusal(403, "The workbench takes requests only from its own pages.")
        if self.signed_in() == "":
            return _refusal(403, f"Nobody is signed in: your sign-in proxy sent no name in {self.user_header}.")
        if self._is_token(request.args.get("token")):
            # Out of the address, so that it gets into no link that a planner passes on.
            rest = urlencode({name: value for name, value in request.args.items() if name != "token"})
            response = flask.redirect("/" + request.path.strip("/\\") + (f"?{rest}" if rest else ""))
            response.set_cookie(self.cookie, self.token, httponly=True, samesite="Lax")
            return response
        if not (self.is_private or self.may_change()):
            return _refusal(403, "Open the workbench by the link with its token, or through your sign-in proxy.")
        return None

    def may_change(self) -> bool:
        return any(
            map(self._is_token, (flask.request.cookies.get(self.cookie), flask.request.headers.get(TOKEN_HEADER)))
        )

    def signed_in(self) -> str | None:
        return flask.request.headers.get(self.user_header, "") if self.user_header else None

    def author(self, typed: str | None) -> str:
        """Of a change, which is refused without the token."""
        if not self.may_change():
            raise InputError(
                "Nothing was saved: this page may only look. Open the link that `shelfcast serve` printed."
            )
        return (typed or "") if (signed_in := self.signed_in()) is None else signed_in

    def _is_token(self, given: str | None) -> bool:
        return given is not None and secrets.compare_digest(given.encode(), self.token.encode())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refusal(status: int, message: str) -> Response:
    return Response(message + "\n", status, mimetype="text/plain")
