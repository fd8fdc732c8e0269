"""Dask's TLS, with each connection's faults kept to itself.

When a peer has gone, Python 3.14 leaves the system's error in OpenSSL's queue for the thread. The
next read that would block, on any connection, then fails with it, and Dask drops a sound worker.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import distributed


def _retrying(method: Callable[..., Any]) -> Callable[..., Any]:
    """With the queue emptied, only a connection that is truly broken fails again."""

    def call(*arguments: Any) -> Any:
        try:
            return method(*arguments)
        except ssl.SSLError:
            raise
        except OSError:
            with suppress(ssl.SSLError):  # Python empties the queue to raise one of these
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            return method(*arguments)

    return call


class _Socket(ssl.SSLSocket):
    read = _retrying(ssl.SSLSocket.read)
    send = _retrying(ssl.SSLSocket.send)
    do_handshake = _retrying(ssl.SSLSocket.do_handshake)


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments["ssl_context"]:
        context.sslsocket_class = _Socket
    return arguments


class Security(distributed.Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_listen_args(role))
