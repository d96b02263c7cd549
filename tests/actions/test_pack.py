"""The shipped rewrites, on the real libraries from before and after each break.

In each case, `«old¦new»` is what must change. The rest, look-alikes included, must not.
"""

import os
import re
import subprocess

import pytest

from parrot._python.ops_testing import with_ops_testing_upgraded
from parrot.actions import define_jubilant_helpers, rename_jubilant_markers, upgrade_ops_testing
from parrot.actions._upgrades import with_patterns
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


@pytest.mark.matrix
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
def test_a_break_is_fixed_and_look_alikes_are_left_alone(heal, tmp_path, toolshed, case, rules):
    old, new = sides(case)
    write_files(tmp_path, {"before/test_it.py": old})
    # Scenario 6 syncs a database to its temporary folder, which on a busy disk can take minutes.
    environ = os.environ | {"TMPDIR": "/dev/shm"}
    pytest_before = toolshed.bin("old libraries") / "pytest"
    assert (
        subprocess.run([pytest_before, "-q"], cwd=tmp_path / "before", env=environ).returncode == 0
    )

    healed = heal({"tests/test_it.py": old}, venvs=["new libraries"], unit=["pytest tests"])

    assert (healed.outcome, healed.files) == ("healed", {"tests/test_it.py": new})
    assert set(healed.report["rules"]) == rules


def test_actions_are_upgraded_without_a_word_from_the_failure():
    old, new = sides(ACTIONS)
    assert with_ops_testing_upgraded(old, {}) == new


def test_a_regex_becomes_an_anchored_pattern():
    old, new = sides(PYDANTIC)
    assert with_patterns(old) == new.replace("_length", "_items")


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
def test_a_marker_that_the_repository_relies_on_keeps_its_name(new_site, other):
    text = "import pytest\n\npytestmark = [pytest.mark.setup, pytest.mark.teardown]\n"
    site = new_site(other | {"tests/test_it.py": text})
    rename_jubilant_markers(site)
    assert site.read("tests/test_it.py") == text.replace("teardown", "juju_teardown")


def test_the_upgrade_of_tests_leaves_the_source_alone(new_site):
    paths = "src/a.py", "tests/test_a.py"
    errors = (
        f'{path}:1: error: "Model" has no attribute "storage"  [attr-defined]' for path in paths
    )
    site = new_site(dict.fromkeys(paths, "model.storage\n"), "\n".join(["+ mypy", *errors]))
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


def test_only_pytest_jubilants_helpers_are_defined_after_the_imports(new_site):
    site = new_site({"tests/test_it.py": HELPERS, "tests/a.py": "from struct import pack\n"})
    define_jubilant_helpers(site)
    (change,) = site.fix_so_far()
    assert "import TempModelFactory\n\n\ndef get_resources(" in change.new
    assert "return Path(root, files[0]).resolve()\n\n\nRESOURCES" in change.new


@pytest.mark.matrix
def test_the_helpers_that_pytest_jubilant_dropped_work_as_before(heal, tmp_path, toolshed):
    charm = {
        "tests/test_it.py": HELPERS,
        "charm/charmcraft.yaml": "resources:\n  image:\n    upstream-source: nginx:1\n",
    }
    write_files(tmp_path / "before", charm | {"bin/charmcraft": CHARMCRAFT})
    (tmp_path / "before/bin/charmcraft").chmod(0o755)
    path = {"PATH": f"{tmp_path}/before/bin:{heal.world.env['PATH']}"}
    old = [toolshed.bin("old libraries") / "pytest", "tests"]
    assert subprocess.run(old, cwd=tmp_path / "before", env=os.environ | path).returncode == 0

    healed = heal(charm, venvs=["new libraries"], env=path, unit=["pytest tests"])

    assert healed.outcome == "healed"
    assert set(healed.report["rules"]) == {"pytest_jubilant_helpers", "pytest_jubilant_2"}
