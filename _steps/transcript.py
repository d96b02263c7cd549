"""The record of a run's sessions with an LLM: what was said, what it found, and what it cost."""

from parrot._base.console import say
from parrot._base.text import clip
from parrot._steps.notes import Notes


class Transcript:
    """The gateways' Listener."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self.llms: list[str] = []
        self.requests = self.tokens = 0
        self.findings: list[str] = []
        self.rule = ""
        """On whose behalf the LLM is speaking."""
        self.llm = ""
        """The LLM that spoke last for that rule."""
        self.ending = ""
        """How its session ended, unless that was as hoped."""

    def begin(self, rule: str) -> None:
        self.rule, self.llm, self.ending = rule, "", ""

    def started(self, llm: str) -> None:
        say(f"asking {llm}")
        self.llm = llm
        if llm not in self.llms:
            self.llms.append(llm)

    def spent(self, requests: int, tokens: int) -> None:
        self.requests += requests
        self.tokens += tokens

    def heard(self, role: str, content: object) -> None:
        entry = {"rule": self.rule, "model": self.llm, "role": role, "content": content}
        self._notes.output.append("transcript.jsonl", self._notes.redact.deep(entry))

    def ended(self, how: str, findings: str, *, is_fault: bool = False) -> None:
        self.heard("end", how or "done")
        if is_fault:
            self._notes.add(how)
        self.ending = "the LLM failed" if is_fault else how
        if findings.strip() and (clipped := clip(findings, 3000)) not in self.findings:
            self.findings.append(clipped)
