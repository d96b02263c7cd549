"""Whole runs of charms that need something which the machine lacks."""

import os
import pwd
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from parrot._base.options import Collection, Deliver
from parrot._base.redact import Redactor
from parrot._pipeline.pipeline import heal
from parrot._pipeline.request import OneCheck, Request
from parrot._sandbox import kernel
from parrot._worker.clone import Clone
from parrot._worker.fleet import Fleet
from parrot._worker.healing_process import HealingProcess
from parrot._worker.report_log import ReportLog
from parrot._worker.reports import Report
from support import charms
from support.charmhub import FakeCharmhub
from support.laptop import charm, reporting
from support.model import done, edit
from support.repos import repository
from support.runner import ActionRun, InProcessActionRun
from support.toolshed import require
from support.world import write_files

LIBRARY = "lib/charms/loki_k8s/v1/push.py"
LISTED = "name: ports\ncharm-libs:\n  - lib: loki-k8s.push\n    version: '1'\n"
IMPORTS_IT = f"[ -e {LIBRARY} ] || {{ echo \"No module named 'charms.loki_k8s'\"; exit 1; }}\n"
CHARMCRAFT = f"""\
#!/bin/sh
[ "$*" = fetch-libs ] || exit 64
echo fetched >> "$(dirname "$0")/fetches"
grep -q '"charm-libs": \\[{{"lib": "loki-k8s.push", "version": "1"}}\\]' charmcraft.yaml ||
    {{ echo "Could not find the following libraries on charmhub"; exit 1; }}
mkdir -p {Path(LIBRARY).parent} && echo "LIBPATCH = 3" > {LIBRARY}
"""
confined = pytest.mark.skipif(bool(kernel.why_unable()), reason=kernel.why_unable())


@pytest.fixture
def fetches(laptop, tmp_path):
    """Puts a stand-in for charmcraft on the laptop's PATH, and is the file that logs its calls."""
    write_files(tmp_path, {"bin/charmcraft": CHARMCRAFT})
    (tmp_path / "bin/charmcraft").chmod(0o755)
    return tmp_path / "bin/fetches"


@pytest.mark.parametrize("ignored", ["", "lib/\n"], ids=["new", "ignored"])
def test_a_fetched_library_serves_every_run_and_is_in_no_fix(laptop, fetches, ignored):
    listed = LISTED + "  - {lib: own.edited, version: '0'}\n"
    files = {"charmcraft.yaml": listed, "envs/unit": IMPORTS_IT + reporting("WRONG")}
    repository(laptop.root, charm("WRONG\n") | files | {".gitignore": ignored})
    write_files(laptop.root, {"lib/charms/own/v0/edited.py": "mine\n"})

    assert laptop.fix(Deliver.PATCH) == 1

    assert [result.outcome for result in laptop.summary.results] == ["passed", "healed"]
    assert "lib/" not in (laptop.out / "fix.patch").read_text()
    assert laptop.read("lib/charms/own/v0/edited.py") == "mine\n"


def test_a_library_goes_into_a_folder_that_lib_links_to(laptop, fetches):
    files = {"charmcraft.yaml": LISTED, "envs/lint": IMPORTS_IT + reporting("UGLY")}
    write_files(laptop.root, {"shared/README.md": ""})
    (laptop.root / "lib").symlink_to("shared")
    repository(laptop.root, charm("UGLY\n") | files)
    assert laptop.lint() == 1
    assert [each["path"] for each in laptop.report["files"]] == ["src/a.py"]


def test_a_green_check_is_given_nothing(laptop, fetches):
    repository(laptop.root, charm("OK\n") | {"charmcraft.yaml": LISTED})
    assert laptop.lint() == laptop.fix() == 0
    assert not fetches.exists()


def test_a_check_that_only_lacked_a_library_passes(laptop, fetches):
    repository(laptop.root, charm("OK\n") | {"charmcraft.yaml": LISTED, "envs/lint": IMPORTS_IT})
    assert (laptop.lint(), laptop.report["outcome"]) == (0, "passed")


