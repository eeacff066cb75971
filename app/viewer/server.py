"""Solara's server, kept from calling out and from being called by other sites."""

import ipaddress
import os
import socket
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from waimai.model.errors import WaimaiError, warn
from waimai.viewer.menu import Menu, Replays

SERVED: list[Menu | Replays] = []
SOLARA = {
    "SOLARA_APP": "waimai.viewer.page",
    "SOLARA_MODE": "production",  # Any other reports to solara.dev.
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_CHECK_HOOKS": "off",  # It would complain of Mesa's components.
    "SOLARA_ASSETS_PROXY": "true",
    "SOLARA_ASSETS_FONTAWESOME_ENABLED": "false",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_THEME_TITLE": "waimai",
    "SOLARA_KERNEL_CULL_TIMEOUT": "10m",  # How long a lost tab's models are kept.
}
ONLY_THIS_SERVER = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"
ASSETS = "/_solara/cdn/"


def listen(host: str, port: int) -> socket.socket:
    """Claim the port before anything slow is loaded."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        why = os.strerror(number).lower() if (number := getattr(error, "errno", None) or 0) > 0 else error
        raise WaimaiError(
            f"Cannot listen on {host}, port {port}: {why}. Give another --port or --host; --port 0 takes any free one."
        ) from None
    if not _is_loopback(listener.getsockname()[0]):
        warn(f"Anybody who can reach {host} can use this viewer: it has no password.")
    return listener


def serve(menu: Menu | Replays, listener: socket.socket, ready: Callable[[str], None]) -> None:
    """Until interrupted. `ready` is called with the address."""
    SERVED[:] = [menu]
    os.environ.update(SOLARA)
    warnings.filterwarnings("ignore", "Cookies with samesite")
    from solara.server import settings, starlette

    run_guarded(starlette.app, listener, ready, settings.assets.proxy_cache_dir)


def run_guarded(
    app: ASGIApp, listener: socket.socket, ready: Callable[[str], None], assets: Path | None = None
) -> None:
    host, port = listener.getsockname()[:2]
    app = Guard(app, assets, local=_is_loopback(host))
    config = uvicorn.Config(app, log_level="error", ws_per_message_deflate=False, timeout_graceful_shutdown=1)
    host = "127.0.0.1" if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    # The socket already listens, so a browser can start while the server does.
    threading.Thread(target=ready, args=(f"http://{host}:{port}",), daemon=True).start()
    uvicorn.Server(config).run([listener])


class Guard:
    """Refuses other sites' pages, and files that Solara would fetch from the internet, and keeps the page home."""

    def __init__(self, app: ASGIApp, assets: Path | None, *, local: bool) -> None:
        self.app, self.assets, self.local = app, assets, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = ONLY_THIS_SERVER
            await send(message)

        if scope["type"] == "lifespan" or not (refusal := self._refusal(scope)):
            await self.app(scope, receive, send_with_policy)
        elif scope["type"] == "http":
            await PlainTextResponse(*refusal)(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    def _refusal(self, scope: Scope) -> tuple[str, Any] | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "")
        if self.local and not _is_loopback(urlsplit(f"//{host}").hostname or ""):
            return "This viewer answers only as localhost. Start it with --host to share it.", 403
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return "This viewer answers only its own page.", 403
        if self.assets and path.startswith(ASSETS) and not (self.assets / path.removeprefix(ASSETS)).is_file():
            return "Not among the files of solara-assets.", 404
        return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
