"""Whole runs on a red integration suite: real tox and pytest, over a fake juju and charmcraft."""

import json
import shutil

import pytest

from support.cloud import (
    ARCH,
    BUILD,
    CRASH,
    MODEL,
    SUITE,
    TEST,
    Cloud,
    example_files,
    fix_with_a_rule,
    in_the_last_env,
    on_machines,
)
from support.model import call, done, edit, give_up
from support.servers import kubernetes
from support.world import write_files

CRASH_FIX = edit("src/charm.py", 'config["prot"]', 'config["port"]')
WRONG_DEFAULT = {"charmcraft.yaml": lambda text: text.replace("default: 8080", "default: 80800")}


@pytest.mark.matrix
def test_a_run_in_which_no_test_ran_is_not_green(world):
    Cloud(world, {TEST: "import pytest\n\n\n@pytest.mark.skip\ndef test_deploy():\n    pass\n"})
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed")
    assert "no test ran" in ran.stderr


def test_evidence_leads_the_comment_and_a_hook_error_is_not_retried(world):
    as_timeout = {TEST: lambda text: text.replace('"greeter") ==', '"greeter", False) ==')}
    cloud = Cloud(world, CRASH | as_timeout)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()

    ran = world.parrot(*SUITE)

    assert "TimeoutError" in ran.stdout
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    (comment,) = world.github.comments
    assert comment["on"] == cloud.sha
    lead = comment["body"].split("\n\n")[1]
    assert (
        lead.startswith("**Likely cause:** `greeter/0 is in error") and "KeyError: 'prot'" in lead
    )
    assert "<details><summary>Charm traceback</summary>" in comment["body"]
    assert "forced it on greeter/0, in error" in ran.stderr


def test_a_transient_is_flaky(world):
    cloud = Cloud(world)
    cloud.download_build()
    cloud.set(transients=["connection is shut down"])
    ran = world.parrot(*SUITE)
    assert ran.outcome == (0, "flaky")
    assert f"the CI build {BUILD}" in ran.report["verified"][0]


@pytest.mark.matrix
def test_a_retry_does_not_pass_by_skipping_set_up_that_never_finished(world):
    deploy = '={image}")\n'
    never_finishes = f'{deploy}        raise ConnectionError("connection refused")\n'
    cloud = Cloud(world, {TEST: lambda text: text.replace(deploy, never_finishes)})
    cloud.download_build()
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed")
    assert len(cloud.calls("juju deploy")) == ran.report["tox_runs"] > 1


@pytest.mark.matrix
def test_a_refresh_that_changes_nothing_stops_the_recovery(world, model):
    cloud = Cloud(world, CRASH)
    cloud.download_build()
    cloud.set(ignore_refresh=True)
    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"PARROT_JUJU_TIMEOUT": "0.5"})
    assert ran.outcome == (1, "unhealed")
    assert "did not take effect" in ran.report["notes"][0] and model.requests == []


@pytest.mark.matrix
def test_a_fix_is_verified_against_a_charm_packed_from_it(world, model):
    with_cross_checks = {"pyproject.toml": example_files()["pyproject.toml"]}
    cloud = Cloud(world, CRASH | with_cross_checks)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    build = cloud.download_build()
    before = build.read_bytes(), build.stat().st_mtime_ns
    model.script(call("retry_test"), call("run_juju_cmd", cmd="debug-log -n 50"), CRASH_FIX, done())

    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))

    assert ran.outcome == (1, "healed")
    assert {"run_juju_cmd", "run_kubectl_cmd", "pack_charm", "retry_test"} < model.requests[0].tools
    assert model.results[0].startswith("The suite fails") and "KeyError" in model.results[1]
    pull = world.fix_pull()
    assert "against a build packed from this fix" in pull["body"]
    assert "`tox -e unit` passes" in pull["body"] and world.changed_by(pull) == ["src/charm.py"]
    assert "prot" not in cloud.app()["files"]["src/charm.py"]
    assert cloud.calls("charmcraft") == ["charmcraft pack", "charmcraft clean"]
    assert cloud.leftovers == []
    assert (build.read_bytes(), build.stat().st_mtime_ns) == before
    assert len(cloud.calls("juju deploy")) == 2  # retry_test reused it, and review did not


@pytest.mark.matrix
def test_a_hollow_assertion_is_refused_and_any_other_change_to_the_suite_is_flagged(world, model):
    cloud = Cloud(world, {"src/charm.py": lambda text: text.replace("serving on", "listening on")})
    cloud.download_build()
    expected = '"serving on port 8080"'
    model.script(
        edit(TEST, expected, f"{expected} or True"),
        done(),
        edit(TEST, f"{expected} or True", '"listening on port 8080"'),
        done(),
    )
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    assert "cannot fail" in model.results[1] and ran.outcome == (1, "healed")
    assert ran.report["flags"] == [
        f"the tests are changed: test_deploy in {world.charm_dir}/{TEST}"
    ]


