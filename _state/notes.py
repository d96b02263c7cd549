"""What a red run has to say besides its result, and what went wrong in parrot itself."""

from collections.abc import Iterator
from contextlib import contextmanager

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._report.output import OutputFolder, report_crash


class Notes:
    """The notes of one report. Secrets are taken out of each as it is added."""

    def __init__(self, output: OutputFolder, redact: Redactor) -> None:
        self.output, self.redact = output, redact
        self.lines: list[str] = []
        self.problems: list[str] = []
        """The errors that cut healing or delivery short."""
        self.crash = ""
        """What was raised, if parrot met a bug of its own."""

    def add(self, text: str) -> None:
        """Say something now, and keep it for the report."""
        text = self.redact(text)
        if text not in self.lines:
            self.lines.append(text)
            say(text)

    def fail(self, problem: str) -> None:
        """Keep a problem for the report, and for the last lines of the run."""
        problem = self.redact(problem)
        self.problems.append(problem)
        if not any(problem in line for line in self.lines):
            self.lines.append(problem)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Note an error that ends the block, so the run is still explained. SetupError passes."""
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
