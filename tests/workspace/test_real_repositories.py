"""Parrot heals what real repositories hold, as found in bug reports against other auto-fixers."""

import json
import os
import re

import psutil
import pytest

from support import charms
from support.charms import SOURCE
from support.world import write_files


def rule(world, collection, *commands):
    steps = [{"action": "run_command", "params": {"cmd": command}} for command in commands]
    spec = {"name": "custom", "description": "x", "collection": collection, "then": steps}
    write_files(
        world.home,
        {
            "rules/custom.yaml": json.dumps(
                spec | {"when": [{"fact": "output", "contains": "FAIL"}]}
            )
        },
    )


@pytest.mark.parametrize(
    "branch",
    [
        "feat/#1-größe_(x)+`id`&'日本語'",
        pytest.param("parrot", marks=pytest.mark.matrix),
        pytest.param("parrot-fix-lint", marks=pytest.mark.matrix),
    ],
)
def test_odd_names_crlf_a_bom_and_the_executable_bit_reach_the_pr(new_world, branch):
    feature = ("\ufeff" + charms.FEATURE.replace("the charm", "teh charm")).replace("\n", "\r\n")
    source = charms.UNUSED_IMPORT["src/charm.py"].replace("\n", "\r\n")
    files = {"src/charm.py": source, "src/naïve file.py": "x=1  # teh end\n"}
    files["tests/a.feature"] = feature
    world = new_world(charm_dir="my charms/größe [1]").seed(charms.NO_CROSS_CHECKS)
    (world.charm / "src/charm.py").chmod(0o755)
    world.pull_request(files, branch=branch)

    assert world.parrot("lint").outcome == (1, "healed")

    pull = world.fix_pull()
    assert pull["base"]["ref"] == branch and world.changed_by(pull) == list(files)
    clone = world.fresh_clone(pull["head"]["ref"])
    assert (clone / "src/charm.py").read_bytes() == SOURCE.replace("\n", "\r\n").encode()
    assert (clone / "tests/a.feature").read_bytes() == feature.replace("teh", "the").encode()
    assert os.access(clone / "src/charm.py", os.X_OK)


@pytest.mark.matrix
def test_a_checkout_that_converts_line_endings_gets_a_commit_without_them(world):
    world.seed(charms.NO_CROSS_CHECKS | {".gitattributes": "*.py text eol=crlf\n"}).pull_request(
        charms.BAD_FORMAT
    )
    before = world.state()
    assert b"\r\n" in (world.charm / "src/charm.py").read_bytes()
    ran = world.parrot("lint")
    assert world.state() == before and ran.report["files"][0]["added"] == 1
    blob = world.github.git(
        "rev-parse", f"{world.fix_pull()['head']['ref']}:charms/ports/src/charm.py"
    )
    assert blob == world.github.git("rev-parse", "main:charms/ports/src/charm.py")
    world.git("apply", ran.folder / "fix.patch")


@pytest.mark.matrix
def test_renames_deletions_modes_and_binary_files_reach_the_pr(world):
    rule(
        world,
        "unit",
        "mv src/old.txt src/new.txt",
        "rm src/gone.txt",
        "chmod +x src/tool.sh",
        "cp src/a.bin src/b.bin",
    )
    files = {
        "src/old.txt": "text\n" * 9,
        "src/gone.txt": "x",
        "src/tool.sh": "true\n",
        "src/a.bin": b"\0\xff\r\n",
    }
    world.seed(charms.NO_CROSS_CHECKS).pull_request(
        files | {"tests/unit/test_files.py": "def test_it():\n    assert open('src/new.txt')\n"}
    )
    before = world.state()
    ran = world.parrot("unit")
    assert ran.outcome == (1, "healed") and world.state() == before
    world.git("apply", ran.folder / "fix.patch")
    world.git("add", "-A")
    assert world.git("write-tree") == world.github.git(
        "rev-parse", f"{world.fix_pull()['head']['ref']}^{{tree}}"
    )
    assert world.git("diff", "--cached", "--name-status").replace(
        "charms/ports/src/", ""
    ).split() == (["A", "b.bin", "D", "gone.txt", "R100", "old.txt", "new.txt", "M", "tool.sh"])


@pytest.mark.matrix
def test_submodules_nested_checkouts_and_fetched_libraries_are_left_alone_and_usable_on_the_head(
    world,
):
    library = world.folder / "library"
    world.git("init", "-q", library)
    write_files(library, {"api.py": "x=1\n"})
    world.git("add", "-A", cwd=library)
    world.git("commit", "-qm", "x", cwd=library)
    world.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "vendor")
    needs_all = "ls ../../vendor/api.py ../../parrot-lib/api.py lib/fetched.py"
    world.seed(
        charms.NO_CROSS_CHECKS
        | {"tox.ini": world.tox_ini(lint_first=needs_all), ".gitignore": "lib/\n"}
    )
    world.pull_request(charms.BAD_FORMAT, base_files={"README.md": "Hello\n"})
    world.git("-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init")
    world.git("clone", "-q", library, "parrot-lib")
    write_files(world.checkout, {"vendor/dirty.txt": "mine", "parrot-lib/dirty.txt": "mine"})
    write_files(world.charm, {"lib/fetched.py": ""})
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"]
    assert len(list(world.checkout.glob("*/dirty.txt"))) == 2


