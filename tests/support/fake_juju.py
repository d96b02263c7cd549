"""A strict, stateful stand-in for `juju` and `charmcraft`. It rejects what the real ones reject.

A deployed charm really runs: its packed source handles config-changed under ops.testing.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path


def fail(message, code=1):
    print(f"ERROR {message}", file=sys.stderr)
    raise SystemExit(code)


class Parser(argparse.ArgumentParser):
    def error(self, message):
        fail(f"option provided but not defined: {message}", 2)


def parse(args, positionals="", switches="", options=""):
    parser = Parser(allow_abbrev=False, add_help=False)
    for name in positionals.split():
        parser.add_argument(name.rstrip("*"), nargs="*" if name.endswith("*") else None)
    for name in switches.split():
        parser.add_argument(name, action="store_true")
    for names in options.split():
        parser.add_argument(*names.split("|"))
    return parser.parse_intermixed_args(args)


def charmcraft(state, args):
    given = parse(args, "command", options="--project-dir|-p --output|-o")
    source = Path(given.project_dir or ".")
    if given.command != "pack" or not (source / "charmcraft.yaml").is_file():
        fail("Cannot find charmcraft.yaml")
    (source / "parts").mkdir(exist_ok=True)  # the real one leaves its work behind too
    name = re.search(r"^name: (\S+)", (source / "charmcraft.yaml").read_text(), re.M)[1]
    with zipfile.ZipFile(Path(given.output or ".") / f"{name}_amd64.charm", "w") as packed:
        for path in (source / "charmcraft.yaml", *source.glob("src/*.py")):
            packed.write(path, path.relative_to(source))


def unpack(path):
    if not zipfile.is_zipfile(path):
        fail(f'no charm was found at "{path}"')
    with zipfile.ZipFile(path) as packed:
        return {name: packed.read(name).decode() for name in packed.namelist()}


def run_hook(model, name):
    import yaml
    from ops import CharmBase, testing

    app = model["apps"][name]
    meta = yaml.safe_load(app["files"]["charmcraft.yaml"])
    with tempfile.TemporaryDirectory() as root:
        try:
            namespace = {"__name__": "charm"}
            exec(compile(app["files"]["src/charm.py"], "src/charm.py", "exec"), namespace)
            (charm,) = (
                v for v in namespace.values() if isinstance(v, type) and issubclass(v, CharmBase)
            )
            context = testing.Context(charm, meta=meta, config=meta.pop("config"), charm_root=root)
            containers = {testing.Container(each, can_connect=True) for each in meta["containers"]}
            state = testing.State(containers=containers, config=app["config"])
            status = context.run(context.on.config_changed(), state).unit_status
            app["status"] = {"current": status.name, "message": status.message}
        except Exception as error:
            text = "".join(traceback.format_exception(error.__cause__ or error, limit=-1))
            prefix = f"unit-{name}-0: 12:00:00 ERROR"
            model["log"] += (
                f"{prefix} unit.{name}/0.juju-log Uncaught exception while in charm code:\n{text}"
            )
            model["log"] += (
                f'{prefix} juju.worker.uniter.operation hook "config-changed" failed: exit status 1\n'
            )
            app["status"] = {"current": "error", "message": 'hook failed: "config-changed"'}


def status_of(state, name, model):
    apps = {}
    for app_name, app in model["apps"].items():
        unit = {"workload-status": app["status"], "juju-status": {"current": "idle"}}
        if app.get("upgrading"):  # a refresh shows as unfinished once
            unit |= {
                "juju-status": {"current": "executing"},
                "upgrading-from": app.pop("upgrading"),
            }
        charm = re.search(r"^name: (\S+)", app["files"]["charmcraft.yaml"], re.M)[1]
        apps[app_name] = {
            "charm": f"local:{charm}-{app['revision']}",
            "charm-name": charm,
            "charm-origin": "local",
            "charm-rev": app["revision"],
            "exposed": False,
            "application-status": app["status"],
            "units": {f"{app_name}/0": unit},
        }
    details = {
        "name": name,
        "type": state["type"],
        "controller": "fake",
        "cloud": "fake",
        "version": "3.6.9",
    }
    return {"model": details, "machines": {}, "applications": apps}


def juju(state, args):
    command, *args = args
    models = state["models"]
    if command == "models":
        parse(args, options="--format")
        return print("\n".join(models))
    if command == "add-model":
        name = parse(args, "name", "--no-switch").name
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
            fail(f'"{name}" is not a valid name')
        if name in models:
            fail(f'model "{name}" for admin already exists on this k8s cluster (already exists)')
        models[name] = {"apps": {}, "log": ""}
        return None
    if command == "destroy-model":
        given = parse(args, "name", "--no-prompt --destroy-storage --force")
        if not given.no_prompt or not models.pop(given.name, None):
            fail(f"model fake:admin/{given.name} not found, or no confirmation")
        return None
    if args[:1] not in (["-m"], ["--model"]):
        fail("No selected model.")
    name, args = args[1], args[2:]
    model = models.get(name) or fail(f"model fake:admin/{name} not found")
    apps = model["apps"]

    def app_named(app):
        return apps.get(app) or fail(f'application "{app}" not found')

    match command:
        case "status":
            given, status = (
                parse(args, "", "--relations", "--format"),
                status_of(state, name, model),
            )
            rows = [
                f"{each}/0  {app['status']['current']}  idle  {app['status']['message']}"
                for each, app in apps.items()
            ]
            print(
                json.dumps(status)
                if given.format == "json"
                else "\n".join(["Unit  Workload  Agent  Message", *rows])
            )
        case "set-model-constraints":
            parse(args, "constraints*")
        case "deploy":
            if state["transients"]:
                fail(state["transients"].pop(0))
            given = parse(args, "charm app", options="--resource")
            if given.app in apps:
                fail(f'cannot add application "{given.app}": application already exists')
            apps[given.app] = {"files": unpack(given.charm), "revision": 0, "config": {}}
            run_hook(model, given.app)
        case "refresh":
            given = parse(args, "app", "--force-units", "--path")
            app, files = app_named(given.app), unpack(given.path)
            in_error = app["status"]["current"] == "error"
            if not state["ignore_refresh"] and (given.force_units or not in_error):
                app.update(files=files, revision=app["revision"] + 1, upgrading="the old revision")
                if not in_error:
                    run_hook(model, given.app)
        case "resolved":
            app = parse(args, "unit").unit.partition("/")[0]
            if app_named(app)["status"]["current"] != "error":
                fail("unit is not in an error state")
            run_hook(model, app)
        case "config":
            given = parse(args, "app pairs*")
            config = app_named(given.app)["config"]
            for key, _, value in (pair.partition("=") for pair in given.pairs):
                config[key] = int(value) if value.isdigit() else value
                run_hook(model, given.app)
            print(json.dumps(config))
        case "debug-log":
            given = parse(args, "", "--replay --no-tail --tail", "--level --limit --include")
            if given.tail:
                fail("this would tail for ever")
            print(model["log"] if given.replay else "\n".join(model["log"].splitlines()[-10:]))
        case _:
            fail(f'juju: "{command}" is not a juju command', 2)
    return None


def main(program, state_file, *args):
    path = Path(state_file)
    state = json.loads(path.read_text())
    state["calls"].append(" ".join([program, *args]))
    assert "GITHUB_TOKEN" not in os.environ
    try:
        {"juju": juju, "charmcraft": charmcraft}[program](state, args=list(args))
    finally:
        path.write_text(json.dumps(state))


if __name__ == "__main__":
    main(*sys.argv[1:])
