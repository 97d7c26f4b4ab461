"""What the jobs for one document have cost, whether or not their results were kept."""

from dataclasses import dataclass, field


@dataclass
class Attempts:
    tokens: int = 0
    # From sending each job to its end, added up.
    seconds: float = 0
    # Why each job that failed or was lost did so.
    lost: list[str] = field(default_factory=list)
