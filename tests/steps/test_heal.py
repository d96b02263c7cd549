"""Whole runs in this process, on real git, with shell scripts in place of tox's envs."""

import errno
import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from parrot._base.errors import ParrotHealed
from parrot._base.settings import Collection, Deliver, Options
from parrot._checks import turns
from parrot._pipeline.heal import heal
from parrot._pipeline.pipeline import Request, fix
from support.repos import git, repository
from support.scripted import _TOX
from support.world import wait_for, write_files

RULE = """\
name: {env}_rule
description: Mend what starts with {word}.
collection: {env}
when: [{{fact: output, contains: "{word} is here"}}]
then: [{{action: replace_text, params: {{glob: "src/*.py", pattern: "{word}", replacement: "OK"}}}}]
"""


def reporting(*words):
    pattern = "|".join(words)
    as_a_finding = rf"s/:({pattern}).*/:1: X001 \1 is here/"
    return f"! grep -HnE '^({pattern})' src/*.py | sed -E '{as_a_finding}' | grep .\n"


def charm(source, folder="."):
    files = {
        "tox.ini": "[tox]\n",
        "charmcraft.yaml": f"name: {Path(folder).name or 'ports'}\n",
        "envs/lint": reporting("UGLY", "HARD"),
        "envs/unit": reporting("WRONG", "TRICKY"),
        "src/a.py": source,
    }
    return {f"{folder}/{name}": text for name, text in files.items()}


class Laptop:
    def __init__(self, folder):
        self.root, self.out, self.tmp = folder / "repo", folder / "out", folder / "tmp"
        rules = {
            f"rules/{env}_rule.rule.yaml": RULE.format(env=env, word=word)
            for env, word in (("lint", "UGLY"), ("unit", "WRONG"))
        }
        write_files(folder, rules | {"bin/tox": _TOX})
        (folder / "bin/tox").chmod(0o755)
        self.tmp.mkdir()
        self.environ = dict(os.environ) | {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "PARROT_BACKOFF": "0",
            "PARROT_LLM": "none",
            "PARROT_EMBEDDER": "none",
            "PARROT_HOME": str(folder),
            "RUNNER_TEMP": str(self.tmp),
            "XDG_STATE_HOME": str(folder / "state"),
        }

    def lint(self, deliver=Deliver.LOCAL):
        with suppress(ParrotHealed):
            options = Options(Collection.LINT, self.root, deliver, output_dir=self.out)
            return heal(options, self.environ)
        return 1

    def fix(self, deliver=Deliver.LOCAL):
        with suppress(ParrotHealed), pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            return fix(Request(deliver, every_charm=True, output_dir=self.out), self.environ)
        return 1

    def once_in_the_checkout(self, command):
        """Return a line for an env, with which a person does something as its first run starts."""
        done = self.tmp.with_name("done")
        return f"[ -e {done} ] || {{ touch {done}; {command}; }}\n"

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def page(self):
        return (self.out / "report.md").read_text()

    def read(self, name):
        return (self.root / name).read_text()


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)


def test_checks_that_are_healed_together_are_not_said_to_fail(laptop):
    repository(laptop.root, charm("UGLY = 1\nWRONG = 2\n"))
    assert (laptop.fix(), laptop.report["outcome"]) == (1, "healed")
    assert "`tox -e unit` passes with the other fixes" in laptop.page
    assert "with or without" not in laptop.page and "patch to apply" not in laptop.page


@pytest.mark.parametrize("unit", ["WRONG = 3\nTRICKY = 4\n", "WRONG = 3\n"])
@pytest.mark.parametrize("lint", ["UGLY = 1\nHARD = 2\n", "UGLY = 1\n"])
def test_the_fixes_of_one_report_are_one_command_that_works(laptop, lint, unit):
    source = f"{lint}\n\n{unit}"
    repository(laptop.root, charm(source))
    laptop.fix(Deliver.PATCH)
    (command,) = re.findall(r"(?ms)^```diff\n(git apply.*?)^```", laptop.page)
    assert "+OK = 3" in command and laptop.page.count("git apply") == 1
    subprocess.run(["sh", "-c", command], cwd=laptop.root, check=True)
    assert laptop.read("src/a.py") == re.sub("UGLY|WRONG", "OK", source)


@pytest.mark.parametrize("run", [Laptop.lint, Laptop.fix])
def test_a_partial_fix_that_is_applied_is_not_offered(laptop, run):
    repository(laptop.root, charm("UGLY = 1\nHARD = 2\n"))
    assert (run(laptop), laptop.report["outcome"]) == (1, "partial")
    assert laptop.read("src/a.py") == "OK = 1\nHARD = 2\n"
    assert "Apply it" not in laptop.page and "is in the working tree" in laptop.page


def test_a_passing_fix_keeps_no_temporary_folder(laptop, capsys):
    repository(laptop.root, charm("A = 1\n"))
    laptop.out = None
    assert laptop.fix() == 0 and list(laptop.tmp.iterdir()) == []
    assert "reports and logs" not in capsys.readouterr().err


