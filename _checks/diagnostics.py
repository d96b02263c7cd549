"""Parse the output of ruff, codespell, pyright, mypy and coverage, one line at a time."""

import re
from dataclasses import dataclass, replace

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


_PLACE = r"(?P<path>[^\s:][^:]*):(?P<line>\d{1,9})"
_RUFF_CODE = r"(?P<code>[A-Z]{1,5}\d{3,4}|SyntaxError|[a-z]+(?:-[a-z0-9]+)+|unformatted)"
_RUFF_FINDING = rf"(?:\w+\[)?{_RUFF_CODE}\]?(?:\[\*\])?:? (?:\[\*\] )?(?P<message>.+)"
_ONE_LINE = [
    (tool, code, re.compile(pattern))
    for tool, code, pattern in (
        ("codespell", "misspelling", rf"{_PLACE}: (?P<message>\S+ +==> .+)"),
        ("pyright", "error", rf"\s+{_PLACE}:\d+ - error: (?P<message>.+)"),
        ("mypy", "error", rf"{_PLACE}(?::\d+)?: error: (?P<message>.+)"),
        ("ruff", "", rf"(?:::error title=[Rr]uff[^:]*::)?{_PLACE}:\d+: {_RUFF_FINDING}"),
        ("ruff", "unformatted", r"Would reformat: (?P<path>.+)"),
        ("black", "unformatted", r"would reformat (?P<path>.+)"),
        ("coverage", "fail-under", r"Coverage failure: (?P<message>.+)"),
        ("coverage", "fail-under", r"FAIL (?P<message>Required test coverage .+ not reached.*)"),
    )
]
_WORTH_PARSING = re.compile(r":\d+[: ]|ould reformat|overage")
_RUFF_HEADER = re.compile(_RUFF_FINDING)
_RUFF_ARROW = re.compile(rf" *--> {_PLACE}:\d+")
_HUNK = re.compile(r"@@ -(\d{1,9})")
_TRAILING_CODE = re.compile(r" (?:\((report\w+)\)| \[([a-z-]+)\])$")
_UNFORMATTED = "File would be reformatted"


class DiagnosticParser:
    """Keeps the first MAX_DIAGNOSTICS findings and counts them all."""

    def __init__(self) -> None:
        self.found: list[Diagnostic] = []
        self.total = 0
        self._previous = self._before_previous = ""
        self._pyright_open = False

    def feed(self, line: str) -> None:
        self._parse(line)
        self._before_previous, self._previous = self._previous, line

    def _parse(self, line: str) -> None:
        continues, self._pyright_open = self._pyright_open, False
        if continues and line.startswith(("  \xa0", "\xa0", "    ")):
            last = self.found[-1]
            self.found[-1] = _split_code(replace(last, message=f"{last.message} {line.strip()}"))
            self._pyright_open = len(last.message) < 2000
        elif "--> " in line and (arrow := _RUFF_ARROW.match(line)):
            if header := _RUFF_HEADER.match(self._previous):
                self._add("ruff", "", {**arrow.groupdict(), **header.groupdict()})
        elif line.startswith("@@") and (hunk := _HUNK.match(line)):
            # `ruff format --diff` names the same file on both header lines.
            path = self._previous.removeprefix("+++ ")
            if self._before_previous == f"--- {path}":
                self._add("ruff", "unformatted", {"path": path, "line": hunk[1]})
        elif _WORTH_PARSING.search(line):
            for tool, code, pattern in _ONE_LINE:
                if match := pattern.match(line):
                    self._add(tool, code, match.groupdict())
                    return

    def _add(self, tool: str, code: str, groups: dict[str, str]) -> None:
        self.total += 1
        if len(self.found) < MAX_DIAGNOSTICS:
            diagnostic = Diagnostic(
                path=groups.get("path", "").removeprefix("./"),
                line=int(groups["line"]) if "line" in groups else None,
                code=groups.get("code", code),
                message=groups.get("message", _UNFORMATTED).strip(),
                tool=tool,
            )
            self.found.append(_split_code(diagnostic))
            self._pyright_open = tool == "pyright"


def _split_code(diagnostic: Diagnostic) -> Diagnostic:
    """The type checkers put their code at the end of the message."""
    match = _TRAILING_CODE.search(diagnostic.message)
    if not match or diagnostic.tool not in ("pyright", "mypy"):
        return diagnostic
    message = diagnostic.message[: match.start()]
    return replace(diagnostic, code=match[1] or match[2], message=message)
