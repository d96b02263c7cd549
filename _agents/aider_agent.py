"""Aider as the agent, for LLMs that cannot call tools. Its edits meet the same review."""

import asyncio
import re
from functools import cached_property

from parrot._agents.agent import Agent, Task, Work
from parrot._agents.briefing import system_prompt
from parrot._agents.session import Session, shown
from parrot._agents.shown_files import ShownFiles
from parrot._base.console import say
from parrot._base.errors import ParrotError, Refused
from parrot._base.settings import Settings
from parrot._gate.site import Site
from parrot._llm.aider import Aider, Reply, edit_format, find_python
from parrot._llm.aider_answers import words_of
from parrot._llm.budget import Budget
from parrot._llm.catalog import require_listed
from parrot._llm.chat import LLMError, NoAnswer, Stop
from parrot._state.notes import Notes
from parrot._theow.engine import Done, Engine, GiveUp
from parrot._workspace.checkpoints import Tree

_MOST_CORRECTIONS = 3
_WRITING_TOOLS = {"write_charm_file", "edit_charm_file"}
_MANY_LINES = 5
_REJECTED = (
    "Rejected: {}\nEvery edit of that answer has been undone. Fix the cause, or say GIVE UP:"
)
_NO_EDIT = (
    "Your answer changed no file. Put a file's path alone on the line above each code block, "
    "or say GIVE UP:"
)
_CUT_OFF = (
    "Your answer was cut off at the output limit, and none of its edits was made. "
    "Say less, and replace only the lines that must change."
)
_WARNING = re.compile(r"(?m)^\W{0,4}WARNING\W*:\W*(.*)")
_GIVE_UP = re.compile(r"(?m)^\W{0,4}GIVE UP\b[:* ]*")


class _NoEdit(Exception):
    """Two answers in a row held no edit."""


class _RanOut(Exception):
    """The session has reached one of its limits."""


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
        return has_sessions and not self._has_stood_down and bool(self._usable)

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
        verdict = session.finish()
        for change in site.changes_since(site.checkpoint):
            if (lost := change.old.count("\n") - change.new.count("\n")) >= _MANY_LINES:
                site.flag(
                    f"{change.path} is {lost} lines shorter; see that the LLM left out no code"
                )
        return Work(verdict, session.warning, session.has_given_up)

    def _converse(self, llm: str, prompt: str, task: Task, site: Site, session: Session) -> None:
        transcript, self._words = self.transcript, ""
        transcript.started(llm)
        try:
            self._rounds(self._start(llm, site), prompt, task, site, session)
        except Done:
            transcript.ended("", self._words)
        except GiveUp as ending:
            session.has_given_up = True
            transcript.ended("the LLM gave up", ending.reason)
        except _NoEdit:
            transcript.ended("the LLM's answers held no edit that Aider could apply", self._words)
        except _RanOut as stop:
            transcript.ran_out(str(stop), self._words)
        except LLMError as error:
            self._failed.add(llm)
            transcript.failed(f"{llm} is not usable through Aider: {error}", self._words)

    def _start(self, llm: str, site: Site) -> Aider:
        try:
            return Aider(
                find_python(self._settings.environ),
                llm,
                site.policy.charm_dir,
                self._settings.environ,
            )
        except ParrotError as error:
            raise LLMError(str(error)) from None

    def _rounds(self, aider: Aider, prompt: str, task: Task, site: Site, session: Session) -> None:
        """Ask Aider and correct it, until the session's end is raised: Done, GiveUp or an error."""
        files = ShownFiles(site, self._notes.redact)
        left = Budget(*self._engine.allowance(task.limits), self._settings.llm_timeout)
        may_edit = not _WRITING_TOOLS.isdisjoint(task.tools)
        others = f"The charm's other files: {', '.join(files.others) or 'none'}"
        message, complaint = f"{system_prompt('aider')}\n{prompt}\n\n{others}", ""
        for _ in range(1 + _MOST_CORRECTIONS):
            texts, before, last_complaint = files.texts, site.snapshot(), complaint
            editable = [path for path in texts if may_edit and site.may_write(path)]
            reply = self._ask(aider, message, texts, editable, left)
            if reply.stop:
                if reply.stop is not Stop.OUTPUT_LIMIT or last_complaint == _CUT_OFF:
                    raise _RanOut(reply.stop)
                say(f"{self.transcript.llm}: {reply.stop}; asking again")
                aider.stop_asking_for_whole_files()
                message = complaint = _CUT_OFF
                continue
            if _GIVE_UP.search(self._words) or (reply.answers and not may_edit):
                raise GiveUp(_GIVE_UP.sub("", self._words))
            if complaint := _why_not_taken(reply, files):
                site.workspace.restore(before)
            session.warning = " ".join(_WARNING.findall(self._words))
            self._require_a_whole_answer(reply, left)  # after which its edits are still reviewed
            if complaint:
                if complaint == last_complaint:
                    raise GiveUp(f"{self._words} (rejected twice: {complaint})".strip())
                message = _REJECTED.format(complaint)
            elif not reply.edited and (added := files.add_those_named_in(self._words)):
                message = f"You now have {', '.join(added)}. Go on."
            elif reply.edited:
                with left.clock_stopped():
                    message = self._hand_in(session, site, before)
            elif (complaint := _NO_EDIT) == last_complaint:
                raise _NoEdit
            else:
                message = complaint
            if left.tokens <= 0:
                raise _RanOut("the budget of tokens is used up")
        raise _RanOut(f"its {_MOST_CORRECTIONS} corrections are used up")

    def _hand_in(self, session: Session, site: Site, before: Tree) -> str:
        """Have the edits reviewed, and return the next message. Aider cannot undo rejected ones."""
        verdict = session.hand_in(self._words, session.warning)
        if verdict.failure:
            return (
                f"Your edits are in place, and the check still fails:\n\n{shown(verdict.failure)}"
            )
        site.workspace.restore(before)
        return _REJECTED.format(verdict.rejection)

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
            self._words = redact(words_of(reply.answers[0][0]))
        for host in dict.fromkeys(reply.blocked):
            self._notes.add(f"warning: Aider was kept from reaching {host}, which is not its LLM")
        aider.remember(message, self._words)
        return reply

    def _require_a_whole_answer(self, reply: Reply, left: Budget) -> None:
        settings = self._settings
        if reply.timed_out and left.is_out_of_time:
            raise _RanOut(f"the session ran over {settings.llm_timeout:g} s (PARROT_LLM_TIMEOUT)")
        if reply.timed_out:
            raise NoAnswer(settings.llm_idle_timeout)
        if reply.error.startswith("HTTP 404") or "valid model" in reply.error:
            asyncio.run(_require_listed(self.transcript.llm))
        if reply.error:
            raise LLMError(reply.error)


async def _require_listed(llm: str) -> None:
    from parrot._llm.pydantic_chat import PydanticChat

    provider, _, name = llm.partition("/")
    chat = PydanticChat(provider, name, "", [])
    try:
        require_listed(name, await chat.listed_models())
    finally:
        await chat.close()


def _why_not_taken(reply: Reply, files: ShownFiles) -> str:
    if reply.skipped:
        return f"you may not write {', '.join(reply.skipped)}"
    try:
        files.take(reply.edited)
    except (Refused, OSError) as refusal:
        return str(refusal)
    return ""
