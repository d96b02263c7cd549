"""What a page says about the failed jobs of a CI run. Jobs with one cause share a row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from parrot._base.console import count
from parrot._base.text import one_line
from parrot._report.markup import block, cell_code, code, fitting, fold_of, prose
from parrot._report.names import CheckName
from parrot._workspace.change import is_within

_MOST_LINKS = 12
_ROOM = 18_000


@dataclass(frozen=True)
class JobRow:
    """One failed job, in redacted plain text. The ledger and report.json store these fields."""

    name: str
    url: str
    step: str = ""
    command: str = ""
    kind: str = ""
    """What sort of thing went wrong, in parrot's own words."""
    cause: str = ""
    lines: Sequence[str] = ()
    signature: str = ""
    """A digest that is equal for the jobs that failed for one cause."""
    is_a_cause: bool = True
    """False if the job failed, or was cancelled, only because another did."""
    is_transient: bool = False
    envs: Sequence[Sequence[str]] = ()
    """The name and the folder of each check that failed. A folder that is not known is empty."""
    may_hide_a_check: bool = False
    """True if it may have failed in a quick check that `envs` does not name."""
    tests: Sequence[str] = ()
    """The ids of the tests that failed, from the repository's root."""
    flakes: Sequence[str] = ()
    """A sentence for each of those that is known to be flaky."""
    red_on_the_base: bool | None = None
    """Whether the same job last failed on the base branch, or None if it has not run there."""
    base_url: str = ""

    def names(self, check: CheckName) -> bool:
        """Return whether this job failed in that check."""
        return any(
            env == check.check and (not folder or is_within(f"{folder}/", check.charm_path))
            for env, folder in self.envs
        )


def by_cause(rows: Iterable[JobRow]) -> list[list[JobRow]]:
    """Return the jobs in groups of one cause. Those that only followed another come last."""
    groups: dict[str, list[JobRow]] = {}
    for row in sorted(rows, key=lambda row: not row.is_a_cause):
        groups.setdefault(row.signature, []).append(row)
    return list(groups.values())


def blocks(rows: Sequence[JobRow], base_branch: str, *, are_open: bool) -> list[str]:
    """Return the table of the jobs, and a fold with the lines of each cause."""
    groups = by_cause(rows)
    if not groups:
        return []
    titles = ["failed job", "step", "likely cause"]
    if base_branch:
        titles.append(f"on {cell_code(base_branch)}")
    table, shown = [_table_row(titles), _table_row(["---"] * len(titles))], []
    for group in groups:
        line = _table_row(_cells(group)[: len(titles)])
        if sum(map(len, table)) + len(line) <= _ROOM // 2:
            table.append(line)
            shown.append(group)
    text = "\n".join(table)
    if len(shown) < len(groups):
        text += f"\n\n{count(len(groups) - len(shown), 'more cause')} did not fit here."
    flakes = list(dict.fromkeys(sentence for row in rows for sentence in row.flakes))
    folds = (_fold(group[0], is_open=are_open and len(groups) <= 3) for group in shown)
    return [text, *fitting([prose(flakes), *folds], _ROOM - len(text))]


def plain_lines(rows: Sequence[JobRow], base_branch: str) -> list[str]:
    """Return the same as `blocks` does, for a terminal."""
    lines = []
    for group in by_cause(rows):
        first, others = group[0], f" and {count(len(group) - 1, 'more job')}" if group[1:] else ""
        step = f" in the step {first.step!r}" if first.step else ""
        lines += [f"{first.name}{others} failed{step}", f"  {first.kind}: {first.cause}"]
        if first.is_a_cause:
            lines += (f"    {one_line(line, 200)}" for line in first.lines)
            lines += (f"  {sentence}" for sentence in first.flakes)
            if base_branch:
                lines.append(f"  on {base_branch}: {_state_on_the_base(group)}")
        lines.append(f"  {first.url}")
    return lines


def _table_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cells(group: Sequence[JobRow]) -> list[str]:
    first = group[0]
    links = [f"[{cell_code(row.name, 100)}]({row.url})" for row in group[:_MOST_LINKS]]
    if group[_MOST_LINKS:]:
        links.append(f"and {len(group) - _MOST_LINKS} more")
    steps = list(dict.fromkeys(row.step for row in group if row.step))
    in_the_step = ", ".join(cell_code(step, 100) for step in steps[:2])
    if not first.is_a_cause:
        return ["<br>".join(links), in_the_step, "none: another job failed first", ""]
    on_the_base = _state_on_the_base(group)
    known = next((row for row in group if row.red_on_the_base), first)
    if known.base_url:
        on_the_base = f"[{on_the_base}]({known.base_url})"
    cause = f"{first.kind}: {cell_code(first.cause, 300)}"
    return ["<br>".join(links), in_the_step, cause, on_the_base]


def _state_on_the_base(group: Sequence[JobRow]) -> str:
    states = [row.red_on_the_base for row in group]
    if all(states):
        return "red too"
    if any(states):
        return f"{states.count(True)} of these red too"
    return "green" if False in states else "no run found"


def _fold(row: JobRow, *, is_open: bool) -> str:
    if not row.is_a_cause or not row.lines:
        return ""
    body = block("\n".join(row.lines), 2500)
    if row.command:
        body = f"{code(row.command, 200)}\n\n{body}"
    return fold_of(row.name, body, is_open=is_open)
