"""Integration suites: real tox, pytest-bdd and jubilant, over a fake juju and a real kubectl."""

import json
import shutil

from support.cloud import BUILD, CRASH, MODEL, SUITE, TEST, Cloud, example_files
from support.model import call, done, edit, give_up
from support.runner import ActionRun
from support.servers import kubernetes

CRASH_FIX = edit("src/charm.py", 'config["prot"]', 'config["port"]')
WRONG_DEFAULT = {"charmcraft.yaml": lambda text: text.replace("default: 8080", "default: 80800")}


def test_destroy_model_removes_the_suites_own_and_no_other(world):
    cloud = Cloud(world)
    cloud.download_build()
    others = ["production", MODEL, f"{MODEL}-ha", f"{MODEL}-monitoring"]
    for name in others:
        cloud.run("juju", "add-model", name)
    assert world.parrot("integration", *SUITE[1:], "--destroy-model").outcome == (0, "passed")
    assert list(cloud.state["models"]) == others
    assert not any(model["apps"] for model in cloud.state["models"].values())


def test_an_unknown_suite_lists_those_that_exist(world):
    Cloud(world)
    ran = world.parrot("itest", "--suite", "test_nope.py")
    assert ran.code == 2 and "choose from test_deploy.py" in ran.stderr


def test_a_run_in_which_no_test_ran_is_not_green(world):
    Cloud(world, {TEST: "import pytest\n\n\n@pytest.mark.skip\ndef test_deploy():\n    pass\n"})
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed")
    assert "no test ran" in ran.stderr


def test_a_green_suite_with_subtests_is_green(world):
    test = "def test_deploy(subtests):\n    for n in range(4):\n        with subtests.test(n=n):\n            assert n < 4\n"
    Cloud(world, {TEST: test})
    ran = world.parrot(*SUITE)
    assert "4 subtests passed" in ran.stdout and ran.outcome == (0, "passed")


def test_evidence_leads_the_comment_and_a_hook_error_is_not_retried(world):
    as_timeout = {TEST: lambda text: text.replace("error=jubilant.any_error, ", "")}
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


def test_a_retry_does_not_pass_by_skipping_set_up_that_never_finished(world):
    deploy = "resources=resources)\n"
    never_finishes = f'{deploy}        raise ConnectionError("connection refused")\n'
    cloud = Cloud(world, {TEST: lambda text: text.replace(deploy, never_finishes)})
    cloud.download_build()
    ran = world.parrot(*SUITE)
    assert ran.outcome == (1, "unhealed")
    assert len(cloud.calls("juju deploy")) == ran.report["tox_runs"] > 1


def test_the_actions_second_step_takes_over_the_juju_model_of_its_first(world):
    cloud = Cloud(world, CRASH)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    cloud.run("juju", "add-model", MODEL)
    inputs = {"collection": "itest", "charm-path": world.charm_dir, "suite": "test_deploy.py"}
    ran = ActionRun(world, inputs | {"destroy-model": "true"})
    assert ran.code == 1 and "KeyError: 'prot'" in world.github.comments[0]["body"]
    assert list(cloud.state["models"]) == [MODEL] and len(cloud.calls("juju deploy")) == 1


def test_a_refresh_that_changes_nothing_stops_the_recovery(world, model):
    cloud = Cloud(world, CRASH)
    cloud.download_build()
    cloud.set(ignore_refresh=True)
    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"PARROT_JUJU_TIMEOUT": "2"})
    assert ran.outcome == (1, "unhealed")
    assert "did not take effect" in ran.report["notes"][0] and model.requests == []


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
    assert cloud.leavings == []
    assert (build.read_bytes(), build.stat().st_mtime_ns) == before
    assert len(cloud.calls("juju deploy")) == 2  # retry_test reused it, and review did not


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
    assert ran.report["flags"] == [f"the tests are changed: serving in {world.charm_dir}/{TEST}"]


def test_a_model_can_pack_and_deploy_its_fix_with_no_ci_build_to_go_back_to(world, model):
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
        call("run_test_cmd", cmd="pytest tests/integration --collect-only -q"),
        done(),
    )
    ran = world.parrot(*SUITE, env=model.variables("openai-chat") | {"CHARM_PATH": None})
    assert ran.outcome == (1, "healed")
    assert model.results[2].startswith("exit 0") and "1 test collected" in model.results[3]
    assert len(cloud.calls("charmcraft pack")) == 1


def test_green_after_changing_the_live_model_is_unhealed(world, model):
    cloud = Cloud(world, WRONG_DEFAULT)
    world.event("push", {}, "refs/heads/main", cloud.sha)
    cloud.download_build()
    model.script(
        call("run_juju_cmd", cmd="config greeter port=8080"), call("retry_test"), done(), done()
    )

    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))

    assert model.results[1].startswith("The suite passes")
    assert ran.outcome == (1, "unhealed")
    assert f"juju config -m {MODEL} greeter port=8080" in world.github.comments[0]["body"]


def test_an_idle_diff_gets_no_credit_for_a_change_to_the_live_model(world, model):
    cloud = Cloud(world, WRONG_DEFAULT)
    cloud.download_build()
    idle = edit("src/charm.py", "is listening on", "listens on")
    model.script(call("run_juju_cmd", cmd="config greeter port=8080"), idle, done(), done())
    ran = world.parrot(*SUITE, env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed")
    assert cloud.app()["config"] == {}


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
