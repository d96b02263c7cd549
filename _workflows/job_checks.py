"""Find the checks that a job runs outside tox, and write each as one command."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from parrot._checks.env_kinds import is_named_to_deploy
from parrot._workflows import step_commands
from parrot._workflows.equal_commands import equal_commands
from parrot._workflows.expansion import Leg
from parrot._workflows.expressions import as_text, unresolved, uses_a_secret
from parrot._workflows.reading import Data, action_of, as_mapping
from parrot._workflows.step_commands import (
    LINT,
    STATIC,
    UNIT,
    bare,
    checks_in,
    checks_in_command,
    commands_of,
)

_COMPARES_WITH_GIT = re.compile(r"\bgit (diff .*--(exit-code|quiet)|status .*--porcelain)")
_CHECKING_TARGET = re.compile(r"lint|check|spell|woke|vale|static|unit|test|typ|scenario|cover")
_COMPOUND = re.compile(r"""\w+="?\$\(|(for|while|if) |[({]""")
_ALWAYS_SET = {"HOME", "PATH", "PWD", "PIPESTATUS"}
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)(?!\w|:?-)")
_WORKSPACE = re.compile(r"\$\{\{ *github.workspace *\}\}|\$\{?GITHUB_WORKSPACE\}?")
_MOVES_WORK = re.compile(
    r"git( -[Cc] \S+| --[\w-]+)* "
    r"(clean|reset|checkout|restore|stash|switch|commit|merge|rebase|apply|rm|mv|add(?!.* -N))\b"
)
# A recipe may clear its own build folder, so these count only in the workflow's own lines.
_EDITS_FILES = re.compile(r"(?m)(^|[;&|(] *|sudo |xargs |-exec )(rm|mv|cp|sed -\S*i)\b| -delete\b")
_NEEDS_TERRAFORM_INIT = re.compile(r"(terraform|tofu)( -\S+)* (init|validate|plan|test)\b|tflint\b")
_DEPENDS_ON_THE_RUN = "its command depends on the run"


@dataclass(frozen=True)
class JobCheck:
    """A check of CI's, as a command that needs no workflow."""

    leg: Leg
    name: str
    folder: str
    """The folder that the command starts in, from the repository's root."""
    command: str
    collection: str = LINT
    programs: tuple[str, ...] = ()
    earlier: Sequence[Data] = ()
    """The job's steps that come before the check, and so may install its programs."""
    why_not: str = ""
    """The reason why parrot must not run it, if there is one."""
    is_from_an_action: bool = False
    """True if CI runs it through an action or another repository's workflow."""
    gist: str = ""
    """The statement that checks, if the command has others too."""


def checks_of_a_job(leg: Leg, root: Path) -> Iterator[JobCheck]:
    """Yield each check that can fail the job, also those that parrot must not run."""
    if leg.data.get("continue-on-error") == "true":
        return
    for index, step in enumerate([leg.data] if leg.calls else leg.steps):
        earlier = leg.steps[:index]
        if step.get("continue-on-error") == "true":
            continue
        if "uses" in step:
            found = _of_an_action(step, leg, root)
        else:
            parts = (_of_a_script(part, earlier, leg, root) for part in _parts_of(step))
            found = chain.from_iterable(parts)
        for check in found:
            folder = leg.within_the_checkout(check.folder)
            check = replace(check, folder=folder, earlier=[*earlier, *check.earlier])
            yield replace(check, why_not=_why_not(check, root))


def _of_an_action(user: Data, leg: Leg, root: Path) -> Iterator[JobCheck]:
    commands = equal_commands(user, root)
    if commands is None and not leg.calls and step_commands.OTHER in checks_in(user, root):
        yield JobCheck(leg, "", ".", action_of(user), why_not="its command is not known")
    for name, command, programs, folder, why_not in commands or ():
        yield JobCheck(leg, name, folder, command, LINT, programs, (), why_not, True)


def _parts_of(step: Data) -> list[Data]:
    """Return a step, and before it what can run without `terraform init`, as `fmt` can."""
    statements = _statements_of(step)
    offline = [each for each in statements if not _NEEDS_TERRAFORM_INIT.match(each)]
    if offline == statements or not any(" fmt" in each for each in offline):
        return [step]
    return [{**step, "run": "\n".join(offline)}, step]


