"""HTTP downloads and uploads that reach only the addresses that a policy allows."""

import contextlib
import ipaddress
import os
import socket
import string
import threading
import time
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urljoin

import requests
from requests.adapters import HTTPAdapter

from ocr_worker import __version__
from ocr_worker.errors import InvalidInput, SourceForbidden, SourceUnreachable, redact_url
from ocr_worker.sources.policy import Policy

_ATTEMPTS = 4
_MAX_REDIRECTS = 10
_CONNECT_TIMEOUT_S = 10
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public_address(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner:
            return is_public_address(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


class _Retry(Exception):
    """A failure that may pass. Its arguments are the cause, and how long the server asked us to wait."""


class Transfer(HTTPAdapter):
    """One download or upload: guarded at every connection, with one deadline, stoppable from any thread."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self._stopped = threading.Event()
        self._sockets: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopped.set()
        self._close_sockets()

    def download(self, url: str, target: Path) -> None:
        self._run("GET", url, None, target)

    def upload(self, url: str, data: bytes) -> None:
        self._run("PUT", url, data, None)

    def _run(self, method: str, url: str, data: bytes | None, target: Path | None) -> None:
        shown, deadline = redact_url(url)[:200], time.monotonic() + self.policy.timeout_s
        timer = threading.Timer(self.policy.timeout_s, self.stop)
        timer.daemon = True
        timer.start()
        try:
            for attempt in range(_ATTEMPTS):
                try:
                    self._attempt(method, url, data, target)
                except _Retry as failure:
                    cause, pause = failure.args[0], max(failure.args[1], 0.1 * 3**attempt)
                except SourceUnreachable as error:
                    raise SourceUnreachable(f"{shown} {error}") from None
                else:
                    # A body with no stated length ends without an error when its socket is shut.
                    if not self._stopped.is_set():
                        return
                if self._stopped.is_set():
                    raise SourceUnreachable(
                        f"{shown} took over {self.policy.timeout_s:g} s. Try again, or raise DOWNLOAD_TIMEOUT_S."
                    )
                if attempt == _ATTEMPTS - 1 or time.monotonic() + pause > deadline or self._stopped.wait(pause):
                    break
            raise SourceUnreachable(f"{shown} {cause}. Check the address, or try again later.")
        finally:
            timer.cancel()
            self.close()
            self._close_sockets()

    def _attempt(self, method: str, url: str, data: bytes | None, target: Path | None) -> None:
        session = requests.Session()
        # Some hosts refuse the name that requests gives itself.
        session.headers["User-Agent"] = f"glm-ocr-worker/{__version__}"
        session.mount("http://", self)
        session.mount("https://", self)
        # requests would read a redirect's body whole, however large.
        session.get_redirect_target = lambda resp: None  # type: ignore[method-assign]
        # A proxy would choose the address for us, and .netrc would lend a job our passwords.
        session.trust_env = self.policy.allow_private
        session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        try:
            for _ in range(_MAX_REDIRECTS):
                timeout = (_CONNECT_TIMEOUT_S, self.policy.timeout_s)
                with session.request(method, url, data=data, stream=True, timeout=timeout) as response:
                    if not response.is_redirect:
                        return self._receive(response, target)
                    # Headers are read as Latin-1, so this gives back the very bytes that the server sent.
                    url = urljoin(url, quote(response.headers["location"].encode("latin-1"), safe=string.punctuation))
            raise SourceUnreachable("redirects without end. It may need a login.")
        except requests.exceptions.SSLError:
            raise SourceUnreachable("failed its TLS check. Mend its certificate, or send base64.") from None
        except requests.exceptions.InvalidSchema:
            raise SourceForbidden("the URL redirects to something other than http(s).") from None
        except ValueError:
            raise InvalidInput("the URL is malformed. Check it for typing mistakes.") from None
        except requests.RequestException:
            raise _Retry("could not be reached, or broke off", 0) from None

    def _receive(self, response: requests.Response, target: Path | None) -> None:
        status = response.status_code
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("retry-after", "")
            raise _Retry(f"keeps answering HTTP {status}", int(wait) if wait.isdecimal() else 0)
        if status >= 300:
            hint = "It needs a login, or its signature has expired." if status in (401, 403) else "Check the address."
            raise SourceUnreachable(f"answered HTTP {status}. {hint}")
        if target is None:
            return
        if (declared := response.headers.get("content-length", "")).isdecimal():
            self.policy.check_size(int(declared))
        with target.open("wb") as file:
            for chunk in response.iter_content(1 << 18):
                self.policy.check_size(file.tell() + len(chunk))
                if self._stopped.is_set():
                    return
                file.write(chunk)

    def get_connection_with_tls_context(self, request: Any, verify: Any, proxies: Any = None, cert: Any = None) -> Any:
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)
        pool.ConnectionCls = type(
            "GuardedConnection",
            (type(pool).ConnectionCls,),
            {"_new_conn": lambda connection: self._connect(connection.host, connection.port)},
        )
        return pool

    def _connect(self, host: str, port: int) -> socket.socket:
        """Connect to the very address that was checked, so that a name cannot change in between."""
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except socket.gaierror as error:
            if error.errno == socket.EAI_AGAIN:
                raise
            raise SourceUnreachable("names a host that does not exist. Check the address.") from None
        trusted = self.policy.allow_private or {host, f"{host}:{port}"} & set(self.policy.trusted_hosts)
        if not trusted and not all(is_public_address(str(entry[4][0])) for entry in found):
            raise SourceForbidden(
                f"{host} is not a public address. To allow it, set TRUSTED_HOSTS or ALLOW_PRIVATE_URLS."
            )
        for family, kind, protocol, _, address in found:
            with contextlib.suppress(OSError), socket.socket(family, kind, protocol) as connection:
                # TLS takes a socket's descriptor away, so stop() needs one of its own.
                self._sockets.append(connection.dup())
                if self._stopped.is_set():
                    break
                connection.settimeout(_CONNECT_TIMEOUT_S)
                connection.connect(address)
                return connection.dup()
        raise ConnectionError(host)

    def _close_sockets(self) -> None:
        sockets, self._sockets = self._sockets, []
        for connection in sockets:
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
