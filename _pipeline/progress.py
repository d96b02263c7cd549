"""Show what is happening to each charm: a live line in a terminal, and plain lines in a log."""

from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from parrot._base.console import inert, say


def is_live() -> bool:
    console = Console(stderr=True)
    return console.file.isatty() and not console.is_dumb_terminal


class Progress:
    def __init__(self, labels: Sequence[str]) -> None:
        self._lines = dict.fromkeys(labels, "waiting for a core")
        self._live = None
        if is_live():
            # A thread that refreshes it would not survive the fork of a worker.
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def update(self, label: str, line: str) -> None:
        if not self._live:
            say(f"{label}: {line}")
            return
        self._lines[label] = inert(line)
        columns = Column(style="bold", no_wrap=True), Column(no_wrap=True, ratio=1)
        table = Table.grid(*columns, padding=(0, 2), expand=True)
        for each in self._lines.items():
            table.add_row(*map(Text, each))
        self._live.update(table, refresh=True)