def _of_a_script(step: Data, earlier: Sequence[Data], leg: Leg, root: Path) -> Iterator[JobCheck]:
    calls = [argv for argv, _ in commands_of(step, root)]
    is_a_comparison = bool(_COMPARES_WITH_GIT.search(as_text(step.get("run"))))
    if any(map(step_commands.runs_tox, calls)) or not (is_a_comparison or checks_in(step, root)):
        return
    folder = _folder_of(step)
    statements = _statements_of(step)
    installing = [each for each in statements if _only_installs(each, root / folder)]
    statements = [each for each in statements if each not in installing]
    checking = [each for each in statements if _kinds(each, statements, step, root)]
    if checking:
        first = next((argv for argv in calls if checks_in_command(tuple(argv))), calls[0])
        is_compound = _COMPOUND.match(checking[0]) or re.search("xargs|-exec", checking[0])
        name, steps = _name_of(first if is_compound else checking[0].split()), [step]
        if not is_a_comparison:
            statements = _up_to_the_verdict(statements, checking[-1])
    else:
        generators = _generators(earlier, root)
        if not generators and _COMPARES_WITH_GIT.search("".join(statements[:1])):
            return
        name, steps = "generated-files", [*generators, step]
        statements = [*(_as_run_from(folder, each) for each in generators), *statements]
    if not statements:
        return
    variables = _variables(steps, leg, root)
    exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if step.get("shell") == "bash" and any(" | " in each for each in statements):
        exports.append("set -o pipefail")
    command = _joined([*exports, *statements])
    yield JobCheck(
        leg,
        name,
        folder,
        command,
        _collection(checks_in(step, root), name),
        _programs(command, root / folder),
        [{**step, "name": "", "run": "\n".join(installing)}] if installing else [],
        _why_not_as_written(command, step, checking),
        gist="".join(checking[-1:]),
    )


def _folder_of(step: Data) -> str:
    return posixpath.normpath(_WORKSPACE.sub(".", as_text(step.get("working-directory"))))


def _statements_of(step: Data) -> list[str]:
    """Return a script's statements, with the repository's root named from the step's folder."""
    script = as_text(step.get("run"))
    if not re.search(r"\b(cd|pushd) ", script):
        script = _WORKSPACE.sub(posixpath.relpath("/", f"/{_folder_of(step)}"), script)
    return step_commands.statements_in(script)


def _only_installs(statement: str, folder: Path) -> bool:
    """Return True for a statement that installs, or that activates a virtualenv from CI."""
    words = statement.split()
    is_a_virtualenv = words[0] in ("source", ".") and not (folder / words[-1]).is_file()
    return is_a_virtualenv or step_commands.installs(words)


def _kinds(statement: str, script: Sequence[str], step: Data, root: Path) -> set[str]:
    """Return the kinds of check in one statement of a script."""
    moves = (each for each in script[: script.index(statement)] if each.startswith("cd "))
    return checks_in({**step, "run": "\n".join([*moves, statement])}, root)


def _up_to_the_verdict(statements: list[str], last_check: str) -> list[str]:
    """Return the statements that decide the result, or none if the check cannot fail."""
    end = statements.index(last_check) + 1
    if re.search(r"\|\| *(true|:)$", last_check):
        return []
    if "||" in last_check or _COMPOUND.match(last_check):
        return statements  # A later one may act on what it has noted.
    is_idle = re.compile(r"(set [-+]\w*( pipefail)?|(echo|ls|pwd)\b[^>|]*|\S+ (--)?version)")
    return [each for each in statements[:end] if not is_idle.fullmatch(each)]


def _generators(earlier: Sequence[Data], root: Path) -> list[Data]:
    """Return the scripts that run after a job's set-up, and whose output a later step compares."""
    found: list[Data] = []
    for step in reversed(earlier):
        statements = _statements_of(step)
        folder = root / _folder_of(step)
        if not statements or any(_only_installs(each, folder) for each in statements):
            break
        if _COMPARES_WITH_GIT.search(step["run"]):
            break
        found.insert(0, step)
    return found


def _as_run_from(folder: str, step: Data) -> str:
    path = posixpath.relpath(f"/{_folder_of(step)}", f"/{folder}")
    script = _joined(_statements_of(step))
    return f"({in_folder(path, script)})" if path != "." or "cd " in script else script


def in_folder(path: str, command: str) -> str:
    """Return a command that first goes to another folder."""
    return command if path == "." else _joined([f"cd {shlex.quote(path)}", command])


