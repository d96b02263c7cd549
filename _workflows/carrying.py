"""Gather the set-up of CI's quick jobs into one that the heal job can repeat."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from parrot._base.text import one_line
from parrot._workflows import step_commands
from parrot._workflows.expansion import Leg
from parrot._workflows.expressions import as_text, unresolved, uses_a_secret
from parrot._workflows.reading import GITHUB, Data, action_of, as_mapping
from parrot._workflows.step_commands import checks_in, commands_of

CHECKOUT, SETUP_PYTHON, SETUP_UV = "actions/checkout", "actions/setup-python", "astral-sh/setup-uv"
_OPTIONS = {
    CHECKOUT: ("fetch-depth", "fetch-tags", "submodules", "lfs"),
    SETUP_PYTHON: ("python-version", "python-version-file", "allow-prereleases"),
    SETUP_UV: ("python-version", "version", "version-file"),
}
_SAME_IN_EVERY_JOB = ("github.repository", "github.workspace", "runner.temp")
_NOT_FOR_THE_CHECKS = re.compile(r"(PARROT|GITHUB|GITEA|FORGEJO|RUNNER|ACTIONS)_.*|TOXENV")
_NEEDLESS_ACTION = re.compile(r"cache|upload-artifact|harden-runner")
_DEPLOYING = re.compile(r"(?i)deploy|publish|release|login|credentials|actions-operator|lxd|k8s")
_ASSIGNED = re.compile(r"""(?m)^(?:export (\w+)=(\S+)$|(\w+)=(\S+) +(?=[a-z]))""")
_RUNNERS = {"22.04|jammy": "ubuntu-22.04", "24.04|noble": "ubuntu-24.04", "26.04": "ubuntu-26.04"}


@dataclass(frozen=True)
class LeftOut:
    """A part of CI's set-up that is not carried over."""

    what: str
    why: str
    step: Data = field(default_factory=dict, compare=False)
    """The part as a step, if one could supply it."""

    def __str__(self) -> str:
        return f"{self.what}, {self.why}"


@dataclass
class CiSetUp:
    job: dict[str, Any] = field(default_factory=dict)
    """Keys for the job itself, such as `runs-on` and `services`."""
    env: dict[str, str] = field(default_factory=dict)
    options: dict[str, dict[str, str]] = field(default_factory=lambda: {a: {} for a in _OPTIONS})
    """The inputs for checkout, setup-python and setup-uv, by action."""
    steps: list[Data] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    other_pythons: list[str] = field(default_factory=list)
    """The versions on which CI runs checks too, and the heal job does not."""


def gather_set_up(root: Path, legs: Sequence[Leg]) -> CiSetUp:
    """Return the set-up of all these legs together. Where they conflict, the first job's stands."""
    set_up, chosen = CiSetUp(), _on_one_python(legs)
    if not chosen:
        return set_up
    set_up.other_pythons = sorted({*map(_python, legs)} - {_python(chosen[0]), ""}, key=_numbers)
    _take_the_runner(set_up, chosen[0])
    _take_the_variables(set_up, chosen, root)
    for leg in chosen:
        _take_the_containers(set_up, leg)
        for step in leg.steps:
            if is_built_in(step):
                _take_the_options(set_up, step, leg, sets_python=leg is chosen[0])
                continue
            for part in _set_up_in(step, root):
                take_the_step(set_up, part, leg, root)
    set_up.left_out = list({each.what: each for each in reversed(set_up.left_out)}.values())[::-1]
    return set_up


def _python(leg: Leg) -> str:
    """Return the version of Python that the leg asks for, or else an empty string."""
    steps = (step for step in leg.steps if action_of(step) in (SETUP_PYTHON, SETUP_UV))
    asked = (as_text(as_mapping(step.get("with")).get("python-version")) for step in steps)
    return " ".join(each.strip() for each in asked if each and not unresolved(each))


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", text)]


def _on_one_python(legs: Sequence[Leg]) -> list[Leg]:
    """Return each job's legs for x64 Linux, on the newest Python that the most jobs share."""
    elsewhere = re.compile(r"(?i)windows|macos|arm|aarch|s390|ppc")
    usable = [leg for leg in legs if not elsewhere.search(str(leg.data.get("runs-on")))] or legs
    jobs: dict[tuple[str, str], list[Leg]] = {}
    for leg in usable:
        jobs.setdefault((leg.path, leg.job), []).append(leg)
    uses = Counter(version for job in jobs.values() for version in {*map(_python, job)})
    chosen = []
    for job in jobs.values():
        best = max(map(_python, job), key=lambda version: (uses[version], _numbers(version)))
        chosen += (leg for leg in job if _python(leg) == best)
    return chosen


