"""Read the commands of a workflow's step: which of them check, install, deploy or publish."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from parrot._base import process
from parrot._base.options import CommandCheck
from parrot._checks.calls import launched
from parrot._checks.checker import Role
from parrot._checks.commands import parse_command
from parrot._checks.env_kinds import sort_envs
from parrot._checks.executor import Executor
from parrot._checks.tox_config import env_of
from parrot._workflows.reading import Data, action_of

LINT, STATIC, UNIT, OTHER = "lint", "static", "unit", "other"
QUICK = frozenset({LINT, STATIC, UNIT})
"""The kinds of check that parrot heals. It explains a failure of any other."""

# The first that matches one of a name's words gives its kind.
_KINDS_OF_NAMES = {
    OTHER: r"integration|itests?|e2e|func\w*|smoke|spread|interfaces?|load|build|pack|fmt|format"
    r"|docs?|documentation|rtd|links?|linkcheck|spelling|woke|vale|markdown|md",
    UNIT: r"unit\w*|scenario|py3?\d*|tests?|cover\w*",
    STATIC: r"static|typ(es?|ing|echeck)|mypy|pyright|bandit",
    LINT: r"lint\w*|pep8|flake8|ruff|style|checks?",
}
_COMMAND_END = re.compile(r"(?<!\\)\n|&&|(?<!\\);")
_MAY_BE_OPEN = re.compile(r"""["'`({<]|\|\s*$|\b(if|for|while|until|case)\b""")
_PREPARES = re.compile(r"prereq|prepare|set-?up|install|fetch|\bdeps\b")
_WRAPPER = re.compile(r"sudo|env|time|timeout|if|!|[({]|-.*|\d+[smh]?|\w+=.*")
_LAUNCHER = re.compile(r"uvx?|pipx|poetry|pdm|python[\d.]*|xvfb-run|retry")
_INSTALLS = re.compile(
    r"((python[\d.]* -m |uv )?pipx?[\d.]*|uv (tool|python)|apt(-get)?|snap|npm|go|cargo)( -\S+)* "
    r"(install|inject|update)\b|poetry self add\b|add-apt-repository|charmcraft fetch-libs?\b"
)
_OTHER_CHECKS = re.compile(
    r"(terraform|tofu)( -\S+)* (fmt|validate|test)\b|\w+craft (pack|test|analy[sz]e)\b"
    r"|(go|npm|cargo) (run )?(test|vet|lint)\b"
    r"|((uvx|npx) )?(\S*lint|spread|promtool|vale|woke|zizmor|lychee|license-eye|terraform-docs"
    r"|shellcheck|shfmt|prettier|mdformat|markdownlint-cli2|pymarkdown(lnt)?|pyspelling)([ @]|$)"
)
_CHECKING_SCRIPT = re.compile(
    r"((ba)?sh |python3? |uv run |(?=\S*/))"
    r"(\S*[/_-])?(check|lint|validate)([_-][\w-]+)?(\.sh|\.py)?( |$)"
)
_QUICK_ACTION = re.compile(r"\b(unit|tox|quality)\b|^(lint|static)\b")
_CHECKING_ACTION = re.compile(
    r"lint|ruff|pre-commit|check-lib|license|eyes|woke|vale|lychee|\btest"
)
_NOT_FOR_THE_CODE = re.compile(r"title|semantic|commit-?lint|conventional")
_ACTS_ELSEWHERE = re.compile(
    r"(juju|microk8s|k8s|lxd|lxc|kubectl|concierge|ssh|scp|aws|gcloud|az|gh)( |$)|rsync .*\w:"
    r"|(\w+craft|docker|podman) (register|login)|helm push|skopeo copy|\w+ (publish|upload)\b"
    r"|curl .*(-X ?P|--data|--upload-file|--form| -[dTF] )"
    r"|((make|just|tox|bash|sh) .*)?\S*(deploy|publish|release|upload)"
)
"""What may deploy or publish. A step is copied unasked, so this is wider than the test for envs."""
_DOES_NOTHING_LASTING = re.compile(
    r"(cd|pushd|popd|set|echo|printf|export|ls|pwd|cat|which|source|\.|true|fi|done|for|\[+)( |$)"
    r"|\S+ (--version|-V)$|$"
)