def _joined(statements: Sequence[str]) -> str:
    """Return a script that stops at the first failure, on one line if that means the same."""
    is_complex = any(re.search(r"\n|\|\||#|;|&$", each) for each in statements)
    return ("\n" if is_complex else " && ").join(statements)


def _variables(steps: Sequence[Data], leg: Leg, root: Path) -> dict[str, str]:
    """Return the steps' own variables, and those of the job that their commands name."""
    named = {word for step in steps for word in step_commands.words_in(step, root)}
    variables = {name: value for name, value in leg.env.items() if name in named}
    for step in steps:
        variables |= as_mapping(step.get("env"))
    return {name: as_text(value) for name, value in variables.items()}


def _name_of(argv: Sequence[str]) -> str:
    """Return a recipe's name, a script's, or a program's with its subcommand."""
    words = [each for each in bare(argv) if re.fullmatch(r"\w[\w./@-]*", each)]
    while words[1:] and re.fullmatch(
        r"make|just|(ba)?sh|uvx?|npx|run|tool|poetry|python.*", words[0]
    ):
        del words[0]
    names = [Path(each).stem.partition("@")[0] for each in words[:1]]
    names += (each for each in words[1:2] if re.fullmatch(r"fmt|format|check|test|vet", each))
    return "-".join(names)


def _collection(kinds: set[str], name: str) -> str:
    if UNIT in kinds or name.endswith("-test"):
        return UNIT
    return STATIC if STATIC in kinds and LINT not in kinds else LINT


def _programs(command: str, folder: Path) -> tuple[str, ...]:
    """Return the programs that a command starts by name, also through scripts and recipes."""
    calls = (argv for argv, _ in commands_of({"run": command}, folder))
    starts = (step_commands.unwrapped(argv)[:1] for argv in calls)
    return tuple(dict.fromkeys(w for start in starts for w in start if re.fullmatch(r"[\w-]+", w)))


def _why_not_as_written(command: str, step: Data, checking: Sequence[str]) -> str:
    if uses_a_secret(command):
        return "it uses a secret"
    assigned = re.findall(r"(\w+)=|\b(?:for|read(?: -r)?) (\w+)", command)
    unset = {*_VARIABLE.findall(command)} - {a or b for a, b in assigned} - _ALWAYS_SET
    if unset or unresolved(command):
        return _DEPENDS_ON_THE_RUN
    if not re.match(r"(ba)?sh\b", as_text(step.get("shell")) or "bash"):
        return "it is no shell script"
    for words in (bare(each.split()) for each in checking):
        if words[0] in ("actionlint", "zizmor"):
            return "it checks the workflows, which parrot never edits"
        if words[0] in ("make", "just") and not _CHECKING_TARGET.search(" ".join(words)):
            return "it is not known to only check"
    return ""


def _why_not(check: JobCheck, root: Path) -> str:
    """Return why parrot must not run a check, or an empty string."""
    folder = root / check.folder
    if is_named_to_deploy(check.leg.job) or any(_deploys(step, root) for step in check.earlier):
        return "its job deploys"
    if check.why_not or unresolved(check.folder):
        return check.why_not or _DEPENDS_ON_THE_RUN
    if not (folder.is_dir() and folder.resolve().is_relative_to(root)):
        return "it needs files that are not in the repository"
    if any(map(_brings_files, check.earlier)):
        return "it needs files that are not in the repository"
    calls = (" ".join(bare(argv)) for argv, _ in commands_of({"run": check.command}, folder))
    if any(map(_MOVES_WORK.match, calls)) or _EDITS_FILES.search(check.command):
        return "it could lose uncommitted work on a person's machine"
    if re.search("link-?check|check-?links", check.name):
        return "it needs the network"
    # A check of prose may download its styles, but its verdict is about the files alone.
    is_for_prose = bool(re.search("spell|vale|woke", check.name))
    step = {"run": check.command}
    return next(step_commands.side_effects(step, folder, may_use_the_network=is_for_prose), "")


def _deploys(step: Data, root: Path) -> bool:
    calls = (bare(argv)[:1] for argv, _ in commands_of(step, root))
    return "actions-operator" in action_of(step) or any(
        start in (["juju"], ["concierge"]) for start in calls
    )


def _brings_files(step: Data) -> bool:
    action, inputs = action_of(step), as_mapping(step.get("with"))
    is_another_repository = action == "actions/checkout" and {"repository", "path"} <= inputs.keys()
    return is_another_repository or action == "actions/download-artifact"
