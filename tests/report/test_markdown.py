import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._checks.diagnostics import Diagnostic
from parrot._delivery.ledger import entry_for
from parrot._delivery.pages import comment_text, pull_body
from parrot._delivery.pull_text import offer_marker
from parrot._report import markdown
from parrot._report.result import Attempt, ChangedFile, Fault, Learned, Outcome, Result

PIECES = [
    "`",
    "```",
    "\n",
    "\r",
    "\n\n",
    "~~~",
    "> ",
    "    ",
    "</details>",
    "\\",
    "|",
    "[skip ci]",
    "Fixes #1",
    "@EVIL <EVIL> [x](EVIL)",
]
NO_REMOTE = None
"""Enough for a comment that has no two patches to combine."""


def filled_with(text, times=1, outcome=Outcome.PARTIAL):
    found = [Diagnostic(text, 1, text, text)] * times
    texts = [text] * times
    lists = ("rules", "flags", "verified", "observations", "notes", "live_commands", "models")
    return Result(
        outcome,
        Collection.ITEST,
        text,
        suite=text,
        base_branch=text,
        log=text,
        cause=text,
        llm_calls=1,
        diagnostics=found,
        remaining=found,
        files=[ChangedFile(text, 1, 1)] * times,
        learned=[Learned(text, text, text)] * times,
        attempts=[Attempt(text, detail=text, model=text)] * times,
        evidence={f"Log {number}": text for number in range(times)},
        **dict.fromkeys(lists, texts),
    )


def pages(report, patch, copies=1):
    fixed = replace(report, outcome=Outcome.HEALED, pr_url="https://example.com", fault=Fault.BOTH)
    entries = [entry_for(each, None, patch, Redactor()) for each in (report, fixed)]
    entries = [
        replace(entry, name=replace(entry.name, charm_path=f"{number}/{entry.name.charm}"))
        for number, entry in enumerate(entries * copies)
    ]
    offered = [entry for entry in entries if entry.in_the_pull.heading]
    apart = {entry.name: [entry.name] * 9 for entry in offered}
    pull = pull_body(offered, "", apart) + offer_marker(offered, ["0" * 40] * copies, 1)
    return markdown.comment(report, patch, Redactor()), comment_text(entries, "", NO_REMOTE), pull


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_foreign_text_is_only_ever_code(text):
    for page in pages(filled_with(text), text.encode()):
        assert "[skip ci]" not in page and "Fixes #1" not in page
        html = MarkdownIt().render(page)
        assert "EVIL" not in re.sub(r"(?s)<code.*?</code>", "", html)


@pytest.mark.parametrize(("outcome", "copies"), [(Outcome.PARTIAL, 1), (Outcome.HEALED, 150)])
def test_the_largest_report_fits_the_forge(outcome, copies):
    report = filled_with("word `" * 1400, 20, outcome)
    for page in pages(report, bytes(range(256)) * 45, copies):
        assert len(page) < 65_000 and "[!WARNING]" in page
    assert len(markdown.title(report)) < 256


def test_a_patch_that_shows_a_secret_is_not_posted_in_any_form():
    page = markdown.comment(
        filled_with("x"), b" KEY = 'hunter2hunter2'\n", Redactor(["hunter2hunter2"])
    )
    assert "git apply" not in page and "KEY" not in page


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("tox -e lint passes", "`tox -e lint` passes"),
        ("tox -e py3.12 passes on 0a1b2c (4 tests)", "`tox -e py3.12` passes on 0a1b2c (4 tests)"),
        ("ask @bob at www.example.com :tada:", "ask `@bob` at `www.example.com` `:tada:`"),
    ],
)
def test_only_commands_and_names_stand_in_code_ticks(line, shown):
    result = Result(
        Outcome.HEALED, Collection.LINT, "ports", verified=[line], left_out=["docs: it is slow"]
    )
    page = markdown.comment(result, b"", Redactor())
    assert f"- {shown}\n" in page and "- `docs`: it is slow\n" in page
