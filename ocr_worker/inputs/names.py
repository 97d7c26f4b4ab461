"""Names in an output folder, and on the screen, for files that may be called anything."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

from image_input import file_source, path_of_file_url
from ocr_worker.errors import InvalidInput, redact_url
from ocr_worker.sources.s3 import is_s3

# A disk takes 255 bytes, and we add up to ".searchable.pdf".
_LONGEST_BYTES, _SHORTENED_BYTES = 240, 200
_LONGEST_MEMBER_BYTES = 1000
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f]")
# With our endings, these would be the folder's own report.json and index.html.
RESERVED = ("report", "index")


def is_url(address: str) -> bool:
    return bool(re.match(r"(?i)(https?|s3)://", address))


def check_scheme(address: str, known: str) -> None:
    """Without this, gs://results would be taken for a local folder named "gs:"."""
    if (scheme := re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/", address)) and not (
        scheme[1].lower() in known.split() and "://" in address
    ):
        remedy = (
            "Give it as text, with both slashes"
            if scheme[1].lower() in known.split()
            else " or ".join(["Use a local path", *known.split()])
        )
        raise InvalidInput(f"{scheme[1]}:// is not supported here. {remedy}.")


def stored_address(address: str) -> str:
    """For a JSON file: with no secret, and as a source that opens again."""
    if is_s3(address):
        return address
    return redact_url(address) if is_url(address) else file_source(Path(os.path.abspath(address)))


def path_of(source: str) -> str:
    """The reverse of `stored_address`."""
    path = path_of_file_url(source) if source.startswith("file:") else source
    return source if is_url(source) else Path(os.path.abspath(path)).as_posix()


def is_gone(source: str) -> bool:
    """Whether a stored address names a local file that is no longer there."""
    return not is_url(source) and not os.path.exists(path_of(source))


def printable(name: str | Path) -> str:
    """With an escape for each control character, and each byte that is not UTF-8."""
    text = str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def as_link(name: str) -> str:
    return quote(os.fsencode(name))


def unlinked(link: str) -> str:
    return os.fsdecode(unquote_to_bytes(link))


def on_disk(text: str) -> str:
    """Text as a file's name, in UTF-8 whatever the locale is."""
    return os.fsdecode(text.encode(errors="replace"))


def url_name(url: str) -> str:
    parts = urlsplit(url)
    steps = [re.sub(r"[^\w.@+=, -]", "_", unquote(step)).lstrip(".")[:100] for step in parts.path.split("/")]
    return on_disk("/".join([(parts.hostname or "").lstrip(".") or "url", *(list(filter(None, steps)) or ["index"])]))


def member_name(name: str) -> str:
    """A path from an archive or an email, made into one that stays below its folder."""
    cleaned = _NOT_IN_A_NAME.sub("_", re.sub(r"^[A-Za-z]:", "", name))
    steps = [on_disk(step) for step in re.split(r"[/\\]", cleaned) if step.strip(". ")] or ["unnamed"]
    return "/".join(steps if len(os.fsencode("/".join(steps))) <= _LONGEST_MEMBER_BYTES else steps[-1:])


def distinct_names(names: Sequence[str]) -> list[str]:
    """For the files of one container. A name that is taken gets a suffix."""
    # A file must not have the name of a folder either.
    uses = Counter({_key(each[:index]) for each in names for index, sign in enumerate(each) if sign == "/"})
    distinct = []
    for name in names:
        uses[key := _key(name)] += 1
        distinct.append(name if uses[key] == 1 else with_hash_suffix(name, str(uses[key])))
    return distinct


def _key(name: str) -> str:
    """The same for two names that a disk may take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def shorten_path(name: str) -> str:
    """With each step short enough for a disk."""
    return "/".join(
        step if len(os.fsencode(step)) <= _LONGEST_BYTES else with_hash_suffix(step, step) for step in name.split("/")
    )


def with_hash_suffix(name: str, unique: str) -> str:
    """With a short hash of `unique` before its ending."""
    path, mark = PurePosixPath(name), hashlib.sha256(os.fsencode(unique)).hexdigest()[:8]
    stem, ending = (path.stem, path.suffix) if len(path.suffix) <= 6 else (path.name, "")
    if len(os.fsencode(f"{stem}-{mark}{ending}")) > _LONGEST_BYTES:
        stem = on_disk(os.fsencode(stem)[:_SHORTENED_BYTES].decode(errors="ignore"))
    return str(path.with_name(f"{stem}-{mark}{ending}"))
