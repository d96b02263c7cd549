"""What a run takes over from earlier runs, from sibling jobs, and from people."""

from dataclasses import dataclass

from parrot._delivery.context import Target
from parrot._report.result import Attempt, Result
from parrot._workspace.change import Fix

EARLIER_FIX = "earlier fix"


@dataclass(frozen=True)
class PriorFixes:
    """The fixes for other checks that this one is healed on top of."""

    tested: Fix = ()
    """As edits to the charm that was tested."""
    on_head: Fix = ()
    """As edits to the target's head, anywhere in the repository."""
    by_llm: bool = False
    """Whether an LLM may have written any of them, so that they run only confined."""


@dataclass(frozen=True)
class Part:
    """A check of `parrot fix`, which finds the target and delivers for all of them."""

    target: Target | None
    prior_fixes: PriorFixes


@dataclass(frozen=True)
class EarlierFix:
    """An LLM's. What rules made they can make again, at no cost."""

    fix: Fix
    attempt: Attempt

    @classmethod
    def of(cls, result: Result) -> "tuple[EarlierFix, ...]":
        if not result.by_llm or not result.fix:
            return ()
        attempt = Attempt(
            EARLIER_FIX,
            by_llm=True,
            flags=tuple(result.flags),
            last_words=result.last_words,
            stands_for=tuple(result.rules),
        )
        return (cls(result.fix, attempt),)


@dataclass(frozen=True)
class Memory:
    veto: str = ""
    """Why a person does not want this failure healed."""
    fixes: tuple[EarlierFix, ...] = ()
    guidance: tuple[str, ...] = ()
    guidance_digest: str = ""
    has_new_guidance: bool = False
    was_refused: bool = False
    """A fix for this failure was closed, and guidance has since asked for another."""
    question: str = ""
    """The digest of all that an LLM would be given. Empty if asking again may well help."""
    has_been_asked: bool = False
    """An LLM has had that very question, and found no fix."""
    observations: tuple[str, ...] = ()
    """What it found then."""
    is_known: bool = False
    """Whether the comment has a row for this check."""
    is_for_a_worker: bool = False
    """Which retries a failed set-up later, so no LLM is given one."""
