"""The shipped rewrites, on the real libraries from before and after each break.

In each case, `«old¦new»` is what must change. The rest, look-alikes included, must not.
"""

import os
import re
import subprocess

import pytest

from parrot._recovery.fixers import Fixers
from parrot._report.result import Attempt
from parrot._review.unrelated_edits import apply_with_care
from parrot.actions import rename_jubilant_markers, upgrade_ops_testing
from parrot.actions._upgrades import with_patterns
from support.scripted import scripted_recovery
from support.world import write_files

SCENARIO = """\
«¦import dataclasses
»import datetime
import types

import ops
import pytest
from scenario import Container, Context, «ExecOutput¦Exec», Mount, Relation, State, Storage

META = {"name": "a", "containers": {"web": {}}, "requires": {"db": {"interface": "db"}}, "storage": {"data": {"type": "filesystem"}}}


class Runner:
    def run(self, name, state): ...
    def manager(self, name, state): ...
    def replace(self, leader): ...


@pytest.fixture
def ctx():
    return Context(type("Charm", (ops.CharmBase,), {}), meta=META)


def test_names(ctx):
    db = Relation("db")
    ctx.run(«"config-changed"¦ctx.on.config_changed()», State())
    ctx.run(state=State(), event=«"update_status"¦ctx.on.update_status()»)
    ctx.run(«db.joined_event¦ctx.on.relation_joined(db)», State(relations=[db]))
    Runner().run("config-changed", State())


def test_events(ctx, tmp_path):
    web = Container(
        "web",
        «¦can_connect=»True,
        mounts={"m": Mount(«¦location=»"/m", «src¦source»=tmp_path)},
        «service_status¦service_statuses»={},
        «exec_mock¦execs»={«("ls",): ExecOutput(¦Exec(("ls",), »stdout="a")},
    )
    db = Relation("db", «relation_id¦id»=7)
    data = Storage("data")
    state = State(containers=[web], relations=[db], «storage¦storages»=[data], «stored_state¦stored_states»=[])
    ctx.run(«web.pebble_ready_event¦ctx.on.pebble_ready(web)», state)
    ctx.run(«data.attached_event¦ctx.on.storage_attached(data)», state)
    out = ctx.run(«db.changed_event(remote_unit_id=0)¦ctx.on.relation_changed(db, remote_unit=0)», state)
    assert out.«relations[0]¦get_relation(db.id)».endpoint == "db"
    assert db.«relation_id¦id» == 7
    assert types.SimpleNamespace(relation_id=7, storage=1).relation_id == 7


def test_replace_and_manager(ctx):
    state = State()
    state = «state.replace(¦dataclasses.replace(state, »leader=True, workload_version="a-b".replace("-", "."))
    with ctx«.manager¦»(«"start"¦ctx.on.start()», «state.replace(¦dataclasses.replace(state, »planned_units=2)) as manager:
        assert manager.charm.unit.is_leader()
    Runner().replace(leader=True)
    Runner().manager("start", state)
    assert datetime.date(2020, 1, 1).replace(year=2021).year == 2021
"""
ACTIONS = """\
import ops
«¦import pytest
»from scenario import «Action¦ActionFailed», Context, Secret, State


class Charm(ops.CharmBase):
    def __init__(self, framework):
        super().__init__(framework)
        framework.observe(self.on.greet_action, self.greet)

    def greet(self, event):
        event.set_results({"said": "hello"})
        if event.params.get("rude"):
            event.fail("no")


CTX = Context(Charm, meta={"name": "a"}, actions={"greet": {"params": {"rude": {"type": "boolean"}}}})


def test_results():
    secret = Secret(id="secret:a", «contents={0: {"a": "b"}}, revision=0¦tracked_content={"a": "b"}»)
    out = CTX.«run_action("greet"¦run(CTX.on.action("greet")», State(secrets=[secret]))
    «assert out.success is True  ¦»# with a secret
    assert «out.results¦CTX.action_results» == {"said": "hello"}
    assert not out«.state¦».leader


def test_failure():
    action = «Action¦CTX.on.action»("greet", params={"rude": True})
    «out = CTX.run_action(action, State())
    assert not out.success¦with pytest.raises(ActionFailed) as out:
        CTX.run(action, State())»
    assert out.«failure¦value.message» == "no"
"""
JUBILANT = """\
import pytest
from pytest_jubilant import «TempModelFactory¦JujuFactory»


@pytest.mark.«setup¦juju_setup»
def test_factory(«temp_model_factory¦juju_factory»: «TempModelFactory¦JujuFactory»):
    setup = "temp_model_factory"
    assert «temp_model_factory¦juju_factory».get_juju and setup


@pytest.mark.«teardown¦juju_teardown»
@pytest.mark.usefixtures("«temp_model_factory¦juju_factory»")
def test_marked(): ...
"""
PYDANTIC = """\
«¦import re
»from typing import Optional

import pydantic
import pytest
from pydantic import BaseModel, Field, conlist

URL = "https://example.com/search?regex=true&min_items=1"
OPTIONS = dict(regex="a", min_items=1)
ZONE = "a|b"


class Config(BaseModel):
    name: str = Field("a", «regex="^a$"¦pattern=re.compile("^a$")», description="not regex=a")
    zone: Optional[str] = Field(None, «regex=ZONE¦pattern=re.compile(f"^(?:{ZONE})")»)
    host: pydantic.constr(«regex=r"(?!hh)h"¦pattern=re.compile(r"^(?:(?!hh)h)")») = "h"
    ports: conlist(int, «min_items¦min_length»=1, «max_items¦max_length»=2) = [1]


def test_the_same_values_are_accepted():
    Config(name="a" + chr(10), zone="bc", host="ho", ports=[1, 2])
    for bad in ({"name": "ab"}, {"zone": "cb"}, {"host": "oh"}, {"host": "hh"}, {"ports": []}):
        with pytest.raises(pydantic.ValidationError):
            Config(**bad)
"""
PYTHON = """\
import configparser
import io
import «pipes¦shlex»
import types
import unittest
from configparser import «SafeConfigParser¦ConfigParser»

HELP = "pipes.quote, self.assertEquals and SafeConfigParser"


class TestOld(unittest.TestCase):
    def test_aliases(self):
        self.«assertEquals¦assertEqual»(«pipes¦shlex».quote("a b"), "'a b'")
        self.«assertRegexpMatches¦assertRegex»(HELP, "quote")
        self.«failIf¦assertFalse»(types.SimpleNamespace(assertEquals=0).assertEquals)

    def test_parser(self):
        parser = configparser.«SafeConfigParser¦ConfigParser»()
        parser.«readfp¦read_file»(io.StringIO("[a]"))
        self.assertIsInstance(parser, «SafeConfigParser¦ConfigParser»)
        types.SimpleNamespace(readfp=str).readfp(1)
"""


