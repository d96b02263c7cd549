"""A stateful stand-in for the `juju` snap. It refuses what Juju 3.6 or 4.0 refuses.

A deployed charm really runs: its packed source handles config-changed under ops.testing.
"""

import functools
import json
import re
import subprocess
import uuid
import zipfile
from pathlib import Path

from support.cloud_fakes.juju_flags import fail, parse
from support.cloud_fakes.juju_status import status_of


def unpack(state, given, complaint):
    """The snap sees only the home, without its hidden folders and those of other snaps."""
    path, home = Path(state["cwd"], given).resolve(), Path(state["home"])
    inside = path.relative_to(home).as_posix() if path.is_relative_to(home) else "."
    is_confined = inside.startswith((".", "snap/")) and not inside.startswith("snap/juju/")
    if is_confined or not given.startswith((".", "/")) or not zipfile.is_zipfile(path):
        fail(complaint)
    with zipfile.ZipFile(path) as packed:
        files = {name: packed.read(name).decode() for name in packed.namelist()}
    meta, (base,) = json.loads(files["metadata.yaml"]), json.loads(files["manifest.yaml"])["bases"]
    if base["architectures"] != [state["arch"]]:
        fail(f"no machine can run {base['architectures']}")
    return {"files": files, "charm": meta["name"], "base": base["channel"]}, meta


def run_hook(state, model, name):
    app = model["apps"][name]
    if app.get("is_subordinate") and not app.get("principal"):
        return
    if any(image.endswith(":missing") for image in app["resources"].values()):
        app["status"] = {"current": "error", "message": "OCI image pull error: not found"}
        return
    given = json.dumps([app["files"], app["config"]])
    app["status"], trace = json.loads(run_charm(state["python"], given))
    if trace:
        prefix = f"unit-{name}-0: 12:00:00 ERROR"
        model["log"] += (
            f"{prefix} unit.{name}/0.juju-log Uncaught exception while in charm code:\n{trace}"
            f'{prefix} juju.worker.uniter.operation hook "config-changed" failed: exit status 1\n'
        )


@functools.cache
def run_charm(python, files_and_config):
    """Return the JSON that run_charm.py prints. Many tests deploy the very same charm."""
    argv = [python, "-E", Path(__file__).with_name("run_charm.py")]
    return subprocess.check_output(argv, input=files_and_config, text=True)


def short_name(state, given):
    controller, _, name = given.rpartition(":")
    if controller not in ("", "fake"):
        fail(f"controller {controller} not found")
    name = next((each for each, model in state["models"].items() if model["uuid"] == name), name)
    if name not in state["models"]:
        fail(f"model fake:admin/{name} not found")
    return name


def juju(state, args):
    """Return what the command prints, or None if it prints nothing."""
    command, *args = args
    flags, words = parse(state["version"], command, args)
    models = state["models"]
    if state["is_down"]:
        fail("unable to connect to API: dial tcp 10.0.0.1:17070: no route to host")
    match command:
        case "version":
            return json.dumps({"version": f"{state['version']}-genericlinux-amd64"})
        case "models":
            rows = [
                {"name": f"admin/{name}", "short-name": name, "model-uuid": model["uuid"]}
                for name, model in models.items()
            ]
            current = {"current-model": state["current"]} if state["current"] else {}
            return (
                json.dumps({"models": rows} | current) if "format" in flags else "\n".join(models)
            )
        case "add-model":
            (name,) = words
            if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
                fail(f'"{name}" is not a valid name')
            if name in models:
                fail(f'failed to create new model: model "{name}" for admin already exists')
            config = dict(pair.split("=", 1) for pair in flags.get("config", ()))
            models[name] = {"apps": {}, "log": "", "uuid": str(uuid.uuid4()), "config": config}
        case "destroy-model":
            if "no-prompt" not in flags:
                fail("model destruction: aborted", 2)
            del models[short_name(state, *words)]
        case _:
            given = flags.get("model") or [state["current"] or fail("No model in focus.")]
            return on_a_model(state, short_name(state, given[-1]), command, flags, words)


