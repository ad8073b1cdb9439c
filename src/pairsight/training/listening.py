"""Tying TensorFlow's server to one interface. It listens on all, and has no setting for that."""

import logging
import socket
import threading
import time
from contextlib import suppress

import psutil

POLL_SECONDS = 0.02

log = logging.getLogger(__name__)


def interface_of(host: str) -> str | None:
    """The one that has this name's address."""
    with suppress(OSError):
        wanted = {entry[4][0] for entry in socket.getaddrinfo(host, None)}
        for name, addresses in psutil.net_if_addrs().items():
            if any(a.address in wanted and not a.address.startswith("127.") for a in addresses):
                return str(name).partition(":")[0]
    return None


def _listeners(port: int) -> list[int]:
    connections = psutil.Process().net_connections("tcp")
    return [c.fd for c in connections if c.laddr.port == port and c.status == psutil.CONN_LISTEN]


def _tie(port: int, interface: str) -> None:
    try:
        while not (found := _listeners(port)):
            time.sleep(POLL_SECONDS)
        for number in found:
            with socket.socket(fileno=socket.dup(number)) as server:
                server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    except (OSError, psutil.Error) as error:  # Before Linux 5.7, only root may.
        log.warning("TensorFlow listens on every interface, and not only %s: %s", interface, error)


def confine(own: str, others: list[str]) -> None:
    """Tie the server at `own`, a host and a port, to its interface as soon as it starts."""
    host, _, port = own.rpartition(":")
    alone = all(other.rpartition(":")[0] == host for other in others)
    if interface := interface_of(host) or ("lo" if alone else None):
        threading.Thread(target=_tie, args=(int(port), interface), daemon=True).start()
    else:
        log.warning("TensorFlow listens on every interface, since none has the address %s.", host)
