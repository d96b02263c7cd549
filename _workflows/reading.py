"""Read workflow files as they are written, and find the steps in them that run parrot."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from parrot._base.console import say
from parrot._base.text import one_line

GITHUB, FORGEJO, GITEA = FOLDERS = (".github/workflows", ".forgejo/workflows", ".gitea/workflows")
_PARROT_COMMAND = re.compile(r"\bparrot (lint|static|unit|itest|integration|fix|publish)\b")

type Data = Mapping[str, Any]


def as_mapping(value: object) -> Data:
    """Return the value if it is a mapping. A workflow may have any shape, and is not validated."""
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """Return a list as it is, and a single value as a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def action_of(step: Data) -> str:
    """Return the action that a step uses, in lower case and without its server or version."""
    return re.sub(r"^https?://[^/]+/|@.*", "", str(step.get("uses", ""))).lower()


def local_path(uses: object) -> str:
    """Return the path that a `uses` names in this repository, or else an empty string."""
    text = str(uses or "")
    return posixpath.normpath(text[2:]) if text.startswith(("./", "$/")) else ""


@dataclass(frozen=True)
class ParrotStep:
    """A step that runs parrot, as the action or as a command."""

    data: Data

    @property
    def action(self) -> str:
        """The action's repository, which is empty for a command or a copy in this repository."""
        uses = str(self.data.get("uses", ""))
        return "" if uses.startswith(".") or "://" in uses else "/".join(re.split("[/@]", uses)[:2])

    @property
    def inputs(self) -> Data:
        return as_mapping(self.data.get("with"))

    @property
    def mode(self) -> str:
        """The action's mode, or the one that corresponds to the command."""
        command = _PARROT_COMMAND.search(str(self.data.get("run", "")))
        if command:
            return command[1] if command[1] in ("fix", "publish") else "heal"
        return str(self.inputs.get("mode", "heal"))

    @property
    def writes(self) -> bool:
        """True if the step delivers to the forge."""
        is_dry = (
            self.inputs.get("deliver") in ("patch", "local") or self.inputs.get("dry-run") == "true"
        )
        if is_dry or self.mode == "locate":
            return False
        return not re.search(r"--dry-run|--deliver[ =](patch|local)", str(self.data.get("run")))

    @property
    def token(self) -> str:
        """The expression for the step's token, or an empty string if it uses the job's own."""
        variables = as_mapping(self.data.get("env"))
        names = ("GH_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
        given = (str(each or "") for each in (self.inputs.get("token"), *map(variables.get, names)))
        own = re.compile(r"github\.token|secrets\.(GITHUB|GITEA|FORGEJO)_TOKEN")
        return next((each for each in given if each and not own.search(each)), "")


@dataclass(frozen=True)
class Job:
    name: str
    data: Data
    permissions: object
    """The job's permissions, or else its workflow's, or None if neither has any."""

    @property
    def calls(self) -> str:
        """The reusable workflow that the job calls, as its `uses` gives it."""
        return str(self.data.get("uses", ""))

    @property
    def parrot_steps(self) -> list[ParrotStep]:
        return [
            ParrotStep(step)
            for step in map(as_mapping, as_list(self.data.get("steps")))
            if re.search(r"(?i)/[\w.-]*parrot[\w.-]*/?(@|$)", str(step.get("uses", "")))
            or _PARROT_COMMAND.search(str(step.get("run", "")))
        ]

    def may_read(self, name: str) -> bool:
        """Return False if the job's permissions are stated, and leave this one out."""
        if not isinstance(self.permissions, dict):
            return True
        return self.permissions.get(name) in ("read", "write")

    def lacks(self, wanted: Sequence[str]) -> list[str]:
        """Return the wanted permissions for which the job is given less than `write`."""
        if self.permissions is None or self.permissions == "write-all":
            return []
        return [name for name in wanted if as_mapping(self.permissions).get(name) != "write"]


@dataclass(frozen=True)
class Workflow:
    path: str
    """The file's path from the repository's root."""
    data: Data

    @property
    def name(self) -> str:
        return str(self.data.get("name") or self.path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def triggers(self) -> Mapping[str, Data]:
        on = self.data.get("on") or {}
        if isinstance(on, dict):
            return {event: as_mapping(filters) for event, filters in on.items()}
        return {str(event): {} for event in as_list(on)}

    @property
    def jobs(self) -> list[Job]:
        jobs = ((name, as_mapping(job)) for name, job in as_mapping(self.data.get("jobs")).items())
        default = self.data.get("permissions")
        return [Job(name, job, job.get("permissions", default)) for name, job in jobs]

    @property
    def runs_parrot(self) -> bool:
        return any(job.parrot_steps for job in self.jobs)

    def with_callees(self, workflows: Sequence["Workflow"]) -> list["Workflow"]:
        """Return this workflow, and the reusable workflows of this repository that it leads to."""
        found: list[Workflow] = [self]
        for each in found:
            called = {local_path(job.calls) for job in each.jobs}
            found += (w for w in workflows if w.path in called and w not in found)
        return found


def read_workflows(root: Path) -> list[Workflow]:
    files = (file for folder in FOLDERS for file in sorted((root / folder).glob("*.y*ml")))
    paths = (file.relative_to(root).as_posix() for file in files)
    workflows = (Workflow(path, read_yaml(root, path)) for path in paths)
    return [each for each in workflows if each.data]


def read_yaml(root: Path, path: str) -> Data:
    """Return a workflow's or an action's data. If it cannot be read, warn and return nothing."""
    try:
        return as_mapping(_parse((root / path).read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, yaml.YAMLError, RecursionError) as error:
        say(f"warning: skipped {path}, which cannot be read: {one_line(str(error))}")
        return {}


def _parse(text: str) -> object:
    while True:
        try:
            # With this loader every scalar is a string, so `on` does not become True.
            return yaml.load(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            # YAML allows a tab beside a value, and PyYAML does not. One in a script must stay.
            at = error.problem_mark.index if error.problem_mark else len(text)
            if text[at : at + 1] != "\t":
                raise
            text = f"{text[:at]} {text[at + 1 :]}"
