"""What the model answered for one crop."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Likelihood:
    """The log-probabilities of some tokens, summed."""

    total: float = 0
    tokens: int = 0

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(self.total + other.total, self.tokens + other.tokens)

    @staticmethod
    def of_confidence(confidence: float | None) -> "Likelihood":
        return Likelihood() if confidence is None else Likelihood(math.log(confidence) if confidence else -math.inf, 1)

    @property
    def confidence(self) -> float | None:
        return round(math.exp(min(0, self.total / self.tokens)), 4) if self.tokens else None


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str = "stop"
    # Each token's length in characters and its log-probability, where they were asked for.
    tokens: tuple[tuple[int, float], ...] = ()
    # The part of the region that it covers, as shares of the region's height.
    top: float = 0
    bottom: float = 1
    retried: bool = False

    @property
    def finished(self) -> bool:
        """Whether the model ended it, and not a limit on its length or its repeats."""
        return self.finish_reason == "stop"

    def likelihood(self, start: int = 0, end: int | None = None) -> Likelihood:
        """Of the tokens that start within these characters."""
        chosen, position = [], 0
        for length, log_probability in self.tokens:
            if start <= position and (end is None or position < end):
                chosen.append(log_probability)
            position += length
        return Likelihood(sum(chosen), len(chosen))
