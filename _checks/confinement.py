"""Confine what runs in the private copy, once it is shown that this changes no verdict."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._base.folder_files import reader, tox_config_in
from parrot._base.options import Collection
from parrot._base.text import one_line
from parrot._checks.compare import kinds
from parrot._checks.copy_sandbox import area_of, private_files, program_folders
from parrot._checks.defining_files import defining_files
from parrot._checks.env_kinds import sort_envs
from parrot._checks.executor import Executor
from parrot._checks.log import Log
from parrot._checks.reruns import Rerun, Reruns
from parrot._sandbox import kernel
from parrot._sandbox.environment import without_secrets
from parrot._sandbox.sandbox import Sandbox, permission_errors
from parrot._workspace.checkpoints import Tree

DENIED = "The check runs confined, and was denied this"
_UV_CANNOT_DOWNLOAD = re.compile(r"Failed to (download|fetch)|No solution found when resolving")


class Confinement:
    """Puts the private copy in a sandbox, for as long as the copy lasts."""

    def __init__(
        self,
        reruns: Reruns,
        environ: Mapping[str, str],
        cross_check: Sequence[str] | None,
        note: Callable[[str], None],
    ) -> None:
        """`cross_check` is the charm's setting, and `note` adds a line to the report."""
        self._note = note
        self._reruns, self._environ, self._cross_check = reruns, environ, cross_check
        self._toolchain, self._obstacle = reruns.toolchain, ""
        # An integration suite needs the user's Juju login, the snap and the cluster.
        is_live = reruns.check.collection is Collection.ITEST
        self._is_wanted = kernel.is_wanted(environ) and not is_live

    def begin(self, tree: Tree, known: Mapping[str, Log], envs: Sequence[str] = ()) -> str:
        """Confine all later runs, or return why that cannot be done.

        The envs, by default all the quick ones, run on the tree, which must hold no LLM's edit.
        `known` has the logs of those that fail on it unconfined. The copy is left with the tree.
        """
        if self._is_wanted and not self._obstacle and not self._toolchain.executor.sandbox:
            runs_before = dict(self._reruns.known)
            if reason := kernel.why_unable() or self._try_out(tree, known, envs):
                # The trial's runs may have ended as they did only because they were confined.
                self._reruns.known.clear()
                self._reruns.known.update(runs_before)
                self._obstacle = f"{reason}. {kernel.HOW_TO_DO_WITHOUT}"
            self._reruns.workspace.prepare(tree)
        return self._obstacle

    def allows_llm_code(self, tree: Tree, log: Log) -> bool:
        """Begin, for a check that fails on the tree with this log. Note why not if that fails."""
        obstacle = self.begin(tree, {self._reruns.check.env: log})
        if obstacle:
            self._note(f"No LLM was asked, and no LLM's code was run: {obstacle}.")
        return not obstacle

    def denials(self, log: Log) -> list[str]:
        """Return what a worker's sandbox denied. It has no unconfined run to compare with."""
        sandbox = self._reruns.check.executor.sandbox
        return sandbox.denials(log.output) if sandbox else []

    def _try_out(self, tree: Tree, known: Mapping[str, Log], envs: Sequence[str]) -> str:
        """Leave the toolchain confined if every env fares as it does without. Else say how not."""
        toolchain, check = self._toolchain, self._reruns.check
        quick, _ = sort_envs(toolchain.envs, self._cross_check)
        envs = envs or list(dict.fromkeys([check.env, *(env.name for env in quick)]))
        self._reruns.prepare(tree, envs)
        plain, confined = toolchain.executor, self._confined_executor()
        assert confined.sandbox
        say(f"running {' and '.join(envs)} confined, to see that it makes no difference")
        self._obstacle = "confinement could not be tried out"  # which stands if this ends early
        expected = {env: Rerun(False, log) for env, log in known.items()}
        unexpected = self._unexpected_runs(confined, tree, envs, expected)
        expected = self._runs(plain, tree, list(unexpected))
        if envs := [env for env, run in unexpected.items() if not _ends_as(expected[env], run)]:
            # What the unconfined runs have installed, or written, may be enough for another try.
            if any(_UV_CANNOT_DOWNLOAD.search(unexpected[env].log.output) for env in envs):
                confined.sandbox.copy_uv_cache()
            for env, run in self._unexpected_runs(confined, tree, envs, expected).items():
                self._use(plain)
                return self._difference(env, expected[env], run, confined)
        self._use(confined)
        self._obstacle = ""
        return ""

    def _unexpected_runs(
        self, confined: Executor, tree: Tree, envs: Sequence[str], expected: Mapping[str, Rerun]
    ) -> dict[str, Rerun]:
        """Run the envs confined, and again for as long as they can be lent what they lack."""
        assert confined.sandbox
        while True:
            runs = self._runs(confined, tree, envs)
            runs = {env: run for env, run in runs.items() if not _ends_as(expected.get(env), run)}
            output = "\n".join(run.log.output for run in runs.values())
            if not confined.sandbox.allow_denied_files(output):
                return runs
            envs = list(runs)

    def _confined_executor(self) -> Executor:
        executor, workspace = self._toolchain.executor, self._reruns.workspace
        sandbox = Sandbox(
            replace(area_of(workspace, self._toolchain.scratch), is_trusted=True),
            workspace.scratch / "sandbox",
            self._environ,
            without_secrets(executor.environ, set(self._variables_asked_for())),
            program_folders(workspace),
        )
        # The toolchain's own command may rely on the user's cache.
        tox = self._reruns.check.executor.tox
        return executor._replace(tox=tox, environ=sandbox.variables, sandbox=sandbox)

    def _variables_asked_for(self) -> Iterator[str]:
        """Yield the names that the charm's checks may take from the environment."""
        read = reader(self._reruns.workspace.charm_path)
        lines = [check.command for check in self._toolchain.executor.command_checks.values()]
        files = [tox_config_in(read), *map(read, defining_files(read, lines) if lines else ())]
        texts = [*lines, *(each.decode(errors="replace") for each in files if each)]
        yield from re.findall(r"\w+", "\n".join(texts))
        for env in self._toolchain.envs.values():
            if not env.check:  # A command gets every variable, and so asks for none by that.
                yield from (*env.variables, *env.masked)

    def _use(self, executor: Executor) -> None:
        if executor is not self._toolchain.executor:
            if executor.sandbox:
                executor.sandbox.guard.unshare_files()
            self._toolchain.use(executor)

    def _runs(self, executor: Executor, tree: Tree, envs: Sequence[str]) -> dict[str, Rerun]:
        if not envs:
            return {}
        self._use(executor)
        try:
            known = self._toolchain.envs
        except ParrotError as error:  # tox cannot even start
            log = Log(output=str(error))
            return dict.fromkeys(envs, Rerun(False, log))
        others = [env for env in envs if env != self._reruns.check.env and env in known]
        runs = self._reruns.side_by_side(tree, others) if others else {}
        if self._reruns.check.env in envs:
            runs[self._reruns.check.env] = self._reruns.of_the_check(tree)
        return {env: runs.get(env, Rerun(False, Log())) for env in envs}

    def _difference(self, env: str, outside: Rerun, inside: Rerun, confined: Executor) -> str:
        usual = permission_errors(outside.log.output)
        denied = [line for line in permission_errors(inside.log.output) if line not in usual]
        start = f"`{confined.title(env).strip('`')}` behaves differently when confined"
        if denied:
            return f"{start}, where it is denied this: {denied[0]}"
        asked_for = sorted(
            set(self._variables_asked_for()).intersection(self._toolchain.executor.environ)
        )
        lacks = [name for name in asked_for if name not in confined.environ]
        lacks += (path.name for path in private_files(self._reruns.workspace))
        news = [each for each in inside.log.diagnostics if each not in outside.log.diagnostics]
        symptom = (
            "it passes"
            if inside.passed
            else one_line(str(news[0]) if news else inside.log.output[-300:])
        )
        denied = ", ".join([*lacks[:8], "your home folder"])
        return f"{start}, where it is denied {denied} ({symptom})"


def _ends_as(expected: Rerun | None, rerun: Rerun) -> bool:
    """Return whether a run ended as expected. With nothing expected, it must pass."""
    return _verdict(expected) == _verdict(rerun) if expected else rerun.passed


def _verdict(rerun: Rerun) -> object:
    log = rerun.log
    tests = log.tests and (log.tests.passed, log.tests.failed, log.failed_tests)
    return rerun.passed, log.commands_passed, kinds(log), tests, len(permission_errors(log.output))
