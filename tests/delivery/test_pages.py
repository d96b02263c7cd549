"""What a page says of one check's fix holds for all the fixes that come with it."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

from parrot._base.options import Collection
from parrot._base.redact import Redactor
from parrot._delivery.hosts import Host
from parrot._delivery.ledger import entry_for
from parrot._delivery.pages import comment_text, preview, pull_body
from parrot._delivery.remote import Remote
from parrot._report import markdown, statements
from parrot._report.result import Outcome, Result
from parrot._workspace.change import Change, File, to_patch
from parrot._workspace.repo import FILE, Repo
from support.repos import git, repository

LINT = Result(
    Outcome.HEALED,
    Collection.LINT,
    "ports",
    charm_path="ports",
    pr_url="https://example.com",
    verified=[statements.still_red(env, "", "") for env in ("unit", "static")],
    flags=[
        statements.old_name_is_left("Work", "start", "launch", path) for path in ("a.py", "b.py")
    ],
)
UNIT = replace(LINT, collection=Collection.UNIT, verified=(), flags=())


def change(path, old, new):
    return Change(path, File(FILE, old.encode()), File(FILE, new.encode()))


def renamed(*names):
    return tuple(change(f"ports/{name}", "work.start()\n", "work.launch()\n") for name in names)


def entries(*results):
    return [entry_for(result, None, b"", Redactor()) for result in results]


def test_an_env_that_a_sibling_job_has_fixed_is_not_said_to_fail():
    other_charm = replace(UNIT, collection=Collection.STATIC, charm_path="other")
    body = pull_body(entries(LINT, UNIT, other_charm))
    assert "`tox -e unit` has its own fix" in body and "`tox -e unit` fails" not in body
    assert "`tox -e static` fails with or without this fix" in body


@pytest.mark.parametrize(("fixed", "left"), [(["a.py"], ["b.py"]), (["a.py", "b.py"], [])])
def test_an_old_name_that_another_fix_removes_is_not_warned_of(fixed, left):
    both, fix = entries(LINT, UNIT), renamed(*fixed)
    pages = pull_body(both, fix=fix), comment_text(both, "", None, "-", both, fix)
    for page in pages:
        assert re.findall(r"(\S+) still has a start", page) == left
        assert ("[!WARNING]" in page) == ("see the warning" in page) == bool(left)
    assert len(statements.verified_together(LINT, [LINT, UNIT], fix).flags) == len(left)


def test_the_patches_of_sibling_jobs_are_one_command_that_works(tmp_path):
    old = "a\n\n$HOME `b`\n\nc\n\nd\n"
    repo = Repo(repository(tmp_path, {"f": old}))
    head, shown = git(tmp_path, "rev-parse", "HEAD"), []
    for collection, own in ((Collection.LINT, "c"), (Collection.UNIT, "d")):
        patch = to_patch(repo, (change("f", old, old.replace("a", "A").replace(own, own.upper())),))
        result = Result(Outcome.PARTIAL, collection, "ports", head=head)
        shown.append(entry_for(result, None, patch, Redactor()))
    remote = Remote(repo, Host.from_environment(os.environ), repo)
    page = comment_text(shown, head, remote)
    (command,) = re.findall(r"(?ms)^```diff\n(git apply.*?)^```", page)
    subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True)
    assert (tmp_path / "f").read_text() == "A\n\n$HOME `b`\n\nC\n\nD\n"


@pytest.mark.parametrize("line", [b"+a\r\n", b"+\xe9\n", b"+# fixes #1\n", b"PATCH\n"])
def test_a_patch_that_a_page_would_alter_is_offered_as_its_file(line):
    page = markdown.comment(Result(Outcome.PARTIAL, Collection.LINT, "ports"), line, Redactor())
    assert "`git apply fix.patch`" in page and "<<" not in page


def test_a_preview_has_the_title_and_the_body_of_the_pr():
    text = preview(replace(UNIT, pr_url=None))
    assert text.startswith("fix(ports): make the unit tests pass\n\nMerge this to fix 1 failing")
