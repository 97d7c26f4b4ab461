"""Files that a caller uploads first and names later: their ids, owners, quota and expiry. Every call may block."""

import hmac
import math
import re
import secrets
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from ocr_worker.errors import LimitExceeded, NotFound
from ocr_worker.platforms.http.bodies import Upload
from ocr_worker.platforms.http.upload_stores import BucketStore, Store
from ocr_worker.settings import MEGABYTE, Settings
from ocr_worker.wire import Json

# Its time of expiry, so that a listing shows what to delete, and then 128 random bits.
_ID = re.compile(r"file-([0-9a-f]{10})-[0-9a-f]{32}")
# So that the quota also bounds the number of files.
_LEAST_BYTES = 100_000
_LONGEST_NAME_BYTES = 255
_GONE = "there is no such file. It may have expired, or lie on another server: replicas need a bucket."


class Uploads:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._keep_s, self._quota = store, settings.upload_keep_s, settings.upload_quota_mb * MEGABYTE
        self._lock = threading.Lock()
        # The sizes of those that are on their way to the store.
        self._arriving: dict[str, int] = {}

    def add(self, owner: str, upload: Upload, hours: float | None) -> Json:
        now, size = time.time(), upload.path.stat().st_size
        expires = math.ceil(now + min(self._keep_s, 3600 * hours if hours else math.inf))
        name = f"file-{expires:010x}-{secrets.token_hex(16)}"
        facts = {
            "id": name,
            "bytes": size,
            "created_at": int(now),
            "expires_at": expires,
            "filename": upload.name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore"),
            "owner": owner,
            "secret": secrets.token_hex(16),
        }
        with self._lock:
            sizes = self._arriving | self.remove_expired() | {name: size}
            if sum(max(each, _LEAST_BYTES) for each in sizes.values()) > self._quota:
                raise LimitExceeded("the uploads fill UPLOAD_QUOTA_MB. Delete some, or send the file as a data URL.")
            self._arriving[name] = size
        try:
            self._store.put(name, upload.path, facts)
        finally:
            with self._lock:
                del self._arriving[name]
        return facts

    def facts(self, owner: str, name: str) -> Json:
        if (facts := self._facts(name))["owner"] != owner:
            raise NotFound(_GONE)
        return facts

    def all_facts(self, owner: str) -> list[Json]:
        found = filter(None, map(self._store.facts, sorted(self.remove_expired())))
        return [facts for facts in found if facts["owner"] == owner]

    def token(self, facts: Json, hours: int) -> str:
        """Proof that its holder may read the file, for so long."""
        until = str(int(time.time()) + 3600 * hours)
        return f"{until}-{_signature(facts, until)}"

    def facts_by_token(self, name: str, token: str) -> Json:
        facts, (until, _, signature) = self._facts(name), token.partition("-")
        if (
            not hmac.compare_digest(signature.encode(errors="replace"), _signature(facts, until).encode())
            or int(until) < time.time()
        ):
            raise NotFound("this address is wrong or has expired. Ask for a new one.")
        return facts

    def copy(self, facts: Json, target: Path) -> Path:
        """A job reads a copy, so that the file can be deleted meanwhile."""
        try:
            self._store.copy(facts["id"], target)
        except FileNotFoundError:
            raise NotFound(_GONE) from None
        return target

    def chunks(self, facts: Json) -> Iterator[bytes] | None:
        """Its content as it comes from the bucket, or None if it lies on this disk."""
        try:
            return self._store.chunks(facts["id"]) if isinstance(self._store, BucketStore) else None
        except FileNotFoundError:
            raise NotFound(_GONE) from None

    def delete(self, facts: Json) -> None:
        self._store.delete(facts["id"])

    def remove_expired(self) -> dict[str, int]:
        """Returns the sizes of the others. Objects that are not ours are left alone."""
        sizes = {name: size for name, size in self._store.sizes().items() if _ID.fullmatch(name)}
        for name in [name for name in sizes if not _is_current(name)]:
            self._store.delete(name)
            del sizes[name]
        return sizes

    def _facts(self, name: str) -> Json:
        if not _is_current(name) or (facts := self._store.facts(name)) is None:
            raise NotFound(_GONE)
        return facts


def _is_current(name: str) -> bool:
    match = _ID.fullmatch(name)
    return match is not None and int(match[1], 16) > time.time()


def _signature(facts: Json, until: str) -> str:
    return hmac.digest(facts["secret"].encode(), until.encode(errors="replace"), "sha256").hex()
