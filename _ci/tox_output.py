"""Split the output of a CI step among the tox envs that printed it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from parrot._checks.error_lines import ErrorLines
from parrot._checks.log import TOX_COMMAND, TOX_EXIT

_MAX_ENVS = 200
_MAX_STRAYS = 1000
_PROGRESS = re.compile(
    r"(?P<name>[\w.-]+): (?:"
    r"(?P<verdict>OK \u2714|FAIL \u2716|SKIP \u26a0) in "
    r"|(?:commands(?:_pre|_post)?\[\d+\]|install_\w+|venv|freeze|uv-sync)(?: /[^>]*)?> "
    r"|exit -?\d+ \(|(?:failed|skipped) (?:with|because) |recreate env because |internal error"
    r")"
)
_SUMMARY = re.compile(
    r" {0,2}(?P<name>[\w.-]+): (?P<verdict>OK|SKIP|(?:IGNORED )?FAIL code -?\d+) \(\d"
)
_SUMMARY_OF_TOX_3 = re.compile(
    r"(?:ERROR: )?  (?P<name>[\w.-]+): (?P<verdict>commands (?:succeeded|failed)$"
    r"|could not install deps|InterpreterNotFound|InvocationError)"
)
_VERBOSE = re.compile(r"([\w.-]+: )\d+ [DIWEC] (.*) \[[\w/]+\.py:\d+\]")
_PASSED = ("OK", "commands succeeded")
_STARTS_TOX = re.compile(
    r"^(?:\S*/)?tox(?: |$)|(?:^uvx| run| -m) tox(?: |$)|[ /]tox (?:-[a-z]|run)"
)


@dataclass(eq=False)
class EnvOutput:
    """What one run of an env printed."""

    name: str
    lines: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    """What came after a failed command had ended. `tox -p` prints all of stderr there."""
    folder: str = ""
    """The absolute path of the folder of tox's config, as far as the output shows it."""
    has_exited: bool = False
    has_failed: bool = False
    only_passes_on: bool = False
    """True if its command failed because another tox, which that command started, did."""


def without_verbosity(line: str) -> str:
    """Return a line of `tox -vv` as tox prints it without that option."""
    verbose = _VERBOSE.fullmatch(line)
    return verbose[1] + verbose[2] if verbose else line


def passed_env(line: str) -> str | None:
    """Return the env's name, if this is a line of tox's summary that says that one passed."""
    summary = (": OK (" in line or line.endswith("succeeded")) and _summary(line)
    return summary["name"] if summary and summary["verdict"] in _PASSED else None


def failed_envs(lines: Iterable[str]) -> list[EnvOutput]:
    """Return the output of each env that failed."""
    splitter = _Splitter()
    for line in lines:
        splitter.feed(line)
    return splitter.finish()


def _summary(line: str) -> re.Match[str] | None:
    return _SUMMARY.match(line) or _SUMMARY_OF_TOX_3.match(line)


def _is_silent(env: EnvOutput) -> bool:
    """Return whether nothing stands between the start of an env's failed command and its exit."""
    return any(_PROGRESS.match(a) and TOX_EXIT.match(b) for a, b in pairwise(env.lines))


class _Splitter:
    """A parser that gives each line to the env that tox last named."""

    def __init__(self) -> None:
        self._envs: list[EnvOutput] = []
        self._running: dict[str, EnvOutput] = {}
        self._current: EnvOutput | None = None
        self._unclaimed: list[str] = []
        """The lines since tox last named an env."""
        self._strays: list[str] = []
        """The lines that were printed while no command ran."""
        self._is_parallel = False
        self._follows_failed_tox = False
        self._callers: set[str] = set()
        """The envs that were running when another tox ended."""

    def feed(self, line: str) -> None:
        progress = _PROGRESS.match(line)
        summary = None if progress else _summary(line)
        if len(self._envs) >= _MAX_ENVS:
            return
        if progress:
            self._read_progress(progress, line)
        elif summary:
            self._read_summary(summary["name"], summary["verdict"])
        else:
            self._unclaimed.append(line)

    def finish(self) -> list[EnvOutput]:
        self._claim(self._current)
        for env in self._running.values():
            # The log ends before tox's summary.
            env.has_failed |= env.has_exited
        failed = [env for env in self._envs if env.has_failed and not env.only_passes_on]
        if self._is_parallel:
            # `tox -p` buffers its stdout, so an env's stderr can be anywhere between the others'.
            for env in filter(_is_silent, failed):
                env.stderr = env.stderr or self._strays[-_MAX_STRAYS:]
                if not any(map(TOX_COMMAND.match, env.lines)):  # An installer has no findings.
                    env.stderr = list(filter(ErrorLines().feed, env.stderr))
        return failed

    def _read_progress(self, progress: re.Match[str], line: str) -> None:
        name, verdict = progress["name"], progress["verdict"] or ""
        env, exited = self._env(name), TOX_EXIT.match(line)
        self._is_parallel |= bool(verdict) and self._current not in (env, None)
        # With -q, and in an excerpt, an env is first named when it ends.
        self._claim(self._current or (env if exited or verdict else None))
        self._current = env
        env.lines += [line]
        env.has_failed |= verdict.startswith("FAIL")
        if exited:
            self._read_exit(env, *exited.groups())
        elif ": venv" in line and f"/.tox/{name}" in line:
            env.folder = line.rpartition(f"/.tox/{name}")[0].rpartition(" ")[2]
        started = TOX_COMMAND.match(line)
        if started and _STARTS_TOX.search(started[3] or ""):
            del self._running[name]  # The other tox may have an env of the same name.
            self._current = None
        self._follows_failed_tox = False

    def _read_exit(self, env: EnvOutput, folder: str, command: str) -> None:
        env.has_exited = True
        # A command runs in the env's `change_dir`, which is usually the config's folder or below.
        if not env.folder or not f"{folder}/".startswith(f"{env.folder}/"):
            env.folder = folder
        is_caller = env.name in self._callers or _STARTS_TOX.search(command)
        env.only_passes_on = self._follows_failed_tox and bool(is_caller)

    def _read_summary(self, name: str, verdict: str) -> None:
        has_failed = not verdict.startswith((*_PASSED, "SKIP", "IGNORED"))
        env = self._env(name)
        if self._current or has_failed:
            self._claim(self._current or env)
        env.has_failed = has_failed
        del self._running[name]
        self._current = None
        self._follows_failed_tox |= has_failed
        self._callers = {name, *self._running} if env.lines else set(self._running)

    def _env(self, name: str) -> EnvOutput:
        if name not in self._running:
            self._running[name] = EnvOutput(name)
            self._envs.append(self._running[name])
        return self._running[name]

    def _claim(self, env: EnvOutput | None) -> None:
        """Give the unclaimed lines to an env, or drop them."""
        has_just_exited = env and env.lines and TOX_EXIT.match(env.lines[-1])
        if env:
            (env.stderr if has_just_exited else env.lines).extend(self._unclaimed)
        if has_just_exited or not env or (env.lines and env.lines[-1].endswith(" seconds")):
            self._strays += self._unclaimed
        self._unclaimed = []
