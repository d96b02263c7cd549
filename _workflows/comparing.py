"""Compare a job that heals with the CI that it follows: what it misses, and what it lacks."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from parrot._base.text import one_line
from parrot._workflows.carrying import CHECKOUT, SETUP_PYTHON, SETUP_UV, CiSetUp, gather_set_up
from parrot._workflows.expansion import Expander, Leg
from parrot._workflows.expressions import as_text
from parrot._workflows.job_checks import JobCheck
from parrot._workflows.programs import add_programs
from parrot._workflows.reading import Data, Workflow, action_of, as_list, as_mapping
from parrot._workflows.step_commands import bare, commands_of, does_nothing_lasting, installs
from parrot._workflows.watching import Checks, jobs_to_imitate

# The heal job has these, or they are words of an installing command that name no package.
_NEEDS_NO_INSTALLING = {"tox", "tox-uv", "uv", "astral-uv", "pip", "install", "tool", "update"}


def unwatched(checks: Sequence[Checks], agreed: Sequence[JobCheck]) -> Iterator[str]:
    """Yield the workflows with a pull request's quick checks whose failure starts no heal.

    `agreed` are the checks outside tox that parrot runs too.
    """
    healers = [each.workflow for each in checks if _healing_jobs(each.workflow)]
    if not healers or not all("workflow_run" in each.triggers for each in healers):
        return
    followed = [each for workflow in healers for each in _followed_by(workflow, checks)]
    for each in checks:
        if each.has_one_to_heal(agreed) and "pull_request" in each.events and each not in followed:
            yield (
                f"{each.workflow.path} runs quick checks, and parrot does not watch it; add "
                f'"{each.workflow.name}" to `workflows:` in {healers[0].path}'
            )


def missing_set_up(
    root: Path, checks: Sequence[Checks], own_commands: Sequence[str], agreed: Sequence[JobCheck]
) -> Iterator[str]:
    """Yield what CI sets up before its quick checks, and a job that runs `parrot fix` does not."""
    workflows = [each.workflow for each in checks]
    for workflow in filter(_healing_jobs, workflows):
        jobs = jobs_to_imitate(_followed_by(workflow, checks))
        set_up = gather_set_up(root, [job.leg for job in jobs])
        add_programs(set_up, agreed, root)
        event = "workflow_run" if "workflow_run" in workflow.triggers else "pull_request"
        for leg in Expander(root, workflows).legs(workflow, event):
            if leg.path == workflow.path and leg.job in _healing_jobs(workflow):
                for part in dict.fromkeys(_lacking(set_up, leg, own_commands, root)):
                    yield f"{leg.path}: CI's checks get {part}, and the job {leg.job} does not"


def _healing_jobs(workflow: Workflow) -> list[str]:
    return [job.name for job in workflow.jobs if any(s.mode == "fix" for s in job.parrot_steps)]


def _followed_by(workflow: Workflow, checks: Sequence[Checks]) -> list[Checks]:
    """Return the workflows after which this one runs, or else those that run beside it."""
    near = [each for each in checks if each.workflow.folder == workflow.folder]
    if "workflow_run" not in workflow.triggers:
        return [each for each in near if each.events]
    names = map(str, as_list(workflow.triggers["workflow_run"].get("workflows")))
    # A name is a pattern, in which a backslash makes the next character plain.
    patterns = [re.sub(r"\\(.)", r"[\1]", name).replace("[!]", "!") for name in names]
    return [each for each in near if any(fnmatchcase(each.workflow.name, p) for p in patterns)]


def _lacking(set_up: CiSetUp, heal: Leg, own_commands: Sequence[str], root: Path) -> Iterator[str]:
    """Yield each part of the set-up that neither the job nor the charms' `setup` commands have."""
    steps = [*heal.steps, *({"run": command} for command in own_commands)]
    runner, own_runner = set_up.job.get("runs-on"), heal.data.get("runs-on")
    if runner and _release(runner) != _release(own_runner):
        yield f"`runs-on: {as_text(runner)}`"
    yield from (f"`{key}:`" for key in set_up.job if key not in heal.data)
    parts: list[Data] = [{"env": {name: value}} for name, value in set_up.env.items()]
    for action, options in set_up.options.items():
        parts += ({"uses": action, "with": {name: value}} for name, value in options.items())
    for part in (*parts, *set_up.steps):
        yield from _lacking_of(part, steps, heal, root)
    for each in set_up.left_out:
        if each.step and any(_lacking_of(each.step, steps, heal, root)):
            yield f"{each.what} (not copied, {each.why})"


def _release(runner: object) -> str:
    """Return the runner's label. The latest Ubuntu is taken for the one that the examples use."""
    return as_text(runner).replace("ubuntu-latest", "ubuntu-24.04")


def _lacking_of(part: Data, steps: Sequence[Data], heal: Leg, root: Path) -> Iterator[str]:
    action = action_of(part)
    if "run" in part:
        yield from _lacking_commands(part, steps, root)
    elif action in (CHECKOUT, SETUP_PYTHON, SETUP_UV):
        # Either of the last two can bring a Python.
        alike = (CHECKOUT,) if action == CHECKOUT else (SETUP_PYTHON, SETUP_UV)
        given = [as_mapping(step.get("with")) for step in steps if action_of(step) in alike]
        for name, value in as_mapping(part.get("with")).items():
            values = [as_text(each[name]).split() for each in given if name in each]
            if not (as_text(value).split() in values or (values and "${{" in as_text(value))):
                yield f"`{name}: {one_line(as_text(value))}` for {action}"
    elif action:
        if action not in map(action_of, steps):
            yield f"`uses: {part['uses']}`"
    else:
        names = {*heal.env, *(name for step in steps for name in as_mapping(step.get("env")))}
        yield from (f"the variable {name}" for name in part.get("env", ()) if name not in names)


def _lacking_commands(step: Data, steps: Sequence[Data], root: Path) -> Iterator[str]:
    """Yield the step's own commands that are not run. A package may be installed in any way."""
    run = [bare(argv) for each in steps for argv, _ in commands_of(each, root)]
    installed = {word for words in run if installs(words) for word in _packages(words)}
    # From a folder that does not exist, no script is followed, and so none of its lines is listed.
    for argv, _ in commands_of({"run": step["run"]}, root / ".git/none"):
        words = bare(argv)
        is_installed = installs(argv) and _packages(words) <= installed | _NEEDS_NO_INSTALLING
        if not (is_installed or words in run or does_nothing_lasting(argv)):
            yield f"`{one_line(' '.join(words), 100)}`"


def _packages(words: Sequence[str]) -> set[str]:
    """Return what an installing command names, without versions."""
    return {re.split("[=<>~!@]", word)[0] for word in words[1:] if not word.startswith("-")}
