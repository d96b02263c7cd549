"""The check that parrot stands in for: one tox env of one charm.

A green run uses this, so it imports only the standard library.
"""

import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from parrot._base.charm import Charm
from parrot._base.errors import SetupError
from parrot._base.process import Finished
from parrot._base.settings import Collection
from parrot._base.text import one_line
from parrot._checks.tox import NO_PYTHON, Tox

if TYPE_CHECKING:
    from parrot._base.redact import Redactor
    from parrot._checks.failure import Failure
    from parrot._checks.log import Log
    from parrot._workspace.change import Fix
    from parrot._workspace.workspace import Workspace

_SHORT_LOG = 2**18
_COMMAND_LINE = re.compile(r": commands(_pre)?\[\d+\]")

_TESTS_HAVE_RUN = re.compile(r"test session starts|\b\d+ (passed|failed)\b|Ran \d+ tests?")


class Check:
    """A check whose result depends on files alone. `LiveCheck` adds a Juju model."""

    suite = ""
    patience = 1800.0
    """The seconds that a rerun may take, unless the first run shows that it needs more."""
    needs_tests = False
    """Whether a run in which no test passed is red, whatever tox says."""

    def __init__(self, charm: Charm, collection: Collection, tox: Tox, env: str = "") -> None:
        self.charm, self.collection, self.tox = charm, collection, tox
        self.env = env or collection.tox_env
        self.runs = 0

    def first(self, *, echo: bool = True) -> Finished:
        """The run in the checkout, which the user would have had without parrot."""
        finished, sandbox = self.run_as_asked(echo=echo), self.tox.sandbox
        while sandbox and not finished.ok and sandbox.lend_what_was_denied(finished.text):
            finished = self.run_as_asked(echo=echo)
        if finished.ok:
            return finished
        output = finished.stdout.text(_SHORT_LOG) + finished.stderr.text(_SHORT_LOG)
        self.require_python(output)
        if len(output) < _SHORT_LOG and not _COMMAND_LINE.search(output):
            self.tox.require_start(self.env)
        return finished

    def require_python(self, output: str) -> None:
        """Raise SetupError if a red run ended for want of a Python, in tox or in a command."""
        if (missing := NO_PYTHON.search(output)) and not _TESTS_HAVE_RUN.search(output):
            raise SetupError(
                f"tox cannot start the env {self.env} ({one_line(missing[1])}); "
                "install the Python that the env asks for"
            )

    def run_as_asked(self, *, echo: bool) -> Finished:
        return self.run(self.tox, echo=echo)

    def run(self, tox: Tox, *, timeout: float | None = None, echo: bool = False) -> Finished:
        self.runs += 1
        return tox.run(self.env, timeout=timeout, echo=echo)

    def is_green(self, finished: Finished) -> bool:
        return finished.ok

    def failure(self, log: "Log", redact: "Redactor") -> "Failure":
        from parrot._checks.failure import Failure

        return Failure(log)

    # The rest concerns state outside the files, of which this kind of check has none.

    def opened(self, *, has_run: bool) -> AbstractContextManager[None]:
        """Around all runs. `has_run` says that the first one happened earlier."""
        return nullcontext()

    def scratch_parent(self) -> Path | None:
        """Where the private copy must be, if not with other temporary files."""

    def being_healed(self, workspace: "Workspace") -> AbstractContextManager[None]:
        """Around all attempts."""
        return nullcontext()

    def reset(self) -> None:
        """Undo what earlier attempts did outside the files."""

    def deploy(self, fix: "Fix", version: object) -> None:
        """Make the next run a test of this fix alone. `version` tells the files apart."""

    def why_not_proof(self, fix: "Fix") -> str | None:
        """Why the last green run says nothing about the fix, if it does not."""

    def what_was_tested(self) -> str:
        """Words to follow "passes" in a report."""
        return ""

    def caveats(self, *, is_flaky: bool) -> list[str]:
        """Notes for the report on how far the reruns can be trusted."""
        return []

    def outside_changes(self) -> list[str]:
        """The commands with which an LLM changed that state."""
        return []

    def names_of_this_run(self) -> list[str]:
        """Names that a learned rule must not hold."""
        return []

    def destroy(self) -> None:
        """Remove that state."""
