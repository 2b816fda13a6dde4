"""Listens on loopback, says where, and opens a browser there."""

import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import uvicorn

from backup.context import Context
from backup.errors import HansardError, reason_of
from hansard.terminal import note
from hansard.web.guard import HOST, Guard
from hansard.web.rendering import TEMPLATES
from hansard.web.routes import application, keep_warm
from hansard.web.state import AppState

_WARM_UP = 10.0  # seconds, at most, before the address is given out


def serve(store: Path | None, port: int, *, open_browser: bool) -> None:
    Context.load(store)  # a mistake in the configuration is better told here than in a page
    app_state = AppState(store)
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        guard = Guard(application(app_state), listener.getsockname()[1])
        config = uvicorn.Config(
            guard,
            http="h11",
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,  # it would hold the token and every search
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=keep_warm, args=(app_state, is_warm := threading.Event()), daemon=True).start()
        is_warm.wait(_WARM_UP)
        with _opened(guard.address) if open_browser else nullcontext():
            print(guard.address, flush=True)
            note("Hansard is at this address, for you alone. Press Ctrl-C to stop.")
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = reason_of(error).partition(" (while")[0]
        hint = "Name another with --port, or leave that out for any that is free."
        raise HansardError(f"could not listen on port {port}: {reason}", hint) from None
    # asyncio does this only for its own sockets. Without it, each page waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _opened(address: str) -> Iterator[None]:
    """Every user can read a browser's arguments, so it is given a private file that leads to the address."""
    with tempfile.TemporaryDirectory(prefix="hansard-", ignore_cleanup_errors=True) as folder:
        page = Path(folder, "open.html")
        page.write_text(TEMPLATES.get_template("forward.html").render(address=address), encoding="utf-8")
        # Some browsers do not return until they are closed.
        threading.Thread(target=_browse, args=(page,), daemon=True).start()
        yield


def _browse(page: Path) -> None:
    if not webbrowser.open(page.as_uri()):
        note("No browser could be started. Open the address in one.")
