"""Fetch the libraries that a charm lists under `charm-libs`, and does not have in lib/."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from parrot._base import process
from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.process import which
from parrot._base.text import one_line
from parrot._checks.commands import text_of
from parrot._checks.executor import Executor
from parrot._workspace.checkout import Saved, find_checkout, read_file
from parrot._workspace.inputs import record_inputs

_LIST = re.compile(r"(?m)^charm-libs *:(.*(?:\n(?:[-\s#\]].*)?$)*)")
_FIELD = re.compile(r"""\b(lib|version)["']? *: *["']?([\w.-]+)""")
_NAME = re.compile(r"[a-z][a-z0-9_-]*\.[a-z][a-z0-9_]*")
_VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?")
_PROJECT = {
    "name": "libraries",
    "type": "charm",
    "summary": "Only fetches libraries.",
    "description": "Only fetches libraries.",
    "base": "ubuntu@24.04",
    "platforms": {"amd64": None},
    "parts": {"charm": {"plugin": "nil"}},
}
_WRITE = 'mkdir -p "${1%/*}" && cat >"$1.$$.pyc" && mv "$1.$$.pyc" "$1"'
"""Writes a whole file at once. The draft's suffix keeps it from being taken for a saved file."""
_SETTINGS = {"CRAFT_STORE_RETRIES": "2", "PYTHONWARNINGS": "ignore"}
"""By default, charmcraft waits for minutes on a Charmhub that cannot be reached."""
_FETCH_TIMEOUT = 300.0


class Library(NamedTuple):
    name: str
    """The charm and the library, such as `loki-k8s.loki_push_api`."""
    version: str
    """The API version, perhaps with a dot and the patch version."""

    @property
    def module(self) -> str:
        charm, _, library = self.name.replace("-", "_").partition(".")
        return f"charms.{charm}.v{int(self.version.partition('.')[0])}.{library}"

    @property
    def path(self) -> str:
        """The library's file, relative to the charm's folder."""
        return f"lib/{self.module.replace('.', '/')}.py"


def listed_libraries(charm_path: Path) -> list[Library]:
    """Return the valid entries of `charm-libs`. The action's first step has no YAML library."""
    found = _LIST.search(text_of(charm_path / "charmcraft.yaml"))
    libraries = []
    for entry in re.split(r"(?m)^\s*-\s|\{", re.sub(r"#.*", "", found[1]) if found else ""):
        fields = dict(_FIELD.findall(entry))
        name, version = fields.get("lib", ""), fields.get("version", "")
        if _NAME.fullmatch(name) and _VERSION.fullmatch(version):
            libraries.append(Library(name, version))
    return libraries


def absent_libraries(charm_path: Path) -> list[Library]:
    return [each for each in listed_libraries(charm_path) if not (charm_path / each.path).exists()]


def fetch_libraries(libraries: Sequence[Library], executor: Executor) -> None:
    """Put the libraries into lib/, as inputs. Raise ParrotError if they cannot all be had."""
    if not libraries:
        return
    say(f"fetching {', '.join(each.name for each in libraries)} into lib/")
    files, checkout = (
        _download(libraries, executor.parrots_environ),
        find_checkout(executor.charm_path),
    )
    if checkout:
        # lib/ may be a symlink to a folder that several charms share.
        real = {(executor.charm_path / path).resolve(): file for path, file in files.items()}
        inside = (path for path in real if path.is_relative_to(checkout.root))
        inputs = {path.relative_to(checkout.root).as_posix(): real[path] for path in inside}
        record_inputs(checkout, inputs, executor.parrots_environ)
    for path, file in files.items():
        # In a worker this is confined, as the charm's code may be putting a symlink in the way.
        written = executor.start(["sh", "-c", _WRITE, "sh", path], stdin=file.data)
        if not written.ok:
            raise ParrotError(one_line(written.text))


def _download(libraries: Sequence[Library], environ: Mapping[str, str]) -> dict[str, Saved]:
    """Have charmcraft fetch the libraries for a project that lists only them.

    In the charm's own folder it would also replace the libraries that are there.
    """
    command = (
        ["charmcraft"] if which("charmcraft", environ) else ["uv", "tool", "run", "charmcraft"]
    )
    with tempfile.TemporaryDirectory(prefix="parrot-libraries-") as name:
        folder, listed = Path(name), [{"lib": e.name, "version": e.version} for e in libraries]
        project = json.dumps(_PROJECT | {"charm-libs": listed})  # which is YAML too
        (folder / "charmcraft.yaml").write_text(project, encoding="utf-8")
        finished = process.run(
            [*command, "fetch-libs"],
            cwd=folder,
            env={**_SETTINGS, **environ, "XDG_STATE_HOME": str(folder / "state")},
            timeout=_FETCH_TIMEOUT,
            label="charmcraft fetch-libs",
        )
        files = {each.path: read_file(folder / each.path) for each in libraries}
    if not finished.ok or not all(files.values()):
        raise ParrotError(f"`charmcraft fetch-libs` says: {_complaint(finished.text)}")
    return {path: file for path, file in files.items() if file}


def _complaint(output: str) -> str:
    """Return the last words of charmcraft's output, without its warnings and its log's path."""
    noise = r"(?m)^(WARNING|Retrying|Getting library|Full execution log|Installed|Download).*"
    return one_line(re.sub(noise, "", output).strip()[-400:], 400).rstrip(".") or "nothing"
