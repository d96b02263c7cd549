"""What the Juju snap, charmcraft and each kind of charm demand of an integration heal."""

from support.cloud import (
    ARCH,
    CRASH,
    SUITE,
    TEST,
    Cloud,
    mend_with_a_rule,
    on_machines,
)
from support.model import call, done, edit, give_up
from support.world import write_files


def test_a_fix_is_packed_with_history_for_the_base_of_a_build_in_a_hidden_folder(new_world, model):
    def two_bases_and_a_version(text):
        platforms = f"  ubuntu@20.04:{ARCH}:\n  ubuntu@22.04:{ARCH}:\n"
        text = text.replace(f"  {ARCH}:\n", platforms)
        return text.replace("    source: .\n", "    override-build: git describe > version\n")

    world = new_world(charm_dir=".")
    cloud = Cloud(world, CRASH | {"charmcraft.yaml": two_bases_and_a_version})
    world.git("tag", "rev7")
    cloud.download_build()
    hidden = world.folder / ".cache/ci.charm"
    write_files(world.folder, {hidden: max(world.charm.glob("*.charm")).read_bytes()})
    write_files(world.charm, {".env": "PASSWORD=x\n", ".envs/local": "PASSWORD=x\n"})
    model.script(
        call("write_charm_file", path="src/draft.py", content="DRAFT = 1\n"),
        call("pack_charm"),
        call("delete_charm_file", path="src/draft.py"),
        edit("src/charm.py", 'config["prot"]', 'config["port"]'),
        done(),
    )

    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"CHARM_PATH": str(hidden)})

    assert ran.outcome == (1, "healed") and "ubuntu@22.04" in ran.report["verified"][0]
    files = cloud.app()["files"]
    assert files["version"] == "rev7" and {".env", ".envs/local", "src/draft.py"}.isdisjoint(files)
    assert set(cloud.calls("charmcraft")) == {"charmcraft pack", "charmcraft clean"}
    assert cloud.leavings == [] and (world.charm / ".env").exists()


def test_a_subordinate_in_error_is_the_cause_and_is_forced_with_no_kubectl(world, model):
    def with_a_principal(text):
        deploy = 'juju.deploy(os.environ["CHARM_PATH"], "greeter"'
        steps = (
            f'juju.deploy("ubuntu")\n        {deploy})\n        juju.integrate("greeter", "ubuntu"'
        )
        return text.replace(f"{deploy}, resources=resources", steps)

    charm = on_machines(is_subordinate=True, crashes=True)
    cloud = Cloud(world, charm | {TEST: with_a_principal}, type="iaas")
    write_files(cloud.bin, {"kubectl": f"#!/bin/sh\ntouch {world.folder}/kubectl-ran\n"})
    (cloud.bin / "kubectl").chmod(0o755)
    cloud.download_build()
    model.script(
        call("run_kubectl_cmd", cmd="get pods"),
        call("run_juju_cmd", cmd="debug-log --firehose"),
        edit("src/charm.py", 'config["prot"]', 'config["port"]'),
        done(),
    )

    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))

    assert ran.outcome == (1, "healed")
    assert ran.report["cause"].startswith("greeter/0 is in error")
    assert "Failed to start" in ran.report["evidence"]["Journal of machine 0"]
    (refresh,) = cloud.calls("juju refresh")
    assert refresh.endswith("--force-units") and cloud.calls("juju resolved")
    assert "no pods" in model.results[0] and "every Juju model" in model.results[1]
    assert not (world.folder / "kubectl-ran").exists()


def test_a_fix_to_an_oci_resource_is_proven_by_a_new_deployment(world):
    reads_it = 'open("charmcraft.yaml").read().split("upstream-source: ")[1].split()[0]'
    files = {
        "charmcraft.yaml": lambda text: text.replace("http-echo:1.0", "http-echo:missing"),
        TEST: lambda text: text.replace('"hashicorp/http-echo:1.0"', reads_it),
    }
    cloud = Cloud(world, files)
    cloud.download_build()
    mend_with_a_rule(world, "http-echo:missing", "http-echo:1.0", "charmcraft.yaml")
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "healed") and "OCI image pull error" in ran.report["cause"]
    assert cloud.app()["resources"] == {"greeter-image": "hashicorp/http-echo:1.0"}


def test_a_fix_to_an_images_recipe_is_never_called_proven(world, model):
    cloud = Cloud(world, {"rockcraft.yaml": "name: echo\n"}, transients=["the image is broken"])
    cloud.download_build()
    model.script(edit("rockcraft.yaml", "echo", "greeter"), done(), give_up())
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and "goes into an OCI image" in model.results[1]


def test_a_fix_is_not_proven_on_an_application_from_charmhub(world):
    def from_charmhub(text):
        return text.replace('os.environ["CHARM_PATH"]', '"greeter-k8s"').replace(
            '"serving on port 8080"', '""'
        )

    cloud = Cloud(world, CRASH | {TEST: from_charmhub}, transients=["the first run is red"])
    cloud.download_build()
    mend_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed") and "from Charmhub, and not the fix's" in ran.stderr
    assert cloud.calls("juju refresh") == [] and len(cloud.calls("charmcraft pack")) == 1


def test_check_says_that_packing_cannot_work(world):
    Cloud(world, lxd=False)
    ran = world.parrot("check", "--charm-path", world.charm_dir)
    assert "warn  pack   itest cannot pack a fix to the charm: LXD has no disk" in ran.stdout