def commands_of(step: Data, root: Path) -> Iterator[tuple[list[str], Path]]:
    """Yield each command that a step runs, also through scripts, make and just, with its folder."""
    folder = root / _for_the_shell(step.get("working-directory", "."))
    script = _for_the_shell(step.get("run", ""))
    return _commands(["bash", "-c", f"\n{script}"], folder, {script})


def statement_ends(script: str) -> Iterator[int]:
    """Yield each place where a script can be cut in two without breaking a statement."""
    start = 0
    for end in _COMMAND_END.finditer(script):
        piece = script[start : end.start()]
        if end[0] != "\n" and re.search(r"(^|\s)#.*\Z", piece):
            continue
        if not _MAY_BE_OPEN.search(piece) or _is_whole(piece):
            start = end.end()
            yield end.start()


def _is_whole(script: str) -> bool:
    parsed = process.run(["bash", "-n"], stdin=script.encode(), timeout=30)
    return parsed.ok and not parsed.text  # An open here-document gets only a warning.


def statements_in(script: str) -> list[str]:
    """Return a script's statements without its comments. A loop or a condition is one statement."""
    cuts = pairwise([0, *statement_ends(script), len(script)])
    pieces = (re.sub(r"^(&&|;)", "", script[start:end]).strip() for start, end in cuts)
    return [re.sub(r" *\\\n *", " ", each).strip() for each in pieces if each[:1] not in ("", "#")]


def _for_the_shell(text: object) -> str:
    text = re.sub(r"\$\{\{ *github.workspace *\}\}|\$\{?GITHUB_WORKSPACE\}?", ".", str(text))
    return re.sub(r"(?s)\$\{\{.*?\}\}", "$UNKNOWN", text)


def _commands(argv: list[str], folder: Path, seen: set[str]) -> Iterator[tuple[list[str], Path]]:
    for words, cwd in list(launched(argv, folder))[1:]:
        yield words, cwd
        hidden = _hidden_script(words)
        if hidden and hidden not in seen:
            yield from _commands(["bash", "-c", f"\n{hidden}"], cwd, seen | {hidden})


def _hidden_script(argv: Sequence[str]) -> str:
    """Return a script that the command starts, in one of the ways that only workflows use."""
    words = bare(argv)
    if words[:1] in (["sg"], ["su"]):
        return words[-1]
    if words and _WRAPPER.fullmatch(argv[0]) and argv[0] not in ("env", "timeout"):
        may_start_more = re.search(r"/|^(bash|sh|make|just)$|\.sh$", unwrapped(argv)[0])
        return shlex.join(unwrapped(argv)) if may_start_more else ""
    return ""


def words_in(step: Data, root: Path) -> set[str]:
    """Return the words of a step and of all that it runs, among which are its variables' names."""
    return set(re.findall(r"\w+", f"{step} {[argv for argv, _ in commands_of(step, root)]}"))


def unwrapped(argv: Sequence[str]) -> list[str]:
    """Return a command without `sudo` and its like."""
    start = next((i for i, word in enumerate(argv) if not _WRAPPER.fullmatch(word)), len(argv))
    return list(argv[start:])


def bare(argv: Sequence[str]) -> list[str]:
    """Return a command without `sudo` and its like, and without its program's folder."""
    words = unwrapped(argv)
    return [words[0].lstrip("(").rpartition("/")[2], *words[1:]] if words else []


def installs(argv: Sequence[str]) -> bool:
    return bool(_INSTALLS.match(" ".join(bare(argv))))


def _acts_elsewhere(argv: Sequence[str]) -> bool:
    return bool(_ACTS_ELSEWHERE.match(" ".join(bare(argv))))


def side_effects(step: Data, root: Path, *, may_use_the_network: bool = False) -> Iterator[str]:
    """Yield a reason for each command of a step that deploys, publishes, packs or goes online."""
    for argv, cwd in commands_of(step, root):
        # Each is judged alone, since only here is `sudo` seen through.
        check = CommandCheck("check", shlex.join(unwrapped(argv) or argv), is_named=False)
        envs = {check.name: env_of(check, Executor((), cwd, {}))}
        _, reasons = sort_envs(envs, None, may_use_the_network=may_use_the_network)
        yield from (re.split("[,;]", each)[0] for each in reasons.values())
        if _acts_elsewhere(argv):
            yield "it may deploy or publish"


