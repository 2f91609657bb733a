"""A read-only server for one user. Everyone on a login node can reach its port, so it asks for a token."""

import ctypes
import logging
import platform
import re
import secrets
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from getpass import getuser
from hmac import compare_digest
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from time import monotonic
from typing import Any
from zlib import crc32

from bagflow.errors import InputError
from bagflow.viewer.site import Site

LOOPBACK = "127.0.0.1"
LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)
"""A tunnel may change the port. Any other name may be a web page's, made to point here."""
PORTS = range(20_000, 30_000)
WORKERS = 4
M_ARENA_MAX = -8
IDLE_SECONDS = 3600
TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "jpg": "image/jpeg"}
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",  # index.html states the rest, for exports too
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

log = logging.getLogger(__name__)


class Server(ThreadingTCPServer):
    """Serves a site on the loopback address, under a path that holds a new random token."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 64
    timeout = 60

    def __init__(self, site: Site, port: int = 0) -> None:
        self.workers = ThreadPoolExecutor(WORKERS)
        super().__init__((LOOPBACK, port), Handler)
        self.site, self.token, self.port = site, secrets.token_urlsafe(24), self.server_address[1]
        self.last_used = monotonic()

    @property
    def url(self) -> str:
        # Not `localhost`, which a browser may take for ::1, where someone else could be listening.
        return f"http://{LOOPBACK}:{self.port}/{self.token}/"

    def server_close(self) -> None:
        super().server_close()
        self.workers.shutdown(wait=False, cancel_futures=True)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a browser drops what it no longer needs
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, server_version, sys_version = "HTTP/1.1", "bagflow", ""
    timeout, disable_nagle_algorithm = 30, True

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        if self.command not in ("GET", "HEAD"):
            self._send(HTTPStatus.METHOD_NOT_ALLOWED)
        return self.command in ("GET", "HEAD")

    def do_GET(self) -> None:
        token, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        hosts = self.headers.get_all("Host", [])
        is_local = len(hosts) == 1 and LOCAL_HOST.fullmatch(hosts[0])
        if not (is_local and compare_digest(token.encode(), self.server.token.encode())):
            return self._send(HTTPStatus.FORBIDDEN, b"Open the whole address that `bagflow view` printed.")
        if not slash:
            return self._send(HTTPStatus.FOUND, Location=f"/{self.server.token}/")
        self.server.last_used, path = monotonic(), path or "index.html"
        try:
            body = self.server.workers.submit(self.server.site.get, path).result()
        except Exception as error:  # one damaged file must not end the review of the others
            log.warning(f"Warning: {path} could not be made: {error}")
            return self._send(HTTPStatus.INTERNAL_SERVER_ERROR)
        if body is None:
            return self._send(HTTPStatus.NOT_FOUND)
        return self._send(HTTPStatus.OK, body, TYPES.get(path.rpartition(".")[2], "text/plain"))

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, format: str, *arguments: Any) -> None:
        """Log nothing, since each request holds the token."""

    def _send(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain", **headers: str) -> None:
        self.send_response(status)
        headers |= HEADERS | {"Content-Type": kind, "Content-Length": str(len(body)), "Allow": "GET, HEAD"}
        if status != HTTPStatus.OK:
            headers["Connection"] = "close"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def serve(site: Site, port: int | None = None) -> None:
    """Print the address, and serve until interrupted or until no page has been open for an hour."""
    if platform.libc_ver()[0] == "glibc":  # or each thread keeps, for itself, the most that it has used
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    site.case_list(0, 0)  # so that a folder's faults end the command
    with _listen(site, port) as server:
        print(server.url, flush=True)
        server.workers.submit(site.get, "scans/0/scan.js")  # opens the first slide while the page loads
        tunnel = f"ssh -L {server.port}:{LOOPBACK}:{server.port} {getuser()}@{socket.gethostname()}"
        log.info(f"Open this address, and keep it to yourself. From another computer, first run:\n  {tunnel}")
        log.info("Press Ctrl-C to stop.")
        try:
            while monotonic() - server.last_used < IDLE_SECONDS:
                server.handle_request()
            log.info("The viewer has stopped, since no page has been open for an hour.")
        except KeyboardInterrupt:
            return


def _listen(site: Site, port: int | None) -> Server:
    """A browser keeps verdicts apart by port, so a folder gets the same port each time."""
    usual = PORTS[crc32(bytes(site.folder)) % len(PORTS)]
    try:
        return Server(site, usual if port is None else port)
    except OSError as error:
        if port is not None:
            raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another.") from error
    log.warning(
        f"Warning: Port {usual} is in use, so the verdicts that your browser keeps for it will not show."
    )
    return Server(site)
