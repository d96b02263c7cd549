"""Find the line that tells what a failure is, and a regex for it that holds in other runs too."""

import re
from collections.abc import Iterator, Sequence

from parrot._base.redact import MASK
from parrot._base.text import head
from parrot._checks.log import Log
from parrot._ci.complaints import PASSES_ON, last_complaint, said_in, without_margin

_LONGEST = 300
_PATH = (
    r"(?:[\w.@+~-]*(?:/[\w.@+~-]+)+/?|\w*(?:Dockerfile|[Mm]akefile|justfile)|[\w.@+-]+\."
    r"(?:pyi?|md|rst|txt|ya?ml|toml|json|ini|cfg|conf|lock|sh|tf|hcl|j2|rules?|[jt]s|go|html))"
)
_FINDING = re.compile(rf"(?:[\w:\[\]]+ )?{_PATH}(?P<line>:\d+)?(?::\d+)?:?\s+\S")
_ONLY_A_FILE = re.compile(rf"(?=.*(?P<suffix>\.[a-z]+)$){_PATH}")
"""A formatter may print no more than the path of each file that it would change."""
_WARNING = re.compile(r"(?i)\bwarn(?:ing)?\b|[a-z]Warning:|\b(?:ok|passed)\W*$")
_VARIES = re.compile(
    rf"""(?x)(?<![\w.])(?:
        (?P<url>\w+://[^\s'"`)>]*[^\s'"`)>.,:])
      | (?P<time>(?:\d{{4}}[-/]\d\d[-/]\d\d[T\ ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)
      | (?P<number>v?\d+(?:[.,/-]\d+)*+(?![\w/]|[.-]\w))
      | (?P<path>{_PATH})(?<!\.)(?!\w|\.\w)(?:(?P<at>:|"?,?\ ?line[ =])\d+)?
      | (?P<id>0x[0-9a-f]+\b|(?=[a-f-]*\d)[0-9a-f]{{7,}}(?:-[0-9a-f]{{4,}})*\b)
      | (?P<amount>\d[\d.]*(?:[a-zA-Z]{{1,3}}\d[\d.]*)*(?=[a-zA-Z]{{1,3}}\b))
    ) | (?P<secret>{re.escape(MASK)}) | (?P<gap>\s{{2,}}|\t)"""
)
_STANDS_FOR = {
    "url": r"\S+",
    "time": r"\d[\d:.,/TZ +-]*",
    "number": r"v?\d[\d.,/-]*",
    "path": r"[^\s:]+",
    "id": r"[\w-]+",
    "amount": r"\d[\w.]*",
    "secret": r"\S+",
    "gap": r"\s+",
}


def telling_line(log: Log, wanted: str = "") -> str:
    """Return the first line with the wanted text, or else the one that best says what is wrong.

    It is empty if there is no such line.
    """
    lines = log.output.splitlines()
    found = (line for line in lines if wanted in line) if wanted else _candidates(log, lines)
    texts = (head(without_margin(line).strip(), _LONGEST) for line in found)
    return next((text for text in texts if words_of(text) or _ONLY_A_FILE.fullmatch(text)), "")


def _candidates(log: Log, lines: Sequence[str]) -> Iterator[str]:
    """Yield the lines that may tell the failure, the likeliest first."""
    if log.tests:
        yield from (line for line in lines if line.startswith("E   "))
    for found in log.diagnostics[:1]:
        message = found.message.partition("\n")[0]
        yield from (line for line in lines if message and message in line)
        yield from (line for line in lines if line == found.path)
    said = [line for line in said_in(lines) if not _WARNING.search(line)]
    findings = list(filter(None, map(_FINDING.match, said)))
    complaint = last_complaint(lines)
    if not complaint or "Traceback (most" not in log.output:
        yield from (each.string for each in findings if each["line"])
    if complaint and not complaint.is_guess:
        yield complaint.lines[0]
    yield from (each.string for each in findings)
    yield from filter(_ONLY_A_FILE.fullmatch, said)
    yield from complaint.lines[:1] if complaint else ()
    yield from (line for line in reversed(said_in(lines)) if not PASSES_ON.search(line))


def words_of(line: str) -> list[str]:
    """Return the words of a line that do not vary."""
    return re.findall(r"[^\W\d_][^\W_]+", _VARIES.sub(" ", line))


def regex_for(line: str) -> str:
    """Return a regex for a line, in which its first file is `path`, and that file's line `line`."""
    file = _ONLY_A_FILE.fullmatch(line)
    if file:
        return rf"^(?P<path>[^\s:]+{_escaped(file['suffix'])})$"
    pieces, done, has_a_path = [], 0, False
    for found in _VARIES.finditer(line):
        kind = "path" if found["path"] else str(found.lastgroup)
        piece = r"\d+" if found[0].isdigit() and kind == "number" else _STANDS_FOR[kind]
        number = r"\d+"
        if kind == "path" and not has_a_path:
            piece, number, has_a_path = f"(?P<path>{piece})", f"(?P<line>{number})", True
        if found["at"]:
            piece += found["at"] + number
        if found.start() == 0:  # which keeps the search from starting at every character
            piece = rf"(?:^|\s){piece}"
        pieces += [_escaped(line[done : found.start()]), piece]
        done = found.end()
    return "".join([*pieces, _escaped(line[done:])])


def _escaped(text: str) -> str:
    """Escape only what a regex would misread, so that the result is still easy to edit."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