@pytest.mark.matrix
def test_an_llm_can_pack_and_deploy_its_fix_with_no_ci_build_to_go_back_to(world, model):
    packs = f'os.environ.get("CHARM_PATH", "./{BUILD}")'
    cloud = Cloud(
        world, CRASH | {TEST: lambda text: text.replace('os.environ["CHARM_PATH"]', packs)}
    )
    cloud.download_build()
    model.script(
        CRASH_FIX,
        call("pack_charm"),
        lambda request: call(
            "run_juju_cmd", cmd=f"refresh greeter --path {request.last.split()[-1]}"
        ),
        call("run_test_cmd", cmd="pytest -p small_juju_plugin tests/integration --collect-only -q"),
        done(),
    )
    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"CHARM_PATH": None})
    assert ran.outcome == (1, "healed")
    assert model.results[2].startswith("exit 0") and "1 test collected" in model.results[3]
    assert len(cloud.calls("charmcraft pack")) == 1


@pytest.mark.matrix
def test_a_change_to_the_live_juju_model_earns_no_credit_with_or_without_an_idle_diff(world, model):
    cloud = Cloud(world, WRONG_DEFAULT)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    idle = edit("src/charm.py", "is listening on", "listens on")
    configure = call("run_juju_cmd", cmd="config greeter port=8080")
    model.script(configure, call("retry_test"), done(), idle, done(), done())

    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))

    assert model.results[1].startswith("The suite passes")
    assert ran.outcome == (1, "unhealed") and cloud.app()["config"] == {}
    assert f"juju config -m {MODEL} greeter port=8080" in world.github.comments[0]["body"]


@pytest.mark.matrix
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
        CRASH_FIX,
        done(),
    )

    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"CHARM_PATH": str(hidden)})

    assert ran.outcome == (1, "healed") and "ubuntu@22.04" in ran.report["verified"][0]
    files = cloud.app()["files"]
    assert files["version"] == "rev7" and {".env", ".envs/local", "src/draft.py"}.isdisjoint(files)
    assert set(cloud.calls("charmcraft")) == {"charmcraft pack", "charmcraft clean"}
    assert cloud.leftovers == [] and (world.charm / ".env").exists()


@pytest.mark.matrix
def test_a_subordinate_in_error_is_the_cause_and_is_forced_with_no_kubectl(world, model):
    def with_a_principal(text):
        steps = (
            ')\n        juju("deploy", "ubuntu")\n        juju("integrate", "greeter", "ubuntu")'
        )
        return text.replace(', f"--resource=greeter-image={image}")', steps)

    charm = on_machines(is_subordinate=True, crashes=True)
    cloud = Cloud(world, charm | {TEST: with_a_principal}, type="iaas")
    write_files(cloud.bin, {"kubectl": f"#!/bin/sh\ntouch {world.folder}/kubectl-ran\n"})
    (cloud.bin / "kubectl").chmod(0o755)
    cloud.download_build()
    model.script(
        call("run_kubectl_cmd", cmd="get pods"),
        call("run_juju_cmd", cmd="debug-log --firehose"),
        CRASH_FIX,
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


def test_a_fix_to_an_oci_resource_is_tried_and_proven_on_new_deployments(world, model):
    reads_it = 'open("charmcraft.yaml").read().split("upstream-source: ")[1].split()[0]'
    files = {
        "charmcraft.yaml": lambda text: text.replace("http-echo:1.0", "http-echo:missing"),
        TEST: lambda text: text.replace('"hashicorp/http-echo:1.0"', reads_it),
    }
    cloud = Cloud(world, files)
    cloud.download_build()
    model.script(edit("charmcraft.yaml", "echo:missing", "echo:1.0"), call("retry_test"), done())

    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))

    # After a refresh, the application would still have the missing image.
    assert model.results[1].startswith("The suite passes")
    assert ran.outcome == (1, "healed") and "OCI image pull error" in ran.report["cause"]
    assert len(cloud.calls("juju deploy")) == 3


@pytest.mark.matrix
def test_a_fix_to_an_images_recipe_is_never_called_proven(world, model):
    cloud = Cloud(world, {"rockcraft.yaml": "name: echo\n"}, transients=["the image is broken"])
    cloud.download_build()
    model.script(edit("rockcraft.yaml", "echo", "greeter"), done(), give_up())
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed") and "goes into an OCI image" in model.results[1]


