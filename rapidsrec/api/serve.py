"""Answer over HTTP."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from rapidsrec.api.keywords import Device, EngineName, PathLike, Quality, public
from rapidsrec.api.model import load_ready
from rapidsrec.errors import SettingError, check_range, needs_extra
from rapidsrec.runtime.context import open_context

TOKEN_VARIABLE = "RAPIDSREC_TOKEN"
# Requests that are worked on at once. A second keeps a slow one from holding up the rest.
THREADS = {"cpu": 2, "cuda": 1}


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SettingError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@public
def serve(
    model: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    quality: Quality = "full",
    device: Device = "auto",
    engine: EngineName = "auto",
    quiet: bool = False,
) -> None:
    """Answer over HTTP until interrupted, and take up each model that is saved to the folder.

    It needs the `serve` extra. The page /docs describes the routes.

    Args:
        model: The folder that `fit` wrote.
        host: The address to listen on. Any other than loopback needs a token.
        port: The port, or 0 for any that is free.
        token: What requests must send as `Authorization: Bearer TOKEN`. By default, the value of
            the environment variable RAPIDSREC_TOKEN, if any.
        quality: Of lists, unless a request names another.
        device, engine, quiet: As for `fit`.

    Example:
        >>> rapidsrec.serve("model", host="0.0.0.0", token="")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        rapidsrec.errors.SettingError: other machines can reach 0.0.0.0, so it needs a token...
    """
    with needs_extra("serve", "serve"):
        import uvicorn

        from rapidsrec.api.http.app import build_app
        from rapidsrec.api.http.guard import is_loopback
        from rapidsrec.api.http.live_model import LiveModel
    check_range("port", port, 0, 65535)
    token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip() or None
    if token is None and not is_loopback(host):
        cause = f"other machines can reach {host or 'every address'}, so it needs a token"
        raise SettingError(f"{cause}. Set {TOKEN_VARIABLE}")
    context = open_context(device, engine, quiet)
    live = LiveModel(
        Path(model), partial(load_ready, quality=quality, device=device, engine=engine), quiet
    )
    with (
        _listening(host, port) as listener,
        ThreadPoolExecutor(THREADS[context.backend.name]) as pool,
        live.following(),
        suppress(KeyboardInterrupt),  # which uvicorn raises once it has answered what it had begun
    ):
        app = build_app(live, token, pool)
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
        address = f"[{host}]" if ":" in host else host
        context.log(f"serving {model} at http://{address}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])
