"""The action that removes the ignore comments which a type checker reports as unused."""

import re
import tokenize
from collections.abc import Iterator, Sequence

from parrot._checks.checker import Role
from parrot._checks.diagnostics import Diagnostic
from parrot._checks.log import read_command
from parrot._gate.site import Site
from parrot._python.syntax import tokens_of
from parrot._workspace.edits import Edit
from parrot.actions._fixers import format_code

# mypy adds "use narrower [...] instead" for a comment that is in use, and that does not match.
_UNUSED = {
    "mypy": r'Unused "(?P<tool>type): ignore(?:\[(?P<codes>.+)\])?" comment',
    "pyright": r'Unnecessary "# (?P<tool>\w+): ignore" (?:comment|rule: (?P<codes>.+))',
    "ty": r"Unused (?:blanket )?`(?P<tool>\w+): ignore` directive(?:: (?P<codes>.+))?",
}
_CODE = re.compile(r"[\w:-]+")

type _Place = tuple[str, int]


def remove_unused_ignores(site: Site) -> None:
    """Remove each unused ignore comment or code, unless another checker of the check needs it."""
    reported: dict[_Place, list[Diagnostic]] = {}
    for found in filter(_as_unused, site.log.diagnostics):
        reported.setdefault((site.located(found.path), found.line or 0), []).append(found)
    texts = dict(site.texts(filter(site.may_write, {path for path, _ in reported})))
    edits = dict(_edited_lines(texts, reported))
    _write(site, texts, edits)
    for (path, number), found in _needed_by_others(site) if edits else ():
        if (path, number) in edits:
            line = texts[path].split("\n")[number - 1]
            edit = Edit(site.in_repository(path), line, edits.pop((path, number)), number)
            site.left[edit] = f"{found.tool} needs that comment: {found.message}"
    _write(site, texts, edits)
    format_code(site)


def _as_unused(found: Diagnostic) -> re.Match[str] | None:
    return re.fullmatch(_UNUSED[found.tool], found.message) if found.tool in _UNUSED else None


def _edited_lines(
    texts: dict[str, str], reported: dict[_Place, list[Diagnostic]]
) -> Iterator[tuple[_Place, str]]:
    """Yield each reported line without what is unused in its comment."""
    for path, text in texts.items():
        lines = text.split("\n")
        for token in tokens_of(text):
            number, column = token.start
            if token.type == tokenize.COMMENT and (path, number) in reported:
                comment = _without_unused(token.string, reported[path, number])
                code, end = lines[number - 1][:column], lines[number - 1][token.end[1] :]
                if comment != token.string:
                    yield (path, number), (code + comment).rstrip() + end


def _without_unused(comment: str, findings: Sequence[Diagnostic]) -> str:
    # pyright calls its own blanket comment `type: ignore` too.
    has_pyrights_own = re.search(r"# *pyright: *ignore(?! *\[)", comment)
    for found in dict.fromkeys(findings):
        unused = _as_unused(found)
        assert unused
        codes = _CODE.findall(unused["codes"] or "")
        is_pyrights_own = found.tool == "pyright" and has_pyrights_own and not codes
        comment = _without(comment, "pyright" if is_pyrights_own else unused["tool"], codes)
    return comment


def _without(comment: str, tool: str, unused: Sequence[str]) -> str:
    """Return the comment without these codes of a directive, or with none, without all of it."""
    directive = re.search(rf"# *{tool}: *ignore(?![\w-])(?: *\[(?P<codes>[^\]]*)\])?", comment)
    if not directive:
        return comment
    kept = [code for code in _CODE.findall(directive["codes"] or "") if code not in unused]
    if unused and kept:
        start, end = directive.span("codes")
        return comment[:start] + ", ".join(kept) + comment[end:]
    after = comment[directive.end() :].lstrip(" \t-:,;")
    return comment[: directive.start()] + (after if after[:1] in ("", "#") else f"# {after}")


def _write(site: Site, texts: dict[str, str], edits: dict[_Place, str]) -> None:
    for path, text in texts.items():
        lines = enumerate(text.split("\n"), 1)
        site.write(path, "\n".join(edits.get((path, number), line) for number, line in lines))


def _needed_by_others(site: Site) -> Iterator[tuple[_Place, Diagnostic]]:
    """Yield what the check's type checkers now report, if it has several.

    The check stops at its first failure, so getting as far as the next checker would count as
    progress. The charm's other checks are run on every fix anyway.
    """
    env = site.toolchain.check_env
    calls = [each for each in env.calls if each.role is Role.ANALYSIS] if env else []
    for call in calls if len(calls) > 1 else ():
        with site.discarding_writes():
            finished = site.toolchain.run(call)
        for found in read_command(finished, call, 0, site.path, site.policy.redact).diagnostics:
            if found.tool in _UNUSED and not _as_unused(found):
                yield (site.located(found.path), found.line or 0), found
