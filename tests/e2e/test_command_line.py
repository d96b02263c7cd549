"""Bad input, readiness, and the ways in which parrot is installed and started."""

import shutil
import subprocess
import sys

import pytest

from parrot._sandbox import kernel
from support import charms
from support.cloud import Cloud
from support.toolshed import copy_of_parrot
from support.world import write_files


@pytest.mark.parametrize(
    ("args", "env", "cause"),
    [
        (["lint", "--charm-path", "nowhere"], {}, "nowhere is not a folder; point --charm-path"),
        (["lint", "--charm-path", "charms"], {}, "has no tox configuration"),
        (["static"], {}, "tox has no env named static"),
        (["lint"], {"PATH": "/nonexistent"}, "neither uv nor tox is on PATH"),
        (["lint", "--deliver", "push"], {}, "'push' is not one of"),
        (["lint", "--deliver", "pr", "--dry-run"], {}, "give only one"),
        (["lint", "--failed-log", "none.log"], {}, "none.log"),
        (["itest"], {}, "--suite"),
        (["itest", "--suite", "test_a.py", "test_b.py"], {}, "those for pytest go after --"),
        (["unit"], {"PARROT_LLM": "gpt"}, "use provider/model"),
        (["unit"], {"PARROT_HOME": "/nonexistent"}, "PARROT_HOME"),
        (["unit"], {"PARROT_BACKOFF": "soon"}, "number of seconds"),
        (["unit", "--output-dir", "/dev/null/x"], {}, "cannot use the output folder"),
        (["publish", "."], {}, "under Actions"),
    ],
)
def test_wrong_usage_exits_2_with_one_line(world, args, env, cause):
    ran = world.seed(charms.LOGIC_BUG).parrot(*args, env=env)
    (line,) = [line for line in ran.stderr.splitlines() if line.startswith("parrot: ")]
    assert ran.code == 2 and cause in line


@pytest.mark.parametrize("command", [["lint"], ["check"], ["tidy", "lint"]])
def test_a_second_charm_is_not_dropped_in_silence(world, command):
    write_files(world.seed().checkout / "charms/other", charms.small_charm(world.tools, "other"))
    ran = world.parrot(*command, "--charm-path", "charms/ports", "--charm-path", "charms/other")
    assert ran.code == 2 and "charms/other; run parrot once for each" in ran.stderr


def test_a_misspelt_setting_is_named(world):
    world.seed(
        charms.LOGIC_BUG | {"pyproject.toml": charms.PYPROJECT + "[tool.parrot]\nmax-line = 3\n"}
    )
    ran = world.parrot("unit")
    assert ran.code == 2 and "did you mean max-lines?" in ran.stderr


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
    Cloud(world)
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


def test_the_public_names_load_lazily_with_the_tools_registered(world):
    code = (
        "import sys, parrot; assert 'theow' not in sys.modules\n"
        "from parrot import ParrotHealed, parrot as engine; import theow\n"
        "assert isinstance(engine, theow.Theow) and issubclass(ParrotHealed, Exception)\n"
        "print(engine.name, *sorted(tool.__name__ for tool in engine.get_tools()))"
    )
    names = subprocess.check_output(
        [sys.executable, "-c", code], cwd=world.folder, text=True
    ).split()
    assert " ".join(names) == (
        "Parrot delete_charm_file edit_charm_file git_diff list_directory move_charm_file pack_charm "
        "read_file retry_test run_command run_juju_cmd run_kubectl_cmd run_lint_cmd run_static_cmd "
        "run_test_cmd search_code write_charm_file write_file"
    )


@pytest.fixture
def copy(world):
    """This project as a git repository, in a folder that is not called parrot."""
    target = copy_of_parrot(world.folder / "some checkout")
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
        world.git(*args, cwd=target)
    return target


def run(world, *argv, cwd=None):
    done = subprocess.run(
        argv, cwd=cwd or world.folder, env=world.env, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    return done


def test_uv_run_project_works_from_any_folder(world, copy):
    world.seed(charms.BAD_FORMAT)
    argv = [
        "uv",
        "run",
        "-q",
        "--no-dev",
        "--project",
        copy,
        "python",
        "-m",
        "parrot",
        "lint",
        "--charm-path",
        ".",
    ]
    done = run(world, *argv, cwd=world.charm)
    assert done.returncode == 1 and "healed" in done.stderr


def test_the_demo_works_when_installed_elsewhere(world, copy):
    """From git, for which uv builds the wheel."""
    package = f"git+{copy.as_uri()}"
    run(world, "uv", "venv", "-q", "venv")
    run(world, "uv", "pip", "install", "-q", "-p", "venv", package)
    program = world.folder / "venv/bin/parrot"
    assert run(world, program, "--version").stdout.startswith("parrot 0.")
    assert "needs the extra `worker`" in run(world, program, "queue", "list").stderr
    assert list((world.folder / "venv").glob("lib/*/site-packages/parrot/_worker/schema/1.sql"))

    done = run(world, program, "demo")

    assert done.returncode == 0
    for part in (
        "-import os",
        "+        # Pebble restarts the service",
        "fix(greeter-k8s): ",
        "`tox -e static` passes",
        "`tox -e unit` passes",
    ):
        assert part in done.stdout
