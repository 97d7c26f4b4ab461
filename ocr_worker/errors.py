"""Every way that a job can fail. Each class has a stable code, and each message names its remedy."""

import re
import traceback
from typing import Any, ClassVar
from urllib.parse import urlsplit

_URL = re.compile(r"\b(?:https?|s3)://\S+", re.IGNORECASE)
_INLINE_DATA = re.compile(r";base64,[\w+/=-]+")


def redact(text: str) -> str:
    """Remove what must reach neither a log nor an error: URL credentials, query strings and inline files."""
    return _INLINE_DATA.sub(";base64,…", _URL.sub(lambda url: redact_url(url[0]), text))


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

    def as_result(self) -> dict[str, Any]:
        return {"error": f"{self.code}: {redact(str(self))}", "code": self.code}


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


class EngineUnavailable(WorkerError):
    code = "engine_unavailable"


class EngineDown(EngineUnavailable):
    """Not one request's failure: the engine or the layout model is gone for good."""


class UnusableAnswer(WorkerError):
    code = "unusable_answer"


class BadSetting(WorkerError):
    code = "invalid_input"


class PagesMissing(WorkerError):
    """For another service's format, in which a lost page would pass for an empty one."""

    code = "pages_missing"


class Unauthorized(WorkerError):
    code = "unauthorized"


class NotFound(WorkerError):
    code = "not_found"


class Busy(WorkerError):
    code = "busy"


def bug(exception: str) -> WorkerError:
    """For an exception of ours, by its type's name. Its text may quote a document, and so is left out."""
    return WorkerError(f"the worker failed with {exception}. Its log says where; please report it.")


def raising_package(error: BaseException) -> str:
    """The package whose code raised it, such as "PIL"."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def error_of(result: dict[str, Any]) -> WorkerError:
    """The reverse of `as_result`."""
    kind = next((each for each in WorkerError.__subclasses__() if each.code == result["code"]), WorkerError)
    return kind(result["error"].removeprefix(f"{result['code']}: "))
