"""Takes out of an answer what differs from run to run."""

import base64
import io
import json
import re
import tempfile

from pypdf import PdfReader

from stand_ins.pages import from_data_url

# Their values differ from run to run, or with the versions that are installed.
VARYING = {"id", "timings", "startup_seconds", "versions", "sha256", "ENGINE_PORT", "ENGINE_URL", "LAYOUT_MODEL"}
VARYING |= {"created", "began", "seconds", "pages_per_second", "rates", "stamp", "format_version"}
# Whether a download has been tried.
VARYING |= {"second_reader"}
# The markup of the page at / is no part of the API.
VARYING |= {"html"}


def steady(value, varies=False):
    if isinstance(value, dict):
        return {steady(key): steady(each, varies or key in VARYING) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [steady(each, varies) for each in value]
    if varies:
        return "varies"
    if not isinstance(value, str):
        return value
    if re.match(r"data:image/\w+;base64,", value):
        return f"{value.partition(';')[0]} of {from_data_url(value).size}"
    if value.startswith("data:application/pdf"):
        return words_in(base64.b64decode(value.partition(",")[2]))
    value = re.sub(r"data:image/\w+;base64,[\w+/=]+|127.0.0.1:\d{5}| in [\d.]+ s, [\d.e+]+ pages a second", "…", value)
    value = re.sub(r"(?:long ){100,}", lambda words: f"({len(words[0])} characters)", value)
    return re.sub(rf"{re.escape(tempfile.gettempdir())}/tmp\w+", "FOLDER", value)


def words_in(pdf):
    return [page.extract_text().split() for page in PdfReader(io.BytesIO(pdf)).pages]


def regrouped(chunks):
    """How a stream's pages or tokens are grouped into chunks depends on timing."""
    if chunks and isinstance(chunks[0], str):
        *events, last = "".join(chunks).removesuffix("\n\n").split("\n\n")
        return [*regrouped([json.loads(event.removeprefix("data: ")) for event in events]), last]
    if chunks and chunks[0].get("object") == "chat.completion.chunk":
        choices = [choice for chunk in chunks for choice in chunk["choices"]]
        text = "".join(choice["delta"]["content"] for choice in choices)
        return [{"text": text, "finish": choices[-1]["finish_reason"], "usage": chunks[-1]["usage"]}]
    pages = [page for chunk in chunks if chunk.get("type") == "pages" for page in chunk["pages"]]
    return [*pages, *(chunk for chunk in chunks if chunk.get("type") != "pages")]
