"""Every tool. A model gets those that its rule lists, with `run` already filled in.

The docstrings are what the model reads.
"""

import functools
import inspect
import itertools
from contextlib import suppress
from typing import Any

import regex

from parrot._base.errors import Refused
from parrot._base.text import one_line
from parrot._engine import parrot
from parrot._gate import commands
from parrot._gate.paths import is_private
from parrot._juju import tools as live
from parrot._steps.run import Run
from parrot._theow.engine import Tool
from parrot._workspace.fix import to_patch
from parrot.actions import BUILT_IN

_PAGE = 14_000
_MAX_MATCHES = 100
_LINTERS = ("ruff", "codespell")


def bound(name: str, run: Run) -> Tool:
    tool = parrot.tool_named(name)

    @functools.wraps(tool)
    def call(**arguments: Any) -> Any:
        run.workspace.sweep()
        return tool(run, **arguments)

    signature = inspect.signature(tool)
    vars(call)["__signature__"] = signature.replace(
        parameters=list(signature.parameters.values())[1:]
    )
    return call


@parrot.tool()
def read_file(run: Run, path: str, start_line: int = 1, end_line: int = 0) -> str:
    """Read a text file, or a range of its lines. The path is relative to the charm."""
    lines = run.files.read(path).splitlines(keepends=True)
    first = max(start_line, 1)
    wanted = lines[first - 1 : end_line or None]
    fitting = sum(size <= _PAGE for size in itertools.accumulate(map(len, wanted))) or 1
    rest = f"\n[{len(lines)} lines in all; go on with start_line={first + fitting}]"
    return "".join(wanted[:fitting]) + (rest if fitting < len(wanted) else "") or "[no lines]"


@parrot.tool()
def list_directory(run: Run, path: str = ".") -> str:
    """List a folder. Names of folders end in a slash."""
    entries = sorted(run.files.readable(path).iterdir())
    names = [entry.name + "/" * entry.is_dir() for entry in entries if not is_private([entry.name])]
    return "\n".join(names) or "[empty]"


@parrot.tool()
def search_code(run: Run, pattern: str, glob: str = "*") -> str:
    """Find lines that match a regex, in the charm and in any extra source that was provided."""
    found = []
    try:
        expression = regex.compile(pattern)
        for path in run.files.walk(glob, extra=True):
            with suppress(Refused, OSError):
                for number, line in enumerate(run.files.read(path).splitlines(), 1):
                    if expression.search(line, timeout=1):
                        found.append(f"{path}:{number}: {one_line(line, 200)}")
            if len(found) > _MAX_MATCHES:
                return "\n".join([*found[:_MAX_MATCHES], "[more; narrow the pattern or the glob]"])
    except regex.error as error:
        raise Refused(f"the pattern is not a regex: {error}") from None
    return "\n".join(found) or "[no match]"


@parrot.tool()
def write_charm_file(run: Run, path: str, content: str) -> str:
    """Create or replace a file of the charm. To change part of a file, use edit_charm_file."""
    with run.workspace.writing():
        run.files.write(path, content)
    return f"Wrote {path}."


@parrot.tool()
def edit_charm_file(run: Run, path: str, old: str, new: str) -> str:
    """Replace the one place in a file where `old` stands, exactly, with `new`."""
    run.files.writable(path)
    text = run.files.read(path)
    if (places := text.count(old) if old else 0) != 1:
        advice = "include more of the lines around it" if places else "copy it from read_file"
        raise Refused(f"`old` stands {places} times in {path}; {advice}")
    return write_charm_file(run, path, text.replace(old, new))


@parrot.tool()
def git_diff(run: Run) -> str:
    """Show everything that has been changed so far."""
    patch = to_patch(run.workspace.repo, run.fix_since(run.workspace.origin))
    return patch.decode(errors="replace") or "[no changes]"


@parrot.tool()
def run_lint_cmd(run: Run, cmd: str) -> str:
    """Run ruff or codespell at the charm's pinned version, as in `ruff check src`. No shell."""
    before = run.workspace.snapshot()
    try:
        with run.workspace.writing():
            return commands.run_allowed(run.toolchain, run.files, cmd, _LINTERS, "lint")
    finally:
        run.workspace.restore(before, lambda path: not run.may_change(path))


@parrot.tool()
def run_static_cmd(run: Run, cmd: str) -> str:
    """Run pyright at the charm's pinned version, as in `pyright src`. No shell."""
    return commands.run_allowed(run.toolchain, run.files, cmd, ("pyright",), "static")


@parrot.tool()
def run_test_cmd(run: Run, cmd: str) -> str:
    """Run pytest or coverage in the charm's environment, as in `pytest tests/unit -x`. No shell."""
    if run.builds and "tests/unit" not in cmd:
        return live.run_pytest(run, cmd)
    return commands.run_allowed(run.toolchain, run.files, cmd, ("pytest", "coverage"), "unit")


@parrot.tool()
def run_juju_cmd(run: Run, cmd: str) -> str:
    """Run a juju command on the test model, as in `status --relations`. The model flag is added."""
    return live.run_juju(run, cmd)


@parrot.tool()
def run_kubectl_cmd(run: Run, cmd: str) -> str:
    """Run kubectl in the test namespace, as in `get pods`. Cluster-wide look-ups work too."""
    return live.run_kubectl(run, cmd)


@parrot.tool()
def pack_charm(run: Run) -> str:
    """Pack the charm as it is now, outside the repository, and return the build's path."""
    return live.pack(run)


@parrot.tool()
def retry_test(run: Run) -> str:
    """Run the suite again on the kept model. Changed charm code is packed and deployed first."""
    return live.retry(run)


@parrot.tool()
def write_file(run: Run, path: str, content: str) -> None:
    """Write any file of the charm. For deterministic rules: no rule can give it to a model."""
    with run.workspace.writing():
        BUILT_IN["write_file"](run, path, content)


@parrot.tool()
def run_command(run: Run, cmd: str) -> None:
    """Run any program. For deterministic rules: no rule can give it to a model."""
    with run.workspace.writing():
        BUILT_IN["run_command"](run, cmd)
