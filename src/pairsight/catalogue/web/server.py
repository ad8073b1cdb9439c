"""Listening, on this machine alone unless another address is asked for."""

import gc
import ipaddress
import logging
import secrets
import socket
from contextlib import suppress
from typing import Any

import uvicorn

from pairsight.catalogue.store import Store
from pairsight.catalogue.web.app import application
from pairsight.errors import UserError
from pairsight.files import to_json

log = logging.getLogger(__name__)


def _listener(host: str, port: int) -> socket.socket:
    try:
        if (address := ipaddress.IPv4Address(socket.gethostbyname(host))).is_unspecified:
            raise UserError(f"{host} is every network at once. Give this machine's address on one.")
        listener = socket.create_server((str(address), port))
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Give another port, or none."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not address.is_loopback:
        log.warning(
            "Nothing is encrypted, so others on this network could read the photos and the token."
        )
    return listener


def serve(store: Store, host: str, port: int, as_json: bool = False) -> None:
    with _listener(host, port) as listener:
        app = application(store, token := secrets.token_urlsafe(24), host.lower())
        gc.freeze()  # Or else a review now and then waits for a sweep of all that is loaded.
        address = f"http://{host}:{listener.getsockname()[1]}/?token={token}"
        print(to_json({"address": address}, None) if as_json else address, flush=True)
        log.info("Open that address in a browser, and keep it to yourself. Ctrl+C stops the page.")
        # The log of requests would hold the token.
        quiet: dict[str, Any] = {
            "log_level": "warning",
            "access_log": False,
            "server_header": False,
        }
        config = uvicorn.Config(app, lifespan="off", ws="none", proxy_headers=False, **quiet)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
