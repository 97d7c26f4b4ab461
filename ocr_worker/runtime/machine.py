"""How much of the machine this process may use. In a container, that is less than the machine shows."""

import functools

from ocr_worker.settings import Settings


@functools.cache
def _allowed_cores() -> int:
    # Imported here: a decoder's process has no use for it.
    from loky import cpu_count

    return int(cpu_count())


def usable_cores(settings: Settings) -> int:
    return settings.cpu_cores or _allowed_cores()
