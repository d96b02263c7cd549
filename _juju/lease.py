"""The mark by which parrot knows its Juju models, on whichever machine it runs."""

import re
import time
from dataclasses import dataclass
from typing import Self

KEY = "extra-info"
"""The key that Juju keeps in a Juju model's config for a user's own text."""
WHILE_RUNNING = 5 * 24 * 3600
"""The seconds that a job may last on GitHub. Only a killed run leaves its lease to run out."""
BETWEEN_STEPS = 3600
"""The seconds for which a Juju model waits for the action's healing step."""


@dataclass(frozen=True)
class Lease:
    suite: str
    """The usual name of the suite's Juju model."""
    run: str
    """A random name for the run of parrot that made the Juju model."""
    until: int = 0
    """When it expires, in Unix time. 0 once the run has ended."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for text that parrot did not write."""
        found = re.fullmatch(r"parrot/([a-z0-9-]+)/run-(\w+)/until-(\d{1,12})", text.strip())
        return cls(found[1], found[2], int(found[3])) if found else None

    def __str__(self) -> str:
        return f"parrot/{self.suite}/run-{self.run}/until-{self.until}"

    def renewed(self, seconds: int) -> Self:
        return type(self)(self.suite, self.run, int(time.time()) + seconds)

    @property
    def has_expired(self) -> bool:
        return self.until < time.time()
