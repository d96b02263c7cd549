"""The LLMs' work on one task: what they hand in, and what is kept however they stop."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from parrot._agents.transcript import Transcript
from parrot._base.console import say
from parrot._base.errors import Refused
from parrot._base.text import clip
from parrot._checks.failure import Failure
from parrot._checks.tracebacks import without_noise
from parrot._gate.site import Site
from parrot._state.history import Verdict
from parrot._theow.engine import Done, GiveUp, Tool
from parrot._workspace.checkpoints import Tree
from parrot.actions import format_code


class Session:
    """One task, which the primary LLM begins and the secondary may take over."""

    def __init__(self, site: Site, review: Callable[[], Verdict], transcript: Transcript) -> None:
        self._site, self._review, self._transcript = site, review, transcript
        self._verdicts: list[Verdict] = []
        self._has_begun = False
        self._tree = site.checkpoint
        self._earlier: dict[str, Tree] = {}
        """The tree when a command last passed, when one last ran, and before the last edit."""
        self.warning = ""
        self.has_given_up = self.needs_the_author = False

    @property
    def tools(self) -> list[Tool]:
        return [self._done, self._give_up]

    def watched(self, tool: Tool) -> Tool:
        """Wrap a tool to note the work to go back to, should the session be cut off."""

        @functools.wraps(tool)
        def call(**arguments: Any) -> Any:
            result = tool(**arguments)
            if (tree := self._site.snapshot()) != self._tree:
                self._earlier["edited"], self._tree = self._tree, tree
            if tool.__name__.startswith("run_"):
                self._earlier["passed" if str(result).startswith("exit 0") else "ran"] = tree
            return result

        return call

    def _done(self, message: str = "", warning: str = "") -> str:
        """Hand in your fix, saying in a few sentences what the cause was and what you changed.

        Put in `warning` whatever its reviewer must not miss, such as a doubt or a guess.
        The fix is formatted, reviewed and checked. If it fails, you are told why and can go on.
        """
        verdict = self.hand_in(message, warning)
        if verdict.failure:
            return (
                "The check still fails. Your edits are still in place. Go on, or call _give_up "
                f"with what you found.\n\n{shown(verdict.failure)}"
            )
        return (
            f"Rejected: {verdict.rejection}\nYour edits are still in place. Undo that part and "
            "fix the cause, or call _give_up with what you found."
        )

    def hand_in(self, message: str, warning: str) -> Verdict:
        """Return the verdict on the work, or raise Done or GiveUp if the session is over."""
        earlier, verdict = self._last, self._judged()
        self.warning = warning
        if verdict.is_green:
            raise Done(message)
        self._earlier.clear()  # it has chosen this work over what came before
        if verdict.failure:
            if earlier and earlier.tree == verdict.tree:
                raise Done(message)  # which lets theow turn to the secondary LLM
            return verdict
        say(f"review rejected the fix: {verdict.rejection}")
        if earlier and earlier.rejection == verdict.rejection:
            raise GiveUp(f"{message} (rejected twice for the same reason)".strip())
        return verdict

    def _give_up(self, reason: str = "", author_must_decide: bool = False) -> None:
        """Stop, saying for the author what the cause is, the evidence, and what you would do.

        Set `author_must_decide` if the fix depends on what the author meant, or on anything else
        that no LLM could find out. Edits of yours that help are still offered.
        """
        self.has_given_up, self.needs_the_author = True, author_must_decide
        raise GiveUp(reason)

    def hand_over(self) -> str:
        """Return what an LLM must know of the one before it, or raise Done if its work is green."""
        has_begun, self._has_begun = self._has_begun, True
        if not has_begun:
            return ""
        verdict = self._on_the_work_left()
        if verdict and verdict.is_green:
            raise Done("")
        text = f"Another LLM began this task, and stopped: {self._transcript.cause_of_ending}."
        if verdict:
            why = shown(verdict.failure) if verdict.failure else verdict.rejection
            text += f" Its edits are in place. They fail with:\n\n{why}"
        self._verdicts = [each for each in self._verdicts if each.is_progress]
        return text

    def finish(self) -> Verdict | None:
        """Leave the session's best work in the site, and return its verdict if there was any."""
        last = self._on_the_work_left() or self._last
        if last is None or last.is_green:
            return last
        if not self.has_given_up and (green := self._green_earlier_work()):
            return green
        best = last if last.is_progress else None
        for verdict in reversed(self._verdicts):
            if verdict.is_progress and (best is None or verdict.is_ahead_of(best)):
                best = verdict
        self._site.workspace.restore((best or last).tree)
        return best or last

    @property
    def _last(self) -> Verdict | None:
        return self._verdicts[-1] if self._verdicts else None

    def _green_earlier_work(self) -> Verdict | None:
        seen = {self._site.checkpoint, self._tree, *(each.tree for each in self._verdicts)}
        if self._tree == self._site.checkpoint:  # the LLM took its edits back
            return None
        for tree in filter(None, map(self._earlier.get, ("passed", "ran", "edited"))):
            if tree not in seen:
                seen.add(tree)
                say("reviewing the LLM's work as it was before its last edits")
                self._site.workspace.restore(tree)
                if (verdict := self._judged()).is_green:
                    return verdict
        return None

    def _on_the_work_left(self) -> Verdict | None:
        tree = self._site.snapshot()
        if self._last and self._last.tree == tree:
            return self._last
        return None if tree == self._site.checkpoint else self._judged()

    def _judged(self) -> Verdict:
        with suppress(Refused):  # a charm need not have a formatter
            format_code(self._site)
        self._verdicts.append(self._review())
        return self._verdicts[-1]


def shown(failure: Failure) -> str:
    """Return a failure as an LLM is shown it."""
    found = "\n".join(map(str, failure.log.diagnostics[:20]))
    return f"{clip(found, 4000)}\n\n{clip(without_noise(failure.log.output), 8000)}".strip()