def sides(case):
    return [re.sub(r"(?s)«(.*?)¦(.*?)»", side, case) for side in (r"\1", r"\2")]


def rewritten(recovery):
    """The files once the rules have followed each other, and the names of those that helped."""
    run, history = recovery.run, recovery.history
    for rule in (each for each in run.rules if each.is_of_the_pack):
        if (captures := run.match(rule, run.facts(history.failure))) is not None:
            site = run.site(history.tree, history.failure)
            if (tree := apply_with_care(run, history, site, rule, captures)) != history.tree:
                steps = Fixers(run, history).follow(
                    Attempt(rule.name), history.tree, tree, history.failure
                )
                assert not steps[-1].left.log.red_commands, steps[-1].left.log.output
                return site.read("tests/test_it.py"), {step.attempt.rule for step in steps}
    pytest.fail(history.failure.log.output)


@pytest.mark.parametrize(
    ("case", "rules"),
    [
        (SCENARIO, {"ops_testing_7"}),
        (ACTIONS, {"ops_testing_7"}),
        (JUBILANT, {"pytest_jubilant_2"}),
        (PYDANTIC, {"pydantic_regex", "pydantic_items"}),
        (PYTHON, {"pipes_removed", "unittest_aliases", "configparser_names"}),
    ],
    ids=["ops.testing", "actions", "pytest-jubilant", "pydantic", "Python"],
)
def test_a_break_is_mended_and_look_alikes_are_left_alone(tmp_path, toolshed, case, rules):
    old, new = sides(case)
    write_files(tmp_path, {"before/test_it.py": old})
    # Scenario 6 syncs a database to its temporary folder, which on a busy disk can take minutes.
    environ = os.environ | {"TMPDIR": "/dev/shm"}
    pytest_before = toolshed.bin("old libraries") / "pytest"
    assert (
        subprocess.run([pytest_before, "-q"], cwd=tmp_path / "before", env=environ).returncode == 0
    )
    files = {
        "tests/test_it.py": old,
        "envs/unit": f"{toolshed.bin('new libraries')}/pytest tests",
        ".gitignore": "__pycache__\n",
    }
    with scripted_recovery(tmp_path, files, "unit") as recovery:
        assert rewritten(recovery) == (new, rules)


