import shlex
from pathlib import Path

import pytest

from parrot._base.errors import Refused
from parrot._juju.command_guards import juju_argv, kubectl_argv
from support.cloud_fakes.juju_flags import parse


def juju(cmd):
    argv, changes = juju_argv(shlex.split(cmd), "own", [Path("/builds/a.charm")])
    return shlex.join(argv), changes


def kubectl(cmd):
    scopes = {
        True: {"pod", "pods", "po", "sts", "configmap"},
        False: {"ns", "namespaces", "node", "pv"},
    }
    argv, changes = kubectl_argv(shlex.split(cmd), "own", scopes.get)
    return shlex.join(argv), changes


@pytest.mark.parametrize(
    ("cmd", "runs", "changes"),
    [
        ("juju status -m own --relations", "juju status -m own --relations", False),
        (
            "debug-log --include app/0",
            "juju debug-log -m own --replay --no-tail --include app/0",
            False,
        ),
        ("debug-log -n 50", "juju debug-log -m own --no-tail --limit 50", False),
        ("debug-log --replay --no-tail -n50", "juju debug-log -m own --no-tail --limit=50", False),
        ("debug-log --lines=50", "juju debug-log -m own --no-tail --limit=50", False),
        ("debug-log --n 50 --m own", "juju debug-log -m own --no-tail --limit 50", False),
        (
            "debug-log --replay --limit 5",
            "juju debug-log -m own --no-tail --replay --limit 5",
            False,
        ),
        ("config app --format=json", "juju config -m own app --format=json", False),
        ("show-secret vpn", "juju show-secret -m own vpn", False),
        ("show-model", "juju show-model own", False),
        ("models --format json", "juju models --format json", False),
        ("wait-for unit app/0", "juju wait-for unit -m own app/0", False),
        ("config app port=1", "juju config -m own app port=1", True),
        ("integrate a:db b", "juju integrate -m own a:db b", True),
        ("remove-relation a b", "juju remove-relation -m own a b", True),
        ("exec --unit a/0 -- python3 -m x", "juju exec -m own --unit a/0 -- python3 -m x", True),
        ("ssh --container c a/0 ls /", "juju ssh -m own --container c a/0 ls /", True),
        ("refresh a --path /builds/a.charm", "juju refresh -m own a --path /builds/a.charm", True),
    ],
)
def test_juju_commands_on_the_test_model_run(cmd, runs, changes):
    assert juju(cmd) == (runs, changes)
    _, command, *args = runs.split()
    for version in ["3.6"] if command == "wait-for" else ["3.6", "4.0"]:
        flags, words = parse(version, command, args)
        assert flags.get("model") == ["own"] or words == ["own"] or command == "models"


@pytest.mark.parametrize(
    "cmd",
    """status -m other; status -mother; status --model=other; status -Bm other; -m other status
    status -m own -m other; ssh -m controller 0; show-model other; models -c other; switch other
    destroy-model own; add-model x; kill-controller c; controller-config; model-defaults a=b
    credentials --show-secrets; show-controller --show-password; add-user x; grant x admin own
    consume other.db; integrate a other.db; relate a ctl:admin/other.db; offer a:db; migrate own c
    show-secret vpn --reveal; exec --unit a/0 -- secret-get x; debug-log --tail; status --watch 1s
    debug-hooks a/0; scp /etc/passwd a/0:; config a key=@/etc/passwd; config a --file x
    status -o x; refresh a --path /tmp/other.charm; deploy ./bundle.yaml; add-secret s k#file=x
    debug-log --firehose; debug-log --firehose=true -n 5; debug-log --retry; status --m other
    status --m=other; status --o x; status --log-file x; model-secret-backend x
    model-config extra-info=x; model-config --reset extra-info
    wait-for model other; juju""".replace("\n", ";").split(";"),
)
def test_other_juju_commands_are_refused(cmd):
    with pytest.raises(Refused):
        juju(cmd)


@pytest.mark.parametrize(
    ("cmd", "changes"),
    [
        ("get pods -o yaml", False),
        ("get pods -ojsonpath={.items}", False),
        ("get pods -A -o wide", False),
        ("describe node x", False),
        ("logs p -c app -p --tail=9", False),
        ("rollout status sts/app", False),
        ("rollout restart sts/app", True),
        ("delete po p", True),
        ("exec p -- tail -n 5 /log", True),
    ],
)
def test_kubectl_commands_in_the_namespace_run(cmd, changes):
    assert kubectl(f"kubectl -n own {cmd}") == (
        f"kubectl -n own {shlex.join(cmd.split())}",
        changes,
    )


@pytest.mark.parametrize(
    "cmd",
    """get pods -n other; get pods -n=other; get pods --namespace other; get pods -Rn other
    -n other get pods; get pods --context c; get pods -s https://127.0.0.1:1; get pods --as=root
    get --raw /api; describe pods -A; get pods -Aoyaml; get cm --all-namespaces --output json
    delete pods --all --all_namespaces; delete ns own; delete pod,ns x; delete --now ns x
    label node x a=b; delete namespaces.v1. x; drain x; config view --raw; cp p:/a b; proxy
    get secrets; get pods,secrets; get secret/x; describe Secrets.v1 x; create token default
    exec p -- cat /var/run/secrets/token; apply -f x.yaml; delete -f x.yaml; get pods -w
    logs p --follow; exec -it p -- sh; create configmap x --from-file=/etc/passwd
    get pods -o go-template-file=/etc/passwd; run x --image=x --overrides={}""".replace(
        "\n", ";"
    ).split(";"),
)
def test_other_kubectl_commands_are_refused(cmd):
    with pytest.raises(Refused):
        kubectl(cmd)
