"""What an endpoint's address says: which kind of endpoint it is, and whose key it may be sent."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from yarl import URL

from ocr_worker.errors import InvalidInput, JobFailed, redact_url

_RUNPOD_HOST = "api.runpod.ai"
_RUNPOD_ENDPOINTS = "https://rest.runpod.io/v1/endpoints"
_AT_RUNPOD = re.compile(r"https://(?:api\.runpod\.ai/v2/([\w-]+)|([\w-]+)\.api\.runpod\.ai(?:/v1)?)")
_NOT_SENT = "Check RUNPOD_API_KEY. It is sent only to RunPod over https, and to RUNPOD_ENDPOINT_BASE_URL."


@dataclass(frozen=True)
class Address:
    # As a report names it.
    name: str
    # In front of a queue's /run, or of a server's /v1.
    url: str
    # It has the routes of RunPod's queue. Otherwise it has those of our HTTP server.
    is_queue: bool
    is_at_runpod: bool
    key: str = field(repr=False)
    # What to do if the key is refused.
    key_advice: str

    @property
    def lacks_key(self) -> bool:
        return not self.key and self.url.startswith(f"https://{_RUNPOD_HOST}/")

    @property
    def description_url(self) -> str | None:
        """Where RunPod describes this endpoint. None for any other."""
        match = _AT_RUNPOD.fullmatch(self.url)
        return f"{_RUNPOD_ENDPOINTS}/{match[1] or match[2]}" if match else None


def read_addresses(texts: Sequence[str], api_key: str | None) -> list[Address]:
    """Each text is a RunPod endpoint's id or a URL. `api_key` is the caller's own choice for them."""
    addresses = [_read_address(each, api_key) for each in dict.fromkeys(texts)]
    if api_key and len({each.is_at_runpod for each in addresses}) > 1:
        raise InvalidInput(
            "api_key would go both to RunPod and to another server. Leave it out, and set RUNPOD_API_KEY and API_KEY."
        )
    return addresses


def _read_address(text: str, api_key: str | None) -> Address:
    base_text = (os.environ.get("RUNPOD_ENDPOINT_BASE_URL") or f"https://{_RUNPOD_HOST}/v2").rstrip("/")
    whole = (text if "://" in text else f"{base_text}/{text}").rstrip("/")
    try:
        # The parser that aiohttp uses, so that the key goes to the very host that is judged here.
        url, base = URL(whole), URL(base_text)
        is_below_base = url.origin() == base.origin() and url.path.startswith(base.path.rstrip("/") + "/")
    except ValueError:
        raise JobFailed("endpoint_refused", "the endpoint's address is malformed.") from None
    is_at_runpod = is_below_base or (url.scheme == "https" and f".{url.host}".endswith(f".{_RUNPOD_HOST}"))
    is_queue = (is_below_base and url.path != "/") or bool(re.search(r"/v2/[^/]+$", url.path))
    if is_at_runpod:
        key, advice = os.environ.get("RUNPOD_API_KEY", ""), "Check RUNPOD_API_KEY."
    elif is_queue or f".{url.host}".endswith(f".{_RUNPOD_HOST}"):
        key, advice = "", _NOT_SENT
    else:
        key, advice = os.environ.get("API_KEY", "").split(",")[0], "Check API_KEY."
    name = (redact_url(text) if "://" in text else text).rstrip("/")
    return Address(name, whole, is_queue, is_at_runpod, api_key or key.strip(), advice)
