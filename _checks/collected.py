"""Whether a command would run tests that deploy, going by what its test runner collects."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from parrot._base.charm import tox_config
from parrot._checks.commands import text_of
from parrot._checks.pytest_selection import Selection

_DEPLOYING = re.compile(r"(tests?[-_])?(integration|functional|e2e|itests?)([-_]?tests?)?")
_QUICK = re.compile(r"unit([-_]?tests?)?|scenario")
_USES_JUJU = re.compile(
    r"(?m)^(import|from) (jubilant|pytest_jubilant|pytest_operator|juju|zaza)\b"
    r"|def test\w*\([^)]*\b(ops_test|juju_factory|temp_model_factory)\b"
)
_PYTEST = re.compile(r"py\.?test")


def deploying_test(argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> str | None:
    """The first such file that the command collects, relative to the charm."""
    names = [Path(word).name for word in argv]
    place = next((i for i, name in enumerate(names) if _is_a_runner(name, argv[:i])), None)
    if place is None:
        return None
    cwd, args = Path(os.path.normpath(cwd)), argv[place + 1 :]
    charm = next((folder for folder in (cwd, *cwd.parents) if tox_config(folder)), cwd)

    def deploys(file: Path) -> bool:
        *folders, _ = Path(os.path.relpath(file, charm)).parts
        if any(map(_QUICK.fullmatch, folders)):
            return False
        return any(map(_DEPLOYING.fullmatch, folders)) or bool(_USES_JUJU.search(text_of(file)))

    if names[place] in ("unittest", "stestr"):
        files = filter(deploys, _discovered(_for_unittest(names[place], args, cwd), cwd))
    else:
        selection = Selection(args, cwd, variables)
        files = (
            file
            for file in filter(deploys, selection.files())
            if selection.selects_a_test_of(file, lambda mark: bool(_DEPLOYING.fullmatch(mark)))
        )
    return next((os.path.relpath(file, charm) for file in files), None)


def _is_a_runner(name: str, before: Sequence[str]) -> bool:
    """Not where it is only named, as in `pip install pytest` or `uv run --with pytest mypy`."""
    if not (_PYTEST.fullmatch(name) or name in ("unittest", "stestr", "nosetests")):
        return False
    if not before:
        return True
    is_launched = before[-1] == "-m" or not {"run", "uvx", "env", "timeout"}.isdisjoint(before)
    return is_launched and before[-1] not in ("--with", "--from", "--group", "--extra")


def _for_unittest(runner: str, args: Sequence[str], cwd: Path) -> list[str]:
    """The arguments of unittest that come to the same. stestr discovers as unittest does."""
    if runner == "unittest":
        return list(args)
    given = re.search(r"--test-path[= ](\S+)", " ".join(args))
    stated = given or re.search(r"(?m)^test_path *= *(\S+)", text_of(cwd / ".stestr.conf"))
    if not stated or "run" not in args:
        return ["--help"]
    return ["discover", re.sub(r"\$\{\w+:-(.*)\}", r"\1", stated[1])]


def _discovered(args: Sequence[str], cwd: Path) -> Iterator[Path]:
    """The files with test classes that `python -m unittest` loads."""
    if "--help" in args:
        return
    words = [part for arg in args for part in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
    options = {"-s": "-s", "--start-directory": "-s", "-p": "-p", "--pattern": "-p"}
    options |= dict.fromkeys(("-t", "--top-level-directory", "-k"), "other")
    values = {options[name]: value for name, value in pairwise(words) if name in options}
    operands = [w for before, w in pairwise(["", *words]) if w[:1] != "-" and before not in options]
    if operands and operands[0] != "discover":
        for name in operands:
            parts = name.removesuffix(".py").replace("/", ".").split(".")
            modules = (cwd / f"{'/'.join(parts[: end + 1])}.py" for end in range(len(parts)))
            yield from filter(Path.is_file, modules)
        return
    values |= dict(zip(("-s", "-p"), operands[1:], strict=False))
    for folder, subfolders, _ in (cwd / values.get("-s", ".")).walk():
        subfolders[:] = sorted(
            name for name in subfolders if (folder / name / "__init__.py").exists()
        )
        files = sorted(folder.glob(values.get("-p", "test*.py")))
        yield from (file for file in files if re.search(r"(?m)^class \w+\(", text_of(file)))