def _why_not(value: object) -> str:
    """Return why a part of a workflow cannot be copied into another, or an empty string."""
    expressions = [each for each in unresolved(value) if each not in _SAME_IN_EVERY_JOB]
    if uses_a_secret(value):
        return "as it uses a secret"
    return f"as it depends on `{one_line(expressions[0], 80)}`" if expressions else ""


def _take_the_runner(set_up: CiSetUp, leg: Leg) -> None:
    labels = leg.data.get("runs-on")
    if not labels:
        return
    text = as_text(labels)
    if not unresolved(labels) and (text == "ubuntu-latest" or not leg.path.startswith(GITHUB)):
        set_up.job["runs-on"] = labels
        return
    # The release of Ubuntu decides which Python and which packages a job gets.
    hosted = next((name for words, name in _RUNNERS.items() if re.search(words, text)), None)
    if hosted:
        set_up.job["runs-on"] = hosted
    if text != hosted and not leg.calls:
        why = _why_not(labels) or "as the heal job stays on one of GitHub's current runners"
        set_up.left_out.append(LeftOut(f"the runner {one_line(text, 80)} of {leg}", why))


def _take_the_containers(set_up: CiSetUp, leg: Leg) -> None:
    for key in ("container", "services"):
        value = leg.data.get(key)
        if not value or value == set_up.job.get(key):
            continue
        why = _why_not(value)
        if key in set_up.job:
            why = "as another job has a different one"
        elif key == "container" and leg.path.startswith(GITHUB):
            why = "as it may lack git and gh, which parrot needs"
        if why:
            set_up.left_out.append(LeftOut(f"`{key}:` of {leg}", why))
        else:
            set_up.job[key] = value


def _take_the_variables(set_up: CiSetUp, legs: Sequence[Leg], root: Path) -> None:
    """Take the variables that the checks get, if every job that sets one gives it one value."""
    values: dict[str, set[str]] = {}
    for leg in legs:
        for step in (step for step in leg.steps if checks_in(step, root) & step_commands.QUICK):
            variables = {**leg.env, **as_mapping(step.get("env")), **_assignments(step)}
            for name, value in variables.items():
                values.setdefault(name, set()).add(as_text(value))
    for name, (value, *others) in values.items():
        if _NOT_FOR_THE_CHECKS.fullmatch(name):
            continue
        why = _why_not([name, value, *others])
        if not why and (others or "runner.temp" in value):
            why = "as its value differs from job to job"
        if why:
            set_up.left_out.append(LeftOut(f"the variable {name}", why, {"env": {name: value}}))
        else:
            set_up.env[name] = value


def _assignments(step: Data) -> dict[str, str]:
    """Return the plain values that a script exports, or puts in front of a command."""
    pairs = ((a or c, b or d) for a, b, c, d in _ASSIGNED.findall(as_text(step.get("run"))))
    plain = re.compile(r"""(["']?)([^$`"'\\;&|~]*)\1""")
    matches = ((name, plain.fullmatch(value)) for name, value in pairs)
    return {name: match[2] for name, match in matches if match}


def is_built_in(step: Data) -> bool:
    """Return True if the heal job has the step anyway, and so takes only its options."""
    is_another_repository = "repository" in as_mapping(step.get("with")) and "path" in step["with"]
    return action_of(step) in _OPTIONS and not is_another_repository


def _take_the_options(set_up: CiSetUp, step: Data, leg: Leg, sets_python: bool) -> None:
    action, given = action_of(step), as_mapping(step.get("with"))
    taken = set_up.options[action]
    for name in (name for name in _OPTIONS[action] if given.get(name)):
        value = as_text(given[name])
        why = _why_not(value) or _why_not_run(step)
        if name == "submodules" and _why_not([given.get("token"), given.get("ssh-key")]):
            why = "as the checkout uses a secret"
        if why:
            option = {"uses": action, "with": {name: value}}
            set_up.left_out.append(LeftOut(f"`{name}` of {action} in {leg}", why, option))
        elif name == "python-version" and action == SETUP_PYTHON and sets_python:
            taken[name] = f"{taken.get(name, '')}\n{value}".strip()  # The last is the default.
        elif name == "fetch-depth" and value == "0":
            taken[name] = value
        elif sets_python or not name.startswith("python"):
            taken.setdefault(name, value)


def _why_not_run(step: Data) -> str:
    return f"as it runs only if `{one_line(as_text(step['if']), 80)}`" if "if" in step else ""


def _set_up_in(step: Data, root: Path) -> Iterator[Data]:
    """Yield the step, or if it runs a check, the parts of it that prepare for the check."""
    if not checks_in(step, root):
        yield step
        return
    start = _before_the_check(step, root)
    unnamed = {key: value for key, value in step.items() if key != "name"}
    if start:
        yield unnamed | {"run": "\n".join([start, *_lines_that_pass_on(start)])}
    # What a script or a recipe installs is taken out of it, since running it would run the check.
    done = list(commands_of(unnamed | {"run": start}, root))
    for argv, cwd in commands_of(step, root):
        lines = [f"uvx tox -e {shlex.quote(env)}" for env in step_commands.preparing_envs(argv)]
        if step_commands.installs(argv) and (argv, cwd) not in done:
            lines = [shlex.join(takewhile(lambda word: not re.match(r"\d?>", word), argv))]
        for line in lines:
            folder = posixpath.relpath(cwd, root)
            part = unnamed | {"run": line, "working-directory": folder}
            yield part | {"unknown": True} if re.search("[$`]", line + folder) else part


