"""A Python client for a deployed endpoint, or for a worker in this process."""

from ocr_worker.client.api import AsyncClient, Client
from ocr_worker.client.arguments import ParseOptions
from ocr_worker.errors import JobFailed
from ocr_worker.model.result_keys import ExtractResult, ParseResult

__all__ = ["AsyncClient", "Client", "ExtractResult", "JobFailed", "ParseOptions", "ParseResult"]
