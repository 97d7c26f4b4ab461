"""Our error codes as HTTP statuses, and each kind of client's shape for an error."""

from starlette.responses import Response

from ocr_worker.wire import Json, encode

# Clients send a request again after 429 and 5xx, so a fault of the caller's document is always a 4xx.
STATUSES = {
    "invalid_input": 400,
    "engine_rejected": 400,
    "unauthorized": 401,
    "source_forbidden": 403,
    "not_found": 404,
    "limit_exceeded": 413,
    "unsupported_format": 415,
    "source_unreachable": 422,
    "corrupt_document": 422,
    "password_required": 422,
    "unusable_answer": 422,
    "pages_missing": 422,
    "second_reader_unavailable": 424,
    "busy": 429,
    "internal": 500,
    "engine_unavailable": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "10"}}


def json_response(content: Json, status: int = 200) -> Response:
    return Response(encode(content), status, _HEADERS.get(status), "application/json")


def error_response(path: str, result: Json) -> Response:
    """`result` is a job's error object, with whatever it finished."""
    return json_response(error_body(path, result), STATUSES[result["code"]])


def error_body(path: str, result: Json) -> Json:
    code, message = result["code"], result["error"]
    if path.startswith(("/v1/ocr", "/v1/files")):
        # Mistral's client insists on this list in a 422, and its users' programs show "message".
        return result | {"message": message, "detail": [{"loc": ["body"], "msg": message, "type": code}]}
    if path.startswith(("/v1/chat", "/v1/models", "/api/paas")):
        return {"error": {"message": message, "type": code, "code": code}}
    return result
