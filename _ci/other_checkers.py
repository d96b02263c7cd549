"""Find the findings of tools that parrot does not run itself, such as those that check docs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from parrot._checks.diagnostics import DiagnosticParser
from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import without_margin

_SEARCHED = 2000
_FILE = r"[\w./-]{1,200}\.\w{1,10}"


class _Tool(NamedTuple):
    name: str
    sign: str
    """A regex for a word in the step's command or output that shows the tool at work."""
    finding: str
    """A regex that is found in each line of its findings."""


_TOOLS = (
    _Tool(
        "the CLA check",
        r"\bCLA\b|Contributor Licen[cs]e",
        r"(?i)\u2715|\u2717|not (?:yet )?signed|check failed|(?:need|have) to sign",
    ),
    _Tool(
        "the link check",
        r"(?i)linkcheck|lychee|link-?check|broken +http|dead links?|\U0001f6ab",
        r"\bbroken\]?(?: link:)? +[\w./#]+[:/.]|\) timeout +http"
        r"|\[(?:[45]\d\d|ERR(?:OR)?|TIMEOUT|\u2716)\] +<?\w+[:/.]",
    ),
    _Tool("Vale under reviewdog", r"(?i)\bvale\b|Canonical\.\d{3}", r"\[[A-Z]\w+\.[\w-]+\] "),
    _Tool("Sphinx", r"", r"\.(?:md|rst|py)(?::[^:]{0,80}){0,2}: (?:WARNING|ERROR|CRITICAL): "),
    _Tool("Sphinx", r"warnings? treated as error|build finished with problems", r"^WARNING: "),
    _Tool("Sphinx", r"Warning, treated as error", r"\.(?:md|rst):"),
    _Tool(
        "the vulnerability scan",
        r"(?i)trivy|pip-audit|vulnerabilit",
        r"\b(?:CVE-\d{4}-\d+|GHSA-\w{4}|PYSEC-\d+|GO-\d{4}-\d+)",
    ),
    _Tool(
        "the check of the title or the commits",
        r"(?i)commitlint|conventional|semantic|release type",
        r"^\u2716 +(?!found)\w|(?:No|Unknown) release type",
    ),
    _Tool(
        "the library check",
        r"",
        r"LIBPATCH.{0,200}(?:not|must|same|bump)|(?:not|must|forgot).{0,200}LIBPATCH"
        r"|^Library \S+ (?:updated to|has local changes|not found)",
    ),
    _Tool(
        "the check for uncommitted changes", r"git (?:diff|status)", r"^diff --git |^\smodified: "
    ),
)
_ANY_LINTER = _Tool(
    "a checker",
    r"",
    rf"^{_FILE}:\d+(?::\d+)?:? +(?!\w+Warning: |in )\S+ \S|^ +\d+:\d+ +\[?error\]? +\S",
)


def other_findings(command: str, output: Sequence[str], *, of_any_tool: bool) -> Cause | None:
    """Return the findings of a known tool, or with `of_any_tool` whatever has a finding's form."""
    lines = [without_margin(line) for line in output[-_SEARCHED:]]
    # A formatter's bare list of files means something only once the step's command is known.
    parser = DiagnosticParser()
    parser.expect([command])
    for line in lines:
        parser.feed(line)
    if parser.found:
        summary = f"{parser.found[0].tool} reports {parser.found[0]}"
        return Cause.brief(Kind.FINDINGS, summary, list(map(str, parser.found)))
    text = "\n".join([command, *lines])
    for tool in (*_TOOLS, *([_ANY_LINTER] if of_any_tool else [])):
        found = re.search(tool.sign, text) and list(filter(re.compile(tool.finding).search, lines))
        if found:
            place = _file_above(found[0], lines)
            summary = f"{tool.name} reports: {place} {found[0]}"
            return Cause.brief(Kind.FINDINGS, summary, [place, *found])
    return None


def _file_above(finding: str, lines: Sequence[str]) -> str:
    """Return the file that heads a finding which gives only its line and column."""
    if not re.match(r" *\d+:\d+ ", finding):
        return ""
    above = reversed(lines[: lines.index(finding)])
    return next((line.strip() for line in above if re.fullmatch(rf" ?{_FILE}", line)), "")
