"""Aider as the agent, for LLMs that cannot call tools. Its edits meet the same review."""

import re
from functools import cached_property

from parrot._base.errors import ParrotError
from parrot._base.settings import Settings
from parrot._gate.site import Site
from parrot._llm.aider import Aider, Reply, edit_format, find_python
from parrot._llm.chat import ModelError
from parrot._steps.agent import Agent, Task, Work
from parrot._steps.briefing import system_prompt
from parrot._steps.notes import Notes
from parrot._steps.session import Session
from parrot._steps.shown_files import ShownFiles
from parrot._theow.budget import Budget
from parrot._theow.engine import Done, Engine, GiveUp

_MOST_CORRECTIONS = 3
_WRITING_TOOLS = {"write_charm_file", "edit_charm_file"}
_EDIT = re.compile(r"(?ms)^(?:\S+\n)?(`{3,}).*?(?:^\1|\Z)|<(thinking-content-\w+)>.*?</\2>")
_WARNING = re.compile(r"(?m)^\W{0,4}WARNING\W*:\W*(.*)")
_GIVE_UP = re.compile(r"(?m)^\W{0,4}GIVE UP\b[:* ]*")


class _RanOut(Exception):
    pass


class AiderAgent(Agent):
    def __init__(self, engine: Engine, settings: Settings, notes: Notes) -> None:
        super().__init__(engine, settings, notes)
        edit_format(settings.environ)  # so that a wrong one is reported before any work
        self._failed: set[str] = set()
        self._sessions = 0
        self._words = ""
        """The latest answer, without its edits."""

    @cached_property
    def _configured(self) -> list[str]:
        settings = self._settings
        if reason := settings.why_not(settings.llm):
            self._notes.add(f"LLM rules were skipped: {reason}.")
            return []
        if settings.explore:
            self._notes.add("No rule is learned with Aider, since writing one takes tools.")
        return [llm for llm in settings.llms if not settings.why_not(llm)]

    @property
    def _usable(self) -> list[str]:
        return [llm for llm in self._configured if llm not in self._failed]

    @property
    def is_configured(self) -> bool:
        return bool(self._configured)

    @property
    def has_failed(self) -> bool:
        return bool(self._failed)

    def is_available(self) -> bool:
        has_sessions = self._sessions < self._engine.sessions_left
        return has_sessions and not self._waits_for_the_author and bool(self._usable)

    def fix(self, task: Task, site: Site) -> Work:
        session = Session(site, task.review, self.transcript)
        self._sessions += 1
        for llm in self._usable:
            try:
                earlier = session.hand_over()
            except Done:
                break
            self._converse(llm, f"{task.prompt}\n\n{earlier}".strip(), task, site, session)
            may_escalate = task.limits.allow_escalation or llm in self._failed
            if session.has_given_up or not may_escalate:
                break
        return Work(session.finish(), session.warning, session.has_given_up)

    def _converse(self, llm: str, prompt: str, task: Task, site: Site, session: Session) -> None:
        transcript, self._words = self.transcript, ""
        transcript.started(llm)
        try:
            self._rounds(self._start(llm), prompt, task, site, session)
        except Done:
            transcript.ended("", self._words)
        except GiveUp as ending:
            session.has_given_up = True
            transcript.ended("the LLM gave up", ending.reason)
        except _RanOut as stop:
            transcript.ran_out(str(stop), self._words)
        except ModelError as error:
            self._failed.add(llm)
            transcript.failed(f"{llm} is not usable through Aider: {error}", self._words)

    def _start(self, llm: str) -> Aider:
        try:
            return Aider(find_python(self._settings.environ), llm, self._settings.environ)
        except ParrotError as error:
            raise ModelError(str(error)) from None

    def _rounds(self, aider: Aider, prompt: str, task: Task, site: Site, session: Session) -> None:
        """It ends only by raising."""
        files = ShownFiles(site, self._notes.redact)
        left = Budget(*self._engine.allowance(task.limits), self._settings.llm_timeout)
        may_edit = not _WRITING_TOOLS.isdisjoint(task.tools)
        others = f"The charm's other files: {', '.join(files.others) or 'none'}"
        message, refused_before = f"{system_prompt('aider')}\n{prompt}\n\n{others}", ""
        for _ in range(1 + _MOST_CORRECTIONS):
            texts = files.texts
            editable = [path for path in texts if may_edit and site.may_write(path)]
            reply = self._ask(aider, message, texts, editable, left)
            if _GIVE_UP.search(self._words) or (reply.answers and not may_edit):
                raise GiveUp(_GIVE_UP.sub("", self._words))
            refusals = files.take(reply.edited) if may_edit else []
            refusals += (f"{path} is not a file that you may write" for path in reply.skipped)
            session.warning = " ".join(_WARNING.findall(self._words))
            self._require_a_whole(reply, left)  # after which its edits are still reviewed
            if refused := "; ".join(refusals):
                if refused == refused_before:
                    raise GiveUp(f"{self._words} (rejected twice for the same reason: {refused})")
                message = f"Rejected: {refused}. Any other edits are in place. Go on from there."
            elif not reply.edited and (added := files.add_those_named_in(self._words)):
                message = f"You now have {', '.join(added)}. Go on."
            elif site.snapshot() != site.checkpoint:
                with left.clock_stopped():
                    message = session.hand_in(self._words, session.warning, "say GIVE UP:")
            elif refused_before == (refused := "no edit"):
                raise GiveUp(self._words)
            else:
                message = "Your answer changed no file. Give your edits, or say GIVE UP:"
            refused_before = refused
            if left.tokens <= 0:
                raise _RanOut("the budget of tokens is used up")
        raise _RanOut(f"its {_MOST_CORRECTIONS} corrections are used up")

    def _ask(
        self, aider: Aider, message: str, texts: dict[str, str], editable: list[str], left: Budget
    ) -> Reply:
        redact, transcript = self._notes.redact, self.transcript
        message = redact(message).encode(errors="replace").decode()
        transcript.heard("user", message)
        transcript.heard("files", list(texts))
        reply = aider.ask(
            message,
            texts,
            editable,
            timeout=max(left.seconds, 0.1),
            idle_timeout=self._settings.llm_idle_timeout,
        )
        for text, usage in reply.answers:
            transcript.spent(usage)
            transcript.heard("assistant", text)
            left.charge(usage)
        if reply.answers:  # any later ones only repair the first one's edits
            self._words = redact(_EDIT.sub("", reply.answers[0][0]).strip())
        for host in dict.fromkeys(reply.blocked):
            self._notes.add(f"warning: Aider was kept from reaching {host}, which is not its LLM")
        aider.remember(message, self._words)
        return reply

    def _require_a_whole(self, reply: Reply, left: Budget) -> None:
        settings = self._settings
        if reply.timed_out and left.is_out_of_time:
            raise _RanOut(f"the session ran over {settings.llm_timeout:g} s (PARROT_LLM_TIMEOUT)")
        if reply.timed_out:
            limit = settings.llm_idle_timeout
            raise ModelError(f"no answer within {limit:g} s (PARROT_LLM_IDLE_TIMEOUT)")
        if reply.error:
            raise ModelError(reply.error)
        if reply.overflowed:
            raise _RanOut("the files or the answer were too long for it")
