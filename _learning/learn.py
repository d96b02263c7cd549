"""What the healing of a check leaves to be learned from, and what becomes of a learned rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from parrot._agents.agent import Agent
from parrot._base.options import Deliver, under_actions
from parrot._base.settings import Settings
from parrot._checks.failure import Failure
from parrot._delivery.rule_publishing import keep, publish_rule
from parrot._delivery.target import Target
from parrot._learning.explore import RuleDrafts
from parrot._learning.replay import diff_of
from parrot._report.output import OutputFolder
from parrot._report.result import Attempt, Learned
from parrot._rules.library import Library, Rule
from parrot._state.history import History
from parrot._state.notes import Notes
from parrot._workspace.change import Fix
from parrot._workspace.workspace import Workspace


@dataclass(frozen=True)
class ProvenRule:
    """A rule that an LLM wrote, and that has healed the check alone."""

    rule: Rule
    near_duplicates: Sequence[str]

    @classmethod
    def take_from(cls, drafts: RuleDrafts) -> Self | None:
        """Return the proven rule of a session, if it has one. That is then no longer a draft."""
        if not drafts.is_proven:
            return None
        rule = drafts.stamped()
        del drafts.drafts[rule.name]
        return cls(rule, drafts.near_duplicates.get(rule.name, ()))


@dataclass(frozen=True)
class Lesson:
    """An LLM's verified fix, for which it will be asked the general rule once that is delivered."""

    edits_before: Fix
    """What had been done to the charm, as it was found, when the LLM began."""
    failure: Failure
    """How the check failed then."""
    diff: str
    findings: Sequence[str]
    """What the LLM said of its fix."""


def what_to_learn(
    history: History, agent: Agent, explorations: Sequence[RuleDrafts], workspace: Workspace
) -> Lesson | ProvenRule | None:
    """Return the new rule that has healed a check, or else an LLM's fix that may hold one."""
    past = history.before_llm()
    if not past or past.tree == history.tree:
        return None
    for drafts in reversed(explorations):
        if drafts.submitted and drafts.submitted.rule.name == history.attempts[-1].rule:
            return ProvenRule.take_from(drafts)
    if not agent.is_available():
        return None
    edits_before = workspace.fix(workspace.as_found, past.tree)
    diff = diff_of(workspace, past.tree, history.tree)
    return Lesson(edits_before, past.failure, diff, agent.transcript.findings)


def promote(
    proven: ProvenRule,
    deliver: Deliver,
    target: Target | None,
    output: OutputFolder,
    settings: Settings,
    library: Library,
) -> Learned:
    """Keep the rule in the output folder and, unless this is a dry run, publish it."""
    learned = keep(proven.rule, output)
    if deliver is not Deliver.PATCH:
        # In a workflow, a change whose source is unknown is trusted no more than a fork's.
        from_a_fork = bool(target.fork) if target else under_actions(settings.environ)
        learned = publish_rule(proven.rule, settings, library, from_a_fork)
    if proven.near_duplicates:
        alike = ", ".join(proven.near_duplicates)
        return replace(learned, detail=f"{learned.detail}; it is close to {alike}")
    return learned


def archive_rejected(
    notes: Notes, sessions: Sequence[RuleDrafts], attempts: Sequence[Attempt] = ()
) -> Iterator[Learned]:
    """Keep every draft that was not promoted in the output folder, with the reason."""
    by_rule = {attempt.rule: attempt for attempt in attempts}
    for session in sessions:
        for name, text in session.drafts.items():
            reason = "it was never submitted"
            if name in session.refusals:
                reason = session.refusals[name]
            elif attempt := by_rule.get(name):
                reason = f"the run did not end in a whole fix ({attempt.result}) {attempt.detail}"
            reason = notes.redact(reason.strip())
            notes.output.log(f"learned/rejected/{name}.rule.yaml", notes.redact(text))
            notes.output.log(f"learned/rejected/{name}.reason.txt", f"{reason}\n")
            yield Learned(name, "rejected", reason)
