"""Parrot's own juju and charmcraft commands, against the fakes and with no tox."""

import os

import pytest

from parrot._base.errors import ParrotError
from parrot._base.redact import Redactor
from parrot._juju import charmcraft
from parrot._juju.evidence import collect_evidence
from parrot._juju.juju_cli import (
    CannotRefresh,
    Controller,
    Lease,
    LiveModel,
    snap_can_read,
    snap_readable_build,
)
from support.cloud import ARCH, MODEL, Cloud, on_machines
from support.world import write_files


def deployed(world, files, **state):
    cloud = Cloud(world, files, type="iaas", **state)
    build = cloud.download_build()
    os.environ.update(world.env)
    live = LiveModel(MODEL, Controller("greeter-k8s", world.env, "fake"))
    live.create(Lease(MODEL, "a"))
    cloud.run("juju", "deploy", "-m", MODEL, build, "greeter")
    return cloud, live, build


def test_a_refresh_waits_until_a_subordinates_unit_has_run_its_hooks(world):
    cloud, live, build = deployed(world, on_machines(is_subordinate=True), version="4.0.14")
    cloud.run("juju", "deploy", "-m", MODEL, "ubuntu")
    cloud.run("juju", "integrate", "-m", MODEL, "greeter", "ubuntu")
    assert live.refresh(build) == f"refreshed greeter from {build.name}"
    assert cloud.app()["phases"] == [] and cloud.app("ubuntu")["revision"] == 0


def test_juju_4_cannot_refresh_a_unit_in_error(world):
    cloud, live, build = deployed(world, on_machines(crashes=True), version="4.0.14")
    with pytest.raises(CannotRefresh, match="greeter/0"):
        live.refresh(build)
    live.destroy()
    assert cloud.state["models"] == {}


def test_a_build_for_another_base_calls_for_a_new_deployment(world):
    _, live, _ = deployed(world, on_machines())
    metadata = world.charm / "charmcraft.yaml"
    metadata.write_text(metadata.read_text().replace("24.04", "22.04"))
    with pytest.raises(CannotRefresh, match="base"):
        live.refresh(*charmcraft.pack(world.charm))


def test_a_machine_that_did_not_start_is_the_cause(world):
    _, live, _ = deployed(world, on_machines(), machine_problem="no matching image")
    evidence = collect_evidence(live, Redactor())
    assert evidence.cause == "machine 0: provisioning error: no matching image"
    assert list(evidence.sections) == ["Juju status", "Machines"]


def test_the_traceback_is_that_of_the_unit_in_error(world):
    cloud, live, _ = deployed(world, on_machines(crashes=True), version="4.0.14")
    own, other = "unit-greeter-0: 12:00:01 WARNING", "unit-greeter-db-0: 12:00:01 WARNING"
    lines = [
        f"{own} unit.greeter/0.install domain:uniter Traceback (most recent call last):",
        f"{other} unit.greeter-db/0.install Traceback (most recent call last):",
        f'{own} unit.greeter/0.install domain:uniter   File "src/charm.py", line 1',
        f"{other} unit.greeter-db/0.install OSError: theirs",
        f"{own} unit.greeter/0.install domain:uniter ImportError: ours",
    ]
    models = cloud.state["models"]
    models[MODEL]["log"] = "\n".join(lines)
    cloud.set(models=models)
    assert collect_evidence(live, Redactor()).cause.endswith("after ImportError: ours")


def test_of_several_builds_the_one_that_fits_the_deployment_is_chosen(world):
    names = ["ubuntu@20.04:s390x", *(f"ubuntu@{base}:{ARCH}" for base in ("22.04", "24.04"))]
    several = f"name: greeter-k8s\nplatforms: {names}\n"
    Cloud(world, {"charmcraft.yaml": several})
    os.environ.update(world.env)
    foreign, old, new = builds = charmcraft.pack(world.charm)
    renamed = world.folder / "ci.charm"
    renamed.write_bytes(new.read_bytes())
    assert charmcraft.choose(builds, renamed, "") == new
    assert charmcraft.choose(builds, foreign, "") == foreign
    assert charmcraft.choose(builds, None, "24.04") == new
    assert charmcraft.choose(builds, None, "") == old


def test_what_keeps_charmcraft_from_packing_is_named(world):
    cloud = Cloud(world, lxd=False)
    os.environ["PATH"] = str(cloud.bin)
    with pytest.raises(ParrotError, match="lxd init"):
        charmcraft.where_it_packs({})
    (cloud.bin / "lxc").unlink()
    with pytest.raises(ParrotError, match="needs LXD"):
        charmcraft.where_it_packs({})
    assert "this machine" in charmcraft.where_it_packs({"CRAFT_BUILD_ENVIRONMENT": "host"})
    (cloud.bin / "charmcraft").unlink()
    with pytest.raises(ParrotError, match="not on PATH"):
        charmcraft.where_it_packs({"CRAFT_BUILD_ENVIRONMENT": "host"})


@pytest.mark.parametrize("folder", ["tmp", "home/.cache", "home/snap/lxd", "home/work"])
def test_a_build_that_the_snap_cannot_read_is_copied_with_those_beside_it(tmp_path, folder):
    write_files(tmp_path, {f"{folder}/a.charm": "a", f"{folder}/b.charm": "b", "home/x": ""})
    environ, build = {"HOME": str(tmp_path / "home")}, tmp_path / folder / "a.charm"
    with snap_readable_build(build, environ) as readable:
        assert snap_can_read(readable, environ) and (readable == build) == (folder == "home/work")
        assert (readable.read_text(), readable.with_name("b.charm").read_text()) == ("a", "b")
    assert build.exists() and list((tmp_path / "home").glob("parrot-*")) == []


@pytest.mark.matrix
def test_check_says_that_packing_cannot_work(world):
    Cloud(world, lxd=False)
    ran = world.parrot("check", "--charm-path", world.charm_dir)
    assert "warn  pack   itest cannot pack a fix to the charm: LXD has no disk" in ran.stdout
