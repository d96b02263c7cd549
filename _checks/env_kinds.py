"""Tell a charm's quick tox envs from those that deploy, pack or format."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path

from parrot._base.charm import tox_config
from parrot._base.options import Collection as Kind
from parrot._base.options import CommandCheck
from parrot._checks.calls import hooks_in, launched
from parrot._checks.checker import Role
from parrot._checks.commands import Command, option_values, text_of, with_its_checker
from parrot._checks.executor import Executor
from parrot._checks.pytest_selection import Selection
from parrot._checks.tox_config import Env, env_of
from parrot._python.imports import top_level_imports
from parrot._python.syntax import parse_or_empty

_DEPLOYS, _PACKS, _PUBLISHES, _FORMATS = "it deploys", "it packs", "it publishes", "it formats"
_NETWORK = "it needs the network"
_UNKNOWN = "it is not a known kind of quick check"
_USUAL_CHECKS = ("lint", "static", "unit", "scenario", "pep8", "py3")
FORMAT_ENVS = ("fmt", "format", "reformat")
_QUICK_WORD = re.compile(r"lint|static|unit(tests?)?|scenario|pep8|py3|typ(es?|ing|echeck)")
_OTHER_WORDS = {
    _DEPLOYS: r"integration|itest|e2e|func\w*|smoke|bundle|deploy|spread|interfaces?",
    _PACKS: r"pack|build|publish|release",
    _FORMATS: r"fmt|(re)?format",
    _UNKNOWN: r"lock|update|upgrade|docs?",
}
_OTHER_COMMANDS = {
    _DEPLOYS: re.compile(
        r"\bjuju (add-model|bootstrap|deploy)\b|\bcharmcraft test\b|^spread\b"
        r"|\b(make|just) (deploy|integration)\b|^functest-|\btox\b.* -e ?\S*integration"
        r"|^(terraform|tofu) (-\S+ )*(apply|destroy)\b|^(kubectl apply|helm (install|upgrade))\b"
    ),
    _PACKS: re.compile(r"\b((charm|rock|snap)craft|make|just)( -\S+)* (pack|build|upload)\b"),
    _PUBLISHES: re.compile(
        r"\b(charm|rock|snap)craft (release|promote|publish-lib|upload-resource)\b"
        r"|^((git|bzr|docker|podman) push|(uv|poetry|npm) publish|gh release)\b|\btwine upload\b"
    ),
}
_REACHES_A_HOST = re.compile(
    r"""(?x)
      (?:\S*/)?(?:sudo\ |(?:uvx|npx|uv\ run|poetry\ run)\ (?:-\S+\ )*)?
      (?P<what>
          (?:terraform|tofu)\ (?:-\S+\ )*(?:init|validate|plan|test|get) | tflint\ .*--init
        | lychee(?!.*--offline) | linkchecker | markdown-link-check | vale\ (?:\S+\ )?sync
        | sphinx-build(?=.*\ linkcheck\b) | (?:curl|wget)(?!.*//(?:localhost|127\.))
        | git\ (?:clone|fetch|pull|ls-remote|submodule\ update) | gh\ \w+ | snap\ install
        | charmcraft\ (?:fetch-libs?|list-lib|status|revisions|resources?|resource-revisions)
        | docker | podman | skopeo
        # These are the ids of pre-commit's hooks.
        | terraform_(?:validate|tflint) | [\w-]+-docker
      )(?:[\ @]|$)
    """
)
_QUICK_TESTS = re.compile(r"(?:^|/)(unit|scenario)(?:/|$)")
_DEPLOYING_FOLDER = re.compile(r"(tests?[-_])?(integration|functional|e2e|itests?)([-_]?tests?)?")
_QUICK_FOLDER = re.compile(r"unit([-_]?tests?)?|scenario")
_JUJU_PACKAGES = {"jubilant", "pytest_jubilant", "pytest_operator", "juju", "zaza"}
_JUJU_FIXTURE = re.compile(r"def test\w*\([^)]*\b(ops_test|juju_factory|temp_model_factory)\b")
_TEST_RUNNER = re.compile(r"py\.?test|unittest|stestr|nosetests")


def sort_envs(
    envs: Mapping[str, Env], chosen: Collection[str] | None, *, may_use_the_network: bool = False
) -> tuple[list[Env], dict[str, str]]:
    """Return the quick envs, and for each of the others the reason why it is not quick.

    `chosen` is the charm's own list of quick envs, if it has one.
    """
    quick, others = [], {}
    for env in (env for env in envs.values() if env.commands):
        if env.check and env.name in FORMAT_ENVS and not env.check.is_named:
            reason = _FORMATS
        elif chosen is None:
            reason = _why_not_quick(env, envs) or (
                None if may_use_the_network else _why_online(env)
            )
        else:
            reason = None if env.name in chosen else "[tool.parrot] cross-check does not name it"
        if reason:
            others[env.name] = reason
        else:
            quick.append(env)
    return quick, others


def quick_checks(
    envs: Mapping[str, Env], chosen: Collection[str] | None, failed: Collection[str] = ()
) -> tuple[dict[str, Kind], dict[str, str]]:
    """Return the quick envs' collections, and why any env that is named like one is left out.

    The envs come in the order in which they are best healed. Lint is first, so that the later fixes
    are held to it. One that needs the network is among them if it is a usual one or `failed` in CI.
    """
    usual = ("lint", "static", "unit")
    _, others = sort_envs(envs, None)
    others = {
        name: reason
        for name, reason in others.items()
        if not (name in (*_USUAL_CHECKS, *failed) and reason.startswith(_NETWORK))
    }
    quick = [env for env in envs.values() if env.commands and env.name not in others]
    if chosen is not None:
        quick, _ = sort_envs(envs, {*chosen, *(name for name in usual if name not in others)})
    kinds = {env.name: _collection_of(env) for env in quick}
    left_out = {
        name: reason
        for name, reason in others.items()
        if name not in kinds
        and (
            reason.startswith(_NETWORK)
            or (reason.startswith((_DEPLOYS, _PACKS, _PUBLISHES)) and _is_named_quick(name))
        )
    }
    return dict(sorted(kinds.items(), key=lambda item: usual.index(item[1]))), left_out


def is_named_to_deploy(name: str) -> bool:
    """Return whether the name of an env or a job has a word such as `integration`."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    return any(re.fullmatch(_OTHER_WORDS[_DEPLOYS], word) for word in words)


def is_in_a_deploying_folder(test: str) -> bool:
    """Return whether a test's id has a folder such as `integration`, and none such as `unit`."""
    folders = test.partition("::")[0].split("/")[:-1]
    is_quick = any(map(_QUICK_FOLDER.fullmatch, folders))
    return not is_quick and any(map(_DEPLOYING_FOLDER.fullmatch, folders))


def _words(env_name: str) -> list[str]:
    return re.split(r"[-_.]", env_name)


def _is_named_quick(env_name: str) -> bool:
    return env_name == "pre-commit" or any(map(_QUICK_WORD.fullmatch, _words(env_name)))


def _collection_of(env: Env) -> Kind:
    if env.check:
        return env.check.collection
    words, roles = set(_words(env.name)), {each.role for each in env.calls}
    if env.name in ("lint", "static", "unit"):
        return Kind(env.name)
    if Role.TESTS in roles or any(re.fullmatch(r"unit.*|scenario|py3\d*", word) for word in words):
        return Kind.UNIT
    is_named_static = any(re.fullmatch(r"static|typ.*", word) for word in words)
    only_analyses = Role.ANALYSIS in roles and Role.LINT not in roles
    return Kind.STATIC if is_named_static or only_analyses else Kind.LINT


def format_commands(envs: Mapping[str, Env]) -> list[Command]:
    """Return the format env's commands, without those that lock, deploy or correct spelling."""
    env = next((envs[name] for name in FORMAT_ENVS if name in envs), None)
    if not env:
        return []
    commands = []
    for place, command in enumerate(env.commands):
        calls = [call for call in env.calls if call.place == place]
        # What parrot does not know, such as `sed`, may depend on the script around it.
        is_plain = all(c.installs or c.locks or (c.checker and not c.is_conditional) for c in calls)
        commands += calls if is_plain else [command]
    return [
        command
        for command in commands
        if not (command.installs or command.locks or command.checks_spelling)
        and not _why_slow(env, command)
    ]


def format_recipe(envs: Mapping[str, Env], executor: Executor) -> dict[str, Env]:
    """Return the recipe that formats, by its name, for command checks that have no format env."""
    if executor.command_checks and envs.keys().isdisjoint(FORMAT_ENVS):
        for program, name in product(("just", "make"), FORMAT_ENVS):
            env = env_of(CommandCheck(name, f"{program} {name}", is_named=False), executor)
            if env.calls[0].argv != [program, name]:
                return {name: env}
    return {}


def _why_online(env: Env) -> str | None:
    """Return a reason if an env reaches a host other than a package index."""
    if env.check and env.check.is_named:
        return None
    for command in (*env.commands_pre, *env.commands):
        for argv, _ in _launched_with_hooks(command, env):
            found = _REACHES_A_HOST.match(" ".join(argv))
            if found:
                what = " ".join(word for word in found["what"].split() if word[0] != "-")
                return f"{_NETWORK}, for {what}; name it under `cross-check` to have it run"
    return None


def _launched_with_hooks(command: Command, env: Env) -> Iterator[tuple[list[str], Path]]:
    """Yield all that a command starts. A hook that has no `entry` of its own stands as its id."""
    for argv, cwd in launched(command.argv, env.cwd):
        yield argv, cwd
        if with_its_checker(Command("", tuple(argv[:1]), tuple(argv[1:]))).role is Role.WRAPPER:
            for hook in hooks_in(text_of(cwd / ".pre-commit-config.yaml")):
                yield from launched(["sh", "-c", hook.get("entry", hook.get("id", ""))], cwd)


def _why_not_quick(env: Env, envs: Mapping[str, Env]) -> str | None:
    """Return why an env is no quick check, or None. Its commands count for more than its name."""
    if env.check and env.check.is_named:
        return None
    for command in (*env.commands_pre, *(each for each in env.commands if not each.installs)):
        reason = _why_slow(env, command)
        if reason:
            return reason
    if env.check or env.name in _USUAL_CHECKS:  # Such an env is a check even if it fixes files.
        return None
    words, checks = _words(env.name), [call for call in env.calls if not call.installs]
    rewrites_files = any(command.rewrites_files for command in checks)
    # The name counts too, since a setting such as ruff's `fix = true` can make a tool fix files.
    if env.name in FORMAT_ENVS or {"fix", "autofix"} & set(words) or rewrites_files:
        return _FORMATS
    if re.fullmatch(r"py3\d+", env.name):
        return "it is for one of several Pythons" if {"unit", "py3"} & envs.keys() else None
    roles = {command.role for command in checks}
    runs_unit_tests = any(_runs_quick_tests(command) for command in checks)
    harmless = {Role.LINT, Role.ANALYSIS} | ({Role.TESTS} if runs_unit_tests else set())
    if roles and roles <= harmless:
        return None
    for reason, pattern in _OTHER_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return reason
    return None if runs_unit_tests or any(map(_QUICK_WORD.fullmatch, words)) else _UNKNOWN


def _why_slow(env: Env, command: Command) -> str | None:
    """Return a reason if the command, or one that it starts, deploys or packs."""
    for argv, cwd in _launched_with_hooks(command, env):
        for reason, expression in _OTHER_COMMANDS.items():
            if expression.search(shlex.join(argv)):
                return reason
        test = _deploying_test(argv, cwd, env.variables)
        if test:
            name_says_so = re.search(_OTHER_WORDS[_DEPLOYS], env.name)
            return _DEPLOYS if name_says_so else f"{_DEPLOYS}, since it collects {test}"
    return None


def _runs_quick_tests(command: Command) -> bool:
    pairs = pairwise(("", *command.args))
    return command.role is Role.TESTS and any(
        _QUICK_TESTS.search(arg)
        for before, arg in pairs
        if not arg.startswith("-") and before not in ("--ignore", "--deselect", "--omit")
    )


def _deploying_test(argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> str | None:
    """Return the first test file that the command collects and that deploys, if there is one."""
    names = [Path(word).name for word in argv]
    place = next((i for i, name in enumerate(names) if _is_a_runner(name, argv[:i])), None)
    if place is None:
        return None
    cwd, args = Path(os.path.normpath(cwd)), argv[place + 1 :]
    charm = next((folder for folder in (cwd, *cwd.parents) if tox_config(folder)), cwd)

    def deploys(file: Path) -> bool:
        *folders, _ = Path(os.path.relpath(file, charm)).parts
        if any(map(_QUICK_FOLDER.fullmatch, folders)):
            return False
        return any(map(_DEPLOYING_FOLDER.fullmatch, folders)) or _uses_juju(text_of(file))

    if names[place] in ("unittest", "stestr"):
        files = filter(deploys, _unittest_files(_as_unittest_args(names[place], args, cwd), cwd))
    else:
        selection = Selection(args, cwd, variables)
        candidates = filter(deploys, selection.files())
        files = (file for file in candidates if selection.selects_a_test_of(file, _is_deploy_mark))
    return next((os.path.relpath(file, charm) for file in files), None)


def _is_deploy_mark(mark: str) -> bool:
    return bool(_DEPLOYING_FOLDER.fullmatch(mark))


def _uses_juju(source: str) -> bool:
    packages = {each.package for each in top_level_imports(parse_or_empty(source))}
    return bool(packages & _JUJU_PACKAGES or _JUJU_FIXTURE.search(source))


def _is_a_runner(name: str, before: Sequence[str]) -> bool:
    """Return whether a word starts a test runner. In `pip install pytest` it only names one."""
    if not _TEST_RUNNER.fullmatch(name):
        return False
    if not before:
        return True
    is_launched = before[-1] == "-m" or not {"run", "uvx", "env", "timeout"}.isdisjoint(before)
    return is_launched and before[-1] not in ("--with", "--from", "--group", "--extra")


def _as_unittest_args(runner: str, args: Sequence[str], cwd: Path) -> list[str]:
    """Return arguments with which unittest finds the tests that this runner finds."""
    if runner == "unittest":
        return list(args)
    configured = re.findall(r"(?m)^test_path *= *(\S+)", text_of(cwd / ".stestr.conf"))
    paths = option_values(args, "--test-path") or configured
    if not paths or "run" not in args:
        return ["--help"]
    return ["discover", re.sub(r"\$\{\w+:-(.*)\}", r"\1", paths[0])]


def _unittest_files(args: Sequence[str], cwd: Path) -> Iterator[Path]:
    """Yield the files with test classes that `python -m unittest` loads."""
    if "--help" in args:
        return
    takes_a_value = r"-[sptk]|--(start-directory|pattern|top-level-directory)"
    operands = [
        word
        for before, word in pairwise(["", *args])
        if not word.startswith("-") and not re.fullmatch(takes_a_value, before)
    ]
    if operands and operands[0] != "discover":
        for name in operands:
            parts = name.removesuffix(".py").replace("/", ".").split(".")
            modules = (cwd / f"{'/'.join(parts[: end + 1])}.py" for end in range(len(parts)))
            yield from filter(Path.is_file, modules)
        return
    start = [".", *option_values(args, "-s", "--start-directory"), *operands[1:2]][-1]
    pattern = ["test*.py", *option_values(args, "-p", "--pattern"), *operands[2:3]][-1]
    for folder, subfolders, _ in (cwd / start).walk():
        subfolders[:] = sorted(
            name for name in subfolders if (folder / name / "__init__.py").exists()
        )
        files = sorted(folder.glob(pattern))
        yield from (file for file in files if re.search(r"(?m)^class \w+\(", text_of(file)))
