"""What is told how a long command is getting on."""

import logging

log = logging.getLogger(__name__)


class Listener:
    """The command line has a subclass that prints."""

    def notice(self, message: str) -> None:
        log.info("%s", message)

    def progress(self, done: int, total: int) -> None:
        """The total is an estimate until every document has been opened."""

    def reword(self, message: str) -> str:
        """An error as it is to be stored and shown."""
        return message