@pytest.mark.matrix
def test_a_fix_is_not_proven_on_an_application_from_charmhub(world):
    def from_charmhub(text):
        return text.replace('os.environ["CHARM_PATH"]', '"greeter-k8s"').replace(
            '"serving on port 8080"', '""'
        )

    cloud = Cloud(world, CRASH | {TEST: from_charmhub}, transients=["the first run is red"])
    cloud.download_build()
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed") and "from Charmhub, and not the fix's" in ran.stderr
    assert cloud.calls("juju refresh") == [] and len(cloud.calls("charmcraft pack")) == 1


@pytest.mark.matrix
def test_without_a_name_a_failure_says_what_is_missing_and_a_fix_what_was_not_seen(world, model):
    finds_it = {TEST: lambda text: text.replace('os.environ["CHARM_PATH"]', f'"./{BUILD}"')}
    not_ignored = {".gitignore": ""} | in_the_last_env(" {posargs}", "")
    cloud = Cloud(world, not_ignored | finds_it | CRASH)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    model.script(call("run_juju_cmd", cmd="status"), CRASH_FIX, done())
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    missing = ran.report["evidence"]["Not collected"]
    assert "The Juju status, the debug log" in missing and "does not pass {posargs}" in missing
    assert missing in ran.stderr and model.results[0].startswith("Refused")
    assert ran.outcome == (1, "healed") and "could not see whether" in world.fix_pull()["body"]


@pytest.mark.matrix
def test_a_juju_model_that_the_user_names_is_only_read(world):
    cloud = Cloud(world, CRASH)
    cloud.download_build()
    cloud.run("juju", "add-model", "testing")
    fix_with_a_rule(world)
    ran = world.parrot(*SUITE, "--destroy-model", "--", "--model", "testing", "--keep-models")
    assert ran.outcome == (1, "healed") and "KeyError" in ran.report["cause"]
    ((name, theirs),) = cloud.state["models"].items()
    assert (name, theirs["apps"]["greeter"]["revision"]) == ("testing", 0)


@pytest.mark.matrix
def test_kubernetes_evidence_and_confinement_on_a_real_api_server(world, model, tmp_path):
    cloud = Cloud(world, WRONG_DEFAULT)
    cloud.download_build()
    container = {"name": "greeter", "image": "x", "imageID": "", "ready": False, "restartCount": 3}
    crashing = {
        "containerStatuses": [container | {"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
    }
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "e"},
        "type": "Warning",
        "reason": "BackOff",
    }
    event |= {
        "message": "Back-off restarting",
        "involvedObject": {"kind": "Pod", "name": "greeter-0", "namespace": MODEL},
    }
    (tmp_path / "event.json").write_text(json.dumps(event))
    refused = [
        "get pods -n production",
        "delete pod db -nproduction",
        "delete pods --all -A",
        "delete ns production",
        "delete pod/greeter-0 ns/production",
        "get pods -A -o yaml",
        "get secret hidden -o yaml",
        "create clusterrolebinding x --clusterrole=cluster-admin --user=x",
        "create priorityclass x --value=1",
        "logs greeter-0 -f",
    ]
    allowed = ["get pods", "get namespaces", "get pods -A", "delete pod spare"]
    model.script(*(call("run_kubectl_cmd", cmd=cmd) for cmd in refused + allowed), give_up())
    with kubernetes(tmp_path) as kubectl:
        shutil.copy(tmp_path / "kubeconfig", world.env["KUBECONFIG"])
        for namespace in (MODEL, "production"):
            kubectl("create", "namespace", namespace)
        for namespace, pod in ((MODEL, "greeter-0"), (MODEL, "spare"), ("production", "db")):
            kubectl("-n", namespace, "run", pod, "--image=x")
        kubectl("-n", MODEL, "create", "secret", "generic", "hidden", "--from-literal=a=b")
        kubectl("-n", MODEL, "create", "-f", tmp_path / "event.json")
        kubectl(
            "-n",
            MODEL,
            "patch",
            "pod",
            "greeter-0",
            "--subresource=status",
            "-p",
            json.dumps({"status": crashing}),
        )

        ran = world.parrot(
            *SUITE, env=model.variables("openai-chat") | {"KUBECACHEDIR": str(tmp_path / "cache")}
        )

        assert kubectl("get", "pods", "-A", "-o", "name").stdout.split() == [
            "pod/greeter-0",
            "pod/db",
        ]
    assert ran.report["cause"] == "container greeter of pod greeter-0 is CrashLoopBackOff"
    evidence = ran.report["evidence"]
    assert (
        "CrashLoopBackOff" in evidence["Pods"]
        and "Back-off restarting" in evidence["Kubernetes events"]
    )
    assert [result[:7] for result in model.results] == ["Refused"] * len(refused) + [
        "exit 0\n"
    ] * len(allowed)
    assert ran.report["live_commands"] == [f"kubectl -n {MODEL} delete pod spare"]
