"""HTTP downloads and uploads that reach only the addresses that a policy allows."""

import asyncio
import contextlib
import functools
import ipaddress
import os
import socket
import string
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin

import requests
from requests.adapters import HTTPAdapter

from ocr_worker import __version__
from ocr_worker.errors import InvalidInput, SourceForbidden, SourceUnreachable, redact_url
from ocr_worker.retries import TryAgain, is_temporary, retry, retry_after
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


class Transfer(HTTPAdapter):
    """One download or upload: guarded at every connection, with one deadline."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self._stopped = threading.Event()
        self._sockets: list[socket.socket] = []

    async def run(self, url: str, *, target: Path | None = None, data: bytes | None = None) -> None:
        """Downloads to `target`, or uploads `data`. Cancelling it closes the connection."""
        address, seconds = redact_url(url)[:200], self.policy.timeout_s
        attempt = functools.partial(asyncio.to_thread, self._attempt, "GET" if target else "PUT", url, data, target)
        deadline = time.monotonic() + seconds

        def give_up_if_too_late(failure: TryAgain) -> None:
            if time.monotonic() + failure.wait_s > deadline:
                raise failure

        try:
            async with asyncio.timeout(seconds):
                await retry(attempt, tries=_ATTEMPTS, first_pause_s=0.2, on_retry=give_up_if_too_late)
        except TimeoutError:
            raise SourceUnreachable(
                f"{address} took over {seconds:g} s. Try again, or raise DOWNLOAD_TIMEOUT_S."
            ) from None
        except TryAgain as failure:
            raise SourceUnreachable(f"{address} {failure}. Check the address, or try again later.") from None
        except SourceUnreachable as error:
            raise SourceUnreachable(f"{address} {error}") from None
        finally:
            self._stopped.set()
            self.close()
            for connection in self._sockets:
                with connection, contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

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
            raise TryAgain("could not be reached, or broke off") from None

    def _receive(self, response: requests.Response, target: Path | None) -> None:
        status = response.status_code
        if is_temporary(status):
            raise TryAgain(f"keeps answering HTTP {status}", wait_s=retry_after(response.headers))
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
                # TLS takes a socket's descriptor away, so shutting it down needs one of its own.
                self._sockets.append(connection.dup())
                if self._stopped.is_set():
                    break
                connection.settimeout(_CONNECT_TIMEOUT_S)
                connection.connect(address)
                return connection.dup()
        raise ConnectionError(host)
