"""When a process that keeps failing is given up on."""

import time

_WINDOW_S = 600
_MOST_BLAMED_IN_A_ROW = 3


class Restarts:
    """A failure that one input is found to cause is no fault of the process. Others add up for ten minutes."""

    def __init__(self) -> None:
        self._unexplained: list[float] = []
        self._blamed_in_a_row = 0

    def allow_another(self, *, had_work: bool) -> bool:
        """For a failure that no input is blamed for yet. Work that was in progress may still explain it."""
        now = time.monotonic()
        self._unexplained = [*(moment for moment in self._unexplained if now - moment < _WINDOW_S), now]
        return len(self._unexplained) <= (2 if had_work else 1)

    def allow_after_blame(self) -> bool:
        """For a failure on one input alone, which also explains the failure before it."""
        del self._unexplained[-1:]
        self._blamed_in_a_row += 1
        return self._blamed_in_a_row <= _MOST_BLAMED_IN_A_ROW

    def note_success(self) -> None:
        self._blamed_in_a_row = 0
