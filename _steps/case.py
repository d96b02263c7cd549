"""A red check's report, which is written and announced however the run ends."""

import os
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from parrot._base.console import annotate, say
from parrot._base.errors import ParrotError, ParrotHealed, SetupError
from parrot._base.redact import Redactor
from parrot._base.settings import Deliver, Environment, Options, under_actions
from parrot._base.text import head, tail
from parrot._checks.log import read_run, read_saved
from parrot._checks.tox import require_env
from parrot._delivery import explain
from parrot._delivery.output import OutputFolder, set_outputs
from parrot._delivery.report import Outcome, new_report
from parrot._juju.evidence import Failure
from parrot._steps.check import FirstRun

if TYPE_CHECKING:
    from parrot._delivery.context import Target


def save_passed(options: Options, first: FirstRun) -> None:
    report = new_report(first, Outcome.PASSED)
    explain.save(report, b"", OutputFolder(options.output_dir), Redactor())


class Case:
    def __init__(self, options: Options, first: FirstRun) -> None:
        self.options, self.first = options, first
        self.environment = Environment.read()
        self.redact = Redactor.from_environment(os.environ)
        check, path = first.check, first.check.charm.path
        if first.finished:
            log = read_run(first.finished, path, self.redact)
        else:
            assert options.failed_log
            log = read_saved(options.failed_log, path, self.redact)
            require_env(log.output, check.collection.tox_env, path)
        self.output = OutputFolder(options.output_dir)
        self.output.log(f"logs/tox-{check.runs}-{check.collection.tox_env}.log", log.output)
        self.failure = Failure.of(log, check.live, self.redact)
        self.report = new_report(first, Outcome.UNHEALED)
        self.report.diagnostics = list(log.diagnostics)
        self.show(self.failure)
        self.target: Target | None = None
        self.patch = b""
        self.problem: str | None = None
        """Why the result was not delivered, or not wholly."""
        self.other_runs = 0
        """tox runs of envs other than the check's."""
        if first.finished and first.finished.ok:
            self.note("tox exited 0, but no test ran, and that is not green.")

    def show(self, failure: Failure) -> None:
        """Make this the failure whose log and evidence the report shows."""
        self.report.log = tail(failure.log.output, 4000)
        self.report.cause, self.report.evidence = failure.evidence.cause, failure.evidence.sections

    def note(self, text: str) -> None:
        """Say something now, and keep it for the report."""
        if (text := self.redact(text)) not in self.report.notes:
            self.report.notes.append(text)
            say(text)

    def keep(self, path: str, data: bytes) -> None:
        """Copy a swept file, which may be a person's edit. Not in CI, which uploads the folder."""
        if not under_actions():
            self.output.log(f"swept/{path}", data)
            copy = f"a copy is in {self.output.path}/swept"
            say(f"{head(path, 200)} changed, but not by a fix; undone, and {copy}")

    def save(self) -> str:
        report = self.report
        report.tox_runs = self.first.check.runs + self.other_runs
        report.seconds = round(time.monotonic() - self.first.started, 2)
        return explain.save(report, self.patch, self.output, self.redact)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except SetupError:
            raise
        except (ParrotError, OSError) as error:
            self.problem = self.redact(str(error))
        except Exception as error:
            self.output.log("logs/crash.log", self.redact(traceback.format_exc()))
            self.problem = self.redact(f"internal error ({error!r}); please report logs/crash.log")
        if self.problem and not any(self.problem in note for note in self.report.notes):
            self.report.notes.append(self.problem)
        explain.announce(self.report, self.save(), self.output.path, self.redact)
        set_outputs(self.report.outcome, self.report.pr_url)

    def exit_code(self) -> int:
        """Say how the run ended. Only a flaky check can exit 0."""
        report, checkout = self.report, self.first.checkout
        if self.problem:
            say(self.problem)
            annotate("error", self.problem, title="Parrot")
        where = ""
        if self.patch and checkout:
            command = explain.apply_command(checkout.root, self.output.path)
            is_left = self.options.deliver is Deliver.LOCAL
            where = (
                "the fix is in the working tree, uncommitted"
                if is_left
                else f"to apply the fix: {command}"
            )
        if report.outcome is Outcome.HEALED:
            where = f"merge {report.pr_url} to turn this check green" if report.pr_url else where
            raise ParrotHealed(
                f"healed: {where or 'but the fix could not be saved'}", report.pr_url
            )
        if report.outcome is Outcome.FLAKY:
            say("flaky: the check failed, then passed with nothing changed")
            return int(self.options.fail_on_flaky or bool(self.problem))
        say(f"{report.outcome}: the check is still red" + (f"; {where}" if where else ""))
        return 1