def test_the_envs_that_verify_a_fix_get_the_library_too(laptop, fetches):
    repository(laptop.root, charm("UGLY\n") | {"charmcraft.yaml": LISTED, "envs/unit": IMPORTS_IT})
    assert laptop.lint() == 1
    assert laptop.report["verified"] == ["tox -e lint passes", "tox -e unit passes"]


def test_a_fetch_does_not_turn_a_check_that_fixes_files_green(laptop, fetches):
    fixing = "grep -q UGLY src/a.py || exit 0; sed -i s/UGLY/OK/ src/a.py; exit 1\n"
    repository(laptop.root, charm("UGLY\n") | {"charmcraft.yaml": LISTED, "envs/lint": fixing})
    assert laptop.lint() == 1 and fetches.exists()


def test_nor_does_it_when_tox_ran_before_parrot(laptop, fetches, tmp_path):
    repository(laptop.root, charm("UGLY\n") | {"charmcraft.yaml": LISTED})
    write_files(laptop.root, {"src/a.py": "OK\n"})  # as that run left it
    log = tmp_path / "lint.log"
    log.write_text(
        "lint: commands[0]> sh envs/lint\nlint: exit 1 (0.01 seconds) /a> sh envs/lint\n"
    )
    request = Request(
        OneCheck(Collection.LINT, laptop.root, failed_log=log), Deliver.PATCH, laptop.out
    )
    assert heal(request, laptop.environ).exit_code == 1 and fetches.exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {
                "charmcraft.yaml": LISTED + "  - {lib: no.such, version: '0'}\n",
                "envs/unit": IMPORTS_IT,
            },
            "Could not find the following libraries",
        ),
        ({"envs/unit": "spellcheck src\n"}, "calls spellcheck, which is not on PATH; install it"),
    ],
    ids=["library", "program"],
)
def test_what_cannot_be_provided_holds_back_no_other_check(laptop, fetches, model, files, cause):
    repository(laptop.root, charm("UGLY\n") | files)
    laptop.environ |= model.variables("openai-chat")

    assert laptop.fix() == 2

    lint, unit = laptop.summary.results
    assert (lint.outcome, unit.obstacle, unit.fault) == ("healed", "set-up", "")
    assert cause in unit.obstacle_reason and model.requests == []


def test_no_llm_is_paid_for_a_program_that_is_missed_only_after_a_fix(laptop, model):
    lint = f"({reporting('UGLY').strip()}) || exit 1\nspellcheck src\n"
    repository(laptop.root, charm("UGLY\n") | {"envs/lint": lint})
    laptop.environ |= model.variables("openai-chat")
    assert laptop.lint() == 1
    assert "calls spellcheck" in laptop.report["obstacle_reason"] and model.requests == []


@pytest.mark.parametrize(("command", "code"), [("true", 1), ("exit 3", 2)])
def test_the_action_runs_setup_once_over_its_two_steps(world, command, code):
    setup = f'[tool.parrot]\nsetup = ["echo ran >> {world.folder}/count; {command}"]\n'
    world.seed({"tox.ini": world.one_command_ini("ruff check src"), "pyproject.toml": setup})
    world.pull_request(charms.UNUSED_IMPORT)
    inputs = {"collection": "lint", "charm-path": world.charm_dir, "deliver": "patch"}

    run = InProcessActionRun(world, inputs)

    assert (run.code, (world.folder / "count").read_text()) == (code, "ran\n")
    report = (Path(run.uploaded["path"]) / "report.json").read_text()
    assert ('"healed"' if code == 1 else "exited 3") in report


def with_a_cache_of_its_own(world):
    cache = subprocess.run(["uv", "cache", "dir"], env=world.env, capture_output=True, text=True)
    world.env |= {
        "XDG_CACHE_HOME": str(world.folder / "cache"),
        "UV_CACHE_DIR": cache.stdout.strip(),
    }
    return world