def on_a_model(state, name, command, flags, words):
    model = state["models"][name]
    apps = model["apps"]

    def app_named(app):
        return apps.get(app) or fail(f'application "{app}" not found')

    match command:
        case "status" if flags.get("format") == ["json"]:
            return json.dumps(status_of(state, name))
        case "status":
            rows = (
                f"{each}/0  {app['status']['current']}  idle  {app['status']['message']}"
                for each, app in apps.items()
            )
            return "\n".join(["Unit  Workload  Agent  Message", *rows])
        case "set-model-constraints":
            model["constraints"] = words
        case "model-config" if "=" in words[0]:
            model["config"] |= dict(pair.split("=", 1) for pair in words)
        case "model-config" if words[0] in model["config"]:
            return model["config"][words[0]]
        case "model-config":
            fail(f'"{words[0]}" is not a key of the currently targeted model: "admin/{name}"')
        case "deploy":
            deploy(state, model, flags, *words)
        case "refresh":
            app_named(*words)
            refresh(state, model, flags, *words)
        case "integrate":
            pair = [word.partition(":")[0] for word in words]
            for one, other in (pair, pair[::-1]):
                if app_named(one).get("principal") == other:
                    fail(f'cannot add relation "{one} {other}": relation already exists')
                if apps[one].get("is_subordinate"):
                    apps[one]["principal"] = other
                    run_hook(state, model, one)
        case "remove-application":
            app_named(*words)
            del apps[words[0]]
        case "resolved":
            (unit,) = words
            app = unit.partition("/")[0]
            if app_named(app)["status"]["current"] != "error":
                fail(f'unit "{unit}" is not in an error state')
            if "old" not in apps[app].get("phases", ()):  # or the old code fails once more
                run_hook(state, model, app)
        case "config":
            app, *pairs = words
            config = app_named(app)["config"]
            for key, _, value in (pair.partition("=") for pair in pairs):
                config[key] = int(value) if value.isdigit() else value
                run_hook(state, model, app)
            return json.dumps(config)
        case "debug-log":
            lines, is_replay = model["log"].splitlines(), "replay" in flags
            limit = int(flags.get("limit", [0 if is_replay else 10])[-1]) or len(lines)
            return "\n".join(lines[:limit] if is_replay else lines[-limit:])
        case "exec" if "machine" in flags and state["type"] == "caas":
            fail("unable to target machines with a k8s controller")
        case "exec" if " ".join(words).startswith("journalctl"):
            return "Jun 09 11:14:50 juju-0a1b2c-0 systemd[1]: Failed to start agent.service."
        case _:
            fail(f"the stand-in does not act out juju {command}")


def deploy(state, model, flags, charm, name=None):
    if state["transients"]:
        fail(state["transients"].pop(0))
    app, meta = {"charm": charm, "base": "24.04"}, {}
    if "/" in charm or charm.endswith(".charm"):
        app, meta = unpack(state, charm, f'no charm was found at "{charm}"')
    name = name or app["charm"]
    if name in model["apps"]:
        fail(f'cannot add application "{name}": application already exists')
    if meta.get("subordinate" if state["type"] == "caas" else "containers"):
        fail(f"cannot deploy {name} on a model of the type {state['type']}")
    resources = dict(each.split("=", 1) for each in flags.get("resource", ()))
    if missing := meta.get("resources", {}).keys() - resources.keys():
        fail(f"local charm missing OCI images for: {', '.join(missing)}")
    model["apps"][name] = app | {
        "revision": 0,
        "config": {},
        "resources": resources,
        "is_subordinate": meta.get("subordinate", False),
        "status": {"current": "unknown" if meta else "active", "message": ""},
    }
    if meta:
        run_hook(state, model, name)


def refresh(state, model, flags, name):
    app = model["apps"][name]
    (path,) = flags.get("path") or fail("refreshing a local charm requires --path or --switch")
    new, meta = unpack(state, path, f'"{path}": file does not exist')
    if new["charm"] != app["charm"]:
        fail(f'cannot refresh "{app["charm"]}" to "{new["charm"]}"')
    if new["base"] != app["base"]:
        fail(f'cannot upgrade from single base "ubuntu@{app["base"]}" charm; use --force-base')
    for missing in meta.get("resources", {}).keys() - app["resources"].keys():
        fail(f'new resource "{missing}" was missing, please provide it via --resource')
    if state["ignore_refresh"]:
        return
    app["revision"] += 1
    in_error = app["status"]["current"] == "error"
    is_forced = "force-units" in flags and state["version"].startswith("3")
    app["left_behind"] = in_error and not is_forced
    if not app["left_behind"]:
        app.update(new, phases=["old", "calm", "hooks"])  # with the resources that it had
    if not in_error:
        run_hook(state, model, name)
