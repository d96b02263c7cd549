"""The action that mends the layout of YAML and Markdown, where their linters cannot."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import yaml
from markdown_it import MarkdownIt

from parrot._checks.checker import WARNING
from parrot._checks.diagnostics import Diagnostic
from parrot._gate.site import Site
from parrot.actions._fixers import findings_by_file
from parrot.actions._harmless import keep_harmless_edits
from parrot.actions._wrapping import wrap_line

type _Lines = list[str]
"""Each item has its newline. It may come to hold several lines or none, so no number moves."""

_SPACING = re.compile(r"too (many|few) spaces (inside|before|after) (empty )?(\w+)")
_MARKS = {"brackets": "[]", "braces": "{}", "colon": "::", "comma": ",,", "hyphen": "--"}


def mend_layout(site: Site) -> None:
    """Mend the blank lines and spacing that yamllint or PyMarkdown reports, and wrap long prose."""
    calls = [each for each in site.red_commands if each.calls("yamllint")]
    is_strict = any({"-s", "--strict"} & set(each.args) for each in calls)
    before = site.snapshot()
    _mend(site, _mend_yaml, lambda f: f.tool == "yamllint" and (is_strict or f.code != WARNING))
    _mend(site, _mend_markdown, lambda found: found.tool == "pymarkdown" or found.code == "MD013")
    keep_harmless_edits(site, before, site.is_source_edit)


def _mend(
    site: Site,
    mender: Callable[[_Lines, Sequence[Diagnostic]], None],
    is_wanted: Callable[[Diagnostic], bool],
) -> None:
    by_file = findings_by_file(site, is_wanted)
    for path, text in site.texts(by_file):
        lines = re.findall(r".*\n|.+", text)
        mender(lines, [each for each in by_file[path] if 0 < (each.line or 0) <= len(lines)])
        site.write(path, "".join(lines))


def _mend_markdown(lines: _Lines, findings: Sequence[Diagnostic]) -> None:
    """Put blank lines around the reported blocks, tidy the headings, and wrap the long lines."""
    parser = MarkdownIt("commonmark").enable("table")
    blocks = [token for token in parser.parse("".join(lines)) if token.map]
    paragraphs = [range(*each.map) for each in blocks if each.map and each.type == "paragraph_open"]
    kinds = {"MD022": "heading_open", "MD031": "fence", "MD032": "_list_open"}
    edges: set[int] = set()
    surplus: set[int] = set()
    for found in findings:
        row = (found.line or 0) - 1
        if found.code == "MD018":
            lines[row] = re.sub(r"^#+", r"\g<0> ", lines[row])
        elif found.code == "MD026":
            lines[row] = re.sub(r"(?<!\.)[.,;:!](?=[ #]*$)", "", lines[row])
        elif found.code == "MD013" and (limit := re.search(r"Expected: (\d+)", found.message)):
            for rows in (each for each in paragraphs if row in each):
                wrap_line(lines, row, int(limit[1]), has_a_next=row + 1 in rows)
        elif found.code in kinds:
            spans = (each.map for each in blocks if each.type.endswith(kinds[found.code]))
            edges.update(next((span for span in spans if span and span[0] <= row < span[1]), ()))
        if gap := re.search(r"Expected: 1; Actual: (\d+); (Above|Below)", found.message):
            first = row - int(gap[1]) if gap[2] == "Above" else row + 1
            surplus.update(range(first + 1, min(first + int(gap[1]), len(lines))))
    for edge in sorted(edges - {0, len(lines)}):
        if lines[edge - 1].strip("> \n") and lines[edge].strip("> \n"):
            quote = min((re.findall(r"^[> ]*", lines[row])[0] for row in (edge - 1, edge)), key=len)
            lines[edge - 1] += f"{quote.rstrip()}\n"
    for row in surplus:
        lines[row] = lines[row] if lines[row].strip() else ""


def _mend_yaml(lines: _Lines, findings: Sequence[Diagnostic]) -> None:
    """Mend the findings that need no judgement. A file that does not parse is left as it is."""
    with suppress(yaml.YAMLError):
        tokens = [each for each in yaml.scan("".join(lines)) if _width(each)]
        original = list(lines)
        for row in {(found.line or 0) - 1 for found in findings}:
            messages = [found.message for found in findings if found.line == row + 1]
            on_it = [e for e in tokens if row in (e.start_mark.line, e.end_mark.line)]
            line = _with_comment_spaced(lines[row], row, on_it, messages)
            lines[row] = _respaced(line, row, on_it, messages)
        for found in findings:
            _mend_indentation(lines, original, (found.line or 0) - 1, found.message)
        for found in findings:
            _mend_whole_lines(lines, (found.line or 0) - 1, found.message)


def _width(token: yaml.Token) -> int:
    return token.end_mark.index - token.start_mark.index


def _with_comment_spaced(
    line: str, row: int, tokens: Sequence[yaml.Token], messages: Sequence[str]
) -> str:
    """Return the line with the spaces that are asked for around its comment's `#`."""
    end = max((each.end_mark.column for each in tokens if each.end_mark.line == row), default=0)
    code, rest = line[:end], line[end:]
    for message in messages:
        if message == "missing starting space in comment":
            rest = re.sub(r"^( *#+)(?=[^\s#!])", r"\1 ", rest)
        elif wanted := re.match(r"too few spaces before comment(?:: expected (\d+))?", message):
            rest = re.sub(r"^ *(?=#)", " " * int(wanted[1] or 2), rest)
    return code + rest


