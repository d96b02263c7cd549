"""Recognise that a check lacks something, from its config or a red run, and word the remedy.

The action's first step uses this, so it imports only the standard library.
"""

import re
from pathlib import Path

from parrot._base.charm import tox_config
from parrot._base.process import which
from parrot._checks.charm_libs import absent_libraries
from parrot._checks.executor import Executor
from parrot._checks.pythons import minor_of
from parrot._checks.tox import missing_python, names_a_uv_runner

INSTALL_IT = "install it before parrot runs, or with a command under `setup` in [tool.parrot]"
ASKING_TIMEOUT = 120.0
_NAMED_PYTHON = re.compile(rb"(?m)^[^#;\n]*base_?python\b.*?3\.?(\d+)")
_TESTS_HAVE_RUN = re.compile(r"test session starts|\b\d+ (passed|failed)\b|Ran \d+ tests?")
_FAILED_COMMAND = re.compile(r"(?m)^[\w.-]+: exit -?\d+ \([\d.]+ seconds\) .+?> (\S+)(.*)")
_LAUNCHER = re.compile(r"(ba|da)?sh|.*\.sh|make|just|find|xargs|env")
_NO_PROGRAM = re.compile(
    r"(?m)Exception running subprocess \[Errno 2\] No such file or directory: '([\w.+-]+)'"
    r"|^\S+: (?:(?:line )?\d+: )?([\w.+-]+): (?:command )?not found$"
    r"|^(?:find|xargs|env|make(?:\[\d+\])?): \W?([\w+-]+)\W?: No such file or directory$"
)
_NO_LIBRARY = re.compile(r"(?:module named|[Ii]mport|imported module) ['\"`](charms\b[\w.]*)['\"`]")
_UNSUITABLE_TOOL = re.compile(
    r"runner '?uv-venv.* is not available|has no usable \.tox-info\.json"
    r"|command \W?export\W? does not exist|This project requires Poetry"
    r"|The Poetry configuration is invalid|lock file is not compatible"
)


def python_complaint(output: str) -> str | None:
    """Return the words with which a run ended for want of a Python, in tox or in a command."""
    return None if _TESTS_HAVE_RUN.search(output) else missing_python(output)


def missing_program(output: str) -> str | None:
    """Return the program whose absence failed the last command. A script's path is no program."""
    failures = _FAILED_COMMAND.findall(output)
    if not failures:  # A check that is not tox's ends with the shell's word on it, or its code.
        *_, last_but_one, last = ["", "", *output.splitlines()]
        is_the_cause = _NO_PROGRAM.match(last) or re.search(r"\b127\b", f"{last_but_one} {last}")
        programs = _NO_PROGRAM.findall(output) if is_the_cause else []
        return "".join(programs[-1]) if programs else None
    path, arguments = failures[-1]
    failed = Path(path).name
    if _LAUNCHER.fullmatch(failed) and _TESTS_HAVE_RUN.search(output):
        return None  # A test may have printed such words.
    for program in ("".join(groups) for groups in _NO_PROGRAM.findall(output)):
        if failed == "find" and f"-exec {program}" not in arguments:
            continue  # It says the same of a folder.
        if program == failed or _LAUNCHER.fullmatch(failed):
            return program
    return None


def unfetched_libraries(charm_path: Path, output: str) -> list[str]:
    """Return the libraries under `charm-libs` that lib/ lacks, and that a run failed to import."""
    modules = set(_NO_LIBRARY.findall(output))
    return [
        library.name
        for library in (absent_libraries(charm_path) if modules else ())
        if any(f"{library.module}.".startswith(f"{module}.") for module in modules)
    ]


def lacks_a_tool(output: str) -> bool:
    """Return whether a run shows that a Python, a program or a plug-in is absent or too old."""
    return bool(
        python_complaint(output) or missing_program(output) or _UNSUITABLE_TOOL.search(output)
    )


def names_a_library(output: str) -> bool:
    return bool(_NO_LIBRARY.search(output))


def what_is_lacking(output: str, charm_path: Path) -> list[str]:
    """Return a sentence for a program that a run could not start, and for unfetched libraries."""
    sentences = []
    program, libraries = missing_program(output), unfetched_libraries(charm_path, output)
    if program:
        sentences.append(f"The check calls {program}, which is not on PATH; {INSTALL_IT}.")
    if libraries:
        sentences.append(
            f"charmcraft.yaml lists {', '.join(libraries[:5])}, which lib/ lacks; see that "
            "`charmcraft fetch-libs` works on this machine, or commit the libraries."
        )
    return sentences


def may_lack_a_tool(executor: Executor) -> bool:
    """Return whether the config names a tool that is not here. Asking tox would cost far more."""
    config = tox_config(executor.charm_path)
    if lacks_tox_uv(executor):
        return True
    if re.search(rb"\bpoetry\b", config) and not which("poetry", executor.environ):
        return True
    commands = (check.command for check in executor.command_checks.values())
    if any("pre-commit" in each for each in commands) and not which("pre-commit", executor.environ):
        return True
    minors = set(map(int, _NAMED_PYTHON.findall(config)))
    return any(minor_of(f"python3.{minor}", executor) != minor for minor in minors)


def lacks_tox_uv(executor: Executor) -> bool:
    """Return whether the config names a runner of tox-uv's, which nothing brings for this tox."""
    if not executor.tox or not names_a_uv_runner(executor.charm_path) or "tox-uv" in executor.tox:
        return False
    if re.search(rb"(?m)^requires *=.*(\n[ \t].*)*tox[-_]uv", tox_config(executor.charm_path)):
        return False
    return "tox-uv" not in executor.start([*executor.tox, "--version"], timeout=ASKING_TIMEOUT).text
