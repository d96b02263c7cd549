"""Give theow one LLM to converse with. theow's own gateways fail with current client libraries."""

from collections.abc import Callable
from typing import Any, Protocol

from theow._core._tools import Done, Escalate, ExplorationSignal, GiveUp
from theow._gateway._base import ConversationResult, LLMGateway

from parrot._base.errors import Escaping
from parrot._base.redact import Redactor
from parrot._base.settings import Settings
from parrot._base.text import one_line
from parrot._llm.budget import Budget
from parrot._llm.catalog import NotListed
from parrot._llm.chat import LLMError, SessionError
from parrot._llm.conversation import Conversation, OnlyTalks, OverBudget, Recorder
from parrot._llm.toolbox import Toolbox


class Listener(Recorder, Protocol):
    """Also receives how each session starts and ends, with the LLM's last words as `findings`."""

    def started(self, llm: str) -> None: ...
    def replaced(self, gone: str, llm: str) -> None: ...
    def ended(self, how: str, findings: str) -> None: ...
    def ran_out(self, how: str, findings: str) -> None: ...
    def failed(self, how: str, findings: str) -> None: ...


class Gateway(LLMGateway):
    def __init__(
        self,
        model: str,
        system: Callable[[], str],
        settings: Settings,
        redact: Redactor,
        listener: Listener,
        hand_over: Callable[[], str],
    ) -> None:
        """Take the LLM's name, and two functions that are called as each session starts.

        `system` returns the system prompt. `hand_over` returns what this LLM must know of another
        that had the same task before it.
        """
        self._model = model
        self._system = system
        self._settings = settings
        self._redact = redact
        self._listener = listener
        self._hand_over = hand_over
        self._is_replaceable = model not in settings.named_llms
        self.failure: str | None = None
        """Why this LLM cannot be asked again in this run, if it cannot."""

    def generate(self, prompt: str, schema: dict[str, Any] | None = None) -> dict[str, Any]:
        raise NotImplementedError("theow's loop never calls this, and neither does parrot")

    def conversation(
        self,
        messages: list[dict[str, Any]],
        tools: list[Callable[..., Any]],
        budget: dict[str, Any],
    ) -> ConversationResult:
        """Run one session. theow learns how it ended from the signal or LLMError that is raised."""
        if self.failure:
            raise LLMError(self.failure)
        try:
            task = f"{messages[-1]['content']}\n\n{self._hand_over()}".strip()
            self._listener.started(self._model)
            limits = Budget(*self._extract_budget(budget), self._settings.llm_timeout)
            self._run_session(task, Toolbox(tools), limits)
        except (ExplorationSignal, LLMError):
            raise
        except Exception as error:  # theow would take parrot's own error for the LLM's failure
            raise Escaping(error) from None
        return ConversationResult(messages)

    def _run_session(self, task: str, toolbox: Toolbox, budget: Budget) -> None:
        """Converse, and tell the listener how that ended, since theow would only log it."""
        listener = self._listener
        conversation = Conversation(
            self._model, toolbox, budget, self._settings, self._redact, listener
        )
        try:
            conversation.run(self._system(), task)
        except ExplorationSignal as signal:
            listener.ended(*map(self._redact, _ending(signal)))
            raise
        except OverBudget as limit:
            listener.ran_out(str(limit), conversation.last_words)
        except OnlyTalks as ending:
            listener.ended(str(ending), conversation.last_words)
        except SessionError as error:
            listener.ran_out(str(error), conversation.last_words)
            raise
        except LLMError as error:
            if isinstance(error, NotListed) and self._replace_default(error.alternatives):
                self._run_session(task, toolbox, budget)
                return
            self.failure = self._redact(_explain(self._model, error))
            listener.failed(self.failure, conversation.last_words)
            raise

    def _replace_default(self, alternatives: list[str]) -> bool:
        """Switch to the first alternative that is not the other LLM, and return whether it did.

        Only an LLM that the user has not named is replaced, and only once.
        """
        provider = self._model.partition("/")[0]
        listed = (f"{provider}/{name}" for name in alternatives)
        chosen = next((llm for llm in listed if llm not in self._settings.llms), None)
        if not (chosen and self._is_replaceable):
            return False
        self._listener.replaced(self._model, chosen)
        self._model = chosen
        self._is_replaceable = False
        return True


def _ending(signal: ExplorationSignal) -> tuple[str, str]:
    """Return how the LLM ended its session, which is empty for success, and what it said."""
    match signal:
        case Done():
            return "", signal.message
        case GiveUp():
            return "the LLM gave up", signal.reason
        case Escalate():
            return "the LLM escalated", signal.findings
    return "", ""


def _explain(llm: str, error: LLMError) -> str:
    """Return the error as a sentence for the user, with its remedy if one is known."""
    said = one_line(str(error))
    if error.status in (401, 403):
        is_copilot = llm.startswith("copilot/")
        remedy = "give the job `copilot-requests: write`" if is_copilot else "check the key"
        return f"{llm} refused the credential ({said}); {remedy}"
    if isinstance(error, NotListed):
        return f"{llm} is not usable: {said}; choose one with PARROT_LLM or PARROT_LLM_SECONDARY"
    return f"{llm} is not usable: {said}"
