"""What a red run has to say besides its result, and what went wrong in parrot itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._pipeline.first_run import FirstRun
from parrot._report.output import BASE_FOLDER, OutputFolder, report_crash


class Notes:
    def __init__(self, output: OutputFolder, redact: Redactor) -> None:
        self.output, self.redact = output, redact
        self.lines: list[str] = []
        self.problem = ""
        """Why the result was not delivered, or not wholly."""
        self.crash = ""
        """What was raised, if parrot met a bug of its own."""
        self.is_applied = False
        """Whether the fix has been written to the checkout."""
        self.patch_applies = True
        """Whether `git apply` would take the fix, as the checkout now stands."""

    @classmethod
    def of(cls, first: FirstRun) -> Self:
        output = OutputFolder(first.options.output_dir, first.environ)
        notes = cls(output, Redactor.from_environment(first.environ))
        if first.finished and first.finished.ok:
            notes.add("tox exited 0, but no test ran, and that is not green.")
        return notes

    def for_the_base(self) -> "Notes":
        return Notes(OutputFolder(self.output.path / BASE_FOLDER, {}), self.redact)

    def add(self, text: str) -> None:
        """Say something now, and keep it for the report."""
        if (text := self.redact(text)) not in self.lines:
            self.lines.append(text)
            say(text)

    def fail(self, problem: str) -> None:
        """Keep a problem for the report, and for the last lines of the run."""
        self.problem = self.redact(problem)
        if not any(self.problem in line for line in self.lines):
            self.lines.append(self.problem)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Note what ends the block early, so that the run is still explained."""
        try:
            yield
        except SetupError:
            raise
        except (ParrotError, OSError) as error:
            self.fail(str(error))
        except Exception as error:
            crash = report_crash(error, self.output, self.redact)
            self.crash = self.crash or crash
            self.lines.append(crash)
