"""Find the error that ended a command, whichever tool printed it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from parrot._checks.error_lines import ErrorLines

_SEARCHED = 400
"""The number of lines at the end of the output in which the last error is looked for."""
_LONGEST_GAP = 3
_MAX_DETAILS = 14

_MARGIN = re.compile(
    r"""(?x)(?:
        (?:\d{4}[-/]\d\d[-/]\d\d[T\ ])?\d\d:\d\d:[\d.,]+Z?(?:\ |$) | \[(?:INFO|DEBUG)\]\ (?:\|\ )?
      | (?:Detailed\ information:)?\ {0,4}::(?:\ |$) | E(?:\ {3}|$) | \#\d+\ [\d.]+[ ]
      | [\u2502\u2577\u2575]\ ? | std(?:out|err):[ ] | INTERNALERROR>[ ]
    )*+"""
)
EXCEPTION = re.compile(
    r"(?:[a-z_][\w.]*\.[A-Z]\w+|[A-Z]\w*(?:Error|Exception|Timeout|Expired|Failed|Interrupt)"
    r"|Exception|Failed|StopIteration)(?:: |:?$)"
)
_ERROR = re.compile(
    r"""(?x)
      (?i:error|fatal|panic|critical)(?:\[[\w-]+\])?(?::|\ (?=\S)) | E:[ ] | \[(?:ERROR|FATAL)\]
    | FATAL\b | FAILED: | assert[ ] | [\u2717\u2718\u274c]
    | (?!unit-|machine-|controller-|(?i:warn|debug|info|notice))(?:[\w./-]{1,80}:\ ){1,3}
        (?:line\ \d+:\ )?(?:\S{1,200}:\ )?
        (?:(?i:error|fatal|cannot|failed|unable|invalid|unrecognized)\b|\(\d+\)\ |HandledError
          |(?:command\ )?not\ found|No\ such\ file|Permission\ denied|unbound\ variable
          |Exception\ running|skipped\ because|internal\ error|syntax\ error|.*\(HTTP\ \d+\))
    | (?:Failed|Unable|Could\ not|Couldn't|Cannot|Can't|Timed\ out)\ [a-z]
    | [\d:.TZ-]{5,40}\s(?:ERROR|FATAL)\s\S | .{0,80}\blevel=(?i:error|fatal)\b
    | Bad\ \S+\.yaml | (?:Parts\ processing|\w+\ internal|Store\ operation)\ \w+:
    | (?:Configuration|Extension|Theme)\ error | toomanyrequests: | \S+:\ No\ module\ named
    | .{0,300}version\ solving\ failed | python[\w .-]{0,40}:\ error:
    """
)
_WORRY = re.compile(
    r"""(?xi)(?<![\w/.-])(?<!\b0\ )(?<!\bno\ )(?:
        errors? | fail(?:ed|s|ure)? | fatal | missing | invalid | denied | broken | cannot | unable
      | must | out\ of\ (?:date|sync) | outdated | killed | timed\ out | refused | exceeded
      | unavailable | connection\ reset | rate\ limit | too\ many | gateway | i/o\ timeout
      | not\ (?:found|allowed|supported|signed|valid|up.to.date) | (?:does|did|could)\ not
    )(?![\w/=-]|:\ 0\b)"""
)
# These say that something failed, and leave it to another line to say why.
PASSES_ON = re.compile(
    r"""(?x)
      returned\ non-zero\ exit\ status | RetryError(?::\ RetryError|$) | InvocationError
    | (?i:exit(?:ed\ with)?\ (?:code|status)|failed\ with\ (?:ret)?code):?\ \d+[)."]{0,2}$
    | ^(?i:error):?$ | ^ERROR:\ +[\w.-]+:\ commands\ failed | Command\ errored\ out
    # spread, charmcraft, Docker and Juju
    | unsuccessful\ run | ^Error\ (?:executing|preparing|restoring)\ \S+: | ^Failed\ [\w ]+:\ \d+$
    | Failed\ to\ (?:(?:execute|run)\ \w+\ in\ instance|build\ charm\ for|run\ the\ build\ script)
    | Subprocess\ execution\ crashed | subprocess\ encountered\ error\ code
    # pip, poetry, apt, git and pyright
    | subprocess-exited-with-error | No\ matching\ distribution\ found | ^Cannot\ install\ \S+\.$
    | ResolutionImpossible:\ for\ help
    | ^E:\ (?:Unable\ to\ (?:fetch\ some|acquire|lock)|Some\ index\ files)
    | ^fatal:\ (?:early\ EOF|.*invalid\ index-pack) | nodeenv\ failed
    """
)
_NOISE = re.compile(
    r"""(?x)
      \W*$ | (?:Error:\ )?(?:Process\ completed\ with\ exit\ code|The\ operation\ was\ canceled)
    | g?make(?:\[\d+\])?:\ (?:\*\*\*\ \[|Leaving|Entering) | error:\ [Rr]ecipe\ `
    | \+{1,9}[ ] | \[command\] | \ +at\ \S | \[notice\] | \ *(?:hint|note|help): | Std(?:err|out):$
    | \ {0,2}[\w.-]+:\ (?:exit\ -?\d|FAIL\ |OK\ |SKIP\ |commands|freeze>|install_\w+>|venv>)
    | \ *evaluation\ failed | _+\ summary\ _+ | npm\ (?:error|ERR!)\ A\ complete\ log
    | Full\ execution\ log | For\ more\ information | Recommended\ resolution
    | \W*(?:See\ above\ for\ output|\[\d+\ lines\ of\ output) | Note:\ This\ error\ originates
    | Traceback\ \(most | During\ handling\ of | The\ above\ exception
    | (?:Successful|Aborted)\ tasks: | (?:Error:\ )?The\ runner\ has\ received\ a\ shutdown
    """
)
_CAUSE = re.compile(r" *(?:cause:|Caused by:|[\u251c\u2570]\u2500+[\u25b6>]|[*\u00d7-] |Details?:)")
_RAN_ANOTHER = re.compile(
    r"did not run successfully|Failed (?:building|to build)|generating package"
)
_TERRAFORM_PLACE = re.compile(r" *(?:on \S+ line \d|with \S+,$|\d+: )")
_RECOVERY = re.compile(
    r"(?i)\W*(?:retrying|trying again|attempt \d|waiting \d+ seconds before|success)"
    r"|.{0,120}(?: installed| succeeded| successfully\W?|retrying\b.{0,40})$"
)


@dataclass(frozen=True)
class Complaint:
    """One error, in its tool's own words."""

    lines: tuple[str, ...]
    """The error's own line, and then those that go on with it."""
    before: tuple[str, ...] = ()
    """The errors that led up to it, or the place in a test that raised it."""
    test: str = ""
    is_last_word: bool = True
    """False if the command went on afterwards, so that it may have failed for something else."""
    is_guess: bool = False
    """True if no line has the form of an error, and this one only sounds most like one."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def shown(self) -> tuple[str, ...]:
        return *self.before[-3:], *self.lines

    @property
    def headline(self) -> str:
        """The error on one line, with the detail that explains it if its own line does not."""
        first, *details = (line for line in self.lines if not _TERRAFORM_PLACE.match(line))
        if PASSES_ON.search(first) and details:
            errors = [line for line in details if is_error(line) and not PASSES_ON.search(line)]
            return (errors or details)[-1]
        causes = [index for index, line in enumerate(details) if _CAUSE.match(line)]
        if causes and not first.startswith(("AssertionError", "assert ")):
            last_cause = _CAUSE.sub("", " ".join(details[causes[-1] :][:4]), count=1)
            return f"{first.rstrip(':.')}: {last_cause.strip()}"
        says_little = first.endswith(":") or (len(first.split()) < 5 and "assert" not in first)
        return " ".join([first, *details[:3]]) if says_little else first


def without_margin(line: str) -> str:
    """Remove what pytest, charmcraft, Docker or Terraform puts before the lines that it shows."""
    margin = _MARGIN.match(line)
    return line[margin.end() if margin else 0 :].rstrip()


def is_error(line: str) -> bool:
    return bool(EXCEPTION.match(line) or _ERROR.match(line))


def said_in(lines: Sequence[str]) -> list[str]:
    """Return the lines that say something, without their indentation."""
    return [line.strip() for line in lines if not _NOISE.match(line)]


def last_complaint(output: Sequence[str], marked: Sequence[str] = ()) -> Complaint | None:
    """Return the error that ended a command. `marked` are lines that are known to be errors."""
    lines = [without_margin(line) for line in output[-_SEARCHED:]]
    errors = list(_errors_in(lines, marked))
    telling = [each for each in errors if not PASSES_ON.search(lines[each.start])]
    nested = _nested_error(lines)
    if nested and not telling:
        return Complaint((nested,), is_last_word=False)
    if not telling:
        return _guess(lines, [lines[each.start].strip() for each in errors])
    last = telling.pop()
    before, top = [], last.start
    for each in reversed(telling):
        between = _remarks(lines[each.stop : top])
        if len(between) > _LONGEST_GAP or any(map(_RECOVERY.match, between)):
            break
        before.insert(0, lines[each.start].strip())
        top = each.start
    after = _remarks(lines[last.stop :])
    has_recovered, worries_again = any(map(_RECOVERY.match, after)), any(map(_WORRY.search, after))
    if worries_again and (has_recovered or len(after) > _MAX_DETAILS):
        return _guess(lines[last.stop :], ())
    is_last_word = len(after) < _LONGEST_GAP and not has_recovered and not worries_again
    said = said_in(lines[last.start : last.stop])
    if nested and _RAN_ANOTHER.search(said[0]):
        said = [said[0], f"cause: {nested}"]
    return Complaint(tuple(said), tuple(before), is_last_word=is_last_word)


def _nested_error(lines: Sequence[str]) -> str:
    """Return the last error of a program that another ran, and whose output that one indented."""
    indented = [line.strip() for line in lines[-100:] if line.startswith("    ")]
    errors = (line for line in indented if is_error(line) or ": fatal error: " in line)
    telling = [line for line in errors if not PASSES_ON.search(line) and not _NOISE.match(line)]
    return next((line for line in reversed(telling) if not _RAN_ANOTHER.search(line)), "")


def _errors_in(lines: Sequence[str], marked: Sequence[str]) -> list[range]:
    """Return the indexes of the lines of each error."""
    known = ErrorLines()
    errors: list[range] = []
    for index, line in enumerate(lines):
        is_known = known.feed(line) or line in marked
        is_inside = errors and index in errors[-1]
        is_new = not is_inside and not _NOISE.match(line) and not _TERRAFORM_PLACE.match(line)
        if is_new and (is_known or (not line.startswith("    ") and is_error(line.strip()))):
            # What follows an error that only passes a failure on may be the one that says why.
            end = index + 1 if PASSES_ON.search(line) else _end_of(lines, index)
            errors.append(range(index, end))
    return errors


def _end_of(lines: Sequence[str], start: int) -> int:
    """Return the index after the last line of the error that begins at `start`."""
    end, is_terraforms = start + 1, False
    explained = ErrorLines()
    explained.feed(lines[start])
    for index in range(start + 1, min(len(lines), start + _MAX_DETAILS)):
        line, last = lines[index], lines[end - 1]
        is_explanation = explained.is_in_a_paragraph and explained.feed(line)
        if not line:
            continue
        is_next = index == end
        goes_on = (
            (line[0].isspace() and not is_error(line.strip()))
            or is_explanation
            or _CAUSE.match(line)
            or (last.endswith(":") and not line.startswith("E: "))
            or (line.startswith("npm ") and last.startswith("npm "))
            # Terraform explains an error in a paragraph below its place.
            or (is_terraforms and (is_next or last.startswith(" ")) and not line.startswith("Err"))
        )
        if not goes_on or _NOISE.match(line):
            break
        is_terraforms |= bool(_TERRAFORM_PLACE.match(line))
        end = index + 1
    return end


def _remarks(lines: Sequence[str]) -> list[str]:
    """Return the lines that show a command going on, which a traceback's frames do not."""
    said = said_in([line for line in lines if not line.startswith("  ")])
    return [line for line in said if not PASSES_ON.search(line)]


def _guess(lines: Sequence[str], passing_on: Sequence[str]) -> Complaint | None:
    """Return the last line that sounds like a failure, or else the last that says anything."""
    said = [line for line in said_in(lines) if not _TERRAFORM_PLACE.match(line)]
    plain = [line for line in said if not PASSES_ON.search(line)]
    worrying = [line for line in plain[-30:] if _WORRY.search(line)]
    unindented = _remarks(lines)
    candidates = worrying or passing_on[:1] or unindented or said
    if not candidates:
        return None
    best = candidates[-1]
    before = tuple(said[: said.index(best)][-3:])
    is_last_word = bool(worrying) and unindented[-1:] == [best] and not _RECOVERY.match(best)
    return Complaint((best,), before, is_last_word=is_last_word, is_guess=True)
