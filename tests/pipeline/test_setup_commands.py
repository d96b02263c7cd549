"""The commands under `setup`, and the inputs that they write."""

import json
import re
from contextlib import chdir

import pytest

from parrot._base.options import Deliver
from parrot._pipeline.pipeline import heal
from parrot._pipeline.request import Charms, Request
from parrot._workspace.inputs import with_inputs
from parrot._workspace.workspace import Commit
from support import charms
from support.laptop import charm, reporting
from support.repos import commit, copy_of, git, repository, start_of
from support.world import write_files

WRITES = [
    "echo new > made.txt",
    "mkdir -p build && echo ignored > build/made.txt",
    "sed -i s/unset/set/ version.txt; rm -f obsolete.txt",
]
NEEDS_THEM = (
    "grep -qx new made.txt && grep -qx ignored build/made.txt && grep -qx set version.txt "
    "&& [ ! -e obsolete.txt ] || { echo 'src/a.py:1: X002 not set up'; exit 1; }\n"
)


def with_setup(source, commands, folder="."):
    files = {
        "pyproject.toml": f"[tool.parrot]\nsetup = {json.dumps(commands)}\n",
        ".gitignore": "build/\n",
        "version.txt": "unset\n",
        "obsolete.txt": "old\n",
    }
    if commands[: len(WRITES)] == WRITES:
        files["envs/lint"] = NEEDS_THEM + reporting("UGLY")
    return charm(source, folder) | {f"{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize("command", ["lint", "fix"])
def test_what_setup_writes_serves_every_run_and_is_in_no_fix(laptop, command):
    count = f"echo ran >> {laptop.tmp}/count"
    repository(laptop.root, with_setup("UGLY\n", [*WRITES, count]))

    assert getattr(laptop, command)(Deliver.PATCH) == 1

    assert laptop.summary.results[0].outcome == "healed"
    patch = (laptop.out / "fix.patch").read_text()
    assert re.findall(r"(?m)^diff --git a/(\S+)", patch) == ["src/a.py"]
    assert "changed while" not in laptop.page
    assert (laptop.tmp / "count").read_text() == "ran\n"


def test_a_fault_in_what_setup_wrote_is_not_mended(laptop):
    repository(laptop.root, with_setup("OK\n", ["echo UGLY > src/made.py; echo UGLY > src/a.py"]))
    assert (laptop.lint(), laptop.report["outcome"]) == (1, "unhealed")
    assert laptop.read("src/made.py") == laptop.read("src/a.py") == "UGLY\n"


def test_an_input_is_not_the_users_work_until_the_user_edits_it(laptop, tmp_path):
    repository(laptop.root, with_setup("OK\n", WRITES))
    write_files(laptop.root, {"notes.txt": "mine\n"})

    def users_work(name):
        start = with_inputs(start_of(laptop.root), laptop.environ)
        return copy_of(start, tmp_path / name).uncommitted

    assert laptop.lint() == laptop.lint() == 0
    assert users_work("first") == {"notes.txt"}
    write_files(laptop.root, {"version.txt": "mine\n"})
    git(laptop.root, "add", "made.txt")
    assert users_work("second") == {"notes.txt", "version.txt", "made.txt"}


def test_the_inputs_of_an_earlier_run_do_not_make_a_charm_count_as_changed(laptop):
    repository(laptop.root, with_setup("OK\n", WRITES))
    git(laptop.root, "checkout", "-b", "work")
    assert laptop.lint() == 0
    with chdir(laptop.root):
        summary = heal(Request(Charms(), Deliver.PATCH, laptop.out), laptop.environ)
    assert summary.last_line == "there was nothing to check"


def test_another_commit_gets_the_edits_of_setup_and_none_of_this_branch(laptop, tmp_path):
    lines = "version = unset\n\n\n\n\nbranch = {}\n"
    files = with_setup("OK\n", ["sed -i s/unset/set/ both.txt", "rm obsolete.txt; touch made.txt"])
    repository(laptop.root, files | {"both.txt": lines.format("base")})
    base = git(laptop.root, "rev-parse", "HEAD")
    commit(laptop.root, {"both.txt": lines.format("feature")})
    assert laptop.lint() == 0
    copy = copy_of(with_inputs(start_of(laptop.root), laptop.environ), tmp_path / "scratch")

    copy.prepare(Commit(base))

    assert (copy.root / "both.txt").read_text() == lines.format("base").replace("unset", "set")
    status = git(copy.root, "status", "--short").splitlines()
    assert status == [" M both.txt", " D obsolete.txt", "?? made.txt"]
    assert copy.tree_as_tested() == git(laptop.root, "rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize("name", ["version.txt", "made.txt", "build/made.txt"])
def test_uncommitted_work_that_setup_overwrites_is_kept(laptop, capsys, name):
    repository(laptop.root, with_setup("OK\n", [f"echo theirs > {name}"]))
    write_files(laptop.root, {name: "mine\n"})
    assert laptop.lint() == 0
    (kept,) = re.findall(rf"{name} held uncommitted work.* is in (.*)", capsys.readouterr().err)
    assert (laptop.root / kept).read_text() == "mine\n"


def test_a_failed_command_stops_its_own_charm_and_no_other(laptop):
    failing = ["echo no such mirror >&2; exit 3", "touch later.txt"]
    repository(laptop.root, with_setup("UGLY\n", failing, "one") | charm("UGLY\n", "two"))

    assert laptop.fix() == 2

    one, two, _ = laptop.summary.results
    assert (one.obstacle, one.fault, one.tox_runs, two.outcome) == ("set-up", "", 0, "healed")
    assert re.search(r"exit 3` exited 3 \(no such mirror\).*tool\.parrot", one.obstacle_reason)
    assert not (laptop.root / "one/later.txt").exists()


def test_setup_gets_no_credential_and_its_error_shows_no_secret(laptop):
    repository(laptop.root, with_setup("OK\n", ['echo "[$GITHUB_TOKEN] [$INDEX_PASSWORD]"; false']))
    laptop.environ |= {"GITHUB_TOKEN": "dummy-forge-token", "INDEX_PASSWORD": "dummy-password"}
    assert laptop.lint() == 2
    assert "([] [[redacted]])" in laptop.report["obstacle_reason"]


def test_setup_has_a_time_limit(laptop):
    repository(laptop.root, with_setup("OK\n", ["sleep 60"]))
    laptop.environ["PARROT_CHECK_TIMEOUT"] = "0.1"
    assert laptop.lint() == 2
    assert "`sleep 60` ran over 0.1 s" in laptop.report["obstacle_reason"]


def test_a_program_that_setup_installs_in_the_home_is_on_path(laptop):
    install = "mkdir -p ~/.local/bin; ln -s /bin/true ~/.local/bin/spellcheck"
    repository(laptop.root, with_setup("OK\n", [install]) | {"envs/lint": "spellcheck\n"})
    laptop.environ["HOME"] = str(laptop.tmp)
    assert laptop.lint() == 0


@pytest.mark.parametrize("commands", [["true", ":", "rm src/a.py"], [":", "true"], []])
def test_a_fix_may_not_edit_setup(red, commands):
    check = red(with_setup("UGLY\n", ["true", ":"]))
    check.attempt({"pyproject.toml": with_setup("", commands)["./pyproject.toml"]})
    (attempt,) = check.history.attempts
    assert attempt.result == "rejected" and "changes the settings of parrot" in attempt.detail


@pytest.mark.matrix
@pytest.mark.parametrize("fault", ["pr", "base"])
def test_the_runs_on_the_base_and_the_head_have_the_inputs_and_no_commit_does(world, fault):
    files = with_setup("", WRITES)
    files = {name: files[f"./{name}"] for name in ("pyproject.toml", ".gitignore", "version.txt")}
    ini = world.one_command_ini("ruff check src", first="sh ready.sh") + "allowlist_externals = *\n"
    world.seed(files | {"tox.ini": ini, "ready.sh": NEEDS_THEM})
    if fault == "base":
        world.commit(charms.UNUSED_IMPORT)
    own = charms.UNUSED_IMPORT if fault == "pr" else {"src/new.py": ""}
    world.pull_request(own, base_files={"src/other.py": ""})

    ran = world.parrot("lint")

    assert (ran.outcome, ran.report["fault"]) == ((1, "healed"), fault)
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"]
