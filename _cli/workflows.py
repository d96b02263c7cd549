"""Read a repository's workflows, as far as `parrot init` and `parrot check` need them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from parrot._base.console import say
from parrot._base.text import one_line

_FOLDERS = (".github/workflows", ".gitea/workflows", ".forgejo/workflows")
_PARROT_COMMAND = re.compile(r"\bparrot (lint|static|unit|itest|integration|fix|publish)\b")
_CHECKERS = re.compile(r"\b(tox|pytest|ruff|parrot|(make|just) (lint|static|unit|test|check))\b")
_CHECKING = re.compile(r"charm|lint|static|unit|test|quality|pull.request|\bci\b")
_ABOUT_OTHER_THINGS = re.compile(r"docs|rtd|terraform|renovate|release.notes|workflows")


def _mapping(value: object) -> Mapping[str, Any]:
    """Return the value if it is a mapping. A workflow may have any shape, and is not validated."""
    return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class Step:
    """A step that runs parrot, as the action or as a command."""

    data: Mapping[str, Any]

    @property
    def action(self) -> str:
        """The action's repository, which is empty for a command or a copy in this repository."""
        uses = str(self.data.get("uses", ""))
        return "" if uses.startswith(".") or "://" in uses else "/".join(re.split("[/@]", uses)[:2])

    @property
    def inputs(self) -> Mapping[str, Any]:
        return _mapping(self.data.get("with"))

    @property
    def publishes(self) -> bool:
        return self.inputs.get("mode") == "publish" or "parrot publish" in str(self.data.get("run"))

    @property
    def writes(self) -> bool:
        """True if the step delivers to the forge."""
        is_dry = (
            self.inputs.get("deliver") in ("patch", "local") or self.inputs.get("dry-run") == "true"
        )
        if is_dry or self.inputs.get("mode") == "locate":
            return False
        return not re.search(r"--dry-run|--deliver[ =](patch|local)", str(self.data.get("run")))

    @property
    def token(self) -> str:
        """The expression for the step's token, or an empty string if it uses the job's own."""
        variables = _mapping(self.data.get("env"))
        names = ("GH_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
        given = (str(each or "") for each in (self.inputs.get("token"), *map(variables.get, names)))
        own = re.compile(r"github\.token|secrets\.(GITHUB|GITEA|FORGEJO)_TOKEN")
        return next((each for each in given if each and not own.search(each)), "")


@dataclass(frozen=True)
class Job:
    name: str
    data: Mapping[str, Any]
    permissions: object
    """The job's permissions, or else its workflow's, or None if neither has any."""

    @property
    def calls(self) -> str:
        """The reusable workflow that the job calls, as its `uses` gives it."""
        return str(self.data.get("uses", ""))

    @property
    def parrot_steps(self) -> list[Step]:
        steps = self.data.get("steps")
        return [
            Step(step)
            for step in map(_mapping, steps if isinstance(steps, list) else ())
            if re.search(r"(?i)/[\w.-]*parrot[\w.-]*/?(@|$)", str(step.get("uses", "")))
            or _PARROT_COMMAND.search(str(step.get("run", "")))
        ]

    def lacks(self, wanted: Sequence[str]) -> list[str]:
        """Return the wanted permissions for which the job is given less than `write`."""
        if self.permissions is None or self.permissions == "write-all":
            return []
        return [name for name in wanted if _mapping(self.permissions).get(name) != "write"]


@dataclass(frozen=True)
class Workflow:
    path: str
    """The file's path from the repository's root."""
    data: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.data.get("name") or self.path)

    @property
    def triggers(self) -> Mapping[str, Mapping[str, Any]]:
        on = self.data.get("on") or {}
        if isinstance(on, dict):
            return {event: _mapping(filters) for event, filters in on.items()}
        return {str(event): {} for event in (on if isinstance(on, list) else [on])}

    @property
    def jobs(self) -> list[Job]:
        jobs = ((name, _mapping(job)) for name, job in _mapping(self.data.get("jobs")).items())
        default = self.data.get("permissions")
        return [Job(name, job, job.get("permissions", default)) for name, job in jobs]

    @property
    def runs_parrot(self) -> bool:
        return any(job.parrot_steps for job in self.jobs)

    def with_callees(self, workflows: Sequence["Workflow"]) -> list["Workflow"]:
        """Return this workflow, and the reusable workflows of this repository that it leads to."""
        found: list[Workflow] = [self]
        for each in found:
            called = {job.calls for job in each.jobs}
            found += (w for w in workflows if f"./{w.path}" in called and w not in found)
        return found

    def checks_charms(self, workflows: Sequence["Workflow"]) -> bool:
        """Guess whether the workflow runs a charm's checks.

        A reusable workflow in another repository cannot be read, so it is judged by its name.
        """
        jobs = [job for each in self.with_callees(workflows) for job in each.jobs]
        foreign = (job.calls for job in jobs if job.calls and not job.calls.startswith("./"))
        names = [each.partition("@")[0].rpartition("/")[2] for each in foreign]
        if any(_CHECKING.search(name) and not _ABOUT_OTHER_THINGS.search(name) for name in names):
            return True
        steps = "\n".join(str(job.data.get("steps")) for job in jobs)
        file_name = self.path.rpartition("/")[2]
        return bool(_CHECKERS.search(steps)) and not _ABOUT_OTHER_THINGS.search(file_name)


def read_workflows(root: Path) -> list[Workflow]:
    workflows = []
    files = (file for folder in _FOLDERS for file in sorted((root / folder).glob("*.y*ml")))
    for file in files:
        path = file.relative_to(root).as_posix()
        try:
            # With this loader every scalar is a string, so `on` does not become True.
            data = yaml.load(file.read_bytes(), yaml.BaseLoader)
            workflows.append(Workflow(path, _mapping(data)))
        except (OSError, yaml.YAMLError, RecursionError) as error:
            say(f"warning: skipped {path}, which cannot be read: {one_line(str(error))}")
    return workflows