def test_a_clash_in_one_charm_holds_back_no_other(laptop):
    files = charm("UGLY = 1\n", "one") | charm("UGLY = 1\n", "two")
    save = laptop.once_in_the_checkout("echo 'UGLY = 11' >src/a.py")
    repository(laptop.root, files | {"one/envs/lint": save + reporting("UGLY")})
    with pytest.raises(ParrotHealed) as healed, pytest.MonkeyPatch.context() as patch:
        patch.chdir(laptop.root)
        fix(Request(Deliver.LOCAL, every_charm=True, output_dir=laptop.out), laptop.environ)
    assert (laptop.read("one/src/a.py"), laptop.read("two/src/a.py")) == ("UGLY = 11\n", "OK = 1\n")
    patch = re.search(r"two is in the working tree.*the fix for one is in (\S+)", str(healed.value))
    assert "one/src/a.py" in Path(patch[1]).read_text() and "git apply" not in laptop.page


@pytest.mark.parametrize("run", [Laptop.lint, Laptop.fix])
@pytest.mark.parametrize("name", ["a.py", "new.py"])
def test_a_fault_that_is_saved_as_tox_starts_is_checked_again(laptop, run, name):
    save = laptop.once_in_the_checkout(f"echo 'UGLY = 1' >src/{name}")
    repository(laptop.root, charm("A = 1\n") | {"envs/lint": save + reporting("UGLY")})
    assert (run(laptop), laptop.report["outcome"]) == (1, "healed")
    assert laptop.read(f"src/{name}") == "OK = 1\n"
    assert f"src/{name} changed while tox -e lint ran" in laptop.page


@pytest.mark.parametrize("leaving", ["true", "echo 1 >junk"])
def test_a_check_that_fails_once_is_still_flaky(laptop, leaving):
    blip = laptop.once_in_the_checkout(
        f"{leaving}; echo ConnectionError: connection refused; exit 1"
    )
    repository(laptop.root, charm("A = 1\n") | {"envs/lint": blip})
    laptop.out = laptop.root
    assert (laptop.lint(), laptop.report["outcome"]) == (0, "flaky")
    assert ("changed while" in laptop.page) == (leaving != "true")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_fault_in_a_file_that_git_overlooks_is_healed(laptop, flag):
    repository(laptop.root, charm("A = 1\n"))
    git(laptop.root, "update-index", flag, "src/a.py")
    write_files(laptop.root, {"src/a.py": "UGLY = 1\n"})
    index = (laptop.root / ".git/index").read_bytes()
    assert (laptop.lint(), laptop.report["outcome"]) == (1, "healed")
    assert laptop.read("src/a.py") == "OK = 1\n"
    assert (laptop.root / ".git/index").read_bytes() == index


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [("lint", "lint", True), ("", "lint", True), ("lint", "", True), ("lint", "unit", False)],
)
def test_parrots_in_one_charm_take_turns_at_an_env(tmp_path, mocker, first, second, waits):
    events = []
    mocker.patch.object(turns, "say", lambda _: events.append("waits"))

    def other():
        with turns.turn_at_tox(tmp_path, second):
            events.append("runs")

    thread = threading.Thread(target=other)
    with turns.turn_at_tox(tmp_path, first):
        thread.start()
        wait_for(lambda: events)
        events.append("ends")
    thread.join()
    assert events == (["waits", "ends", "runs"] if waits else ["runs", "ends"])


def test_the_persons_own_report_outlasts_a_red_run_and_a_green_one(laptop):
    repository(laptop.root, charm("UGLY = 1\n") | {"report.md": "Mine\n"})
    write_files(laptop.root, {"report.md": "Mine, edited\n", "logs/app.log": "Mine\n"})
    laptop.out, results = laptop.root, laptop.root / "parrot-results-1"
    assert laptop.lint() == 1 and (results / "fix.patch").exists()
    assert laptop.lint() == 0 and not (results / "fix.patch").exists()
    assert (laptop.read("report.md"), laptop.read("logs/app.log")) == ("Mine, edited\n", "Mine\n")


def test_a_green_check_stays_green_if_its_report_cannot_be_saved(laptop, capsys):
    repository(laptop.root, charm("A = 1\n"))
    laptop.out = laptop.root / "tox.ini"
    assert laptop.lint() == 0 and "its report was not saved" in capsys.readouterr().err


@pytest.mark.parametrize("start", [b"diff --git", b"{"], ids=["patch", "report"])
def test_a_full_disk_loses_nothing_and_is_not_green(laptop, mocker, capsys, start):
    repository(laptop.root, charm("UGLY = 1\n"))
    write = Path.write_bytes

    def until_full(path, data):
        if path.parent == laptop.out and data.startswith(start):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    mocker.patch.object(Path, "write_bytes", until_full)
    assert laptop.lint(Deliver.PATCH) == 1 and "No space left" in capsys.readouterr().err
    assert git(laptop.root, "status", "--porcelain") == ""
