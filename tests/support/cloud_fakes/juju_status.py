"""`juju status --format json`, with the keys that Juju gives each kind of charm.

A Kubernetes unit has an address and no machine. A subordinate application has no `units`: they
stand under those of its principals, and have no machine either.
"""

SINCE = "09 Jun 2026 11:14:50Z"


def _state(current, message="", **more):
    return {"current": current, **({"message": message} if message else {}), "since": SINCE, **more}


def _unit(app, version):
    unit = {
        "workload-status": _state(**app["status"]),
        "juju-status": _state("idle", version=version),
        "leader": True,
    }
    # After a refresh: the old revision, a moment of calm, and only then the hooks.
    match app["phases"].pop(0) if app.get("phases") else None:
        case "old":
            unit["upgrading-from"] = f"local:{app['charm']}-{app['revision'] - 1}"
        case "hooks":
            unit["juju-status"] = _state("executing", "running upgrade-charm hook", version=version)
    if app.get("left_behind"):
        unit["upgrading-from"] = f"local:{app['charm']}-{app['revision'] - 1}"
    return unit


def _machine(number, problem, version):
    if problem:
        return {
            "juju-status": _state("down", "agent is not communicating with the server"),
            "instance-id": "pending",
            "machine-status": _state("provisioning error", problem),
            "base": {"name": "ubuntu", "channel": "24.04"},
        }
    return {
        "juju-status": _state("started", version=version),
        "hostname": f"juju-0a1b2c-{number}",
        "instance-id": f"juju-0a1b2c-{number}",
        "machine-status": _state("running", "Running"),
        "base": {"name": "ubuntu", "channel": "24.04"},
    }


def status_of(state, name):
    version, is_kubernetes = state["version"], state["type"] == "caas"
    deployed, apps, machines = state["models"][name]["apps"], {}, {}
    for app_name, app in deployed.items():
        is_local = "files" in app
        apps[app_name] = entry = {
            "charm": f"local:{app['charm']}-{app['revision']}" if is_local else app["charm"],
            "base": {"name": "ubuntu", "channel": app["base"]},
            "charm-origin": "local" if is_local else "charmhub",
            "charm-name": app["charm"],
            "charm-rev": app["revision"],
            "exposed": False,
            "application-status": _state(**app["status"]),
        }
        if app.get("is_subordinate"):
            entry |= {"subordinate-to": [app["principal"]]} if app.get("principal") else {}
            continue
        unit = _unit(app, version)
        entry["units"] = {f"{app_name}/0": unit}
        if is_kubernetes:
            entry |= {"scale": 1, "provider-id": f"uid-{app_name}", "address": "10.152.183.20"}
            unit |= {"address": "10.1.0.20", "provider-id": f"{app_name}-0"}
            continue
        number = str(len(machines))
        machines[number] = _machine(number, state["machine_problem"], version)
        unit |= {"machine": number, "public-address": "10.0.0.20"}
        if state["machine_problem"]:
            unit["workload-status"] = entry["application-status"] = _state(
                "waiting", "waiting for machine"
            )
            unit["juju-status"] = _state("allocating")
        for other, subordinate in deployed.items():
            if subordinate.get("principal") == app_name:
                unit.setdefault("subordinates", {})[f"{other}/0"] = _unit(subordinate, version)
    model = {
        "name": name,
        "type": state["type"],
        "controller": "fake",
        "cloud": "k8s" if is_kubernetes else "localhost",
        "version": version,
        "model-status": _state("available"),
    }
    return {"model": model, "machines": machines, "applications": apps, "storage": {}}
