"""Timing two commands against each other on a machine whose speed drifts."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Pairs:
    """The seconds that a baseline and a measured command took in each round."""

    baseline: list[float]
    measured: list[float]

    @property
    def ratio(self) -> float:
        """The median of the rounds' ratios."""
        return median(b / a for a, b in zip(self.baseline, self.measured, strict=True))

    @property
    def added(self) -> float:
        """The median of the rounds' differences."""
        return median(b - a for a, b in zip(self.baseline, self.measured, strict=True))


def paired(baseline: Callable[[], float], measured: Callable[[], float], rounds: int) -> Pairs:
    """Call both functions, which return seconds, once a round and in alternating order."""
    pairs = Pairs([], [])
    turns = [(baseline, pairs.baseline), (measured, pairs.measured)]
    for _ in range(rounds):
        for run, seconds in turns:
            seconds.append(run())
        turns.reverse()
    return pairs
