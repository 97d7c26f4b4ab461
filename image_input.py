"""A source string to a checked file: a URL, an S3 address, a data URL, bare base64 or a path."""

import asyncio
import base64
import binascii
import os
import re
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from ocr_worker.errors import InvalidInput, SourceForbidden, SourceUnreachable, UnsupportedFormat
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.policy import Policy
from ocr_worker.sources.transfer import Transfer

_URL_SAFE = bytes.maketrans(b"-_", b"+/")
# The smallest image file takes about this many characters of base64.
_SHORTEST_BASE64 = 32
_BASE64_START = re.compile(r"[A-Za-z0-9+/_\-=\s]*")
# How base64 of a JPEG starts. It would pass for an absolute path.
_JPEG_BASE64 = "/9j/"


async def fetch_source(source: str, target: Path, policy: Policy, bucket: Bucket | None) -> Path:
    """The file that holds the source: `target`, or a local file where it lies."""
    if source[:64].lstrip().lower().startswith("s3://"):
        if bucket is None:
            raise InvalidInput("an s3:// source needs credentials. Send s3Config, or set the BUCKET_* variables.")
        source = await asyncio.to_thread(bucket.source_url, source)
    if not re.match(r"(?i)\s*https?:", source):
        return await asyncio.to_thread(_without_network, source.strip(), target, policy)
    await Transfer(policy).run(source.strip(), target=target)
    return target


def _without_network(source: str, target: Path, policy: Policy) -> Path:
    scheme = match[1].lower() if (match := re.match(r"([A-Za-z][A-Za-z0-9+.-]{1,15}):", source)) else ""
    if not source:
        raise InvalidInput("the source is empty. Send a URL, a path or base64.")
    if scheme == "file":
        return _local_file(path_of_file_url(source), policy)
    if scheme != "data" and not _is_base64(source):
        if scheme and source[len(scheme) :].startswith("://"):
            raise InvalidInput(f"{scheme}:// sources are not supported. Use http(s), s3, a path or base64.")
        return _local_file(source, policy)
    # No encoding takes more than three characters for a byte.
    policy.check_size(len(source) // 3)
    data = decode_data_url(source) if scheme else _decode_base64(source)
    policy.check_size(len(data))
    target.write_bytes(data)
    return target


def file_source(path: Path) -> str:
    """The path as a source. One that ends in a space or is not UTF-8 would not survive as text, so it becomes a URL."""
    text = path.absolute().as_posix()
    return text if text.isprintable() and text == text.strip() else path.absolute().as_uri()


def path_of_file_url(url: str) -> str:
    escaped = re.sub(r"(?i)^file:(//(localhost)?(?=/)|//)?", "", url)
    path = os.fsdecode(unquote_to_bytes(escaped.encode(errors="replace")))
    return re.sub(r"^/(?=[A-Za-z]:)", "", path) if os.name == "nt" else path


def decode_data_url(url: str) -> bytes:
    """Decode a base64 or percent-encoded data URL. Raises ValueError for anything else."""
    header, comma, payload = url.strip().partition(",")
    if not comma or not header.lower().startswith("data:"):
        raise InvalidInput('this is not a data URL. It must look like "data:image/png;base64,…".')
    if re.search(r";\s*base64\s*$", header, re.IGNORECASE):
        return _decode_base64(unquote(payload) if "%" in payload else payload)
    return unquote_to_bytes(payload.encode(errors="replace"))


def _is_base64(source: str) -> bool:
    if len(source) > 4096:
        return True
    if len(source) < _SHORTEST_BASE64 or not _BASE64_START.fullmatch(source) or os.path.exists(source):
        return False
    return source.startswith(_JPEG_BASE64) or not source.startswith("/")


def _decode_base64(text: str) -> bytes:
    packed = text.encode(errors="replace").translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
    try:
        return base64.b64decode(packed + b"=" * (-len(packed) % 4), validate=True)
    except binascii.Error:
        raise InvalidInput("the source is not valid base64. It may be cut off: encode the file again.") from None


def _local_file(name: str, policy: Policy) -> Path:
    quoted = repr(name.split("?")[0][:200])
    try:
        path = Path(os.path.realpath(name))
        # Checked before existence, so that a refusal does not tell which files there are.
        if policy.folders is not None and not any(
            path.is_relative_to(os.path.realpath(folder)) for folder in policy.folders
        ):
            raise SourceForbidden(f"{quoted} is outside the allowed folders. Add its folder to LOCAL_INPUT_DIRS.")
        policy.check_size(path.stat().st_size)
        if not path.is_file():
            raise UnsupportedFormat(f"{quoted} is not a file. Send each file of a folder, or use Client.parse_folder.")
        path.open("rb").close()
    except OSError as error:
        raise SourceUnreachable(
            f"cannot read {quoted} on the worker: {error.strerror}. "
            "Send a file from your own machine as base64, and a web address with its https://."
        ) from None
    except ValueError:
        raise InvalidInput("the source is neither a URL, a path nor base64.") from None
    return path
