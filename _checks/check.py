"""Run one check, which is one tox env of one charm.

A green run uses this, so it imports only the standard library.
"""

import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.options import Collection
from parrot._base.process import Finished
from parrot._base.text import one_line
from parrot._checks.tox import Tox, missing_python

if TYPE_CHECKING:
    from parrot._base.redact import Redactor
    from parrot._checks.failure import Failure
    from parrot._checks.log import Log
    from parrot._workspace.change import Fix
    from parrot._workspace.workspace import Workspace

_SHORT_LOG = 2**18


class Check:
    """A check whose result depends on files alone. `LiveCheck` adds a Juju model."""

    suite = ""
    default_timeout = 1800.0
    """The seconds that a rerun may take, unless the first run shows that it needs more."""
    needs_tests = False
    """Whether a run in which no test passed is red, whatever tox says."""

    def __init__(self, charm: Charm, collection: Collection, tox: Tox, env: str = "") -> None:
        self.charm, self.collection, self.tox = charm, collection, tox
        self.env = env or collection.tox_env
        self.runs = 0

    def first(self, *, echo: bool = True) -> Finished:
        """Run the check in the checkout, as the user would have without parrot.

        Raise SetupError if it is red because tox could not start the env.
        """
        finished, sandbox = self.run_in_checkout(echo=echo), self.tox.sandbox
        while sandbox and not finished.ok and sandbox.allow_denied_files(finished.text):
            finished = self.run_in_checkout(echo=echo)
        if finished.ok:
            return finished
        output = finished.stdout.text(_SHORT_LOG) + finished.stderr.text(_SHORT_LOG)
        self.require_python(output)
        if len(output) < _SHORT_LOG and not re.search(r": commands(_pre)?\[\d+\]", output):
            self.tox.require_start(self.env)
        return finished

    def require_python(self, output: str) -> None:
        """Raise SetupError if a red run ended for want of a Python, in tox or in a command."""
        complaint = missing_python(output)
        tests_have_run = r"test session starts|\b\d+ (passed|failed)\b|Ran \d+ tests?"
        if complaint and not re.search(tests_have_run, output):
            raise SetupError(
                f"tox cannot start the env {self.env} ({one_line(complaint)}); "
                "install the Python that the env asks for"
            )

    def run_in_checkout(self, *, echo: bool) -> Finished:
        return self.run(self.tox, echo=echo)

    def run(self, tox: Tox, *, timeout: float | None = None, echo: bool = False) -> Finished:
        """Run the check once with this tox, which may be that of a private copy."""
        self.runs += 1
        return tox.run(self.env, timeout=timeout, echo=echo)

    def is_green(self, finished: Finished) -> bool:
        return finished.ok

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
