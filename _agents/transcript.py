"""The record of a run's sessions with an LLM: what was said, what it found, and what it cost."""

from parrot._base.console import say
from parrot._base.text import clip
from parrot._llm.chat import Usage
from parrot._state.notes import Notes


class Transcript:
    """Listens to the gateways, and keeps what the report needs of their sessions."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.llms: list[str] = []
        self.requests = self.tokens = self.cached_tokens = 0
        self.findings: list[str] = []
        self.rule = ""
        """The rule that the current session is for."""
        self.llm = ""
        """The LLM that spoke last for that rule."""
        self.ending = ""
        """How its session ended, unless that was as hoped."""
        self.cause_of_ending = self.last_words = ""
        self.last_failure = ""
        """Why an LLM last could not answer."""

    def begin(self, rule: str) -> None:
        self.rule, self.llm, self.ending, self.last_words = rule, "", "", ""

    def started(self, llm: str) -> None:
        say(f"asking {llm}")
        self.llm = llm
        if llm not in self.llms:
            self.llms.append(llm)

    def replaced(self, gone: str, llm: str) -> None:
        self._notes.add(f"The default LLM {gone} is not listed by its provider, so {llm} is used.")
        self.llms.remove(gone)
        self.started(llm)

    def spent(self, usage: Usage) -> None:
        self.requests += 1
        self.tokens += usage.sent + usage.received
        self.cached_tokens += usage.cached

    def heard(self, role: str, content: object) -> None:
        entry = {"rule": self.rule, "model": self.llm, "role": role, "content": content}
        self._notes.output.append("transcript.jsonl", self._notes.redact.deep(entry))

    def ended(self, how: str, findings: str) -> None:
        self.heard("end", how or "done")
        self.ending = self.cause_of_ending = how
        self.last_words = clip(findings.strip(), 3000)
        if self.last_words and self.last_words not in self.findings:
            self.findings.append(self.last_words)

    def ran_out(self, how: str, findings: str) -> None:
        self.ended(how, findings)
        self._notes.add(f"{self.llm} was stopped before it had finished: {how}.")

    def failed(self, how: str, findings: str) -> None:
        self.ended(how, findings)
        self._notes.add(how)
        self.last_failure = self._notes.redact(how)
        self.ending = "the LLM failed"
