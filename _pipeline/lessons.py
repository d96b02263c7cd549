"""Turn the verified fixes of LLMs into rules. Nothing that goes wrong here changes an outcome."""

from dataclasses import replace
from functools import partial

from parrot._base.console import say
from parrot._base.errors import ParrotError
from parrot._learning.learn import Lesson, ProvenRule, archive_rejected, promote
from parrot._pipeline.batch import Batch
from parrot._pipeline.check_state import CheckState
from parrot._pipeline.copies import copy_for, healer_for
from parrot._recovery.account import with_the_cost
from parrot._runner import parrot
from parrot._state.memory import PriorFixes


def learn(batch: Batch) -> None:
    """Ask for the rule behind each fix that needs that, and promote the rules that are proven."""
    checks = [each for each in (*batch.on_the_base, *batch.checks) if each.to_learn]
    lessons = [each for each in checks if isinstance(each.to_learn, Lesson)]
    for of_a_charm, answer in batch.for_each_charm(partial(_distil, batch), lessons):
        if isinstance(answer, ParrotError):
            of_a_charm[0].notes.add(f"Learning failed: {answer}")
    for each in checks:
        if isinstance(each.to_learn, ProvenRule):
            _promote(each, each.to_learn, batch)


def _distil(batch: Batch, checks: list[CheckState]) -> None:
    """Go back to where the LLM began with each check, and ask it for the rule behind its fix."""
    with copy_for(checks, batch) as copy:
        for state in checks:
            lesson = state.to_learn
            assert isinstance(lesson, Lesson)
            healer = healer_for(state, copy, batch)
            # The files that it began with may hold an LLM's fix for another check.
            assert state.failure
            if not healer.confinement.allows_llm_code(copy.workspace.as_found, state.failure.log):
                continue
            healer.prior_fixes = PriorFixes(copy.workspace.build_on(lesson.edits_before))
            healer.agent.transcript.findings += lesson.findings
            try:
                drafts = healer.ask_for_the_rule_behind(lesson.diff, lesson.failure)
            except (ParrotError, OSError) as error:
                state.notes.add(f"Learning failed: {error}")
                continue
            finally:
                state.result = with_the_cost(state.result, healer.agent)
            state.to_learn = ProvenRule.take_from(drafts) or lesson
            if not drafts.is_proven:
                say("no rule was learned from this fix")
            learned = [*state.result.learned, *archive_rejected(state.notes, [drafts])]
            state.result = replace(state.result, learned=learned)


def _promote(state: CheckState, proven: ProvenRule, batch: Batch) -> None:
    settings, library = parrot.settings(batch.environ), parrot.library(batch.environ)
    try:
        learned = promote(
            proven, batch.request.deliver, state.target, state.notes.output, settings, library
        )
    except (ParrotError, OSError) as error:
        state.notes.add(f"Learning failed: {error}")
        return
    state.result = replace(state.result, learned=[learned, *state.result.learned])
