"""Checking the bearer key, before any of a request's body is read."""

import hashlib
import hmac
import re
from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ocr_worker.errors import Unauthorized
from ocr_worker.settings import Settings
from ocr_worker.wire import Json

# The page asks for the key itself, and a signed address carries its own proof.
_OPEN_PATHS = re.compile(r"/(health|ping|docs|openapi\.json|v1/files/[^/]+/signed)?")


def keys_of(settings: Settings) -> list[str]:
    listed = settings.api_key.get_secret_value() if settings.api_key else ""
    return [key.strip() for key in listed.split(",") if key.strip()]


class KeyCheck:
    """Middleware. It names the caller in the request's "caller", by the key that they used."""

    def __init__(self, app: ASGIApp, keys: list[str], refusal: Callable[[str, Json], Response]) -> None:
        self._app, self._refusal = app, refusal
        # Digests, so that not even a key's length shows in the time that a comparison takes.
        self._digests = [hashlib.sha256(key.encode(errors="surrogateescape")).digest() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        digest = hashlib.sha256(key.strip().encode("latin-1")).digest()
        is_known = sum(hmac.compare_digest(digest, each) for each in self._digests) and scheme.lower() == "bearer"
        is_open = scope.get("method") in ("GET", "HEAD") and _OPEN_PATHS.fullmatch(scope["path"])
        if is_known or is_open or not self._digests:
            scope["caller"] = hashlib.sha256(digest).hexdigest()[:16] if is_known else "anyone"
            await self._app(scope, receive, send)
        else:
            error = Unauthorized('the key is missing or wrong. Send "Authorization: Bearer" and one of API_KEY.')
            await self._refusal(scope["path"], error.as_result())(scope, receive, send)
