"""Have the heal job install the programs of the checks that run outside tox."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from parrot._workflows.carrying import CiSetUp, is_built_in, take_the_step
from parrot._workflows.equal_commands import INSTALLERS
from parrot._workflows.expressions import as_text
from parrot._workflows.job_checks import JobCheck
from parrot._workflows.reading import GITHUB, Data, action_of
from parrot._workflows.step_commands import bare, checks_in, commands_of, installs, is_for_the_docs

_IN_EVERY_JOB = re.compile(
    r"(ba)?sh|git|uvx?|cd|set|export|echo|printf|test|true|false|exit|find|xargs|grep|sed|awk|cat"
    r"|ls|rm|cp|mv|mkdir|touch|diff|sort|tee|which|command|source|for|fi|done|esac|case"
)
_ON_GITHUBS_RUNNERS = re.compile(
    r"make|shellcheck|yamllint|[jy]q|go(fmt)?|node|np[mx]|python3?|pip[x3]?|curl|rsync|helm|cargo"
)
_PACKAGE_OF = {"promtool": "prometheus"}
_STRICT_SNAP = re.compile(r"(?m)\bsnap install (?!.*--classic)")
_FOR_STRICT_SNAPS = {
    "name": "Keep parrot's copy out of /tmp, which a confined snap cannot read",
    "run": 'mkdir -p "$HOME/parrot-tmp"\necho "TMPDIR=$HOME/parrot-tmp" >>"$GITHUB_ENV"',
}


def add_programs(set_up: CiSetUp, checks: Sequence[JobCheck], root: Path) -> list[JobCheck]:
    """Add the steps that install the checks' programs, and return the checks.

    A check gets a `why_not`, and adds no step, if the heal job would still lack a program.
    """
    # CI's own steps go first, since they may pin a version.
    results = {}
    for index, check in sorted(enumerate(checks), key=lambda each: bool(each[1].leg.calls)):
        lacking = "" if check.why_not else _add_programs_of(check, set_up, root)
        why_not = check.why_not or (lacking and f"the heal job would lack {lacking}")
        results[index] = replace(check, why_not=why_not)
    return [results[index] for index in sorted(results)]


def _add_programs_of(check: JobCheck, set_up: CiSetUp, root: Path) -> str:
    """Add what installs one check's programs, or else return the name of one that is lacking."""
    own, steps = CiSetUp(), list(_installing_steps(check, root))
    for step in steps:
        take_the_step(own, step, check.leg, root)
    job, is_on_github = check.leg.data, check.leg.path.startswith(GITHUB)
    # A script finds its programs wherever it did in CI, if the same steps run on the same image.
    has_the_same_image = "container" not in job and (
        not is_on_github or re.fullmatch(r"ubuntu-[\w.]+", as_text(job.get("runs-on")))
    )
    if check.is_from_an_action or own.left_out or not has_the_same_image:
        installed = f"{set_up.steps} {own.steps}"
        for program in (each for each in check.programs if not _has(each, installed, is_on_github)):
            if program not in INSTALLERS or not is_on_github:
                return program
            steps.append({"run": INSTALLERS[program]})
    taken = CiSetUp(env=set_up.env, steps=set_up.steps)  # What it leaves out is not missed.
    for step in steps:
        take_the_step(taken, step, check.leg, root)
    if any(_STRICT_SNAP.search(as_text(step.get("run"))) for step in steps):
        set_up.steps += [] if _FOR_STRICT_SNAPS in set_up.steps else [_FOR_STRICT_SNAPS]
    return ""


def _installing_steps(check: JobCheck, root: Path) -> Iterator[Data]:
    """Yield the earlier steps of a check's job that bring programs."""
    for step in check.earlier:
        if is_built_in(step) or checks_in(step, root):
            continue
        calls = list(commands_of(step, root))
        # The Makefile of the docs builds a virtualenv for itself, and does so again in a copy.
        outside = (argv for argv, cwd in calls if not is_for_the_docs(cwd, root))
        downloads = any(
            installs(argv) or bare(argv)[:1] in (["curl"], ["wget"]) for argv in outside
        )
        if downloads or re.search("setup|install|toolchain", action_of(step)):
            yield step


def _has(program: str, installed: str, is_on_github: bool) -> bool:
    if _IN_EVERY_JOB.fullmatch(program) or (
        is_on_github and _ON_GITHUBS_RUNNERS.fullmatch(program)
    ):
        return True
    return bool(re.search(rf"\b{re.escape(_PACKAGE_OF.get(program, program))}(?![\w-])", installed))
