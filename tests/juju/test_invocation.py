import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings
from parrot._juju.invocation import Invocation
from parrot._juju.suite import Suite
from parrot._juju.suite_inspection import JUBILANT_1, JUBILANT_2, OPERATOR, SuiteInfo
from support.world import write_files

NAME = "parrot-app-test-a"
BUILD = Path("/b/app_amd64.charm")


def invocation(options, extra="", *, file="test_a.py", charm="app", env_args="", **stated):
    info = SuiteInfo(frozenset(options), tuple(env_args.split()), pass_env=("CHARM_*", "KEEP"))
    suite = Suite(charm, Path("tests/integration", file))
    return Invocation(suite, info, CharmSettings(**stated), tuple(shlex.split(extra)))


@pytest.mark.parametrize(
    ("options", "added", "is_made_first"),
    [
        (JUBILANT_2, "--juju-model parrot-app --no-juju-teardown", True),
        (JUBILANT_1, f"--model {NAME} --keep-models", True),
        (
            JUBILANT_2 | OPERATOR,
            f"--juju-model parrot-app --model {NAME} --no-juju-teardown --keep-models",
            True,
        ),
        ({"--juju-model", "--charm_path"}, f"--charm_path={BUILD} --juju-model {NAME}", True),
        ({"--model", "--charm-path", "--charm-file"}, f"--charm-file={BUILD} --model {NAME}", True),
    ],
)
def test_every_option_on_offer_leads_to_one_juju_model(options, added, is_made_first):
    found = invocation(options)
    assert shlex.join(found.posargs(BUILD)) == f"-k test_a.py {added}"
    assert (found.model, found.wants_the_model_made) == (NAME, is_made_first)
    assert found.variables(BUILD) == {"CHARM_PATH": str(BUILD)}


@pytest.mark.parametrize(
    ("options", "file", "why"),
    [({"--keep-models"}, "test_a.py", "found no option"), (JUBILANT_2, "test_A.py", "rename it")],
)
def test_a_juju_model_that_cannot_be_named_is_not_kept(options, file, why):
    found = invocation(options, file=file)
    assert found.posargs(None) == ["-k", file] and found.model is None and why in found.why_unnamed


def test_stated_options_replace_those_on_offer_and_may_be_variables():
    found = invocation(
        {*OPERATOR, "--charm-file"}, model_option="--on", keep_option="KEEP", charm_option=""
    )
    assert found.posargs(BUILD) == ["-k", "test_a.py", "--on", NAME]
    assert found.variables(None) == {"KEEP": "1"}
    assert invocation((), charm_option="CHARM_A").variables(BUILD)["CHARM_A"] == str(BUILD)
    with pytest.raises(SetupError, match=r"MODEL, which tox does not pass"):
        invocation((), model_option="MODEL")
    with pytest.raises(SetupError, match="--on, which the suite does not take"):
        found.without({"--on"})


def test_refused_options_give_way_to_the_other_majors_and_then_to_none():
    second = invocation(JUBILANT_2).without(JUBILANT_2)
    assert second.own_options == ["--model", "--keep-models"]
    assert second.without(JUBILANT_1).own_options == []


@pytest.mark.parametrize(
    ("extra", "posargs"),
    [
        ("-x -k 'a or b'", "-k 'test_a.py and (a or b)' -x --charm-file={}"),
        ("-ka -k ''", "-k 'test_a.py and (a)' --charm-file={}"),
        ("--charm-file ./ci.charm", "-k test_a.py --charm-file {}"),
        (
            "--charm-file=app-db_x.charm --charm-file=app_x.charm",
            "-k test_a.py --charm-file=app-db_x.charm --charm-file={}",
        ),
    ],
)
def test_the_users_arguments_stay_but_for_the_build_under_test(extra, posargs):
    assert shlex.join(invocation({"--charm-file"}, extra).posargs(BUILD)) == posargs.format(BUILD)


def test_a_build_that_the_env_itself_gives_is_not_given_twice():
    found = invocation({"--charm-file"}, env_args="--charm-file=own.charm")
    assert found.posargs(BUILD) == ["-k", "test_a.py"] and not found.takes_the_build


def test_a_juju_model_or_a_controller_that_the_user_names_is_noticed():
    assert invocation(OPERATOR, env_args="--model testing").users_model == "testing"
    assert invocation(JUBILANT_2, "--juju-model=mine").users_model == "mine-test-a"
    elsewhere = invocation(OPERATOR, "--controller lxd --cloud other")
    assert (elsewhere.users_model, elsewhere.controller) == (None, "lxd")
    assert not elsewhere.wants_the_model_made


def test_of_suites_with_one_name_a_path_chooses_one_and_the_name_alone_all(tmp_path):
    write_files(tmp_path, {f"tests/integration/{each}/test_a.py": "" for each in ("k8s", "vm")})
    charm, info = Charm(tmp_path, "app"), SuiteInfo(OPERATOR)
    one, both = (
        Invocation(Suite.find(charm, name), info, CharmSettings())
        for name in ("vm/test_a.py", "test_a")
    )
    assert one.posargs(None)[:2] == ["--ignore", "tests/integration/k8s/test_a.py"] and one.model
    assert both.posargs(None) == ["-k", "test_a.py"] and "the path of one" in both.why_unnamed


CHARMS = st.from_regex(r"[a-z][a-z0-9]{0,30}(-[a-z0-9]{1,30})?", fullmatch=True)
STEMS = {JUBILANT_1: r"test_[A-Za-z0-9_.-]{0,80}", JUBILANT_2: r"test_[a-z0-9_]{0,41}[a-z0-9]"}


@pytest.mark.parametrize("options", STEMS, ids=["whole", "prefixed"])
@settings(max_examples=20)
@given(data=st.data())
def test_names_of_juju_models_are_valid_and_distinct(options, data):
    charm, stem = data.draw(CHARMS), st.from_regex(STEMS[options], fullmatch=True)
    stems = data.draw(st.sets(stem, min_size=2, max_size=5)) | {"test_a_b", "test_a__b"}
    stems |= {"test_a-b", "test_A_b"} if options == JUBILANT_1 else set()
    names = {invocation(options, file=f"{stem}.py", charm=charm).model for stem in stems}
    assert len(names) == len(stems)
    assert all(re.fullmatch(r"parrot-[a-z0-9-]{0,55}[a-z0-9]", name) for name in names)
