"""One finding of a checker."""

from dataclasses import dataclass

MAX_DIAGNOSTICS = 500


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `path` is relative to the charm, and empty when the finding has no place."""

    path: str
    line: int | None
    code: str
    message: str
    tool: str = ""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}{': ' if place else ''}{self.code} {self.message}"
