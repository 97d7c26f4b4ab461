"""A run's share of the sources."""

import hashlib
import os
import re
from typing import NamedTuple

from ocr_worker.errors import InvalidInput


class Shard(NamedTuple):
    # From 1.
    number: int
    of: int

    @staticmethod
    def read(text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
        if not match or not 0 < int(match[1]) <= int(match[2]):
            raise InvalidInput(f"--shard takes a share such as 3/16, counted from 1, and not {text[:40]!r}.")
        return Shard(int(match[1]), int(match[2]))

    @property
    def name(self) -> str:
        return f"{self.number}-of-{self.of}"

    def has(self, name: str) -> bool:
        """It goes by that name alone, so other files and other machines make no difference."""
        return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:8]) % self.of == self.number - 1
