"""A Python client for a deployed endpoint, or for a worker in this process."""

from ocr_worker.client.api import AsyncClient, Client
from ocr_worker.client.arguments import ExtractResult, ParseOptions, ParseResult
from ocr_worker.errors import JobFailed

__all__ = ["AsyncClient", "Client", "ExtractResult", "JobFailed", "ParseOptions", "ParseResult"]
