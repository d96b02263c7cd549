"""Write parrot's workflow for a repository, from one of the examples."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

from parrot._base.settings import PACKAGE
from parrot._workflows.carrying import CHECKOUT, SETUP_PYTHON, SETUP_UV, CiSetUp
from parrot._workflows.reading import FORGEJO, GITHUB, Data, action_of, as_list, as_mapping
from parrot._workflows.watching import Checks

_SETUP_PYTHON = f"{SETUP_PYTHON}@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0"
_PLACE_FOR_STEPS = "      # Whatever your CI installs before tox goes here.\n"
_ABOUT_THE_STEPS = "      # CI's set-up. If a step fails, parrot runs and says what it lacks.\n"
_IN_CHECKOUT, _IN_SETUP_UV = "persist-credentials: false\n", "enable-cache: false\n"
_WRAPPERS = {
    "hashicorp/setup-terraform": "terraform_wrapper",
    "opentofu/setup-opentofu": "tofu_wrapper",
}
"""The input that keeps each action from wrapping its program in a script that alters the output."""
_AUDITS = {"GITHUB_(ENV|PATH)": "github-env", r"\b(npm|gem) install": "adhoc-packages"}
"""The audits of zizmor's that a script sets off. The job runs this branch's code anyway."""
_HEAL_JOB = re.compile(r"(?m)^  heal:\n(?:    .*\n)+")


def workflow_text(action: str, watched: Sequence[Checks], set_up: CiSetUp) -> str:
    """Return the workflow for the forge whose folder holds the watched ones."""
    folder = watched[0].workflow.folder
    example = PACKAGE / "examples/workflows" / ("parrot.yaml" if folder == GITHUB else "gitea.yaml")
    text = example.read_text(encoding="utf-8").partition("\n")[2]
    text = text.replace("your-org/parrot@main", _with_its_remark(action))
    if folder == GITHUB:
        # A workflow's name is matched as a pattern.
        names = (re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", each.workflow.name) for each in watched)
        text = text.replace('["CI"]', _inline(list(dict.fromkeys(names))))
    else:
        text = text.replace("  push:\n    branches: [main]\n", _push_trigger(watched))
        runner = _inline(set_up.job.get("runs-on", "ubuntu-latest"))
        text = text.replace("    runs-on: ubuntu-latest\n", _job_keys(set_up, runner))
    text = _HEAL_JOB.sub(lambda job: _with_the_set_up(job[0], set_up, folder), text, count=1)
    if folder == FORGEJO:  # which otherwise looks in its own mirror, where few actions are
        pinned = r"(?m)^( +(?:- )?uses: )(?=(actions|astral-sh)/\S+@[0-9a-f]{40} # v)"
        text = re.sub(pinned, r"\1https://github.com/", text)
    return text


def is_pinned(uses: str) -> bool:
    return uses.startswith(("./", "$/")) or bool(re.search(r"@[0-9a-f]{40}$", uses))


def _with_its_remark(uses: str) -> str:
    return uses if is_pinned(uses) else f"{uses} # zizmor: ignore[unpinned-uses]"


def _push_trigger(watched: Sequence[Checks]) -> str:
    """Return a trigger for the branches whose pushes CI checks, if it names them."""
    pushes = [each.workflow.triggers["push"] for each in watched if "push" in each.events]
    branches = [str(name) for push in pushes for name in as_list(push.get("branches"))]
    if pushes and not branches:  # Any other branch would be healed twice, for its push and its PR.
        branches = ["main", "master"]
    return f"  push:\n    branches: {_inline(list(dict.fromkeys(branches)))}\n" if branches else ""


def _job_keys(set_up: CiSetUp, runner: str) -> str:
    """Return where a job runs on Gitea or Forgejo, whose runners have no labels in common."""
    container = {key: value for key, value in set_up.job.items() if key == "container"}
    return f"    runs-on: {runner}\n{_block(container, 4)}"


def _with_the_set_up(job: str, set_up: CiSetUp, folder: str) -> str:
    if folder == GITHUB:
        job = job.replace("ubuntu-24.04", set_up.job.get("runs-on", "ubuntu-24.04"), 1)
    keys = {"services": set_up.job.get("services"), "env": set_up.env}
    block = _block({key: value for key, value in keys.items() if value}, 4)
    block = re.sub(r"(?m)^        image: \S+$", r"\g<0> # zizmor: ignore[unpinned-images]", block)
    checkout = re.search(rf"{CHECKOUT}@.*", job)
    assert checkout
    steps = [_step(step, checkout[0]) for step in set_up.steps]
    if set_up.options[SETUP_PYTHON]:
        inputs = set_up.options[SETUP_PYTHON] | ({} if folder == GITHUB else {"token": ""})
        steps.insert(0, f"      - uses: {_SETUP_PYTHON}\n{_block({'with': inputs}, 8)}")
    additions = {
        "    steps:\n": f"{block}    steps:\n",
        _IN_CHECKOUT: _IN_CHECKOUT + _block(set_up.options[CHECKOUT], 10),
        _IN_SETUP_UV: _IN_SETUP_UV + _block(set_up.options[SETUP_UV], 10),
        _PLACE_FOR_STEPS: "".join([_ABOUT_THE_STEPS, *steps]) if steps else _PLACE_FOR_STEPS,
    }
    # In one pass, so that nothing in a copied script is taken for a part of the example.
    return re.sub("|".join(map(re.escape, additions)), lambda found: additions[found[0]], job)


def _step(step: Data, pinned_checkout: str) -> str:
    step, uses = dict(step), str(step.get("uses", ""))
    if action_of(step) == CHECKOUT:
        step["with"] = {**as_mapping(step.get("with")), "persist-credentials": False}
    if action_of(step) == "actions/setup-go":  # which would write to the default branch's cache
        step["with"] = {**as_mapping(step.get("with")), "cache": False}
    if action_of(step) in _WRAPPERS:
        step["with"] = {**as_mapping(step.get("with")), _WRAPPERS[action_of(step)]: False}
    text = _block([step | {"continue-on-error": True}], 6)
    if uses:
        line = pinned_checkout if action_of(step) == CHECKOUT else _with_its_remark(uses)
        return text.replace(f"uses: {uses}\n", f"uses: {line}\n", 1)
    audits = ",".join(name for sign, name in _AUDITS.items() if re.search(sign, step["run"]))
    if audits:
        text = re.sub(r"(?m)^      [- ] run: \|.*", rf"\g<0> # zizmor: ignore[{audits}]", text)
    return text


class _Dumper(yaml.SafeDumper):
    """Writes a script as a block of lines, and writes no anchors."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        is_a_script = "\n" in value or re.search("|".join(_AUDITS), value)
        return super().represent_scalar(tag, value, "|" if is_a_script else style)


def _block(data: object, indent: int) -> str:
    if not data:
        return ""
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
    return textwrap.indent(text.removesuffix("...\n"), " " * indent)


def _inline(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
