"""The fix PR, the comment and the step summary.

Every word that parrot did not write goes through `code` or `block`, and so stays text.
"""

import base64
import gzip
import re
import textwrap
from collections.abc import Iterable, Sequence

from parrot._base.charm import slug
from parrot._base.console import count, inert
from parrot._base.redact import Redactor
from parrot._base.settings import Collection
from parrot._base.text import clip, fenced, longest_backtick_run, one_line
from parrot._checks.diagnostics import Diagnostic
from parrot._delivery.context import run_url
from parrot._delivery.report import Outcome, Report

MAX_BODY = 60_000  # a forge takes 65,536 characters
_MAX_ITEMS = 15
_MAX_PATCH = 12_000
_BREAK = "\u200b"
# These act from inside code too, once a squash merge has made the body a commit message.
_SKIP_CI = re.compile(
    r"(?i)\[(?=(?:skip[ -](?:ci|actions)|(?:ci|actions)[ -]skip|no ci)\])|skip(?=-checks:)"
)
_CLOSING = re.compile(
    r"(?i)(clos|fi|resolv)(?=(?:e[sd]?|x(?:e[sd])?):?\s+(?:\S{0,200}#|GH-|https?://\S{0,200}/)\d)"
)


def _defused(text: str) -> str:
    return _CLOSING.sub(rf"\g<0>{_BREAK}", _SKIP_CI.sub(rf"\g<0>{_BREAK}", inert(text)))


def code(text: str, limit: int = 400) -> str:
    text = _defused(one_line(inert(text), limit)) or " "
    ticks = "`" * (longest_backtick_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def block(text: str, limit: int = 4000, language: str = "text") -> str:
    return fenced(_defused(clip(text, limit)), language)


def title(report: Report) -> str:
    what = {
        Collection.LINT: "resolve lint failures",
        Collection.STATIC: "resolve type errors",
        Collection.UNIT: "make the unit tests pass",
        Collection.ITEST: f"make {re.sub(r'[^\w.-]', '', report.suite)[:60]} pass",
    }[report.collection]
    return f"fix({slug(report.charm)[:60]}): {what}"


def pull_request(report: Report, source_pr: int | None, redact: Redactor) -> str:
    return redact(_pull_request(report, source_pr))


def comment(report: Report, patch: bytes, redact: Redactor) -> str:
    """Also the step summary and report.md."""
    # A patch cannot be masked and still apply, so one that shows a secret is not shown at all.
    is_private = report.patch_is_private or redact.secrets_in(patch.decode(errors="replace"))
    return redact(_comment(report, b"" if is_private else patch))


def _pull_request(report: Report, source_pr: int | None) -> str:
    where = f" in #{source_pr}" if source_pr else ""
    return _page(
        f"{_check(report)} failed for {code(report.charm)}{where}. With this commit it passes.",
        _flags(report),
        _failure("What failed", report, report.diagnostics),
        _changes(report),
        _section("Verified", _bullets(map(code, report.verified))),
        _observations(report),
        _learned(report),
        _section("Notes", _prose(report.notes)),
        footer=_footer(report),
    )


def _comment(report: Report, patch: bytes) -> str:
    if report.pr_url:
        link = f"[the fix]({report.pr_url})"
        return _page(
            f"### Parrot fixed {_subject(report)}\n\nMerge {link} to turn this check green.",
            _flags(report),
            _changes(report),
            _learned(report),
            footer=_footer(report),
        )
    heading = {
        Outcome.PASSED: f"{_subject(report)} passed",
        Outcome.FLAKY: f"{_subject(report)} is flaky: it failed, then passed with no change",
        Outcome.HEALED: f"Parrot has a fix for {_subject(report)}",
        Outcome.PARTIAL: f"Parrot fixed part of {_subject(report)}",
        Outcome.UNHEALED: f"Parrot could not fix {_subject(report)}",
    }[report.outcome]
    is_partial = report.outcome is Outcome.PARTIAL
    return _page(
        f"### {heading}",
        f"**Likely cause:** {code(report.cause, 600)}" if report.cause else "",
        _flags(report),
        _failure(
            "Still failing" if is_partial else "What failed",
            report,
            report.remaining if is_partial else report.diagnostics,
        ),
        _section("Notes", _prose(report.notes)),
        _changes(report),
        _section("Verified", _bullets(map(code, report.verified))),
        _patch(patch) if patch else "",
        _section("Commands that changed the live model", _lines(report.live_commands)),
        _observations(report),
        _attempts(report),
        _learned(report),
        *(_fold(code(name), block(text)) for name, text in list(report.evidence.items())[:10]),
        _fold("End of the log", block(report.log))
        if report.diagnostics and not report.files
        else "",
        footer=_footer(report),
    )


def _page(*sections: str, footer: str) -> str:
    """Sections come most important first, and one that does not fit is left out whole."""
    kept, room = [], MAX_BODY - len(footer)
    for section in filter(None, sections):
        if len(section) + 2 <= room:
            kept.append(section)
            room -= len(section) + 2
    if len(kept) < sum(map(bool, sections)):
        kept.append("Some sections did not fit here; report.json has them.")
    return "\n\n".join([*kept, footer]) + "\n"


def _check(report: Report) -> str:
    return code(
        f"tox -e {report.collection.tox_env}" + (f" -- -k {report.suite}" if report.suite else "")
    )


def _subject(report: Report) -> str:
    return f"{code(report.suite) if report.suite else report.collection} for {code(report.charm)}"


def _section(heading: str, body: str) -> str:
    return f"**{heading}**\n\n{body}" if body else ""


def _fold(summary: str, body: str) -> str:
    # Markdown is not rendered inside <summary>, so only plain characters may stand there.
    plain = re.sub(r"[^\w /.-]", "", summary)
    return f"<details><summary>{plain}</summary>\n\n{body}\n\n</details>"


def _capped(items: Iterable[str]) -> list[str]:
    listed = list(items)
    more = [f"and {len(listed) - _MAX_ITEMS} more"] if len(listed) > _MAX_ITEMS else []
    return [*listed[:_MAX_ITEMS], *more]


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in _capped(items))


