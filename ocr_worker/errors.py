"""Every way that a job can fail. Each class has a stable code, and each message names its remedy."""

import logging
import re
import traceback
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar
from urllib.parse import urlsplit

log = logging.getLogger(__name__)
_URL = re.compile(r"\b(?:https?|s3)://\S+", re.IGNORECASE)
_INLINE_DATA = re.compile(r";base64,[\w+/=-]+")
# A signed URL's secrets and a Basic login, in whatever escapes a server repeats them.
_CREDENTIALS = re.compile(r"(?i:Signature|Credential|Security-Token)(?:=|%3D)[\w%+/=-]+|Basic [\w+/]{12,}=*")
_WORD = re.compile(r"[^\s\"'<>,]+")
# A word that shares this many characters in a row with a secret is taken for a part of it.
_SECRET_PART = 8


def redact(text: str) -> str:
    """Remove what must reach neither a log nor an error: URL credentials, query strings and inline files."""
    return _INLINE_DATA.sub(";base64,…", _URL.sub(lambda url: redact_url(url[0]), text))


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """For text from another program, which may repeat a secret whole, in part or with escapes."""
    parts = set()
    for secret in filter(None, secrets):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "…", text)
        parts |= _parts_of(secret)
    text = _CREDENTIALS.sub("…", redact(text))
    return _WORD.sub(lambda word: word[0] if parts.isdisjoint(_parts_of(word[0])) else "…", text) if parts else text


def _parts_of(text: str) -> set[str]:
    return {text[start : start + _SECRET_PART] for start in range(len(text) - _SECRET_PART + 1)}


def excerpt(text: str, length: int) -> str:
    """Its start, on one line. A word that the limit would cut is left out, because it may be the start of a secret."""
    return " ".join((text if len(text) <= length else re.sub(r"[\w-]+\Z", "", text[:length])).split())


def redact_url(url: str) -> str:
    """For text that is one URL, which may then hold spaces."""
    scheme, _, rest = url.partition("://")
    try:
        parts = urlsplit(url)
        # Raises if a / or ? in a password has made its start pass for a port.
        _ = parts.port if "@" in rest else None
        return f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        return f"{scheme}://{re.split('[?#]', rest.rpartition('@')[2])[0]}"


class WorkerError(Exception):
    code: ClassVar[str] = "internal"
    # The tokens that its job had used, if any.
    usage: Mapping[str, int] | None = None

    def as_result(self) -> dict[str, Any]:
        usage = {"usage": dict(self.usage)} if self.usage else {}
        return {"error": f"{self.code}: {redact(str(self))}", "code": self.code, **usage}


class InvalidInput(WorkerError, ValueError):
    code = "invalid_input"


class SourceUnreachable(WorkerError):
    code = "source_unreachable"


class SourceForbidden(WorkerError):
    code = "source_forbidden"


class UnsupportedFormat(WorkerError):
    code = "unsupported_format"


class CorruptDocument(WorkerError):
    code = "corrupt_document"


class PasswordRequired(WorkerError):
    code = "password_required"


class LimitExceeded(WorkerError):
    code = "limit_exceeded"


class EngineRejected(WorkerError):
    code = "engine_rejected"


class RouteMissing(EngineRejected):
    """The engine answered 404 or 405."""


class EngineUnavailable(WorkerError):
    code = "engine_unavailable"


class EngineDown(EngineUnavailable):
    """Not one request's failure: the engine or the layout model is gone for good."""


class SecondReaderUnavailable(WorkerError):
    code = "second_reader_unavailable"


class UnusableAnswer(WorkerError):
    code = "unusable_answer"


class BadSetting(WorkerError):
    code = "invalid_input"


class PagesMissing(WorkerError):
    """For another service's format, in which a lost page or region would pass for an empty one."""

    code = "pages_missing"


class Unauthorized(WorkerError):
    code = "unauthorized"


class NotFound(WorkerError):
    code = "not_found"


class Busy(WorkerError):
    code = "busy"


class JobFailed(Exception):
    """The client's error. `code` is one of the error codes, and `output` is whatever the job had finished."""

    def __init__(self, code: str, message: str, output: dict[str, Any] | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.output = code, message, output or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return JobFailed, (self.code, self.message, self.output)

    @staticmethod
    def of(error: WorkerError) -> "JobFailed":
        return JobFailed(error.code, redact(str(error)), error.as_result())

    @staticmethod
    def from_result(result: dict[str, Any]) -> "JobFailed":
        return JobFailed(result["code"], result["error"].removeprefix(f"{result['code']}: "), result)


def bug(exception: str) -> WorkerError:
    """For an exception of ours, by its type's name. Its text may quote a document, and so is left out."""
    return WorkerError(f"the worker failed with {exception}. Its log says where; please report it.")


def raising_package(error: BaseException) -> str:
    """The package whose code raised it, such as "PIL"."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def as_worker_error(error: Exception, where: str) -> WorkerError:
    """Any other exception is a bug of ours. Its own text may quote a document, so the log gets only where it arose."""
    if isinstance(error, WorkerError):
        return error
    log.error("%s in %s:\n%s", type(error).__name__, where, "".join(traceback.format_tb(error.__traceback__)))
    return bug(str(error.strerror) if isinstance(error, OSError) else type(error).__name__)
