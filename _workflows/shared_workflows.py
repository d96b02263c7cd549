"""Guess what a reusable workflow in another repository does, since it cannot be read offline.

The guess comes from its name and its caller's inputs, which the workflows that charms share spell
in a few common ways. What else such a workflow installs, the charm itself declares.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from parrot._workflows.expansion import Leg
from parrot._workflows.expressions import as_text, unresolved
from parrot._workflows.reading import Data, as_mapping
from parrot._workflows.step_commands import OTHER, QUICK, kind_of_name

_CHECKS_NO_CODE = re.compile(
    r"title|(^|[-_])pr([-_]|$)|comment|approv|label|release|publish|promot|deploy|update|sync"
    r"|generate|backport|issue|jira|scan|codeql|cve|tics|tiobe|allure|renovate|dependabot"
)
_CHECKS_OTHER_THINGS = re.compile(
    r"terraform|workflows|libs?\b|librar|dashboard|rock|snap|validate"
)
_CHECKS_EVERYTHING = re.compile(r"quality|pull.request|tox|(^|[-_])(ci|tests?|checks?)$")


def checks_by_name(leg: Leg) -> set[str]:
    """Return the kinds of check that the called workflow's name suggests."""
    name = leg.calls.rpartition("/")[2].rpartition(".")[0].lower()
    if _CHECKS_NO_CODE.search(name):
        return set()
    if kind_of_name(name) == OTHER or _CHECKS_OTHER_THINGS.search(name):
        return {OTHER}
    kinds = set(filter(None, map(kind_of_name, re.split("[-_]", name))))
    if _CHECKS_EVERYTHING.search(name) and "unit" not in name:
        return set(QUICK)
    return kinds or set(filter(None, [kind_of_name(leg.job)]))


def as_if_local(leg: Leg) -> list[Leg]:
    """Return legs with the steps that the inputs ask for, one for each version of Python."""
    inputs = as_mapping(leg.data.get("with"))
    runner = _given(inputs, r"runs-on(-base)?|runner|self-hosted-runner-image")
    python = _given(inputs, r"python(-versions?)?")
    versions = [python] if unresolved(python) else re.findall(r"\d[\w.]*", python) or [""]
    data = {**leg.data, "runs-on": runner}
    return [replace(leg, data=data, steps=[*_steps(inputs, each)]) for each in versions]


def _given(inputs: Data, pattern: str) -> str:
    """Return the value of the input whose name matches, or an empty string if it is off."""
    named = (each for name, each in inputs.items() if re.fullmatch(pattern, name.replace("_", "-")))
    return next((as_text(each) for each in named if each != "false"), "")


def _steps(inputs: Data, python: str) -> Iterator[Data]:
    folder = _given(inputs, r"working-directory") or _given(inputs, r"(charm-)?path") or "."
    with_uv = _given(inputs, r"(with|use)-uv")
    if python:
        action = "astral-sh/setup-uv" if with_uv else "actions/setup-python"
        yield {"uses": action, "with": {"python-version": python}}
    packages = _given(inputs, r"(.*-)?(apt|system)-(packages|dependencies)")
    if packages:
        yield {"run": f"sudo apt-get update\nsudo apt-get install -y {' '.join(packages.split())}"}
    commands = _given(inputs, r"setup-commands")
    if commands:
        yield {"run": commands}
    script = _given(inputs, r"pre-run-script")
    if script:
        yield {"run": f"bash -xe {script}", "working-directory": folder}
    if _given(inputs, r"fetch-libs"):
        yield {"run": "sudo snap install charmcraft --classic"}
        yield {"run": "charmcraft fetch-libs", "working-directory": folder}
    if with_uv:
        yield {"run": "uv tool install tox --with tox-uv"}
    envs = _given(inputs, r"tox-unit.*").replace(" ", "")
    yield {"run": f"tox -e {envs},unit" if envs else "tox", "working-directory": folder}
