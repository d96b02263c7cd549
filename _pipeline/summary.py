"""The output folder of `parrot fix`, and its last words in the terminal."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from parrot._base.console import count, inert, say
from parrot._base.text import one_line
from parrot._pipeline.chain import Checked, Plan
from parrot._pipeline.progress import is_live
from parrot._report import explain, markdown, overview, patches
from parrot._report.markup import prose, titled
from parrot._report.output import OutputFolder, append_to_workflow_file
from parrot._report.result import FORMAT, Fault, Outcome, Result, main_url, overall
from parrot._state.notes import Notes
from parrot._workspace.change import Fix
from parrot._workspace.fix import is_within, to_patch
from parrot._workspace.repo import Repo

_SHOWN, _ANNOTATIONS = 5, 10
_STYLES = {Outcome.HEALED: "green", Outcome.PARTIAL: "yellow", Outcome.UNHEALED: "red"}


@dataclass(frozen=True)
class Summary:
    plan: Plan
    checked: Sequence[Checked]
    fix: Fix
    joint_runs: int
    began: float

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    @property
    def results(self) -> list[Result]:
        return [each.result for each in self.checked]

    @property
    def outcome(self) -> Outcome:
        return overall(result.outcome for result in self.results)

    @property
    def pr_url(self) -> str | None:
        return main_url(self.results)

    def total(self, name: str) -> int:
        of_the_base = (each.mended.on_the_base for each in self.checked)
        return sum(getattr(result, name) for result in (*self.results, *filter(None, of_the_base)))

    @property
    def tox_runs(self) -> int:
        """A check's own count includes the runs that healed its base."""
        return sum(result.tox_runs for result in self.results) + self.joint_runs

    def save(self, notes: Notes, repo: Repo) -> str:
        """Returns report.md."""
        output, redact, sections = notes.output, notes.redact, {}
        for each in self.checked:
            folder, result = OutputFolder.existing(each.folder), each.result
            folder.keep_patch(patch := to_patch(repo, result.whole_fix))
            explain.save(result, folder, redact)
            sections[result.name] = markdown.for_the_comment(result, patch, redact)
        output.keep_patch(to_patch(repo, self.fix))
        report = {
            "format": FORMAT,
            "outcome": self.outcome,
            "pr_url": self.pr_url,
            "checks": [self._row(each) for each in self.checked],
            "notes": notes.lines,
            "crash": notes.crash,
            "llm_calls": self.total("llm_calls"),
            "tokens": self.total("tokens"),
            "tox_runs": self.tox_runs,
            "seconds": round(self.seconds, 2),
        }
        output.write("report.json", json.dumps(redact.deep(report), indent=2) + "\n")
        green = {result.name for result in self.results if result.outcome is Outcome.PASSED}
        offered = [r for r in self.results if any(map(patches.is_offer, sections[r.name].details))]
        offer = self._offer(offered, notes, repo)
        not_run = (f"{each.job.label}: {note}" for each in self.checked for note in each.not_run)
        noted = titled("Notes", prose(list(dict.fromkeys(map(redact, not_run)))))
        lead = "\n\n".join(filter(None, (offer, noted)))
        page = overview.report(self.outcome, sections, green, self.pr_url, lead)
        output.write("report.md", page)
        return page

    def _offer(self, offered: Sequence[Result], notes: Notes, repo: Repo) -> str:
        """Return one command for all the patches, which may share edits."""
        folders = {result.charm_path for result in offered}
        taken = tuple(c for c in self.fix if any(is_within(c.path, each) for each in folders))
        partial = (result.fix for result in offered if not self.plan.takes(result))
        whole, remark = patches.as_one(repo, [taken, *partial])
        patch, file = to_patch(repo, whole), "fix.patch" if whole == self.fix else "partial.patch"
        notes.output.keep_patch(patch if whole != self.fix else b"", "partial.patch")
        if not patch or notes.redact.secrets_in(patch.decode(errors="replace")):
            return ""
        return f"{patches.offer(patch, file=file)}\n\n{remark}".rstrip()

    def _row(self, checked: Checked) -> dict[str, str]:
        result = checked.result
        names = ("charm", "charm_path", "collection", "env", "outcome")
        return {name: getattr(result, name) for name in names} | {"folder": checked.folder.name}

    def announce(self, page: str, notes: Notes) -> None:
        append_to_workflow_file("GITHUB_STEP_SUMMARY", page)
        red = [result for result in self.results if not result.is_green]
        places = [(r, found) for r in red for found in r.failing(_SHOWN)[0]]
        for result, found in places[:_ANNOTATIONS]:
            explain.annotate_diagnostic(result, found)
        self._print_the_table()
        for each in self.checked:
            prefix = f"{each.job.label} {each.result.env}: "
            say(notes.redact("\n".join(prefix + line for line in _what_to_know(each.result))))
        if is_live():  # else each has had a line of its own
            say("\n".join(dict.fromkeys(note for result in red for note in result.notes)))
        cost = "no LLM"
        if calls := self.total("llm_calls"):
            cost = f"{count(calls, 'LLM call')}, {count(self.total('tokens'), 'token')}"
        say(f"{count(self.tox_runs, 'tox run')}, {cost}, {self.seconds:.0f} s")

    def _print_the_table(self) -> None:
        columns = (Column(name, overflow="fold") for name in ("charm", "check", "outcome", "fix"))
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
        for each in self.checked:
            result = each.result
            outcome = Text(result.outcome, style=_STYLES.get(result.outcome, ""))
            label, fix = (Text(inert(text)) for text in (each.job.label, _fix_of(result)))
            table.add_row(label, Text(result.env), outcome, fix)
        console = Console()
        if self.checked:
            console.width = console.width if console.is_terminal else 160
            console.print(table)


def _fix_of(result: Result) -> str:
    if result.left_alone:
        return "left alone, as asked"
    if result.fault is Fault.BASE:
        return f"the fault is on {result.base_branch}"
    if result.files:
        return f"{count(len(result.files), 'file')}, by {', '.join(result.rules)}"
    return "by the other fixes" if result.outcome is Outcome.HEALED else ""


def _what_to_know(result: Result) -> list[str]:
    lines = [f"look at: {flag}" for flag in result.flags]
    if result.outcome in (Outcome.PARTIAL, Outcome.UNHEALED):
        found, more = result.failing(_SHOWN)
        lines += (one_line(str(each), 200) for each in found)
        if more:
            lines.append(f"and {more} more")
        if not found:
            lines += result.log.splitlines()[-_SHOWN:]
        lines += (f"the LLM found: {one_line(text, 600)}" for text in result.observations)
    return [*lines, *filter(None, [result.left_alone, result.crash])]
