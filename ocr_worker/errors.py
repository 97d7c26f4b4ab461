"""Every way that a job can fail. Each class has a stable code, and each message names its remedy."""

import re
from typing import Any, ClassVar

_URL_SECRETS = re.compile(r"\b(https?|s3)://(?:[^/\s@]*@)?([^\s?#]*)(?:[?#][^\s\"']*)?", re.IGNORECASE)
_INLINE_DATA = re.compile(r";base64,[\w+/=-]+")


def redact(text: str) -> str:
    """Remove what must reach neither a log nor an error: URL credentials, query strings and inline files."""
    return _INLINE_DATA.sub(";base64,…", _URL_SECRETS.sub(r"\1://\2", text))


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
