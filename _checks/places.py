"""Which files and lines a failure names."""

import re
from collections.abc import Iterator

from parrot._checks.log import Log

_NOISE = re.compile(
    r"(?m)^(?:[\w.-]+: (?:commands|exit |install)"  # tox's own lines
    r"|\S+\.py(?:::| [.sxXFE]+ *(?:\[|$))"  # pytest's progress
    r"|\S+ +\d+ +\d+ .*%).*"  # a row of coverage's table
)
_PATH = re.compile(r"(?<![\w./-])(?:\./)?([\w.][\w./@+-]*\w)(?::(\d{1,9})|\", line (\d{1,9}))?")


def places_in(log: Log) -> Iterator[tuple[str, int | None]]:
    """Each path as it was printed. Some are no file's, but only look like one.

    A passing test, a warning or a row of coverage does not name its file as being at fault.
    """
    known = [(each.path, each.line) for each in log.diagnostics if each.path]
    known += log.frames
    known += ((test.partition("::")[0], None) for test in log.failed_tests)
    yield from known
    for found in _PATH.finditer(_NOISE.sub("", log.output)):
        if not (known and found[1].endswith(".py")):
            line = found[2] or found[3]
            yield found[1], int(line) if line else None
