"""Wrong usage, wrong settings, and `parrot check`."""

import shutil
import subprocess

import pytest

from parrot._sandbox import kernel
from support import charms
from support.cloud import Cloud
from support.world import write_files

WRONG_USAGE = [
    (["lint", "--charm-path", "nowhere"], {}, "nowhere is not a folder; point --charm-path"),
    (["lint", "--charm-path", "charms"], {}, "has no tox configuration"),
    (["static"], {}, "tox has no env named static"),
    (["lint"], {"PATH": "/nonexistent"}, "neither uv nor tox is on PATH"),
    (["lint", "--deliver", "push"], {}, "'push' is not one of"),
    (["lint", "--deliver", "pr", "--dry-run"], {}, "give only one"),
    (["lint", "--failed-log", "none.log"], {}, "none.log"),
    (["itest"], {}, "--suite"),
    (["integration", "--suite", "test_a.py", "test_b.py"], {}, "those for pytest go after --"),
    (["lint"], {"PARROT_LLM": "gpt"}, "use provider/model"),
    (["lint"], {"PARROT_HOME": "/nonexistent"}, "PARROT_HOME"),
    (["lint"], {"PARROT_BACKOFF": "soon"}, "number of seconds"),
    (["lint", "--output-dir", "/dev/null/x"], {}, "cannot use the output folder"),
    (["fix", "--all", "--charm-path", "."], {}, "give only one"),
    (["publish", "."], {}, "under Actions"),
    (["tidy", "--all"], {}, "under Actions"),
    (["tidy"], {}, "give the collection"),
    (["lnt"], {}, "No such command 'lnt'"),
    (["rules", "test"], {}, "give a saved log"),
    (["rules", "stats"], {}, "give the output folders"),
    (["queue", "add"], {}, "or else --file"),
    (["queue", "add", ".", "--red-prs", "--pr", "1"], {}, "--pr is for one pull request"),
    (["queue", "add", ".", "--red-prs", "--ref", "main"], {}, "leave out --ref"),
    (["queue", "show", "1", "--patch", "--json"], {}, "leave out --json"),
    (["queue", "retry"], {}, "or else --status"),
    (["queue", "retry", "1", "2", "--pr", "3"], {}, "are for one report"),
    (["queue", "list"], {}, "set PARROT_DATABASE_URL"),
    (["worker", "--deliver", "pr"], {}, "needs a token"),
]


def test_wrong_usage_exits_2_with_one_line(world):
    world.seed(charms.UNUSED_IMPORT | {"tox.ini": world.one_command_ini("ruff check src")})
    for args, env, cause in WRONG_USAGE:
        ran = world.parrot(*args, env=env)
        (line,) = [line for line in ran.stderr.splitlines() if line.startswith("parrot: ")]
        assert ran.code == 2 and cause in line, args


def test_every_command_in_the_help_has_help_of_its_own(world):
    listed = world.parrot("--help").stdout.partition("Commands:\n")[2]
    names = [line.split()[0] for line in listed.splitlines() if not line.startswith("   ")]
    assert len(names) == 14 and "integration" not in names
    for name in names:
        assert world.parrot(name, "--help").stdout.startswith(f"Usage: parrot {name} ")


def test_a_second_charm_is_not_dropped_in_silence(world):
    write_files(world.seed().checkout / "charms/other", charms.small_charm(world.tools, "other"))
    for command in (["lint"], ["check"], ["tidy", "lint"]):
        ran = world.parrot(*command, "--charm-path", "charms/ports", "--charm-path", "charms/other")
        assert ran.code == 2 and "charms/other; run parrot once for each" in ran.stderr


def test_wrong_settings_leave_a_green_check_green_and_stop_a_red_one_before_any_edit(world):
    def settings(line):
        return {"pyproject.toml": f"{charms.PYPROJECT}[tool.parrot]\n{line}\n"}

    world.seed(settings("protects = []") | {"tox.ini": world.one_command_ini("ruff check src")})
    ran = world.parrot("fix", "--all")
    assert ran.code == 0 and "did you mean protect?" in ran.stderr

    for line, remedy in (
        ("max-line = 3", "did you mean max-lines?"),
        ('protect = ["charms/ports/src"]', "write 'src'"),
    ):
        world.commit(charms.UNUSED_IMPORT | settings(line))
        before = world.state()
        ran = world.parrot("lint")
        assert ran.code == 2 and remedy in ran.stderr and world.state() == before


def test_a_red_check_outside_git_is_explained(world):
    world.seed(charms.UNUSED_IMPORT)
    shutil.rmtree(world.checkout / ".git")
    ran = world.parrot("lint")
    assert ran.outcome == (1, "unhealed")
    assert "not in a git repository" in ran.stderr and "F401" in ran.stderr
    assert "import os" in (world.charm / "src/charm.py").read_text()


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_nothing_is_touched_in_the_middle_of_a_merge_or_rebase(world, operation):
    world.seed(charms.UNUSED_IMPORT).git("checkout", "-q", "-b", "other")
    world.commit({"a.txt": "one"})
    world.git("checkout", "-q", "main")
    world.commit({"a.txt": "two"})
    subprocess.run(
        ["git", operation, "other"], cwd=world.checkout, env=world.env, capture_output=True
    )
    before = world.state()
    ran = world.parrot("lint")
    assert ran.outcome == (1, "unhealed") and f"a {operation} is in progress" in ran.stderr
    assert world.state() == before


def test_check_has_a_line_for_each_thing_and_changes_nothing(world):
    Cloud(world.confine())
    world.pull_request({})
    before = world.state()
    ran = world.parrot("check", "--charm-path", world.charm_dir)
    states = {line.split()[1]: line.split()[0] for line in ran.stdout.splitlines()}
    assert states == {
        "tox": "ok",
        "git": "ok",
        "charm": "warn",
        "forge": "ok",
        "ci": "warn",
        "model": "warn",
        "kernel": "warn" if kernel.why_unable() else "ok",
        "rules": "ok",
        "juju": "ok" if shutil.which("kubectl") else "warn",
        "pack": "ok",
    }
    assert ran.code == 0 and world.state() == before and not (world.charm / ".tox").exists()
    assert {method for method, _ in world.github.requests} == {"GET"}

    write_files(world.home, {"rules/bad.yaml": "["})
    ran = world.parrot("check", "--charm-path", world.charm_dir, env={"GITHUB_TOKEN": None})
    assert ran.code == 1 and ran.stdout.count("FAIL") == 2 and "set GITHUB_TOKEN" in ran.stdout