@pytest.mark.parametrize(
    "depth",
    ["--depth=1", pytest.param("--no-tags", marks=pytest.mark.matrix)],
    ids=["shallow", "all history"],
)
def test_a_sparse_and_partial_checkout_gets_its_fix_pr(world, depth):
    world.seed(charms.NO_CROSS_CHECKS).commit({}, root_files={"docs/big.md": "Not fetched\n"})
    newer = {
        "src/charm.py": SOURCE.replace("Port arithmetic", "Ports"),
        "../../docs/big.md": "New\n",
    }
    world.pull_request(charms.BAD_FORMAT, base_files=newer)
    world.git("config", "uploadpack.allowFilter", "true", cwd=world.origin)
    world.checkout = world.folder / "partial"
    for args in (
        ["init", "-q"],
        ["remote", "add", "origin", f"file://{world.origin}"],
        [
            "fetch",
            "-q",
            "--filter=blob:none",
            depth,
            "origin",
            "+refs/pull/1/merge:refs/remotes/pull/1/merge",
        ],
        ["sparse-checkout", "set", "charms"],
        ["checkout", "-q", "--detach", "pull/1/merge"],
    ):
        world.checkout.mkdir(exist_ok=True)
        world.git(*args)
    before = world.state()
    assert world.parrot("lint").outcome == (1, "healed")
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"] and world.state() == before


def test_hooks_signing_and_a_checkout_owned_by_someone_else(world):
    world.seed(charms.NO_CROSS_CHECKS).pull_request(charms.BAD_FORMAT)
    for hook in (
        "pre-commit",
        "pre-push",
        "post-checkout",
        "reference-transaction",
        "post-index-change",
    ):
        write_files(
            world.checkout,
            {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {world.folder}/hook-ran\nexit 1\n"},
        )
        (world.checkout / ".git/hooks" / hook).chmod(0o755)
    for setting in (
        "commit.gpgSign",
        "push.gpgSign",
        "user.useConfigOnly",
        "diff.noprefix",
        "color.ui",
    ):
        world.git("config", setting, "always" if setting == "color.ui" else "true")
    world.git("config", "--global", "--remove-section", "user")
    if os.geteuid() == 0:
        os.chown(world.checkout, 65534, 65534)
    assert world.parrot("lint", env={"CLICOLOR_FORCE": "1"}).outcome == (1, "healed")
    assert len(world.github.fix_pulls) == 1 and not (world.folder / "hook-ran").exists()


def test_coloured_and_non_utf8_output_and_an_output_folder_in_the_charm_of_a_linked_worktree(world):
    noise = r"""python -c 'import os; os.write(1, b"caf\xe9 \xff\x00\n")'"""
    ini = {"tox.ini": world.tox_ini(lint_first=noise)}
    world.seed(charms.UNUSED_IMPORT | charms.NO_CROSS_CHECKS | ini)
    world.git("worktree", "add", "-q", "-b", "other", world.folder / "linked")
    world.checkout = world.folder / "linked"

    ran = world.parrot("lint", "--output-dir", world.charm / "result", env={"FORCE_COLOR": "1"})

    ran.folder = world.charm / "result"
    assert "\x1b[" in ran.stdout and ran.outcome == (1, "healed")
    assert [(each["code"], each["line"]) for each in ran.report["diagnostics"]] == [("F401", 4)]
    assert [file["path"] for file in ran.report["files"]] == ["charms/ports/src/charm.py"]
    assert len(list((ran.folder / "logs").iterdir())) == 2
    assert (world.charm / "src/charm.py").read_text() == SOURCE
    assert world.git("stash", "list") == world.git("status", "--porcelain", cwd=world.author) == ""


def test_a_daemon_that_holds_the_pipe_and_files_that_tests_generate(world):
    litter = """\
import os
import pathlib
import subprocess
import uuid


def test_litter(capfd):
    pathlib.Path(f"tests/{uuid.uuid4()}.txt").write_text("generated")
    pathlib.Path("snapshot.txt").write_text(str(uuid.uuid4()))
    with capfd.disabled(), open(os.environ["PROBE_PID"], "w") as record:
        record.write(str(subprocess.Popen(["sleep", "500"]).pid))
"""
    world.seed({"tests/unit/test_litter.py": litter, "snapshot.txt": "committed"}).pull_request(
        charms.UNUSED_IMPORT
    )
    before = world.without_preloading().state()
    ran = world.parrot("lint", env={"PROBE_PID": str(world.folder / "pid")})
    assert ran.outcome == (1, "healed") and "tox -e unit passes" in ran.report["verified"]
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"] and world.state() == before
    pid = int((world.folder / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_tox_exiting_0_without_running_anything_is_not_healed(world):
    ini = world.tox_ini() + "\n[testenv:static]\nset_env = file|steps.env\ncommands = {env:STEP:}\n"
    rule(world, "static", "truncate -s0 steps.env")
    ran = world.seed({"tox.ini": ini, "steps.env": "STEP=false\n"}).parrot("static")
    assert ran.outcome == (1, "unhealed")
    assert "without running the command" in ran.report["attempts"][0]["detail"]


def test_hostile_and_oversized_logs_stay_text_and_fit_the_forge(world):
    hostile = (
        r"::add-mask::x ##[error]y ``` @octocat <script> [skip ci] closes #1\n::stop-commands::z "
    )
    test = f"import pytest\n\n\n@pytest.mark.parametrize('n', range(150))\ndef test_it(n):\n    raise ValueError('{hostile}' * 30)\n"
    world.seed().pull_request({"tests/unit/test_loud.py": test})

    ran = world.parrot("unit")

    assert ran.outcome == (1, "unhealed")
    own = ran.stderr + ran.stdout.rpartition("evaluation failed")[2]
    assert "add-mask" in own and "##[" not in own
    commands = re.findall(r"(?m)^\s*::([\w-]+)", own)
    assert set(commands) == {"error"} and len(commands) == 10
    body = world.github.comments[0]["body"]
    assert "[skip ci]" not in body and "closes #1" not in body
    prose = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", body)
    assert "@octocat" in body and "@octocat" not in prose and "<script>" not in prose