@pytest.mark.parametrize(
    "field",
    [
        'a: list[str] = Field(regex="a")',
        'a: str = Field(regex="(?i)a")',
        "a: str = Field(regex=settings.PATTERN)",
        'a: constr(regex="a", to_lower=True)',
    ],
)
def test_a_regex_with_no_sure_equivalent_is_left(field):
    text = f"from pydantic import Field, constr\n\nclass A:\n    {field}\n"
    assert with_patterns(text) == text


@pytest.mark.parametrize(
    "other",
    [
        {".github/workflows/ci.yaml": "run: tox -e integration -- -m 'not setup'\n"},
        {"pytest.ini": "[pytest]\nmarkers =\n    setup: makes the database\n"},
        {"tests/conftest.py": 'def f(item):\n    item.get_closest_marker("setup")\n'},
    ],
)
def test_a_marker_that_the_repository_relies_on_keeps_its_name(tmp_path, other):
    text = "import pytest\n\npytestmark = [pytest.mark.setup, pytest.mark.teardown]\n"
    files = other | {"tests/test_it.py": text, "envs/lint": "exit 1"}
    with scripted_recovery(tmp_path, files) as recovery:
        site = recovery.run.site(recovery.history.tree, recovery.history.failure)
        rename_jubilant_markers(site)
        assert site.read("tests/test_it.py") == text.replace("teardown", "juju_teardown")


def test_the_upgrade_of_tests_leaves_the_source_alone(tmp_path):
    said = '{}:1: error: "Model" has no attribute "storage"  [attr-defined]'
    paths = "src/a.py", "tests/test_a.py"
    lint = "".join(f"echo '{said.format(path)}'; " for path in paths)
    files = dict.fromkeys(paths, "model.storage\n") | {"envs/lint": f"echo + mypy; {lint}exit 1"}
    with scripted_recovery(tmp_path, files) as recovery:
        site = recovery.run.site(recovery.history.tree, recovery.history.failure)
        upgrade_ops_testing(site)
        assert [change.path for change in site.fix_so_far()] == ["tests/test_a.py"]


HELPERS = """\
import pytest
from pytest_jubilant import TempModelFactory, get_resources
from pytest_jubilant import pack as pack_charm

RESOURCES = get_resources("charm")


def test_resources(temp_model_factory: TempModelFactory):
    assert RESOURCES == {"image": "nginx:1"}
    assert get_resources() is None


def test_pack():
    assert pack_charm("charm", platform="arm64").read_text() == "arm64"
    with pytest.raises(ValueError):
        pack_charm("charm")
"""
CHARMCRAFT = """\
#!/bin/sh
case "$*" in *"--platform arm64") platforms=arm64 ;; *) platforms="amd64 arm64" ;; esac
for each in $platforms; do printf $each > c_$each.charm; echo "Packed c_$each.charm" >&2; done
"""


def test_the_helpers_that_pytest_jubilant_dropped_are_defined_to_work_as_before(tmp_path, toolshed):
    charm = {
        "tests/test_it.py": HELPERS,
        "tests/look_alike.py": "from struct import pack\n\nassert pack\n",
        "charm/charmcraft.yaml": "resources:\n  image:\n    upstream-source: nginx:1\n",
    }
    write_files(tmp_path / "before", charm | {"bin/charmcraft": CHARMCRAFT})
    (tmp_path / "before/bin/charmcraft").chmod(0o755)
    command = f"PATH={tmp_path}/before/bin:$PATH {{}}/pytest tests"
    old, new = (command.format(toolshed.bin(f"{age} libraries")) for age in ("old", "new"))
    assert subprocess.run(old, shell=True, cwd=tmp_path / "before").returncode == 0

    files = charm | {"envs/unit": new, ".gitignore": "__pycache__\n*.charm\n"}
    with scripted_recovery(tmp_path, files, "unit") as recovery:
        text, rules = rewritten(recovery)
        assert (
            recovery.run.site(recovery.history.tree, recovery.history.failure).read(
                "tests/look_alike.py"
            )
            == charm["tests/look_alike.py"]
        )
    assert rules == {"pytest_jubilant_helpers", "pytest_jubilant_2"}
    assert (
        "import JujuFactory\n\n\ndef " in text
        and "return Path(root, files[0]).resolve()\n\n\nRES" in text
    )
