"""Run one check, which is a tox env or a command of one charm.

A green run uses this, so it imports only the standard library.
"""

import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from parrot._base.charm import Charm
from parrot._base.console import say
from parrot._base.errors import Lacking
from parrot._base.options import Collection
from parrot._base.process import Finished, Spool
from parrot._base.text import one_line
from parrot._checks.executor import Executor

if TYPE_CHECKING:
    from parrot._base.redact import Redactor
    from parrot._checks.failure import Failure
    from parrot._checks.log import Log
    from parrot._workspace.change import Fix
    from parrot._workspace.checkout import Start
    from parrot._workspace.workspace import Workspace

_SHORT_LOG = 2**18


class Check:
    """A check whose result depends on files alone. `LiveCheck` adds a Juju model."""

    suite = ""
    default_timeout = 1800.0
    """The seconds that a rerun may take, unless the first run shows that it needs more."""
    needs_tests = False
    """Whether a run in which no test passed is red, whatever its exit code."""

    def __init__(
        self, charm: Charm, collection: Collection, executor: Executor, env: str = ""
    ) -> None:
        self.charm, self.collection, self.executor = charm, collection, executor
        self.env = env or collection.tox_env
        self.runs = 0
        self.was_provided_for = False
        """True once its executor has a program that parrot has provided."""

    @property
    def command(self) -> str:
        """The check's shell line, or an empty string if it is a tox env."""
        return self.executor.command_of(self.env)

    @property
    def title(self) -> str:
        return self.executor.title(self.env)

    def first(
        self, *, echo: bool = True, start: "Start | None" = None, provides: bool = True
    ) -> Finished:
        """Run the check in the checkout, as the user would have without parrot.

        If it is red, go on with `provide_for`, unless `provides` leaves that to a later process.
        """
        began_ns = time.time_ns()
        finished = self._run_with_the_files_it_asks_for(echo)
        if finished.ok or not provides:
            return finished
        return self.provide_for(_ending(finished), began_ns, start, echo=echo) or finished

    def provide_ahead(self) -> None:
        """Provide the tools that the config plainly needs, where no red run can ask for them."""
        from parrot._checks.lacks import may_lack_a_tool  # A green run ends before this.

        if may_lack_a_tool(self.executor):
            from parrot._checks.providing import provide_tools

            self.executor = provide_tools(self.executor, [self.env]).executor

    def provide_for(
        self, output: str, began_ns: int, start: "Start | None", *, echo: bool
    ) -> Finished | None:
        """Provide what the charm lacks after a red run, and return a new run if that may help.

        Raise Lacking if the check is red for want of something that could not be provided, and
        SetupError if tox cannot start the env.
        """
        from parrot._checks import lacks, providing  # A green run ends before this.

        provided = providing.provide(self.executor, self.env, output, began_ns, start)
        self.was_provided_for |= provided.executor != self.executor
        self.executor, again = provided.executor, None
        if provided.is_worth_a_rerun:
            say(f"running {self.title} again, now that it has what it lacked")
            # tox-uv refuses to finish an env that it began without its Python.
            anew = ("--recreate", "--no-recreate-provision") if provided.has_a_new_python else ()
            self.executor = self.executor._replace(options=anew)
            again = self._run_with_the_files_it_asks_for(echo)
            self.executor, output = provided.executor, "" if again.ok else _ending(again)
        self.require_python(output, provided.problems)
        sentences = lacks.what_is_lacking(output, self.charm.path)
        if sentences:
            raise Lacking(" ".join([*sentences, *provided.problems]))
        if 0 < len(output) < _SHORT_LOG and not re.search(r": commands(_pre)?\[\d+\]", output):
            self.executor.require_start(self.env)
        return again

    def require_python(self, output: str, problems: Sequence[str] = ()) -> None:
        """Raise Lacking if a red run ended for want of a Python. `problems` may say why."""
        from parrot._checks.lacks import python_complaint

        complaint = python_complaint(output)
        if complaint:
            what = (
                f"{self.title} cannot run"
                if self.command
                else f"tox cannot start the env {self.env}"
            )
            cause = f"{what} ({one_line(complaint)})"
            raise Lacking(" ".join([f"{cause}; install the Python that it asks for.", *problems]))

    def _run_with_the_files_it_asks_for(self, echo: bool) -> Finished:
        finished, sandbox = self.run_in_checkout(echo=echo), self.executor.sandbox
        while sandbox and not finished.ok and sandbox.allow_denied_files(finished.text):
            finished = self.run_in_checkout(echo=echo)
        return finished

    def run_in_checkout(self, *, echo: bool) -> Finished:
        return self.run(self.executor, echo=echo)

    def run(
        self, executor: Executor, *, timeout: float | None = None, echo: bool = False
    ) -> Finished:
        """Run the check once with this executor, which may be that of a private copy."""
        self.runs += 1
        return executor.run(self.env, timeout=timeout, echo=echo)

    def is_green(self, finished: Finished) -> bool:
        return finished.ok

    def read_text(self, output: str, redact: "Redactor") -> "Log":
        """Return the log of a red run of this check that was made elsewhere."""
        from parrot._checks.log import read_run  # A green run ends before this.

        stdout = Spool()
        stdout.write(output.encode(errors="replace"))
        finished = Finished(1, stdout, Spool(), 0, timed_out=False)
        return read_run(finished, self.charm.path, redact, self.command)

    def failure(self, log: "Log", redact: "Redactor") -> "Failure":
        """Return what is known about the red run that printed this log."""
        from parrot._checks.failure import Failure  # A green run ends before this.

        return Failure(log)

    # The other methods manage state outside the files. Only `LiveCheck` has any.

    def opened(self, *, has_run: bool) -> AbstractContextManager[None]:
        """Return a context for all runs. `has_run` says that another process made the first."""
        return nullcontext()

    def scratch_parent(self) -> Path | None:
        """Return the folder that must hold the private copy, or None if any will do."""

    def being_healed(self, workspace: "Workspace") -> AbstractContextManager[None]:
        """Return a context for all attempts to heal the check in this private copy."""
        return nullcontext()

    def reset(self) -> None:
        """Undo what earlier attempts did outside the files."""

    def deploy(self, fix: "Fix", version: object) -> None:
        """Make the next run a test of this fix alone. `version` tells the files apart."""

    def why_not_proof(self, fix: "Fix") -> str | None:
        """Return why the last green run does not verify the fix, or None if it does."""

    def what_was_tested(self) -> str:
        """Return the words that follow "passes" in a report, such as the name of a build."""
        return ""

    def caveats(self, *, is_flaky: bool) -> list[str]:
        """Return notes for the report on how far the reruns can be trusted."""
        return []

    def outside_changes(self) -> list[str]:
        """Return the commands with which an LLM changed state outside the files."""
        return []

    def names_of_this_run(self) -> list[str]:
        """Return the names that only this run uses, which a learned rule must not hold."""
        return []

    def destroy(self) -> None:
        """Remove what the runs have left outside the files."""


def _ending(finished: Finished) -> str:
    output = finished.stdout.text(_SHORT_LOG) + finished.stderr.text(_SHORT_LOG)
    return f"{output.rstrip()}\nexit code {finished.code}\n"
