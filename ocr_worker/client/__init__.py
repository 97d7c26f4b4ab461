"""A Python client for a deployed endpoint, or for a worker in this process."""

from ocr_worker.client.api import AsyncClient, Client
from ocr_worker.client.types import ExtractResult, JobFailed, ParseOptions, ParseResult

__all__ = ["AsyncClient", "Client", "ExtractResult", "JobFailed", "ParseOptions", "ParseResult"]
