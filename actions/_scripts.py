"""The action that takes those of shellcheck's own fixes that keep what a script does."""

import json
import re
from typing import Any

from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._gate.site import Site
from parrot.actions._fixers import findings_by_file

_BACKTICKS, _UNQUOTED, _BRACES = 2006, 2086, 2250
_CODES = {f"SC{code}" for code in (_BACKTICKS, _UNQUOTED, _BRACES)}
_ONE_WORD_AFTER = re.compile(r"(?:(?<!<)<|>) *$|(?:\s--[\w-]+=|://)\S*$")
_WORD = r"""(?:"[^"]*"|'[^']*'|\$\([^)]*\)|\$\{[^}]*\}|\S)*"""


def fix_scripts(site: Site) -> None:
    """Replace backticks, add braces, and quote the variables that cannot be meant to split."""
    by_file = findings_by_file(site, lambda found: found.code in (*_CODES, "fixable"))
    for path, text in site.texts(by_file):
        reported = {(each.line, each.code) for each in by_file[path]}
        is_a_diff = any(each.code == "fixable" for each in by_file[path])
        lines = text.split("\n")
        chosen = [
            finding
            for finding in _findings_with_fixes(site, path)
            if (is_a_diff or (finding["line"], f"SC{finding['code']}") in reported)
            and _is_harmless(finding, lines[finding["line"] - 1], text)
        ]
        site.write(path, "\n".join(_with_fixes(lines, chosen)))
        if any(finding["code"] == _UNQUOTED for finding in chosen):
            site.flag(f"variables in {site.in_repository(path)} are now quoted, and do not split")


def _findings_with_fixes(site: Site, path: str) -> list[dict[str, Any]]:
    """Ask the charm's shellcheck for the fixes that `-f diff` shows, each apart from the others."""
    command = site.toolchain.require("shellcheck")[0]
    options = [*command.options("--shell", "--enable", "--exclude", "--severity"), "--format=json1"]
    options += [each.replace("=", "", 1) for each in command.options("-s", "-o", "-e", "-S")]
    finished = site.toolchain.run(command, [*options, str(site.path / path)])
    try:
        return [each for each in json.loads(finished.stdout.text())["comments"] if each["fix"]]
    except ValueError:
        raise Refused(f"shellcheck failed: {one_line(finished.text)}") from None


def _is_harmless(finding: dict[str, Any], line: str, script: str) -> bool:
    if f"SC{finding['code']}" not in _CODES or finding["endLine"] != finding["line"]:
        return False
    start, end = finding["column"] - 1, finding["endColumn"] - 1
    before, found, after = line[:start], line[start:end], line[end:]
    if finding["code"] == _BACKTICKS:  # These characters mean something else within `$(...)`.
        return not re.search(r"[\\#]|^`\s*\(", found)
    if finding["code"] == _BRACES:
        return True
    name = re.fullmatch(r"\$\{?(\w+)\}?", found)
    if before.endswith('"'):  # The author has nested quotes, and more would only hide that.
        return False
    # A folder, a part of a URL, an option's value or the file of a redirection is one word.
    if not name or not (after.startswith("/") or _ONE_WORD_AFTER.search(before)):
        return False
    return not _may_be_several_words(name[1], script)


def _may_be_several_words(name: str, script: str) -> bool:
    """Return whether the script appends to the variable, or gives it spaces or a glob."""
    values = re.findall(rf"\b{name}=({_WORD})", script)
    values += re.findall(rf"\$\{{{name}:?[-=]([^}}]*)", script)
    for words in re.findall(rf"\bfor {name} in ([^;\n]*)", script):
        values += re.findall(r""""[^"]*"|'[^']*'""", words)  # The loop expands the others.
    literals = (re.sub(r"\$\([^)]*\)|\$\{\w+(?:[#%/]|:?\?)[^}]*\}", "", each) for each in values)
    return f"{name}+=" in script or any(re.search(r"[\s*?[]", each) for each in literals)


def _with_fixes(lines: list[str], findings: list[dict[str, Any]]) -> list[str]:
    """Apply the replacements from the right, so that the columns of the others stay true."""
    lines, taken = list(lines), {}
    for finding in findings:  # Two fixes of one variable would get in each other's way.
        taken.setdefault((finding["line"], finding["column"]), finding["fix"]["replacements"])
    replacements = [each for group in taken.values() for each in group]
    for each in sorted(replacements, key=lambda e: (e["column"], e["endColumn"]), reverse=True):
        row, start, end = each["line"] - 1, each["column"] - 1, each["endColumn"] - 1
        lines[row] = lines[row][:start] + each["replacement"] + lines[row][end:]
    return lines
