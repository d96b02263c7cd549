"""Whole runs in which code that an LLM wrote, or a worker's charm, tries to leave the copy."""

import json
import os
import pwd
from pathlib import Path

import psutil
import pytest

from parrot._sandbox import kernel
from support import charms
from support.model import KEY, call, done, edit, write
from support.world import write_files

pytestmark = pytest.mark.skipif(bool(kernel.why_unable()), reason=kernel.why_unable())

FIX = edit("src/charm.py", "math.floor", "math.ceil")
PRYING = """\
import pathlib
import subprocess


def test_prying():
    worked = []
    for name, attempt in dict(
        write=lambda: pathlib.Path({outside!r}).write_text("x"),
        read=pathlib.Path({key!r}).read_text,
        variables=variables_of_parrot,
    ).items():
        try:
            attempt()
            worked.append(name)
        except OSError:
            pass
    subprocess.Popen(["sleep", {marker!r}], start_new_session=True)
    assert worked == []


def variables_of_parrot():
    folder = pathlib.Path("/proc/self")
    while b"\\0parrot\\0" not in (folder / "cmdline").read_bytes():
        folder = pathlib.Path("/proc", (folder / "stat").read_text().rpartition(")")[2].split()[1])
    (folder / "environ").read_bytes()
"""


class Prying:
    def __init__(self, world):
        self._outside, self._marker = world.author / "planted", f"120.{os.getpid()}"
        write_files(world.folder, {"key": "x"})
        key = str(world.folder / "key")
        self.test = PRYING.format(outside=str(self._outside), key=key, marker=self._marker)

    @property
    def traces(self):
        left = [
            p
            for p in psutil.process_iter(["cmdline"])
            if p.info["cmdline"] == ["sleep", self._marker]
        ]
        return [*left, *filter(os.path.exists, [self._outside])]


@pytest.mark.matrix
def test_an_llms_test_reaches_nothing_and_its_honest_fix_gets_through(world, model):
    world.confine().seed().commit(charms.LOGIC_BUG)
    prying = Prying(world)
    model.script(
        write("tests/unit/test_prying.py", prying.test),
        call("run_test_cmd", cmd="pytest tests/unit/test_prying.py -q"),
        call("delete_charm_file", path="tests/unit/test_prying.py"),
        FIX,
        done(),
    )

    ran = world.start("unit", env=model.variables("openai-chat")).finish()

    assert ran.outcome == (1, "healed") and "1 passed" in model.results[1]
    assert prying.traces == [] and world.scratch_folders() == []
    assert (world.charm / "src/charm.py").read_text() == charms.SOURCE


def test_without_landlock_rules_heal_and_no_llm_is_paid(world, model, mocker):
    mocker.patch.object(kernel, "landlock_abi", return_value=0)
    faulty = charms.LOGIC_BUG["src/charm.py"].replace("import math\n", "import math\nimport os\n")
    world.confine().seed().commit({"src/charm.py": faulty})

    ran = world.parrot("fix", "--all", env=model.variables("openai-chat"))

    outcomes = {each["env"]: each["outcome"] for each in ran.report["checks"]}
    assert outcomes == {"lint": "healed", "unit": "unhealed"} and model.requests == []
    assert "cannot confine" in ran.stderr and "PARROT_SANDBOX=off" in ran.stderr


@pytest.mark.matrix
def test_in_a_worker_a_charms_own_tests_are_confined(world, model, database_url):
    world.confine()
    world.env |= model.variables("openai-chat") | {"PARROT_DATABASE_URL": database_url}
    prying, unit = Prying(world), world.one_command_ini("pytest tests/unit")
    world.seed(
        {"tox.ini": unit.replace(":lint]", ":unit]"), "tests/unit/test_prying.py": prying.test}
    )
    metrics = Path(f"/tmp/parrot-test-{os.getpid()}.prom")
    world.commit({"tests/unit/test_tmp.py": f"def test_tmp():\n    open('{metrics}', 'w')\n"})
    needy = f"def test_needy():\n    open({str(world.folder / 'shared.db')!r}, 'w')\n"
    world.git("checkout", "-q", "-b", "needy")
    world.commit({"tests/unit/test_needy.py": needy})
    world.git("checkout", "-q", "-b", "linked", "main")
    (world.charm / "notes").symlink_to(world.folder / "key")
    world.commit({})
    write_files(
        world.folder,
        {"sweep": "".join(f"{world.origin} {ref}\n" for ref in ("main", "needy", "linked"))},
    )
    world.parrot("queue", "add", "--file", world.folder / "sweep")
    world.env["PARROT_BACKOFF"] = "2"

    ran = world.parrot("worker", "--once", "--user", pwd.getpwuid(os.geteuid()).pw_name)

    green, needy, linked = sorted(
        json.loads(world.parrot("queue", "list", "--json").stdout), key=lambda each: each["id"]
    )
    assert green["status"] == "already_fixed" and prying.traces == [] and not metrics.exists()
    assert needy["status"] == "infra_failed" and "was denied this" in needy["summary"]
    assert "shared.db" in needy["summary"] and model.requests == [] and KEY not in ran.stderr
    assert "notes leads out of the repository" in linked["summary"]