def _respaced(line: str, row: int, tokens: Sequence[yaml.Token], messages: Sequence[str]) -> str:
    """Return the line with the gaps mended beside its brackets, colons, commas and hyphens."""
    faults = [match.groups() for match in map(_SPACING.match, messages) if match]
    for left, right in reversed(list(pairwise(tokens))):
        start, end = left.end_mark.column, right.start_mark.column
        before = line[start - 1 : start] if _width(left) == 1 else ""
        after = line[end : end + 1] if _width(right) == 1 else ""
        for amount, where, empty, mark in faults:
            opening, closing = _MARKS.get(mark, "\0\0")
            follows, precedes = before == opening, after == closing
            is_inside = follows and precedes if empty else follows != precedes
            is_there = {"after": follows, "before": precedes, "inside": is_inside}[where]
            if is_there and left.end_mark.line == right.start_mark.line == row:
                gap = " " if amount == "few" or where == "after" else ""
                line = line[:start] + gap + line[end:]
                break
    return line


def _mend_indentation(lines: _Lines, original: _Lines, row: int, message: str) -> None:
    """Move the block that starts at this row, or a comment, to where yamllint expects it."""
    found, rows = _indent(original[row]), [row]
    below = [n for n in range(row + 1, len(lines)) if original[n].strip()[:1] not in ("", "#")]
    wrong = re.match(r"wrong indentation: expected (?:(\d+) but found \d+|at least (\d+))", message)
    if wrong:
        shift = int(wrong[1]) - found if wrong[1] else 2
        is_a_list = original[row].lstrip().startswith("-")
        for number in below:
            indent, is_an_item = _indent(original[number]), re.match(r" *-\s", original[number])
            if indent < found or (indent == found and is_a_list and not is_an_item):
                break
            rows += range(rows[-1] + 1, number + 1)
    elif message == "comment not indented like content":
        shift = (_indent(lines[below[0]]) if below else 0) - _indent(lines[row])
    else:
        return
    for number in rows:
        if lines[number].strip():
            lines[number] = " " * (_indent(lines[number]) + shift) + lines[number].lstrip(" ")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _mend_whole_lines(lines: _Lines, row: int, message: str) -> None:
    if message == "trailing spaces":
        lines[row] = re.sub(r"[ \t]+$", "", lines[row])
    elif message == "no new line character at the end of file":
        lines[row] += "\n"
    elif message.startswith("missing document start"):
        lines[row] = f"---\n{lines[row]}"
    elif message.startswith("found forbidden document start") and lines[row].strip() == "---":
        lines[row] = ""
    elif blank := re.match(r"too many blank lines \((\d+) > (\d+)\)", message):
        for number in range(row + 1 - int(blank[1]) + int(blank[2]), row + 1):
            lines[number] = ""
