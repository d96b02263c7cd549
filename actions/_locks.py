"""The action that brings a lock file up to date."""

from pathlib import Path

from parrot._base.errors import Refused
from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._checks.checker import Checker
from parrot._checks.checkers import CHECKERS
from parrot._checks.commands import Command
from parrot._gate.settings import locked_versions
from parrot._gate.site import Site


def refresh_lock(site: Site) -> None:
    """Bring uv.lock or poetry.lock in line with pyproject.toml, upgrading nothing else."""
    present = [c for c in CHECKERS if c.lock and (site.path / c.lock.file).is_file()]
    if not present:
        raise Refused("the charm has no uv.lock or poetry.lock")
    before = site.snapshot()
    stale = [checker for checker in present if checker.name in site.log.checkers] or present
    locks = {site.in_repository(checker.lock.file) for checker in stale if checker.lock}
    for checker in stale:
        assert checker.lock
        version = _run(site, checker.name, "--version").text
        finished = _run(
            site, checker.name, *checker.lock.refresh(version), *_python_of(site, checker)
        )
        if not finished.ok:
            raise Refused(f"{checker.name} lock failed: {one_line(finished.text)}")
    site.take_back(before, lambda path: path not in locks)
    for change in site.changes_since(before):
        old, new = locked_versions(change.old), locked_versions(change.new)
        if moved := sorted(name for name in old.keys() & new.keys() if old[name] != new[name]):
            site.flag(
                f"{change.path} has other versions of {', '.join(moved)}, to fit pyproject.toml"
            )


def _python_of(site: Site, checker: Checker) -> list[str]:
    """The option with which the check chooses uv's interpreter, if it has one."""
    checks = (each for each in site.red_commands if each.checker is checker)
    return [option for each in checks for option in each.options("--python", "-p")][:1]


def _run(site: Site, tool: str, *args: str) -> Finished:
    """With the program that the failing env uses: a lock's format depends on its version."""
    toolchain = site.toolchain
    if not (env := toolchain.check_env):
        return site.run([tool, *args])
    toolchain.create(env)
    programs = (command.program[0] for command in (*env.commands_pre, *env.commands))
    program = next((each for each in programs if Path(each).name == tool), tool)
    return toolchain.start(Command(env.name, (program,), ()), args, cwd=site.path)
