"""Turn a Result into the ledger's Entry."""

import time
from dataclasses import replace

from parrot._base.redact import Redactor
from parrot._delivery.ledger import Entry, PriorAttempt, Section, State
from parrot._report import markdown
from parrot._report.names import findings
from parrot._report.result import Fault, Outcome, Result


def entry_for(result: Result, earlier: Entry | None, patch: bytes, redact: Redactor) -> Entry:
    """What only the earlier entry knows is carried over."""
    state = _state(result)
    shown = result
    if result.left_alone:  # the fix that a person does not want is not shown either
        shown = replace(result, files=(), flags=(), fix=(), verified=(), left_out=(), last_words="")
    entry = Entry(
        result.name,
        result.head,
        state,
        time.time(),
        in_the_comment=markdown.for_the_comment(shown, patch, redact),
        in_the_pull=markdown.for_the_pull(result, redact) if state is State.FIXED else Section(),
        verified_tree=result.verified_tree,
        findings=findings(result.diagnostics),
        recollection=_recollection(result, earlier, redact),
        rules=result.rules,
        by_llm=result.by_llm,
    )
    # Its commit can outlast this run, as under a person's, and then the PR must still describe it.
    is_undescribed = state is not State.FIXED or not result.fix
    if earlier and is_undescribed and earlier.in_the_pull.heading and earlier.head == result.head:
        entry = replace(entry, in_the_pull=earlier.in_the_pull, findings=earlier.findings)
        entry = replace(entry, rules=earlier.rules, by_llm=earlier.by_llm)
    return entry


def gone(entry: Entry, head: str) -> Entry:
    """For a check whose charm has been moved or deleted."""
    section = Section(status="its folder is gone")
    return Entry(entry.name, head, State.GREEN, time.time(), entry.place, section)


def _state(result: Result) -> State:
    if result.is_green:
        return State.GREEN
    if result.left_alone:
        return State.LEFT_ALONE
    if result.fault is Fault.BASE:
        return State.ON_THE_BASE
    if result.outcome is Outcome.HEALED:
        return State.FIXED if result.pr_url else State.OFFERED
    return State.RED


def _recollection(result: Result, earlier: Entry | None, redact: Redactor) -> PriorAttempt:
    known = earlier.recollection if earlier else PriorAttempt()
    if result.is_green or result.left_alone:
        return known
    if result.guidance and result.guidance != known.guidance:
        known = PriorAttempt()  # the earlier fix is not what the maintainer wants
    if result.is_worth_remembering:
        words = redact(result.last_words)
        known = PriorAttempt(result.rules, list(map(redact, result.flags)), words)
    return replace(
        known,
        guidance=result.guidance or known.guidance,
        gave_up_on=result.gave_up_on,
        observations=[redact(text) for text in result.observations[:5] if result.gave_up_on],
    )
