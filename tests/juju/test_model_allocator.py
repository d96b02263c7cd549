"""Which Juju models a run may take and destroy, on a controller that others use too."""

import os
from pathlib import Path

from parrot._base.settings import CharmSettings
from parrot._juju.invocation import Invocation
from parrot._juju.juju_cli import Controller, Lease
from parrot._juju.model_allocator import ModelAllocator
from parrot._juju.suite import Suite
from parrot._juju.suite_inspection import JUBILANT_2, SuiteInfo
from support.cloud import ARCH, MODEL, TEST, Cloud, example_files
from support.world import write_files


def new_job(world):
    os.environ.update(world.env)
    suite = Suite("greeter-k8s", Path(TEST))
    return ModelAllocator(Invocation(suite, SuiteInfo(JUBILANT_2), CharmSettings()), world.env)


def deploy(job, cloud):
    job.start_afresh()
    cloud.run("juju", "deploy", "-m", job.live.name, "db")
    return job.live.name


def test_two_jobs_at_once_have_a_juju_model_each_and_a_third_clears_only_a_finished_ones(world):
    cloud = Cloud(world)
    one, two, three = new_job(world), new_job(world), new_job(world)
    first, second = deploy(one, cloud), deploy(two, cloud)
    assert first == MODEL != second
    assert cloud.state["models"][first]["constraints"] == [f"arch={ARCH}"]
    in_use = cloud.state["models"][second]

    one.release(is_handed_on=False)
    three.start_afresh()
    assert one.destroy_own() == []  # though its name is in use again

    models = cloud.state["models"]
    assert models.keys() == {MODEL, second} and models[second] == in_use
    assert models[MODEL]["apps"] == {}


def test_of_two_jobs_that_both_find_the_usual_name_free_one_gets_it(world, mocker):
    cloud = Cloud(world)
    mocker.patch.object(Controller, "models", return_value={})
    assert deploy(new_job(world), cloud) == MODEL != deploy(new_job(world), cloud)


def test_only_an_expired_lease_of_the_same_suite_lets_a_juju_model_be_destroyed(world):
    cloud = Cloud(world)
    marks = {
        "parrot-killed": Lease(MODEL, "a", until=1_000_000),
        "parrot-waiting": Lease(MODEL, "b").renewed(3600),
        f"{MODEL}-ha": Lease(f"{MODEL}-ha", "c"),
        f"{MODEL}-ha-monitoring": "",
    }
    for name, mark in marks.items():
        cloud.run("juju", "add-model", name, f"--config=extra-info={mark}")
    job = new_job(world)
    assert deploy(job, cloud) == MODEL
    cloud.run("juju", "add-model", f"{MODEL}-monitoring")
    job.update_after_run(())
    assert job.destroy_own() == [MODEL, f"{MODEL}-monitoring"]
    assert list(cloud.state["models"]) == list(marks)[1:]


def test_a_refresh_reaches_every_app_of_the_charm_and_no_other(world):
    cloud, other = Cloud(world), world.folder / "other"
    files = {name: text.replace("greeter-k8s", "other") for name, text in example_files().items()}
    write_files(other, files)
    cloud.run("charmcraft", "pack", "-p", other)
    build, job = cloud.download_build(), new_job(world)
    job.start_afresh()
    for app, charm in {"a": build, "b": build, "c": next(other.glob("*.charm"))}.items():
        cloud.run("juju", "deploy", "-m", MODEL, charm, app, "--resource=greeter-image=x")
    job.live.refresh(build)
    assert [cloud.app(name)["revision"] for name in "abc"] == [1, 1, 0]


def test_another_process_takes_over_a_kept_juju_model_from_the_log(world):
    cloud, first, second = Cloud(world), new_job(world), new_job(world)
    deploy(first, cloud)
    first.release(is_handed_on=True)
    second.take_over(f"1 failed{first.handover_line}")
    assert second.live.name == MODEL and second.destroy_own() == [MODEL]


def test_a_juju_model_that_a_log_only_names_is_read_unless_another_run_has_it(world):
    cloud, first, second, third = Cloud(world), new_job(world), new_job(world), new_job(world)
    deploy(first, cloud)
    first.release(is_handed_on=False)
    second.take_over(first.handover_line)
    assert second.last_used is None and second.destroy_own() == []

    first.destroy_own()
    cloud.run("juju", "add-model", MODEL)
    third.take_over(f"pytest --model {MODEL}")
    assert (third.last_used.name, third.live, third.destroy_own()) == (MODEL, None, [])


def test_the_suite_chooses_if_the_controller_adds_no_juju_model(world):
    Cloud(world, is_down=True)
    job = new_job(world)
    job.start_afresh()
    assert job.live is None and "no route to host" in job.why_no_model
    assert job.foreign_deployments() is None
