import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

pytest.importorskip("distributed")
from rapidsrec.runtime.tls import Security


def connected(security, stack):
    ours, theirs = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        accept = security.get_listen_args("scheduler")["ssl_context"].wrap_socket
        server = pool.submit(accept, ours, server_side=True)
        client = security.get_connection_args("worker")["ssl_context"].wrap_socket(theirs)
    return stack.enter_context(server.result()), stack.enter_context(client)


@pytest.mark.parametrize("use", [lambda end: end.recv(1), lambda end: end.send(b"x")])
def test_a_peer_that_has_gone_breaks_no_other_connection(use):
    security = Security.temporary()
    with ExitStack() as stack:
        (broken, gone), (sound, peer) = connected(security, stack), connected(security, stack)
        gone.shutdown(socket.SHUT_RDWR)
        with suppress(OSError):
            use(broken)
        sound.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            sound.recv(1)
        peer.send(b"y")
        assert sound.recv(1) == b"y"