def _lines(items: Sequence[object]) -> str:
    return block("\n".join(_capped(one_line(str(item)) for item in items)), 6000) if items else ""


def _prose(paragraphs: Sequence[str]) -> str:
    wrapped = (
        "\n".join(
            textwrap.fill(line, 96, break_on_hyphens=False, break_long_words=False)
            for line in clip(text, 2000).splitlines()
        )
        for text in _capped(paragraphs)
    )
    return block("\n\n".join(wrapped), 8000) if paragraphs else ""


def _flags(report: Report) -> str:
    if not report.flags:
        return ""
    return "> [!WARNING]\n> **Look at**\n" + textwrap.indent(
        _bullets(map(code, report.flags)), "> "
    )


def _failure(heading: str, report: Report, diagnostics: Sequence[Diagnostic]) -> str:
    return _section(heading, _lines(diagnostics) or (block(report.log) if report.log else ""))


def _changes(report: Report) -> str:
    if not report.files:
        return ""
    files = _bullets(f"{code(file.path)} +{file.added} -{file.removed}" for file in report.files)
    return f"**What changed,** by {', '.join(map(code, report.rules[:_MAX_ITEMS]))}\n\n{files}"


def _observations(report: Report) -> str:
    return _section("What the model found", _prose(report.observations))


def _attempts(report: Report) -> str:
    lines = (
        code(tried.rule)
        + (f" with {code(tried.model)}" if tried.model else "")
        + f": {tried.result}"
        + (f", {code(tried.detail, 600)}" if tried.detail else "")
        for tried in report.attempts
    )
    return _section("What was tried", _bullets(lines))


def _learned(report: Report) -> str:
    lines = (
        f"{code(each.rule)}: {code(f'{each.state}, {each.detail}')}" for each in report.learned
    )
    return _section("Learned", _bullets(lines))


def _patch(patch: bytes) -> str:
    # Encoded, because a code block keeps neither CRLF nor bytes that are not UTF-8.
    packed = base64.b64encode(gzip.compress(patch, mtime=0)).decode()
    if len(patch) > _MAX_PATCH:
        return (
            "The patch is too long to show. Download `fix.patch` from the run's artifacts, and run "
            "`git apply fix.patch` at the repository root."
        )
    command = fenced(f"echo {packed} | base64 -d | gunzip | git apply", "sh")
    shown = block(patch.decode(errors="replace"), 2 * _MAX_PATCH, "diff")
    return f"**Apply it** at the repository root:\n\n{command}\n\n{_fold('The patch', shown)}"


def _footer(report: Report) -> str:
    cost = "no model"
    if report.llm_calls:
        models = ", ".join(map(code, report.models[:2]))
        cost = f"{models}, {count(report.llm_calls, 'call')}, {count(report.tokens, 'token')}"
    parts = ["Parrot", cost, count(report.tox_runs, "tox run"), f"{report.seconds:.0f} s"]
    if url := run_url():
        parts.append(f"[run]({url})")
    return f"<sub>{' · '.join(parts)}</sub>"
