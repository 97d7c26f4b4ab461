"""How many pages a run has read, and about how many it will read."""

from collections.abc import Callable

from ocr_worker.runtime.listener import Listener


class Progress:
    def __init__(self, listener: Listener, count_documents: Callable[[], int]) -> None:
        self._listener, self._count_documents = listener, count_documents
        self._opened = self._pages_found = self._pages_done = 0

    def expect(self, pages: int) -> None:
        """One more document is open, with this many pages to read."""
        self._opened, self._pages_found = self._opened + 1, self._pages_found + pages
        self._show()

    def count(self, pages: int) -> None:
        self._pages_done += pages
        self._show()

    def _show(self) -> None:
        """The documents that are not open yet are taken to be like those that are."""
        total = round(self._pages_found / self._opened * max(self._opened, self._count_documents()))
        self._listener.progress(self._pages_done, total)