def _lines_that_pass_on(script: str) -> Iterator[str]:
    """Yield commands that give later steps the variables which a script sets for its own check."""
    plain = _assignments({"run": script})  # The whole job gets these.
    names = [name for name in re.findall(r"(?m)^\s*export (\w+)=", script) if name not in plain]
    if re.search(r"(?m)^\s*(source|\.) ", script):  # as of a virtualenv
        names.append("PATH")
    for name in dict.fromkeys(names):
        if not _NOT_FOR_THE_CHECKS.fullmatch(name):
            yield f'echo "{name}=${name}" >>"$GITHUB_ENV"'


def _before_the_check(step: Data, root: Path) -> str:
    """Return the longest start of a step's script that runs no check, and is whole in itself."""
    script = as_text(step.get("run"))
    starts = (script[:end] for end in step_commands.statement_ends(script))
    harmless = takewhile(lambda start: not checks_in({**step, "run": start}, root), starts)
    return ["", *harmless][-1].strip()


def take_the_step(set_up: CiSetUp, step: Data, leg: Leg, root: Path) -> None:
    """Copy a step into the set-up, or note why it is left out."""
    commands = [argv for argv, _ in commands_of(step, root)]
    action = action_of(step)
    is_idle = not action and all(map(step_commands.does_nothing_lasting, commands))
    if is_idle or _NEEDLESS_ACTION.search(action):
        return
    copy = _copy_of(step, leg, set_up, step_commands.words_in(step, root))
    why = _why_not(copy) or _why_not_run(step) or _why_not_safe(step, leg, root)
    if why:
        what = action or one_line(as_text(step["run"]).strip().replace("\n", "; "), 80)
        set_up.left_out.append(LeftOut(f"`{what}` in {leg}", why, copy))
    elif not any(_is_the_same(copy, each) for each in set_up.steps):
        set_up.steps += _without_repeats(copy, set_up.steps)


def _why_not_safe(step: Data, leg: Leg, root: Path) -> str:
    action = action_of(step)
    name = action.rpartition("/")[2]
    effects = " ".join(step_commands.side_effects(step, root, may_use_the_network=True))
    if re.search("deploy|publish", effects) or _DEPLOYING.search(name):
        return "as it may deploy or publish"
    if step.get("unknown"):
        return "as it depends on a script's variables"
    if action and not re.search(r"setup|install|checkout|toolchain", name):
        return "as it is not known to only install something"
    if action.count("/") > 1 and CHECKOUT not in map(action_of, leg.steps):
        return "as it seems to rely on another action's checkout"
    return ""


def _copy_of(step: Data, leg: Leg, set_up: CiSetUp, named: set[str]) -> dict[str, Any]:
    """Return the keys of a step that the heal job needs, with the job's variables that it names."""
    env = {name: value for name, value in leg.env.items() if name in named}
    env |= as_mapping(step.get("env"))
    inputs = as_mapping(step.get("with"))
    folder = leg.within_the_checkout(as_text(step.get("working-directory")) or ".")
    copy = {
        "name": "" if unresolved(step.get("name")) else step.get("name"),
        "uses": step.get("uses"),
        "with": {name: value for name, value in inputs.items() if "cache" not in name},
        "working-directory": "" if folder == "." else folder,
        "shell": step.get("shell"),
        "env": {name: value for name, value in env.items() if set_up.env.get(name) != value},
        "run": as_text(step.get("run")).strip(),
    }
    return {key: value for key, value in copy.items() if value}


def _is_the_same(step: Data, other: Data) -> bool:
    if action_of(step) not in ("", CHECKOUT):
        return action_of(step) == action_of(other)
    return {**step, "name": ""} == {**other, "name": ""}


def _without_repeats(step: Data, earlier: Sequence[Data]) -> list[Data]:
    """Return the step without what earlier ones install, if installing is all that it does."""
    lines = re.findall(r"(?m)^[^#\n].*", as_text(step.get("run")))
    if not lines or not all(step_commands.installs(line.split()) for line in lines):
        return [step]
    place = ("working-directory", "env")
    alike = (each for each in earlier if all(each.get(key) == step.get(key) for key in place))
    done = {line for each in alike for line in as_text(each.get("run")).splitlines()}
    new = [line for line in lines if line not in done]
    return [{**step, "run": "\n".join(new)}] if new else []