def does_nothing_lasting(argv: Sequence[str]) -> bool:
    """Return True for a command such as `cd` or `echo`, unless it writes to a file."""
    redirects = any(re.search(r"(?<!\d)>(?!=)", word) for word in argv)
    is_for_the_run = re.search(r"GITHUB_(OUTPUT|STEP_SUMMARY)|/dev/null", argv[-1])
    is_idle = _DOES_NOTHING_LASTING.match(" ".join(bare(argv)))
    return bool(is_idle and (is_for_the_run or not redirects))


def checks_in(step: Data, root: Path) -> set[str]:
    """Return the kinds of check that a step runs."""
    if "uses" in step:
        return _checks_of_an_action(action_of(step))
    kinds = set()
    for argv, cwd in commands_of(step, root):
        found = checks_in_command(tuple(argv))
        kinds |= {OTHER} if found and is_for_the_docs(cwd, root) else found
    return kinds


def is_for_the_docs(folder: Path, root: Path) -> bool:
    return not {"doc", "docs"}.isdisjoint(Path(os.path.relpath(folder, root)).parts)


def _checks_of_an_action(action: str) -> set[str]:
    """Guess from its name, since an action in another repository cannot be read."""
    name = action.rpartition("/")[2]
    if re.search("setup|install", name) or _NOT_FOR_THE_CODE.search(action):
        return set()
    if _QUICK_ACTION.search(name) and kind_of_name(name) != OTHER:
        return {kind_of_name(name) or LINT}
    return {OTHER} if _CHECKING_ACTION.search(action) else set()


def kind_of_name(name: str) -> str | None:
    """Return the kind of check that an env, a make target or a job of this name runs."""
    words = re.split(r"[\W_]+", name.lower())
    kinds = (k for k, word in _KINDS_OF_NAMES.items() if any(re.fullmatch(word, w) for w in words))
    return next(kinds, None)


def preparing_envs(argv: Sequence[str]) -> list[str]:
    """Return the envs of a tox command that only prepare for the others, as by installing."""
    return [env for env in _tox_envs(argv) or () if _PREPARES.search(env)]


def runs_tox(argv: Sequence[str]) -> bool:
    return _tox_envs(argv) is not None


def _tox_envs(argv: Sequence[str]) -> list[str] | None:
    """Return the envs that a tox command names, or None if the command does not run any."""
    words = bare(argv)
    if not words or installs(argv) or (words[0] != "tox" and not _LAUNCHER.fullmatch(words[0])):
        return None
    found = re.search(r"(?:^| )tox(?:[@=]\S*)?( .*|$)", " ".join(words))
    if not found or re.search(r"^ (list|l|config|c|devenv)\b| --(version|notest|help)", found[1]):
        return None
    options = found[1].partition(" -- ")[0]
    named = re.findall(r" -(?:v*e|m|f) ?(\S+)", options)
    return [env for each in named for env in each.split(",")]


@cache  # Many steps may run one long script.
def checks_in_command(argv: tuple[str, ...]) -> set[str]:
    """Return the kinds of check that one simple command runs."""
    words, envs = bare(argv), _tox_envs(argv)
    if not words or installs(argv):
        return set()
    if envs == []:
        return set(QUICK)
    if envs:
        checking = (env for env in envs if not _PREPARES.search(env))
        kinds = {kind_of_name(env) or (UNIT if "$" in env else OTHER) for env in checking}
        return set() if _acts_elsewhere(argv) and kinds == {OTHER} else kinds
    if words[0] in ("make", "just"):
        targets = (word for word in words[1:] if not re.search(r"^-|=", word))
        # A word in the middle says little, as in `copy-test-libs`.
        ends = (re.sub(r"-.*-", "-", each) for each in targets if not _PREPARES.search(each))
        return set(filter(None, map(kind_of_name, ends)))
    line = " ".join(words)
    if _OTHER_CHECKS.match(line):
        return set() if _NOT_FOR_THE_CODE.search(line) else {OTHER}
    command = parse_command("", shlex.join(words))
    if command and (command.runs_pytest or re.search(r"-m unittest\b", line)):
        return {OTHER if re.search("integration|functional|e2e", str(command)) else UNIT}
    if command and command.role in (Role.LINT, Role.ANALYSIS):
        return {LINT if command.role is Role.LINT else STATIC}
    if command and command.role is Role.WRAPPER:
        return {LINT}
    return {OTHER} if _CHECKING_SCRIPT.match(" ".join(unwrapped(argv))) else set()
