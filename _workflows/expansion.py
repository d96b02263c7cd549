"""Expand a workflow into the jobs that a runner would get.

Each leg of a matrix becomes a job, and the repository's own reusable workflows and composite
actions are put in the place of their callers.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

from parrot._workflows.expressions import Complete, as_text, holds, resolve, unresolved
from parrot._workflows.reading import (
    Data,
    Job,
    Workflow,
    action_of,
    as_list,
    as_mapping,
    local_path,
    read_yaml,
)

_MOST_LEGS = 256  # which is GitHub's own limit
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True)
class Leg:
    """One run of a job. An expression remains in it only where the files do not settle it."""

    path: str
    """The file that defines the job."""
    job: str
    data: Data
    """The job's keys. Its `env` includes the workflow's."""
    steps: Sequence[Data]
    """The steps that may run. One has an `if` only if that cannot be settled."""

    def __str__(self) -> str:
        return f"the job {self.job} of {self.path.rpartition('/')[2]}"

    @property
    def calls(self) -> str:
        """The reusable workflow of another repository that the job calls, without its version."""
        return str(self.data.get("uses", "")).partition("@")[0]

    @property
    def env(self) -> Data:
        return as_mapping(self.data.get("env"))

    def within_the_checkout(self, folder: str) -> str:
        """Return a folder's path from the repository's root, wherever the job checks that out."""
        checkouts = (step for step in self.steps if action_of(step) == "actions/checkout")
        given = (as_mapping(step.get("with")) for step in checkouts)
        own = (each for each in given if not {"repository", "path"} <= each.keys())
        place = as_text(next(own, {}).get("path"))
        if place and Path(folder).is_relative_to(place):
            return Path(folder).relative_to(place).as_posix()
        return posixpath.normpath(folder)


@dataclass(frozen=True)
class Expander:
    root: Path
    workflows: Sequence[Workflow]

    def legs(self, workflow: Workflow, event: str) -> list[Leg]:
        """Return the jobs that the event may start, apart from the reusable workflows' callers."""
        contexts = {"github": {"event_name": event}, "inputs": Complete()}
        return list(self._legs(workflow, contexts | {"runner": {"os": "Linux", "arch": "X64"}}, ()))

    def _legs(self, workflow: Workflow, outer: Data, callers: tuple[str, ...]) -> Iterator[Leg]:
        callers = (*callers, workflow.path)
        for job in workflow.jobs:
            if holds(job.data.get("if"), outer) is False:
                continue
            called = [each for each in self.workflows if each.path == local_path(job.calls)]
            for matrix in _matrices(job, outer):
                contexts = {**outer, **matrix}
                if not local_path(job.calls):
                    yield self._leg(workflow, job, contexts)
                elif called and called[0].path not in callers:
                    declared = called[0].triggers.get("workflow_call", {}).get("inputs")
                    inputs = _inputs(declared, job.data.get("with"), contexts)
                    yield from self._legs(called[0], {**outer, "inputs": inputs}, callers)

    def _leg(self, workflow: Workflow, job: Job, contexts: Data) -> Leg:
        env, defaults = {}, {}
        for level in (workflow.data, job.data):
            env |= as_mapping(resolve(level.get("env"), contexts))
            defaults |= as_mapping(as_mapping(level.get("defaults")).get("run"))
        contexts = {**contexts, "env": env}
        written = map(as_mapping, as_list(job.data.get("steps")))
        steps = [{**defaults, **step} if "run" in step else step for step in written]
        data = resolve({key: value for key, value in job.data.items() if key != "steps"}, contexts)
        return Leg(
            workflow.path, job.name, data | {"env": env}, [*self._steps(steps, contexts, ())]
        )

    def _steps(self, steps: object, outer: Data, callers: tuple[str, ...]) -> Iterator[Data]:
        for written in map(as_mapping, as_list(steps)):
            env = as_mapping(resolve(written.get("env"), outer))
            contexts = {**outer, "env": {**outer["env"], **env}}
            runs = holds(written.get("if"), contexts)
            if runs is False:
                continue
            step = resolve({key: each for key, each in written.items() if key != "if"}, contexts)
            condition = {} if runs else {"if": written["if"]}
            folder = local_path(step.get("uses"))
            action = self._action(folder) if folder and folder not in callers else {}
            inner = as_mapping(action.get("runs")).get("steps")
            if not inner:
                yield step | condition
                continue
            contexts["inputs"] = _inputs(action.get("inputs"), written.get("with"), contexts)
            contexts["github"] = {**outer["github"], "action_path": f"$GITHUB_WORKSPACE/{folder}"}
            for each in self._steps(inner, contexts, (*callers, folder)):
                yield _from_an_action(each, folder, env) | condition

    def _action(self, folder: str) -> Data:
        paths = (f"{folder}/action.{suffix}" for suffix in ("yml", "yaml"))
        return next((read_yaml(self.root, p) for p in paths if (self.root / p).is_file()), {})


def _from_an_action(step: Data, folder: str, callers_env: Data) -> dict[str, Any]:
    """Return a composite action's step as it must be written in a job."""
    moved = {**step, "env": {**callers_env, **as_mapping(step.get("env"))}}
    if "run" in step:
        place = f"$GITHUB_WORKSPACE/{folder}"
        moved["run"] = re.sub(r"\$\{?GITHUB_ACTION_PATH\}?", lambda _: place, as_text(step["run"]))
    return moved


def _inputs(declared: object, given: object, contexts: Data) -> Complete:
    """Return the `inputs` context of a reusable workflow or an action."""
    inputs = Complete()
    for name, details in as_mapping(declared).items():
        written = as_mapping(given).get(name, as_mapping(details).get("default", ""))
        value = resolve(written, contexts)
        is_boolean = as_mapping(details).get("type") == "boolean"
        inputs[name] = _typed(value or "false") if is_boolean else value
    return inputs


def _typed(value: object) -> object:
    return _BOOLEANS.get(value, value) if isinstance(value, str) else value


def _matrices(job: Job, contexts: Data) -> list[Data]:
    """Return the `matrix` context of each leg. What an earlier job computes stays unknown."""
    matrix = as_mapping(resolve(as_mapping(job.data.get("strategy")).get("matrix"), contexts))
    lists = {name: each for name, each in matrix.items() if isinstance(each, list)}
    included, excluded = lists.pop("include", []), lists.pop("exclude", [])
    combinations = islice(product(*lists.values()), _MOST_LEGS) if lists else ()
    legs = [dict(zip(lists, values, strict=True)) for values in combinations]
    for entry in map(as_mapping, excluded):
        legs = [leg for leg in legs if any(leg.get(name) != entry[name] for name in entry)]
    original = list(legs)
    for entry in map(as_mapping, included):
        shared = entry.keys() & lists.keys()
        matching = [leg for leg in original if all(leg[name] == entry[name] for name in shared)]
        for leg in matching:
            leg.update(entry)
        if not matching:
            legs.append(dict(entry))
    kind = dict if unresolved(matrix) else Complete
    typed = (kind({name: _typed(value) for name, value in leg.items()}) for leg in legs)
    return [{"matrix": leg} for leg in typed] or [{}]
