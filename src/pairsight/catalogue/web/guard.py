"""What every request must pass: the server's own name, its own origin, and the token."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MOST_BODY = 1_000_000
"""Of any request but an upload."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    app: ASGIApp
    token: str
    host: str

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        host, headers = request.headers.get("host", ""), request.headers
        name, _, port = host.rpartition(":")
        # Any port will do, for a tunnel. Another name may be a stranger's, pointed at this machine.
        if (name if port.isdecimal() else host).lower() not in (*LOOPBACK, self.host):
            return 403, "This is not the server's name. Open the address that it printed."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "The request comes from another site."
        given = request.query_params.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, self.token.encode()):
            return 403, "This needs the whole address that `pairsight catalogue serve` printed."
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal():
            return 411, "The request must give its length."
        return (
            (413, "It is too large.")
            if request.method != "PUT" and int(length) > MOST_BODY
            else None
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope))
        app = PlainTextResponse(refusal[1], refusal[0]) if refusal else self.app
        await app(scope, receive, with_headers)