@pytest.mark.matrix
def test_the_action_provides_poetry_with_its_export_plugin_in_both_steps(world, toolshed):
    project = "[tool.poetry]\npackage-mode = false\n"
    ini = world.one_command_ini("ruff check src", first="poetry export")
    world.seed({"tox.ini": f"{ini}allowlist_externals = *\n", "pyproject.toml": project})
    poetry = toolshed.bin("poetry") / "poetry"
    env = world.env | {"POETRY_VIRTUALENVS_CREATE": "false"}
    subprocess.run([poetry, "lock", "-q"], cwd=world.charm, env=env, check=True)
    world.commit({})
    world.pull_request(charms.UNUSED_IMPORT)
    with_a_cache_of_its_own(world).env["PATH"] += f":{poetry.parent}"  # which cannot export

    run = ActionRun(world, {"collection": "lint", "charm-path": world.charm_dir})

    assert (run.code, run.outputs["outcome"]) == (1, "healed")
    assert world.changed_by(world.fix_pull()) == ["src/charm.py"]


@pytest.mark.matrix
@confined
def test_a_provided_python_and_plugin_serve_an_llms_confined_runs(world, model):
    python = Path(require("parrot-python3.13")).resolve()
    folder = world.folder / "tool-cache/Python/3.13.0/x64/bin"
    folder.mkdir(parents=True)
    (folder / "python3.13").symlink_to(python)
    world.env |= {"RUNNER_TOOL_CACHE": str(world.folder / "tool-cache"), "PYENV_ROOT": "/absent"}
    check = "python -c 'import sys; assert sys.version_info[1] == 13; import answer'"
    files = {
        "tox.ini": "[testenv:unit]\nrunner = uv-venv-lock-runner\npackage = skip\nchange_dir = src\n"
        f"commands = {check}\n",
        "pyproject.toml": '[project]\nname = "a"\nversion = "1"\nrequires-python = "~=3.13.0"\n',
        "src/answer.py": 'ANSWER = int("4x")\n',
    }
    world.seed(files)
    subprocess.run(["uv", "lock", "-q", "-p", python], cwd=world.charm, env=world.env, check=True)
    world.commit({})
    model.script(edit("src/answer.py", "4x", "42"), done())

    ran = world.confine().parrot("unit", env=model.variables("openai-chat"))

    assert ran.outcome == (1, "healed") and "confined" in ran.stderr
    assert "lacks the plug-in tox-uv" in ran.stderr and "providing Python 3.13" in ran.stderr


@pytest.mark.matrix
@confined
def test_a_worker_confines_setup_and_has_the_real_charmcraft_fetch_the_libraries(world):
    outside = world.folder / "outside"
    install = "touch made.txt; mkdir -p ~/.local/bin; cp /bin/true ~/.local/bin/spellcheck"
    setup = f'[tool.parrot]\nsetup = ["{install}", "! touch {outside}"]\n'
    imports = f"{sys._base_executable} -c 'import lib.charms.loki_k8s.v1.push; open(\"made.txt\")'"
    ini = f"{world.one_command_ini('ruff check src', first=imports)}    spellcheck\nallowlist_externals = *\n"
    files = {"tox.ini": ini, "pyproject.toml": setup, "charmcraft.yaml": LISTED}
    with_a_cache_of_its_own(world.seed(files | charms.UNUSED_IMPORT).confine())
    with closing(FakeCharmhub()) as charmhub:
        charmhub.publish("loki-k8s", "push", 1, 3, "LIBPATCH = 3\n")
        fleet = Fleet.read(world.env | charmhub.variables)
        clone = Clone.make(Report(str(world.origin)), fleet, world.folder / "clone")
        healing = HealingProcess.of(fleet, pwd.getpwuid(os.geteuid())[0], charmhub.variables, "")

        output = healing.heal(clone, "", {}, world.folder / "healer", ReportLog(1, "", Redactor()))

    (result,) = output.results
    assert [each.path for each in result.files] == [f"{world.charm_dir}/src/charm.py"]
    assert (result.outcome, charmhub.downloads, charmhub.unexpected) == ("healed", ["push"], [])
    assert not outside.exists()
