"""A stand-in for `charmcraft` in LXD, and for the one question that parrot asks `lxc`."""

import argparse
import json
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import yaml

from support.cloud_fakes.juju_flags import fail


def lxc(state, args):
    if args != ["profile", "show", "default"]:
        fail("unknown command", 2)
    disk = "\n  root:\n    path: /\n    pool: default\n    type: disk" if state["lxd"] else " {}"
    return f"name: default\ndevices:{disk}\nused_by: []"


def charmcraft(state, args):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("clean").set_defaults(project_dir=".", platform=None)
    pack = commands.add_parser("pack")
    pack.add_argument("--project-dir", "-p", default=".")
    pack.add_argument("--output", "-o")  # taken, and ignored as some versions do
    pack.add_argument("--platform")
    pack.add_argument("--destructive-mode", action="store_true")
    given = parser.parse_args(args)
    source = Path(state["cwd"], given.project_dir).resolve()
    if not (source / "charmcraft.yaml").is_file():
        fail("Project file 'charmcraft.yaml' not found")
    meta = yaml.safe_load((source / "charmcraft.yaml").read_text())
    for platform in [given.platform] if given.platform else meta["platforms"]:
        instance = f"charmcraft-{meta['name']}-{platform}-{source.stat().st_ino}"
        if given.command == "clean":
            state["instances"].pop(instance, None)
        else:
            # An instance keeps what it has pulled, even once the source has lost it.
            pulled = {} if given.destructive_mode else state["instances"].setdefault(instance, {})
            state["stderr"] += f"Packed {build(source, meta, platform, pulled)}\n"


def build(source, meta, platform, pulled):
    if "git describe" in json.dumps(meta.get("parts")):
        pulled["version"] = describe(source)
    for path in (
        *source.glob("src/*.py"),
        *filter(Path.is_file, source.glob(".env*/*")),
        *source.glob(".env"),
    ):
        pulled[str(path.relative_to(source))] = path.read_text()
    base, _, arch = platform.rpartition(":")
    channel = (base or meta["base"]).partition("@")[2]
    manifest = {"bases": [{"name": "ubuntu", "channel": channel, "architectures": [arch]}]}
    name = f"{meta['name']}_{platform.replace(':', '-')}.charm"
    with zipfile.ZipFile(source / name, "w") as packed:
        packed.writestr("metadata.yaml", json.dumps(meta))
        packed.writestr("manifest.yaml", json.dumps(manifest))
        for path, text in pulled.items():
            packed.writestr(path, text)
    return name


def describe(source):
    """In the instance, which has the project's folder and nothing else of the host."""
    with tempfile.TemporaryDirectory() as mount:
        if (source / ".git").is_dir():
            shutil.copytree(source / ".git", Path(mount, ".git"))
            Path(mount, ".git/objects/info/alternates").unlink(missing_ok=True)
        argv = ["git", "--git-dir", Path(mount, ".git"), "describe", "--always", "--tags"]
        described = subprocess.run(argv, capture_output=True, text=True)
    if described.returncode:
        fail(f"'override-build' in part 'charm' failed: {described.stderr}")
    return described.stdout.strip()
